// The key: scales of colour, the colour of each group, and the meaning of every shape.

/** A line of the key. `draw` paints its symbol around the origin. */
function keyEntry(label, draw, colour) {
  const canvas = element("canvas");
  const context = fitCanvas(canvas, 22, 16);
  context.translate(11, 8);
  context.fillStyle = context.strokeStyle = colour;
  draw(context);
  return element("span", [canvas, label]);
}

const SYMBOLS = {
  square: (half) => (context) => context.fillRect(-half, -half, 2 * half, 2 * half),
  line: (thick) => (context) => context.fillRect(-11, -thick / 2, 22, thick),
  disc: (radius) => (context) => {
    circle(context, [0, 0], radius);
    context.fill();
  },
  outline: (thick, half) => (context) => {
    context.lineWidth = thick;
    context.strokeRect(-half, -6.5, 2 * half, 13);
  },
  chip(context) {
    context.fillRect(-7, -7, 14, 14);
    context.strokeStyle = "#2b2f3624";
    context.strokeRect(-7.5, -7.5, 15, 15);
  },
  ring(context) {
    context.lineWidth = 2;
    circle(context, [0, 0], 5);
    context.stroke();
  },
  corner(context) {
    context.stroke(new Path2D("M-11,0 H0 V8"));
    SYMBOLS.disc(2.5)(context);
  },
  filter(context) {
    SYMBOLS.line(1)(context);
    triangle(context, [0, 0], 4.5);
    context.fill();
  },
  pad(context) {
    context.fillRect(-6, -0.5, 17, 1);
    context.fillRect(-9, -3, 6, 6);
  },
  move(context) {
    context.lineWidth = 2;
    context.setLineDash([4, 3]);
    context.stroke(new Path2D("M-11,0 H6"));
    circle(context, [6, 0], 4);
    context.fill();
  },
};

/** The shapes that this page can draw, as [label, symbol, colour]. */
function shapesDrawn() {
  const { square, line, disc, outline } = SYMBOLS;
  const inTile = Array.from({ length: tileWidth }, (_, x) => chipKind(x, 1));
  const chips = state.congestion ? [] : [...new Set([chipKind(0, 0), ...inTile])];
  const unrecorded = activity && data.neurons.group.some((of, k) => of >= 0 && !isRecorded(k));
  const wiring = [
    ["wire", line(1), INK],
    ["pad of an input", SYMBOLS.pad, INK],
    ["closed crosspoint", SYMBOLS.corner, INK],
    ["low-pass filter", SYMBOLS.filter, INK],
    ["excitatory synapse", square(3), INK],
    ["inhibitory synapse", square(3), NEGATIVE],
    ["a neuron's sum", line(1), SUM],
    ["selection hears", line(3), LINKS.hears],
    ["selection drives", line(3), LINKS.drives],
  ];
  return [
    ["tile", outline(1, 10.5), TILE],
    ...chips.map((kind) => [kind, SYMBOLS.chip, style.chips[kind]]),
    ["neuron", disc(5.5), INK],
    ["spare neuron", disc(2.5), SPARE],
    ...(unrecorded ? [["not recorded", disc(5.5), SUM]] : []),
    ...(data.failure ? [["worst chip", outline(3, 6.5), WORST]] : wiring),
    ["selected", SYMBOLS.ring, LINKS.drives],
    ["pinned", SYMBOLS.ring, PINNED],
    ["move asked for", SYMBOLS.move, PINNED],
  ];
}

function scalesDrawn() {
  const scale = (stops, ...labels) =>
    element("div", labels.map((label) => element("span", [String(label)])), {
      className: "ramp",
      style: `border-image: linear-gradient(to right, ${stops}) 1`,
    });
  const scales = [];
  if (activity) {
    const { low, high } = activity.outputs;
    const stops = Array.from({ length: 33 }, (_, k) => voltsColour(low + ((high - low) * k) / 32));
    const [first, last] = [low, high].map((volts) => `${figure(volts)}\xa0V`);
    scales.push(scale(stops.map((colour) => `rgb(${colour})`), first, "neuron's output", last));
    const thinned = `Of every ${activity.stride} samples, the lowest and the highest are kept.`;
    if (activity.stride > 1) scales.push(element("p", [thinned], { className: "note" }));
  }
  if (state.congestion && data.failure) scales.push(scale(LOAD, 0, "nets too many", mostLoad));
  else if (state.congestion) scales.push(scale(LOAD, "0%", "tracks in use", "100%"));
  return scales;
}

function showKey() {
  $("ramps").replaceChildren(...scalesDrawn());
  $("shapes").replaceChildren(...shapesDrawn().map((shape) => keyEntry(...shape)));
  const present = new Set([...runs.group, ...data.neurons.group, ...pads.map((pad) => pad.group)]);
  const groups = data.groups.filter((_, group) => present.has(group));
  const wires = state.congestion ? "" : "wires, ";
  const coloured = activity ? "pads and the rims of neurons" : "pads and neurons";
  $("coloured").textContent = `Colours of ${data.failure ? "neurons" : wires + coloured}:`;
  $("key").replaceChildren();
  fill($("key"), groups, ([name, colour]) => keyEntry(name, SYMBOLS.square(5), colour));
}
