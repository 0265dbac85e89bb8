// Connects the keyboard and the controls to the state, and starts the page.

const PLAYBACK = 8000; // ms to play the whole trace
const ZOOM = 1.3; // for each press of a key or a button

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

plan.onkeydown = (event) => {
  const action = {
    ArrowLeft: () => pan(60, 0),
    ArrowRight: () => pan(-60, 0),
    ArrowUp: () => pan(0, 60),
    ArrowDown: () => pan(0, -60),
    "+": () => zoom(ZOOM),
    "=": () => zoom(ZOOM),
    "-": () => zoom(1 / ZOOM),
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
$("zoom-in").onclick = () => zoom(ZOOM);
$("zoom-out").onclick = () => zoom(1 / ZOOM);
$("message").onclick = () => tell("");
$("congestion").onchange = () => {
  state.congestion = $("congestion").checked;
  showKey();
  redraw(true);
};

let matchesSeen = 0; // each further Enter goes to the next match

$("find").oninput = () => {
  matchesSeen = 0;
  $("found").textContent = "";
};
$("find").onkeydown = ({ key }) => {
  if (key !== "Enter") return;
  const matches = namesLike($("find").value);
  const at = matchesSeen++ % matches.length;
  $("found").textContent = matches.length ? `${at + 1} of ${matches.length}` : "no such name";
  if (matches.length) goTo(sourceNamed.get(matches[at]));
};

document.title = $("title").textContent = data.title;
$("summary").textContent = data.summary;
$("congestion").checked = state.congestion;
if (names.size) $("find").placeholder = `Find ${names.values().next().value}`;
Object.assign($("failure"), { textContent: data.failure?.message, hidden: !data.failure });
if (activity) {
  $("clock").hidden = false;
  $("time").max = activity.times.length - 1;
  setFrame(state.frame);
}
showKey();
showPins();
restorePins();

new ResizeObserver(() => {
  if (!plan.clientWidth || !plan.clientHeight) return;
  const fitted = !screenSize.width || state.camera.scale === wholeMachine().scale;
  Object.assign(screenSize, { width: plan.clientWidth, height: plan.clientHeight });
  fitCanvas(plan, screenSize.width, screenSize.height);
  if (fitted) state.camera = wholeMachine();
  overview.camera = closeUp.camera = null;
  paint();
  showTime();
  document.body.dataset.ready = "";
}).observe(plan);

/** For programs that drive the page: where a name, or a point of the plan, is in the window. */
window.locate = (what) => {
  const { left, top } = plan.getBoundingClientRect();
  const detail = detailAt(state.camera.scale);
  const [x, y] = toScreen(Array.isArray(what) ? what : pointOf(sourceNamed.get(what), detail));
  return [left + x, top + y];
};
