// The machine: its arrays, its names, and where everything is.
// Each chip is a unit square, with x to the east and y to the south, as in the floor plan.
// A "source" numbers the machine's neurons, then the pads in use.

const $ = (id) => document.getElementById(id);

/** Replaces every packed array within `value` by a typed array. */
async function unpack(value) {
  if (value?.packed) {
    const text = atob(value.text);
    const bytes = new Uint8Array(text.length);
    for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
    const Type = { i4: Int32Array, f4: Float32Array, u2: Uint16Array }[value.packed];
    if (!value.deflated) return new Type(bytes.buffer);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Type(await new Response(stream).arrayBuffer());
  }
  if (value?.constructor === Object) {
    for (const key in value) value[key] = await unpack(value[key]);
  }
  return value;
}

let data = await unpack(JSON.parse($("data").textContent));
const { machine, style } = data;
const perTile = machine.neuron.neurons;
const neuronCount = machine.rows * machine.columns * perTile;
const tileWidth = 2 * machine.synapse_chips + 1 + machine.line_modules;
const width = machine.columns * tileWidth;
const height = 2 * machine.rows + 1;
const block = Math.ceil(Math.sqrt(perTile)); // from afar, a chip's neurons form a square
const REFERENCE = -1;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const spread = (track, count) => style.margin + ((1 - 2 * style.margin) * (track + 0.5)) / count;
const trackNear = (offset, count) =>
  clamp(Math.floor(((offset - style.margin) / (1 - 2 * style.margin)) * count), 0, count - 1);

// Tiles, as [row, column], and their neurons.

function tileOf(neuron) {
  const tile = Math.floor(neuron / perTile);
  return [Math.floor(tile / machine.columns), tile % machine.columns];
}

function tileAt(x, y) {
  if (x < 0 || x >= width || y < 0 || y >= height) return null;
  return [clamp(Math.floor((y - 0.5) / 2), 0, machine.rows - 1), Math.floor(x / tileWidth)];
}

const firstNeuron = ([row, column]) => (row * machine.columns + column) * perTile;
const neuronChip = ([row, column]) => [column * tileWidth + machine.synapse_chips, 2 * row + 1];

/** Where a neuron is drawn: in the square if `detail` is 0, on its output track if it is 1. */
function neuronPoint(neuron, detail) {
  const [x, y] = neuronChip(tileOf(neuron));
  const k = neuron % perTile;
  const mix = (cell, track) => (1 - detail) * spread(cell, block) + detail * track;
  return [
    x + mix(k % block, spread(k, machine.synapse.lines)),
    y + mix(Math.floor(k / block), spread(k, perTile)),
  ];
}

// Pads, as [side, chip, track].

const edges = {
  north: [width, machine.synapse.lines],
  south: [width, machine.synapse.lines],
  west: [machine.rows + 1, machine.switch.tracks],
  east: [machine.rows + 1, machine.switch.tracks],
};

function padNumbered(number) {
  for (const [side, [chips, tracks]] of Object.entries(edges)) {
    if (number < chips * tracks) return [side, Math.floor(number / tracks), number % tracks];
    number -= chips * tracks;
  }
}

function padPoint([side, chip, track]) {
  const offset = spread(track, edges[side][1]);
  if (side === "north") return [chip + offset, -style.pad];
  if (side === "south") return [chip + offset, height + style.pad];
  return [side === "west" ? -style.pad : width + style.pad, 2 * chip + offset];
}

/** The nearest pad, unless the point lies well inside the machine. */
function padNear(x, y) {
  const depths = Object.entries({ north: y, south: height - y, west: x, east: width - x });
  const [side, depth] = depths.sort((one, other) => one[1] - other[1])[0];
  if (depth > 0.5) return null;
  const [chips, tracks] = edges[side];
  const [along, pitch] = side === "north" || side === "south" ? [x, 1] : [y, 2];
  const chip = clamp(Math.round((along - 0.5) / pitch), 0, chips - 1);
  return [side, chip, trackNear(along - pitch * chip, tracks)];
}

// What is on the machine. The live page replaces all of it after each change.

let runs, synapses, activity;
let names, sourceNamed; // of the sources that can be pinned
let pads, runSource, firstSynapse, traceColumn;

function adopt(next) {
  data = next;
  ({ runs, synapses, activity } = data);
  names = new Map();
  for (const [name, neurons] of data.populations) {
    neurons.forEach((neuron, k) => names.set(neuron, `${name}[${k}]`));
  }
  pads = data.pads.map(([number, channel], k) => {
    let [group, element] = [data.inputs.length + data.populations.length + 1, channel];
    if (channel !== REFERENCE) {
      for (group = 0; element >= data.inputs[group][1]; group++) element -= data.inputs[group][1];
      names.set(neuronCount + k, `${data.inputs[group][0]}[${element}]`);
    }
    return { place: padNumbered(number), group, channel };
  });
  sourceNamed = new Map([...names].map(([source, name]) => [name, source]));
  runSource = runs.parent.map((_, run) => {
    while (runs.parent[run] >= 0) run = runs.parent[run];
    return runs.driver[run];
  });
  firstSynapse = new Int32Array(neuronCount + 1);
  synapses.neuron.forEach((neuron) => firstSynapse[neuron + 1]++);
  for (let k = 0; k < neuronCount; k++) firstSynapse[k + 1] += firstSynapse[k];
  traceColumn = new Int32Array(neuronCount + pads.length).fill(-1);
  activity?.neurons.forEach((neuron, column) => (traceColumn[neuron] = column));
  if (activity?.inputs) pads.forEach(({ channel }, k) => (traceColumn[neuronCount + k] = channel));
}
adopt(data);

// Names.

const isPad = (source) => source >= neuronCount;
const padOf = (source) => pads[source - neuronCount].place;
const placeOf = (source) => (isPad(source) ? padOf(source) : tileOf(source));
const pointOf = (source, detail) =>
  isPad(source) ? padPoint(padOf(source)) : neuronPoint(source, detail);

function nameOf(source) {
  if (source < 0) return "no driver";
  return names.get(source) ?? (isPad(source) ? "reference" : `relay ${source}`);
}

/** The names that some text may mean, the likeliest first. Case and punctuation matter last. */
function namesLike(text) {
  const bare = (words) => words.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
  const [exact, lower, loose] = [text.trim(), text.trim().toLowerCase(), bare(text)];
  const tests = [
    (name) => name === exact || name.startsWith(`${exact}[`),
    (name) => `${name.toLowerCase()}[`.startsWith(`${lower}[`),
    (name) => bare(name) === loose,
    (name) => name.toLowerCase().startsWith(lower),
    (name) => name.toLowerCase().includes(lower),
    (name) => loose && bare(name).includes(loose),
  ];
  const all = exact ? [...sourceNamed.keys()] : [];
  return [...new Set(tests.flatMap((test) => all.filter(test)))];
}

// Connections.

const runPoint = (run, along) =>
  runs.upright[run] ? [runs.across[run], along] : [along, runs.across[run]];
const synapsePoint = (k) => [runs.across[synapses.run[k]], neuronPoint(synapses.neuron[k], 1)[1]];

/** The corners of the way from a synapse back to its source, and the filters on it. */
function wayBack(synapse) {
  const points = [synapsePoint(synapse)];
  const taus = [];
  for (let run = synapses.run[synapse]; run >= 0; run = runs.parent[run]) {
    points.push(runPoint(run, runs.entry[run]));
    if (runs.tau[run]) taus.unshift(runs.tau[run]);
  }
  return { points, taus };
}

/** The synapses of a source, and those that hear it. An input may enter at several pads. */
function linksOf(source) {
  const twins = new Set([source]);
  for (let pad = neuronCount; isPad(source) && pad < neuronCount + pads.length; pad++) {
    if (nameOf(pad) === nameOf(source)) twins.add(pad);
  }
  const links = { hears: [], drives: [] };
  synapses.run.forEach((run, synapse) => {
    const [from, to] = [runSource[run], synapses.neuron[synapse]];
    const link = (other) => ({ other, gain: synapses.gain[synapse], ...wayBack(synapse) });
    if (to === source) links.hears.push(link(from));
    if (twins.has(from)) links.drives.push(link(to));
  });
  return links;
}

// Activity.

const isRecorded = (source) => traceColumn[source] >= 0;

/** The voltage of a source in this run, or in another of the same network. */
function voltsOf(source, frame, run = activity) {
  const { low, high, columns, levels } = isPad(source) ? run.inputs : run.outputs;
  return low + (levels[frame * columns + traceColumn[source]] / 65535) * (high - low);
}

/** What the user has chosen. The camera's x and y are the point at the top left. */
const state = {
  camera: { x: 0, y: 0, scale: 1 },
  frame: activity?.busiest ?? 0,
  before: null, // on the live page, the activity before the last change
  congestion: Boolean(data.failure),
  selected: null, // { source, hears, drives }
  dragged: null, // { source, target }
  pins: new Map(data.pins.places), // by name: a tile or a pad
};

/** Where the live page does more than this one. `edit` makes a new list of [name, place] pins. */
const hooks = {
  selected() {},
  timeMoved() {},
  pinsAsked: (edit) => keepPins(new Map(edit([...state.pins]))),
};
