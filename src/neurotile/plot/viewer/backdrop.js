// The camera, the colours and shapes of the plan, and its backdrop of chips and wires.

const INK = "#2b2f36";
const LINKS = { hears: "#0b62d6", drives: "#e8590c" };
const PINNED = "#8a2be2";
const NEGATIVE = "#e0262d";
const TILE = "#8a919c";
const SUM = "#b3b3b3";
const SPARE = "#e6d9b8";
const WORST = "#000000";
// Silence is white, so that the strongest output stands out most from the pale chips.
const ABOVE_ZERO = ["#ffffff", "#fec98d", "#f1605d", "#9e2f7f", "#1d1147"];
const BELOW_ZERO = ["#ffffff", "#6baed6", "#08306b"];
const LOAD = ["#ffffff", "#ffe9a8", "#fdae52", "#e8502b", "#99001f"];
const CIRCLES = 56; // pixels a chip, from which neurons are drawn one by one
const DETAIL = 90; // and from which synapses are
const RULER = 24; // pixels beside the machine, for the numbers of its rows and columns

const plan = $("plan");
const pen = plan.getContext("2d", { alpha: false });
const screenSize = { width: 0, height: 0 };

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const groupColours = data.groups.map(([, hex]) => channels(hex));
function ramp(stops) {
  return Array.from({ length: 256 }, (_, k) => {
    const at = (k / 256) * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(at)).map(channels);
    return from.map((value, c) => Math.round(value + (to[c] - value) * (at % 1)));
  });
}
const [aboveZero, belowZero] = [ramp(ABOVE_ZERO), ramp(BELOW_ZERO)];
const mostLoad = data.failure ? data.load.reduce((most, each) => Math.max(most, each), 1) : 1;

const detailAt = (scale) => clamp((scale - 130) / 40, 0, 1);
function radiusAt(scale) {
  const detail = detailAt(scale);
  return scale * (((1 - detail) * 0.34) / block + (detail * 0.42) / Math.max(perTile, 8));
}
function toScreen([x, y], camera = state.camera) {
  return [(x - camera.x) * camera.scale, (y - camera.y) * camera.scale];
}
function toWorld(x, y, camera = state.camera) {
  return [camera.x + x / camera.scale, camera.y + y / camera.scale];
}

const isOnScreen = ([x, y]) => x >= 0 && y >= 0 && x <= screenSize.width && y <= screenSize.height;

function wholeMachine() {
  const [across, down] = [screenSize.width - 2 * RULER, screenSize.height - 2 * RULER];
  const scale = Math.max(Math.min(across / (width + 0.3), down / (height + 0.3)), 0.01);
  const [x, y] = [width - screenSize.width / scale, height - screenSize.height / scale];
  return { x: x / 2, y: y / 2, scale };
}

/** The chips that a camera sees, as [left, top, right, bottom]. */
function chipsSeen(camera) {
  const [right, bottom] = toWorld(screenSize.width, screenSize.height, camera);
  return [camera.x, camera.y, right + 1, bottom + 1].map((edge, k) =>
    clamp(Math.floor(edge), 0, k % 2 ? height : width),
  );
}

function* neuronsSeen(camera) {
  const [left, top, right, bottom] = chipsSeen(camera);
  for (let row = top >> 1; row < bottom >> 1; row++) {
    for (let column = Math.floor(left / tileWidth); column * tileWidth < right; column++) {
      for (let k = 0; k < perTile; k++) yield firstNeuron([row, column]) + k;
    }
  }
}

function circle(context, [x, y], radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
}

function triangle(context, [x, y], reach) {
  context.beginPath();
  context.moveTo(x + reach, y);
  context.lineTo(x - reach, y - reach);
  context.lineTo(x - reach, y + reach);
}

class Bitmap {
  constructor(across, down) {
    this.canvas = new OffscreenCanvas(across, down);
    this.image = new ImageData(across, down);
  }

  set(pixel, [red, green, blue]) {
    const bytes = this.image.data;
    bytes[4 * pixel] = red;
    bytes[4 * pixel + 1] = green;
    bytes[4 * pixel + 2] = blue;
    bytes[4 * pixel + 3] = 255;
  }

  /** Stretches it over the machine. */
  draw(context, camera) {
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
    context.imageSmoothingEnabled = false;
    const [x, y] = toScreen([0, 0], camera);
    context.drawImage(this.canvas, x, y, width * camera.scale, height * camera.scale);
  }
}

function chipKind(x, y) {
  const [place, side] = [x % tileWidth, machine.synapse_chips];
  if (y % 2 === 0) return "switch chip";
  if (place === side) return "neuron chip";
  return place > 2 * side ? "line module" : "synapse chip";
}

/** A tile's outline on the screen, on whole pixels. */
function tileBox([row, column], camera = state.camera) {
  const [x, y] = toScreen([column * tileWidth, 2 * row + 1], camera).map(Math.round);
  const [right, bottom] = toScreen([(column + 1) * tileWidth, 2 * row + 2], camera).map(Math.round);
  return [x + 0.5, y + 0.5, right - x, bottom - y];
}

function paintChips(context, camera) {
  if (state.congestion) {
    const [bitmap, colours] = [new Bitmap(width, height), ramp(LOAD)];
    data.load.forEach((load, k) => bitmap.set(k, colours[Math.round((255 * load) / mostLoad)]));
    bitmap.draw(context, camera);
  }
  const [left, top, right, bottom] = chipsSeen(camera);
  const size = (1 - 2 * style.gap) * camera.scale;
  context.strokeStyle = "#2b2f3624";
  context.lineWidth = 1;
  for (let y = top; y < bottom; y++) {
    for (let x = left; x < right; x++) {
      const corner = toScreen([x + style.gap, y + style.gap], camera);
      context.fillStyle = style.chips[chipKind(x, y)];
      if (!state.congestion) context.fillRect(...corner, size, size);
      if (camera.scale > 24) context.strokeRect(...corner, size, size);
    }
  }
  context.strokeStyle = TILE;
  context.globalAlpha = Math.min(camera.scale / 24, 1);
  for (let row = top >> 1; row < bottom >> 1; row++) {
    for (let column = Math.floor(left / tileWidth); column * tileWidth < right; column++) {
      context.strokeRect(...tileBox([row, column], camera));
    }
  }
  context.globalAlpha = 1;
}

const mostTracks = Math.max(machine.synapse.lines, machine.switch.tracks, 16);
const trackPitch = (scale) => (0.8 * scale) / mostTracks;

function paintWires(context, camera) {
  const [right, bottom] = toWorld(screenSize.width, screenSize.height, camera);
  const thick = Math.min(trackPitch(camera.scale) * 0.45, 4);
  const near = camera.scale >= DETAIL;
  // On whole pixels a wire has the colour of the key. Far out, several share a pixel and blend.
  const sharp = trackPitch(camera.scale) >= 1.25;
  const snap = (at) => (sharp ? Math.round(at * devicePixelRatio) / devicePixelRatio : at);
  const wide = sharp ? Math.max(snap(thick), 1) : thick;
  context.globalAlpha = state.congestion || state.selected ? 0.3 : 1;
  for (let run = 0; run < runs.first.length; run++) {
    const [from, to] = [runPoint(run, runs.first[run]), runPoint(run, runs.last[run])];
    if (to[0] < camera.x || to[1] < camera.y || from[0] > right || from[1] > bottom) continue;
    const [[x0, y0], [x1, y1]] = [toScreen(from, camera), toScreen(to, camera)];
    context.fillStyle = state.congestion ? INK : data.groups[runs.group[run]][1];
    const [x2, y2] = [snap(x0 - wide / 2), snap(y0 - wide / 2)];
    context.fillRect(x2, y2, snap(x1 - x0) + wide, snap(y1 - y0) + wide);
    if (!near || runs.parent[run] < 0) continue;
    const [x, y] = toScreen(runPoint(run, runs.entry[run]), camera);
    const heading = runs.last[run] > runs.entry[run] ? 1 : -1;
    if (runs.tau[run]) triangle(context, [x, y], 2.4 * heading * thick);
    else circle(context, [x, y], 1.15 * thick);
    context.fill();
  }
  if (near) paintSynapses(context, camera, 2 * thick);
  context.globalAlpha = 1;
}

function paintSynapses(context, camera, size) {
  for (const neuron of neuronsSeen(camera)) {
    const [middle, y] = toScreen(neuronPoint(neuron, 1), camera);
    const xs = [];
    for (let k = firstSynapse[neuron]; k < firstSynapse[neuron + 1]; k++) {
      xs.push((runs.across[synapses.run[k]] - camera.x) * camera.scale);
    }
    const [west, east] = [Math.min(middle, ...xs), Math.max(middle, ...xs)];
    context.fillStyle = SUM;
    context.fillRect(west, y - size / 12, east - west, size / 6);
    xs.forEach((x, k) => {
      context.fillStyle = synapses.gain[firstSynapse[neuron] + k] < 0 ? NEGATIVE : INK;
      context.fillRect(x - size / 2, y - size / 2, size, size);
    });
  }
}

function fitCanvas(canvas, across, down) {
  canvas.width = Math.max(Math.round(across * devicePixelRatio), 1);
  canvas.height = Math.max(Math.round(down * devicePixelRatio), 1);
  const context = canvas.getContext("2d", { alpha: false });
  context.scale(devicePixelRatio, devicePixelRatio);
  context.fillStyle = "white";
  context.fillRect(0, 0, across, down);
  return context;
}

class Backdrop {
  canvas = document.createElement("canvas");
  camera = null;

  shows(camera) {
    return ["x", "y", "scale"].every((key) => this.camera?.[key] === camera[key]);
  }

  paint(camera) {
    this.camera = { ...camera };
    const context = fitCanvas(this.canvas, screenSize.width, screenSize.height);
    paintChips(context, camera);
    paintWires(context, camera);
    if (state.selected) {
      for (const kind in LINKS) paintWays(context, camera, state.selected[kind], LINKS[kind]);
    }
    const size = clamp(1.3 * trackPitch(camera.scale), 3, 14);
    for (const { place, group } of pads) {
      const [x, y] = toScreen(padPoint(place), camera);
      context.fillStyle = data.groups[group][1];
      context.fillRect(x - size / 2, y - size / 2, size, size);
    }
  }

  draw() {
    const ratio = state.camera.scale / this.camera.scale;
    const corner = toScreen([this.camera.x, this.camera.y]);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(this.canvas, ...corner, screenSize.width * ratio, screenSize.height * ratio);
  }
}

function paintWays(context, camera, links, colour) {
  const thick = clamp(0.55 * trackPitch(camera.scale), camera.scale < CIRCLES ? 1 : 2, 5);
  context.fillStyle = colour;
  for (const { points } of links) {
    const corners = points.map((point) => toScreen(point, camera));
    corners.forEach(([x, y], k) => {
      const [x0, y0] = corners[Math.max(k - 1, 0)];
      const half = k ? thick / 2 : thick; // the first is the synapse
      const [across, down] = [Math.abs(x - x0) + 2 * half, Math.abs(y - y0) + 2 * half];
      context.fillRect(Math.min(x, x0) - half, Math.min(y, y0) - half, across, down);
    });
  }
}
