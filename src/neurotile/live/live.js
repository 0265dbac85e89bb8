
// The live page. Each change goes to the server, which runs it and answers with a whole new state.

const token = new URLSearchParams(location.search).get("token");

/** The server's answer. A refusal is thrown, as an Error that may have a `conflict`. */
async function ask(path, body) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const posted = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { headers, ...posted }).catch(() => {
    throw new Error("The workbench does not answer. Is `neurotile view --live` still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), answer);
  return answer;
}

let queue = Promise.resolve();
let waiting = 0;

/**
 * Runs an exchange with the server after those before it, and shows any refusal. The boxes keep
 * what the user typed until the last exchange has ended, and then show what the server holds.
 */
function inTurn(exchange) {
  if (!waiting) tell("");
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(exchange)
    .catch(async (error) => {
      tell(error.message);
      showPins();
      if (error.conflict === "stale") await show(await ask("state"));
    })
    .catch((error) => tell(error.message))
    .finally(() => {
      document.body.ariaBusy = --waiting > 0;
      if (waiting) return;
      showBench();
      showSettings();
    });
}

/** `fields` may be a function, which is called once the changes before this one are made. */
function change(kind, fields = {}) {
  inTurn(async () => {
    $("status").textContent = "Running…";
    const given = typeof fields === "function" ? fields() : fields;
    await show(await ask("change", { kind, revision: data.live.revision, ...given }));
  });
}

async function show(next) {
  const name = state.selected && names.get(state.selected.source);
  await unpack(next);
  state.before = activity;
  adopt(next);
  state.pins = new Map(data.pins.places);
  savedPins = JSON.stringify(data.pins.places); // the server keeps them
  const source = sourceNamed.get(name);
  state.selected = source === undefined ? null : { source, ...linksOf(source) };
  mostChanged = neuronsByChange();
  $("summary").textContent = data.summary;
  $("saved").hidden = true;
  showSelected();
  showKey();
  showPins();
  redraw(true);
}

// The settings of what is selected. They take the place of the list of what it hears.

const editor = element("div", [], { id: "editor", className: "list" });
$("links").before(editor);
let edited = null; // the name that the editor is for, and the shape of an input
let requests = 0; // for settings: only the answer to the last one counts

// A box's `settled` text is what it last showed or sent. Any other text is still being typed.
const isTyping = (box) =>
  box === document.activeElement && box.value !== (box.settled ?? box.value);

function setBox(box, text) {
  if (!isTyping(box)) box.value = text;
  box.settled = text;
}

/** A box for a number, and under it what the chips hold if that differs. */
function numberBox(label, onchange) {
  const box = element("input", [], { type: "number", step: "any", ariaLabel: label });
  const note = element("span", [], { className: "note" });
  box.onchange = () => {
    box.settled = box.value;
    if (box.validity.badInput) tell(`${label}: type a number.`);
    else onchange(box.value === "" ? null : box.valueAsNumber);
  };
  const node = element("span", [box, note]);
  node.box = box;
  node.set = (asked, held = asked) => {
    setBox(box, asked === null ? "" : figure(asked, 6));
    const exact = held === null || figure(held, 4) === figure(asked, 4);
    note.textContent = exact ? "" : `chips: ${figure(held, 4)}`;
  };
  return node;
}

function neuronEditor(neuron, { links }) {
  const threshold = numberBox("Threshold (V)", (value) => change("threshold", { neuron, value }));
  const boxes = links.map(({ source, path }) => {
    const link = { neuron, source, path };
    const gain = numberBox(`Gain from ${source}`, (value) => change("gain", { ...link, value }));
    const tau = numberBox(`Filter from ${source} (ms)`, (ms) =>
      change("tau", { ...link, value: ms === null ? null : ms / 1e3 }),
    );
    tau.box.placeholder = "direct";
    tau.title = `This sets the filter${data.live.network ? "s of the whole connection" : ""}.`;
    return [sourceNamed.has(source) ? linkNamed(source) : source, gain, tau];
  });
  editor.replaceChildren(
    element("p", ["Threshold (V)", threshold], { className: "row" }),
    table("settings", [linksHead("hears"), "gain", "filter (ms)"], boxes, (cells) => cells),
  );
  const ms = (time) => time && 1e3 * time;
  editor.set = (settings) => {
    threshold.set(...settings.threshold);
    settings.links.forEach((link, k) => {
      boxes[k][1].set(link.gain, link.held_gain);
      boxes[k][2].set(ms(link.tau), ms(link.held_tau));
    });
  };
}

function inputEditor(name, { shape }) {
  const { shapes } = data.live;
  const send = (shape, valueOf) => {
    const settings = Object.keys(shapes[shape]).map((key) => [key, valueOf(key)]);
    change("input", { name, shape, settings: Object.fromEntries(settings) });
  };
  const choice = element("select", Object.keys(shapes).map((each) => new Option(each)));
  choice.onchange = () => send(choice.value, (key) => shapes[choice.value][key][1]);
  const boxes = new Map();
  const typed = (key) => boxes.get(key).box.valueAsNumber;
  const rows = Object.entries(shapes[shape]).map(([key, [unit]]) => {
    const label = unit ? `${key} (${unit})` : key;
    boxes.set(key, numberBox(label, () => send(shape, typed)));
    return [label, boxes.get(key)];
  });
  choice.ariaLabel = "Signal";
  editor.replaceChildren(table("settings", ["signal", choice], rows, (cells) => cells));
  editor.set = ({ settings }) => {
    choice.value = shape;
    boxes.forEach((box, key) => box.set(settings[key]));
  };
}

async function showSettings() {
  const name = state.selected && names.get(state.selected.source);
  $("watch").hidden = !name;
  $("watch").textContent = watched.has(name) ? "Unwatch" : "Watch";
  if (!name || name !== edited?.name) {
    editor.replaceChildren();
    edited = null;
  }
  const request = ++requests;
  if (name) $("hears")?.remove();
  editor.ariaBusy = Boolean(name);
  if (!name || (edited && waiting)) return;
  const path = `settings?${new URLSearchParams({ name })}`;
  const settings = await ask(path).catch((error) => tell(error.message));
  if (request !== requests || (edited && waiting)) return;
  editor.ariaBusy = false;
  if (!settings) return;
  // The same boxes stay, so that the keyboard does not lose its place.
  if (!edited || edited.shape !== settings.shape) {
    const focused = editor.contains(document.activeElement);
    (settings.links ? neuronEditor : inputEditor)(name, settings);
    if (focused) editor.querySelector("select")?.focus();
  }
  edited = { name, shape: settings.shape };
  editor.set(settings);
}

// Traces that stay in view: those that the user watches, and the one that changed most.

const watched = new Set();
let mostChanged = []; // the first two neurons, as [name, volts]

function neuronsByChange() {
  const [now, then] = [activity.outputs, state.before.outputs];
  const [step, oldStep] = [now, then].map(({ low, high }) => (high - low) / 65535);
  const most = new Float64Array(now.columns);
  for (let k = 0; k < now.levels.length; k++) {
    const change = now.low - then.low + step * now.levels[k] - oldStep * then.levels[k];
    most[k % now.columns] = Math.max(most[k % now.columns], Math.abs(change));
  }
  const changes = Array.from(most, (volts, k) => [nameOf(activity.neurons[k]), volts]);
  return changes.filter(([, volts]) => volts > 1e-3).sort((a, b) => b[1] - a[1]).slice(0, 2);
}

const linkNamed = (name) =>
  element("button", [name], { onclick: () => goTo(sourceNamed.get(name)) });

function showWatched() {
  const selected = names.get(state.selected?.source);
  const notes = new Map([...watched].map((name) => [name, "watched"]));
  const [name, volts] = mostChanged.find(([each]) => each !== selected) ?? [];
  if (name) notes.set(name, `changed by up to ${figure(volts, 2)}\xa0V`);
  const charts = [...notes].flatMap(([each, note]) => {
    const head = [linkNamed(each), " ", element("span", [note], { className: "note" })];
    const canvas = element("canvas", [], { className: "trace", title: each });
    return sourceNamed.has(each) ? [element("p", head, { className: "link" }), canvas] : [];
  });
  $("watched").replaceChildren(...charts);
  hooks.timeMoved();
}

function showBench() {
  const { live } = data;
  for (const kind of ["undo", "redo"]) {
    Object.assign($(kind), { disabled: live[kind] === null, title: live[kind] ?? "" });
  }
  const unchanged = state.before && !mostChanged.length;
  $("status").textContent = unchanged ? "No neuron's trace changed." : `Runs on ${live.backend}.`;
  $("chips").device.value = live.device;
  setBox($("chips").seed, String(live.seed));
  $("warnings").hidden = !live.warnings.length;
  $("warnings").textContent = live.warnings.join("\n\n");
  $("compared").hidden = !state.before;
}

async function saveFile(fields) {
  $("saved").hidden = true;
  try {
    const { message } = await ask("save", { revision: data.live.revision, ...fields });
    Object.assign($("saved"), { textContent: message, hidden: false });
  } catch (error) {
    if (error.conflict !== "exists") throw error;
    const replace = confirm(`${fields.name} exists already. Replace it?`);
    if (replace) await saveFile({ ...fields, replace });
  }
}

hooks.selected = () => {
  showWatched();
  showSettings();
};
hooks.timeMoved = () => {
  for (const canvas of $("watched").querySelectorAll("canvas")) {
    paintTrace(canvas, sourceNamed.get(canvas.title));
  }
};
hooks.pinsAsked = (edit) => {
  const hold = $("hold").checked;
  const those = (tiles) =>
    Object.fromEntries(edit([...state.pins]).filter(([, at]) => isTile(at) === tiles));
  change("pins", () => ({ neurons: those(true), pads: those(false), hold }));
};

$("name").before(element("button", ["Watch"], { id: "watch" }));
$("watch").onclick = () => {
  const name = names.get(state.selected.source);
  if (!watched.delete(name)) watched.add(name);
  hooks.selected();
};
$("undo").onclick = () => change("undo");
$("redo").onclick = () => change("redo");
document.onkeydown = (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "z") return;
  if (event.target.matches("[type=text], [type=search]") || isTyping(event.target)) return;
  event.preventDefault();
  $(event.shiftKey ? "redo" : "undo").click();
};
$("chips").device.append(...data.live.devices.map((each) => new Option(each, each)));
$("chips").onchange = () => {
  const { device, seed } = $("chips");
  seed.settled = seed.value;
  change("chips", { device: device.value, seed: seed.valueAsNumber });
};
$("chips").onsubmit = (event) => event.preventDefault();
$("files").what.append(...Object.keys(data.live.files).map((each) => new Option(each)));
$("files").what.onchange = () => {
  const what = $("files").what.value;
  const stem = ["bits", "network"].includes(what) ? "tuned" : what;
  $("files").file.value = stem + data.live.files[what];
};
$("files").what.onchange();
$("files").onsubmit = (event) => {
  event.preventDefault();
  const { what, file } = $("files");
  const fields = { what: what.value, name: file.value, hold: $("hold").checked };
  inTurn(() => saveFile(fields));
};
$("compared").children[0].style.color = EARLIER;
$("compared").children[1].style.color = INK;
$("save").hidden = $("undo-pin").hidden = true;
$("help").append(element("p", ["Select a neuron or an input to change its settings."]));
showBench();
