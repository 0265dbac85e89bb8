// The user's pins: making and keeping them, their part of the panel, and the constraints file.

const earlierPins = []; // for Undo
let savedPins = JSON.stringify(data.pins.places);
const hasUnsavedPins = () => JSON.stringify([...state.pins]) !== savedPins;

/** Pins a source to a tile or a pad, unless another input is pinned to that pad. */
function pin(source, target) {
  const name = nameOf(source);
  const [holder] = [...state.pins].find(([, place]) => String(place) === String(target)) ?? [];
  if (isPad(source) && holder && holder !== name) {
    return tell(`${holder} is pinned to the pad ${padText(target)}. Move or remove that first.`);
  }
  hooks.pinsAsked((pins) => [...new Map(pins).set(name, target)]);
}

function keepPins(pins) {
  earlierPins.push(state.pins);
  setPins(pins);
}

// The tab's history outlasts a reload. It holds pins that are in no file yet, with what they fit.
const sizes = data.populations.map(([name, neurons]) => [name, neurons.length]);
const pinsFit = JSON.stringify([machine, data.inputs, sizes]);

function setPins(pins) {
  state.pins = pins;
  history.replaceState(hasUnsavedPins() ? { pinsFit, pins } : null, "");
  tell("");
  showPins();
}

function restorePins() {
  if (history.state?.pinsFit !== pinsFit) return;
  keepPins(new Map([...history.state.pins].filter(([name]) => sourceNamed.has(name))));
}

/** The pins to save. If the user asks, every other named neuron is held where it is. */
function pinsToSave() {
  const held = $("hold").checked ? [...names].filter(([source]) => !isPad(source)) : [];
  return [...new Map([...held.map(([source, name]) => [name, tileOf(source)]), ...state.pins])];
}
const isTile = (place) => place.length === 2;

/** The first tile with more pins than neurons, and their count. */
function overfullTile() {
  const counts = new Map();
  for (const [, place] of pinsToSave()) {
    if (isTile(place)) counts.set(place.join(", "), (counts.get(place.join(", ")) ?? 0) + 1);
  }
  return [...counts].find(([, count]) => count > perTile);
}

function constraintsText() {
  // JSON's strings and numbers are TOML's too, but for one control character.
  const quote = (value) => JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  const lines = (tiles) =>
    pinsToSave()
      .filter(([, place]) => isTile(place) === tiles)
      .map(([name, place]) => `${quote(name)} = [${place.map(quote).join(", ")}]\n`)
      .join("");
  return (
    `${data.pins.head}\n[neurons]  # row, column\n${lines(true)}` +
    `\n[pads]  # side, chip, track\n${lines(false)}`
  );
}

function saveConstraints() {
  const href = URL.createObjectURL(new Blob([constraintsText()], { type: "application/toml" }));
  element("a", [], { href, download: "constraints.toml" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  savedPins = JSON.stringify([...state.pins]);
  setPins(state.pins);
  $("recompile").hidden = false;
}

function showPins() {
  const list = table("pinned", ["name", "to", ""], [...state.pins], ([name, place]) => {
    const onclick = () => hooks.pinsAsked((pins) => pins.filter(([other]) => other !== name));
    const remove = element("button", ["✕"], { ariaLabel: `Remove the pin of ${name}`, onclick });
    return [linkTo(sourceNamed.get(name)), (isTile(place) ? tileText : padText)(place), remove];
  });
  $("pins").replaceChildren(list || element("p", ["None yet."], { className: "note" }));
  $("clear").disabled = !state.pins.size;
  $("undo-pin").disabled = !earlierPins.length;
  const full = overfullTile();
  $("crowded").hidden = !full;
  if (full) $("crowded").textContent = `Tile ${full[0]} holds ${perTile} neurons, not ${full[1]}.`;
  $("toml").textContent = $("text").open ? constraintsText() : "";
  showPinForm();
  redraw();
}

/** Lets the keyboard pin the selected source. The form starts at its pin, or else at its place. */
function showPinForm() {
  const source = state.selected?.source;
  $("pin-tile").hidden = !names.has(source) || isPad(source);
  $("pin-pad").hidden = !names.has(source) || !isPad(source);
  if (!names.has(source)) return;
  const { elements } = $(isPad(source) ? "pin-pad" : "pin-tile");
  (state.pins.get(nameOf(source)) ?? placeOf(source)).forEach((at, k) => (elements[k].value = at));
  limitPinForms();
}

function limitPinForms() {
  const [[row, column], [side, chip, track]] = [$("pin-tile").elements, $("pin-pad").elements];
  [row.max, column.max] = [machine.rows - 1, machine.columns - 1];
  [chip.max, track.max] = edges[side.value].map((count) => count - 1);
}

$("pin-pad").onchange = limitPinForms;
$("pin-tile").onsubmit = $("pin-pad").onsubmit = (event) => {
  event.preventDefault();
  const fields = [...event.target.elements].slice(0, -1);
  pin(state.selected.source, fields.map((field) => field.valueAsNumber ?? field.value));
};
$("clear").onclick = () => hooks.pinsAsked(() => []);
$("undo-pin").onclick = () => setPins(earlierPins.pop());
$("hold").onchange = $("text").ontoggle = showPins;
$("save").onclick = saveConstraints;
$("recompile").querySelector("pre").textContent = data.pins.command;
onbeforeunload = (event) => void (hasUnsavedPins() && event.preventDefault());
