// Connects the pointer, the keyboard and the controls to the state.

const SLOP = 4; // pixels that a click may wander
const GRAB = 24; // pixels a chip: farther out, dragging always pans
const PLAYBACK = 8000; // ms to play the whole trace

function select(source) {
  state.selected = source === null ? null : { source, ...linksOf(source) };
  showSelected();
  redraw(true);
}

function zoom(factor, x = screenSize.width / 2, y = screenSize.height / 2) {
  const [atX, atY] = toWorld(x, y);
  const scale = clamp(state.camera.scale * factor, wholeMachine().scale / 2, 60 * mostTracks);
  state.camera = { x: atX - x / scale, y: atY - y / scale, scale };
  redraw();
}

function pan(across, down) {
  const [x, y] = toWorld(-across, -down);
  state.camera = { ...state.camera, x, y };
  redraw();
}

function fit() {
  state.camera = wholeMachine();
  redraw();
}

/** Selects a source, and brings it into view. */
function goTo(source) {
  const far = state.camera.scale < CIRCLES;
  if (far) zoom(DETAIL / state.camera.scale);
  const [x, y] = toScreen(pointOf(source, detailAt(state.camera.scale)));
  if (far || !isOnScreen([x, y])) {
    pan(screenSize.width / 2 - x, screenSize.height / 2 - y);
  }
  select(source);
}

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

function describePoint(x, y) {
  if (state.dragged) {
    const { source, target } = state.dragged;
    const text = isPad(source) ? padText : tileText;
    return `${nameOf(source)} → ${target ? text(target) : isPad(source) ? "an edge" : "a tile"}`;
  }
  const source = sourceAt(x, y);
  const [column, row] = toWorld(x, y).map(Math.floor);
  const hidden = state.congestion && !data.failure && state.camera.scale < CIRCLES;
  if (source !== null && !hidden) return nameOf(source);
  if (!state.congestion || !tileAt(column, row)) return "";
  const load = data.load[row * width + column];
  const amount = data.failure ? `${load} nets too many` : `${Math.round(100 * load)}% of tracks`;
  return `row ${row >> 1}, chip column ${column}: ${amount}`;
}

function showTip(x, y, text) {
  const tip = Object.assign($("tip"), { textContent: text, hidden: !text });
  tip.style.left = `${clamp(x + 14, 0, screenSize.width - tip.offsetWidth)}px`;
  tip.style.top = `${y + 44 > screenSize.height ? y - 30 : y + 16}px`;
}

let press = null; // { x, y, source, moved }

plan.onpointerdown = ({ offsetX: x, offsetY: y, button, pointerId, isPrimary }) => {
  if (button !== 0 || !isPrimary) return;
  plan.setPointerCapture(pointerId);
  press = { x, y, source: sourceAt(x, y), moved: false };
};

plan.onpointermove = ({ offsetX: x, offsetY: y, isPrimary }) => {
  if (!isPrimary) return;
  if (press && (press.moved ||= Math.hypot(x - press.x, y - press.y) > SLOP)) {
    const { source } = press;
    if (names.has(source) && state.camera.scale >= GRAB) {
      state.dragged = { source, target: (isPad(source) ? padNear : tileAt)(...toWorld(x, y)) };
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

plan.onpointerup = () => {
  if (press && !press.moved) select(press.source);
  if (state.dragged?.target) {
    pin(state.dragged.source, state.dragged.target);
    showPins();
  }
  release();
};
plan.onpointercancel = release;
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

plan.onkeydown = (event) => {
  const action = {
    ArrowLeft: () => pan(60, 0),
    ArrowRight: () => pan(-60, 0),
    ArrowUp: () => pan(0, 60),
    ArrowDown: () => pan(0, -60),
    "+": () => zoom(1.3),
    "=": () => zoom(1.3),
    "-": () => zoom(1 / 1.3),
    Escape: () => (press ? release() : select(null)),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  action();
};

function setFrame(frame) {
  $("time").value = state.frame = frame;
  showTime();
  redraw();
}

let playing = 0; // the pending animation frame

function pause() {
  cancelAnimationFrame(playing);
  playing = 0;
  $("play").textContent = "Play";
}

function play() {
  const last = activity.times.length - 1;
  const [from, began] = [state.frame < last ? state.frame : 0, performance.now()];
  const step = () => {
    setFrame(Math.min(from + Math.floor(((performance.now() - began) / PLAYBACK) * last), last));
    if (state.frame < last) playing = requestAnimationFrame(step);
    else pause();
  };
  $("play").textContent = "Pause";
  step();
}

$("play").onclick = () => (playing ? pause() : play());
$("time").oninput = () => {
  pause();
  setFrame($("time").valueAsNumber);
};
$("fit").onclick = fit;
$("congestion").onchange = () => {
  state.congestion = $("congestion").checked;
  showKey();
  redraw(true);
};
$("find").oninput = () => $("find").setCustomValidity("");
$("find").onkeydown = ({ key }) => {
  if (key !== "Enter") return;
  const name = $("find").value.trim();
  const source = sourceNamed.get(name) ?? sourceNamed.get(`${name}[0]`);
  if (source !== undefined) return goTo(source);
  $("find").setCustomValidity("No neuron or input has this name.");
  $("find").reportValidity();
};
$("hold").onchange = $("text").ontoggle = showPins;
$("save").onclick = () => saveConstraints($("hold").checked);

document.title = $("title").textContent = data.title;
$("summary").textContent = data.summary;
$("congestion").checked = state.congestion;
if (names.size) $("find").placeholder = `Find ${names.values().next().value}`;
Object.assign($("failure"), { textContent: data.failure, hidden: !data.failure });
if (activity) {
  $("clock").hidden = false;
  $("time").max = activity.times.length - 1;
  setFrame(state.frame);
}
showKey();
showPins();

new ResizeObserver(() => {
  if (!plan.clientWidth || !plan.clientHeight) return;
  const fitted = !screenSize.width || state.camera.scale === wholeMachine().scale;
  Object.assign(screenSize, { width: plan.clientWidth, height: plan.clientHeight });
  fitCanvas(plan, screenSize.width, screenSize.height);
  if (fitted) state.camera = wholeMachine();
  overview.camera = closeUp.camera = null;
  paint();
  document.body.dataset.ready = "";
}).observe(plan);

/** For programs that drive the page: where a name, or a point of the plan, is in the window. */
window.locate = (what) => {
  const { left, top } = plan.getBoundingClientRect();
  const detail = detailAt(state.camera.scale);
  const [x, y] = toScreen(Array.isArray(what) ? what : pointOf(sourceNamed.get(what), detail));
  return [left + x, top + y];
};
