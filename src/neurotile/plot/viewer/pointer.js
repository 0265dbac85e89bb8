// The pointer on the plan: what lies under it, and clicks, drags, the wheel and pinches.

const SLOP = 4; // pixels that a press may wander before anything moves
const SLIP = 16; // a drag of fewer pixels than this is a slipped click, and pins nothing
const GRAB = 24; // pixels a chip: farther out, dragging always pans
const REACH = 3; // pixels from a wire or a synapse, within which the pointer names it

/** The neuron or pad in use nearest to a point of the screen, or null. */
function sourceAt(x, y) {
  const { scale } = state.camera;
  const tile = tileAt(...toWorld(x, y));
  const near = pads.map((_, k) => neuronCount + k);
  for (let k = 0; tile && k < perTile; k++) {
    if (data.neurons.group[firstNeuron(tile) + k] >= 0) near.push(firstNeuron(tile) + k);
  }
  let [best, least] = [null, Math.max(radiusAt(scale) + 2, 7)];
  for (const source of near) {
    const [atX, atY] = toScreen(pointOf(source, detailAt(scale)));
    const distance = Math.hypot(atX - x, atY - y);
    if (distance < least) [best, least] = [source, distance];
  }
  return best;
}

/** The source whose pin ends at a point of the screen, or null. */
function pinAt(x, y) {
  for (const [name, target] of state.pins) {
    const source = sourceNamed.get(name);
    const [atX, atY] = toScreen(pinPoint(source, target));
    if (asksForMove(source, target) && Math.hypot(atX - x, atY - y) < 7) return source;
  }
  return null;
}

function describeSynapse([x, y], reach) {
  const tile = tileAt(x, y);
  if (!tile) return "";
  const [first, last] = [0, perTile].map((k) => firstSynapse[firstNeuron(tile) + k]);
  let [text, least] = ["", reach];
  for (let k = first; k < last; k++) {
    const distance = Math.hypot(synapsePoint(k)[0] - x, synapsePoint(k)[1] - y);
    if (distance >= least) continue;
    const ends = [runSource[synapses.run[k]], synapses.neuron[k]].map(nameOf);
    text = `synapse ${ends.join(" → ")}: gain ${figure(synapses.gain[k], 4)}`;
    least = distance;
  }
  return text;
}

function describeWire([x, y], reach) {
  let [best, least] = [-1, reach];
  for (let run = 0; run < runs.first.length; run++) {
    const along = runs.upright[run] ? y : x;
    const distance = Math.abs(runs.across[run] - (runs.upright[run] ? x : y));
    if (distance < least && along > runs.first[run] - reach && along < runs.last[run] + reach) {
      [best, least] = [run, distance];
    }
  }
  if (best < 0) return "";
  const atFilter = Math.abs((runs.upright[best] ? y : x) - runs.entry[best]) < 2 * reach;
  const kind = runs.tau[best] && atFilter ? `${seconds(runs.tau[best])} filter` : "wire";
  return `${kind} of ${nameOf(runSource[best])}`;
}

function describeChip([x, y]) {
  const [column, row] = [Math.floor(x), Math.floor(y)];
  if (!tileAt(x, y)) return "";
  const place = row % 2 ? `of ${tileText(tileAt(x, y))}` : `at row ${row / 2}, column ${column}`;
  const load = data.load[row * width + column];
  const amount = data.failure ? `${load} nets too many` : `${Math.round(100 * load)}% of tracks`;
  return `${chipKind(column, row)} ${place}${state.congestion ? `: ${amount}` : ""}`;
}

function describePoint(x, y) {
  if (state.dragged) {
    const { source, target } = state.dragged;
    const text = isPad(source) ? padText : tileText;
    return `${nameOf(source)} → ${target ? text(target) : isPad(source) ? "an edge" : "a tile"}`;
  }
  const [{ scale }, point] = [state.camera, toWorld(x, y)];
  const [pinned, source] = [pinAt(x, y), sourceAt(x, y)];
  if (pinned !== null) return `pin of ${nameOf(pinned)}`;
  const hidden = state.congestion && !data.failure && scale < CIRCLES;
  if (source !== null && !hidden) return nameOf(source);
  const wiring = !state.congestion && scale >= CIRCLES;
  return (
    (wiring && scale >= DETAIL && describeSynapse(point, REACH / scale)) ||
    (wiring && describeWire(point, REACH / scale)) ||
    describeChip(point)
  );
}

function showTip(x, y, text) {
  const tip = Object.assign($("tip"), { textContent: text, hidden: !text });
  tip.style.left = `${clamp(x + 14, 0, screenSize.width - tip.offsetWidth)}px`;
  tip.style.top = `${y + 44 > screenSize.height ? y - 30 : y + 16}px`;
}

let press = null; // { x, y, source, moved }
const fingers = new Map(); // where each pointer that is down was last seen

/** Zooms and pans so that two fingers stay on the same points of the plan. */
function pinch(finger, x, y) {
  const span = ([[a, b], [c, d]]) => [(a + c) / 2, (b + d) / 2, Math.hypot(c - a, d - b)];
  const [fromX, fromY, from] = span([...fingers.values()]);
  const [toX, toY, to] = span([...fingers.set(finger, [x, y]).values()]);
  pan(toX - fromX, toY - fromY);
  if (from && to) zoom(to / from, toX, toY);
}

/** Where a drag to a point would pin its source, or null if it would leave it where it is. */
function targetAt(x, y) {
  const { source } = press;
  if (Math.hypot(x - press.x, y - press.y) < SLIP) return null;
  const target = (isPad(source) ? padNear : tileAt)(...toWorld(x, y));
  return asksForMove(source, target) || state.pins.has(nameOf(source)) ? target : null;
}

plan.onpointerdown = ({ offsetX: x, offsetY: y, button, pointerId }) => {
  if (button !== 0) return;
  plan.setPointerCapture(pointerId);
  fingers.set(pointerId, [x, y]);
  release();
  if (fingers.size === 1) press = { x, y, source: pinAt(x, y) ?? sourceAt(x, y), moved: false };
};

plan.onpointermove = ({ offsetX: x, offsetY: y, pointerId }) => {
  if (fingers.size > 1) return fingers.has(pointerId) && pinch(pointerId, x, y);
  if (fingers.has(pointerId)) fingers.set(pointerId, [x, y]);
  if (press && (press.moved ||= Math.hypot(x - press.x, y - press.y) > SLOP)) {
    const { source } = press;
    if (names.has(source) && state.camera.scale >= GRAB) {
      state.dragged = { source, target: targetAt(x, y) };
      redraw();
    } else {
      pan(x - press.x, y - press.y);
      Object.assign(press, { x, y });
    }
  }
  plan.style.cursor = press?.moved ? "grabbing" : sourceAt(x, y) === null ? "grab" : "pointer";
  showTip(x, y, press && !state.dragged ? "" : describePoint(x, y));
};

function release() {
  press = state.dragged = null;
  $("tip").hidden = true;
  redraw();
}

plan.onpointerup = ({ pointerId }) => {
  fingers.delete(pointerId);
  if (state.dragged?.target) pin(state.dragged.source, state.dragged.target);
  else if (press && (!press.moved || state.dragged)) select(press.source);
  release();
};
plan.onpointercancel = ({ pointerId }) => {
  fingers.delete(pointerId);
  release();
};
plan.onpointerleave = () => ($("tip").hidden = true);

plan.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    zoom(Math.exp(-pixels / (event.ctrlKey ? 100 : 500)), event.offsetX, event.offsetY);
  },
  { passive: false },
);
