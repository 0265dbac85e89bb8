// The side panel. Names enter the page only as text nodes, never as markup.

const MOST_ROWS = 256;

function element(tag, children = [], properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const figure = (value, digits = 3) => String(Number(value.toPrecision(digits)));
const seconds = (time, digits) =>
  Math.abs(time) < 1 ? `${figure(1e3 * time, digits)} ms` : `${figure(time, digits)} s`;
const padText = ([side, chip, track]) => `${side} ${chip}, track ${track}`;
const tileText = (tile) => `tile ${tile.join(", ")}`;
const swatchOf = (colour) => element("i", [], { style: `background: ${colour}` });

function table(id, heads, items, cellsOf) {
  const row = (tag, cells) => element("tr", cells.map((cell) => element(tag, [cell])));
  const rows = items.slice(0, MOST_ROWS).map((item) => row("td", cellsOf(item)));
  if (items.length > MOST_ROWS) rows.push(row("td", [`and ${items.length - MOST_ROWS} more`]));
  return items.length ? element("table", [row("th", heads), ...rows], { id }) : "";
}

function showSelected() {
  const { selected } = state;
  $("help").hidden = Boolean(selected);
  $("details").hidden = !selected;
  if (!selected) return;
  const { source } = selected;
  $("name").textContent = nameOf(source);
  const lists = Object.entries(LINKS).map(([kind, colour]) => {
    const head = element("b", [kind], { style: `color: ${colour}` });
    return table(kind, [head, "gain", "filter"], selected[kind], ({ other, gain, taus }) => [
      element("button", [nameOf(other)], { onclick: () => other >= 0 && goTo(other) }),
      figure(gain, 4),
      taus.map((tau) => seconds(tau)).join(", ") || "direct",
    ]);
  });
  $("links").replaceChildren(...lists);
  showTime();
}

/** Everything in the panel and the footer that follows the time slider. */
function showTime() {
  if (activity) $("now").textContent = seconds(activity.times[state.frame], 5);
  if (!state.selected) return;
  const { source } = state.selected;
  const place = isPad(source) ? `pad ${padText(padOf(source))}` : tileText(tileOf(source));
  const volts = isRecorded(source) ? ` · ${voltsOf(source, state.frame).toFixed(3)} V` : "";
  $("place").textContent = place + volts;
  $("trace").hidden = !isRecorded(source);
  if (isRecorded(source)) paintTrace(source);
}

function paintTrace(neuron) {
  const { clientWidth: across, clientHeight: down } = $("trace");
  const context = fitCanvas($("trace"), across, down);
  const volts = activity.times.map((_, frame) => voltsOf(neuron, frame));
  const [low, high] = [Math.min(0, ...volts), Math.max(1e-3, ...volts)];
  const [top, bottom] = [16, down - 15];
  const x = (frame) => 3 + ((across - 6) * frame) / Math.max(volts.length - 1, 1);
  const y = (frame) => bottom - ((bottom - top) * (volts[frame] - low)) / (high - low);
  context.fillStyle = "#d9dce1";
  for (const rule of [top, bottom]) context.fillRect(0, rule, across, 1);
  context.fillRect(x(state.frame), top, 1, bottom - top);
  context.beginPath();
  volts.forEach((_, frame) => context.lineTo(x(frame), y(frame)));
  context.strokeStyle = context.fillStyle = INK;
  context.lineWidth = 1.25;
  context.stroke();
  circle(context, [x(state.frame), y(state.frame)], 3);
  context.fill();
  context.fillStyle = "#666c76";
  context.font = "11px system-ui, sans-serif";
  context.fillText(`${figure(high)} V`, 0, top - 4);
  context.fillText(seconds(activity.times[0]), 0, down - 2);
  context.textAlign = "right";
  context.fillText(seconds(activity.times.at(-1)), across, down - 2);
}

function showPins() {
  const kinds = [[state.neuronPins, tileText], [state.padPins, padText]];
  const all = kinds.flatMap(([pins, text]) =>
    [...pins].map(([name, place]) => [pins, name, text(place)]),
  );
  const list = table("pinned", ["name", "to", ""], all, ([pins, name, place]) => {
    const onclick = () => {
      pins.delete(name);
      showPins();
    };
    return [name, place, element("button", ["✕"], { title: "Remove this pin", onclick })];
  });
  $("pins").replaceChildren(list || element("p", ["None yet."], { className: "note" }));
  const full = overfullTile($("hold").checked);
  $("crowded").hidden = !full;
  if (full) $("crowded").textContent = `Tile ${full[0]} holds ${perTile} neurons, not ${full[1]}.`;
  $("toml").textContent = $("text").open ? constraintsText($("hold").checked) : "";
  redraw();
}

function showKey() {
  const scale = (stops, ...labels) =>
    element("div", labels.map((label) => element("span", [label])), {
      className: "ramp",
      style: `border-image: linear-gradient(to right, ${stops}) 1`,
    });
  const ramps = [];
  if (activity) {
    const thinned = activity.stride > 1 ? `, 1 sample in ${activity.stride}` : "";
    const [low, high] = [activity.low, activity.high].map((volts) => `${figure(volts)} V`);
    ramps.push(scale(ACTIVITY, low, `output${thinned}`, high));
  }
  if (state.congestion && data.failure) ramps.push(scale(LOAD, "0", "nets too many", mostLoad));
  else if (state.congestion) ramps.push(scale(LOAD, "0%", "tracks in use", "100%"));
  $("ramps").replaceChildren(...ramps);
  const present = new Set([...runs.group, ...data.neurons.group]);
  const groups = data.groups.filter((_, group) => present.has(group)).slice(0, MOST_ROWS);
  $("key").replaceChildren(
    ...groups.map(([name, colour]) => element("span", [swatchOf(colour), name])),
  );
}
