// Draws a frame: the backdrop, then neurons and marks. While the camera moves over a crowded view,
// the last backdrop is stretched to fit, so the cost of a frame does not grow with the machine.

const CROWDED = 2000; // shapes: more than this are not drawn afresh in every frame
const REST = 120; // ms without movement before a crowded view is drawn sharp

function voltsColour(volts) {
  const reach = Math.max(activity.outputs.high, -activity.outputs.low);
  const step = Math.min(Math.floor((255 * Math.abs(volts)) / reach), 255);
  return (volts < 0 ? belowZero : aboveZero)[step];
}

const groupColour = (neuron) => groupColours[data.neurons.group[neuron]];

/** Beside neurons that show their outputs, the colour of a group would pass for an output. */
function neuronColour(neuron) {
  if (!activity) return groupColour(neuron);
  return isRecorded(neuron) ? voltsColour(voltsOf(neuron, state.frame)) : channels(SUM);
}

const neuronBitmap = new Bitmap(width * block, height * block);
const neuronPixel = data.neurons.group.map((_, neuron) => {
  const [x, y] = neuronPoint(neuron, 0).map((along) => Math.floor(along * block));
  return y * width * block + x;
});

function paintNeurons() {
  const { scale } = state.camera;
  if (scale < CIRCLES) {
    if (state.congestion && !data.failure) return; // they would hide their chips' load
    neuronBitmap.image.data.fill(0);
    neuronPixel.forEach((pixel, neuron) => {
      if (data.neurons.group[neuron] >= 0) neuronBitmap.set(pixel, neuronColour(neuron));
    });
    return neuronBitmap.draw(pen, state.camera);
  }
  pen.lineWidth = clamp(radiusAt(scale) / 5, 1, 2);
  for (const neuron of neuronsSeen(state.camera)) {
    const [rim, at] = [groupColour(neuron), toScreen(neuronPoint(neuron, detailAt(scale)))];
    circle(pen, at, radiusAt(scale) * (rim ? 0.95 : 0.4));
    pen.fillStyle = rim ? `rgb(${neuronColour(neuron)})` : SPARE;
    pen.fill();
    if (!rim || !activity) continue;
    pen.strokeStyle = `rgb(${rim})`;
    pen.stroke();
  }
}

function ring(source, colour, thick) {
  const { scale } = state.camera;
  const radius = isPad(source) ? 5 : Math.max(radiusAt(scale), 2);
  circle(pen, toScreen(pointOf(source, detailAt(scale))), radius + thick / 2);
  pen.strokeStyle = colour;
  pen.lineWidth = thick;
  pen.stroke();
}

const asksForMove = (source, target) => String(target) !== String(placeOf(source));
const pinPoint = (source, target) =>
  isPad(source) ? padPoint(target) : neuronChip(target).map((at) => at + 0.5);

/** Marks a pin, and the move that it asks for. */
function paintPin(source, target) {
  const { scale } = state.camera;
  const moves = asksForMove(source, target);
  const from = toScreen(pointOf(source, detailAt(scale)));
  if (moves || (isOnScreen(from) && (scale >= CIRCLES || isPad(source)))) ring(source, PINNED, 2);
  if (!moves || !target) return;
  const to = toScreen(pinPoint(source, target));
  pen.fillStyle = PINNED;
  if (!isPad(source)) pen.strokeRect(...tileBox(target));
  circle(pen, to, 5);
  pen.fill();
  pen.setLineDash([6, 4]);
  pen.stroke(new Path2D(`M${from} L${to}`));
  pen.setLineDash([]);
}

/** Text on a white ground, centred on a point of the screen. */
function paintLabel(text, [x, y], angle = 0) {
  pen.save();
  pen.translate(x, y);
  pen.rotate(angle);
  pen.font = "12px system-ui, sans-serif";
  Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  const half = pen.measureText(text).width / 2 + 3;
  pen.fillStyle = "#ffffffe0";
  pen.fillRect(-half, -8, 2 * half, 16);
  pen.fillStyle = INK;
  pen.fillText(text, 0, 0);
  pen.restore();
}

/** Numbers the rows and columns of tiles, beside the machine or else at the edge of the view. */
function paintRulers() {
  const { scale } = state.camera;
  const edge = toScreen([-2 * style.pad, -2 * style.pad]).map((at) => Math.max(at - 10, 9));
  for (const [axis, word, count, pitch, middle] of [
    [0, "column", machine.columns, tileWidth, tileWidth / 2],
    [1, "row", machine.rows, 2, 1.5],
  ]) {
    const every = [1, 2, 5, 10, 20, 50, 100].find((step) => step * pitch * scale > 34) ?? count;
    const roomy = every * pitch * scale > 100;
    for (let k = 0; k < count; k += every) {
      const at = edge.with(axis, toScreen([k * pitch + middle, k * pitch + middle])[axis]);
      if (isOnScreen(at)) paintLabel(roomy ? `tile ${word} ${k}` : k, at, (-axis * Math.PI) / 2);
    }
  }
}

function paintWorstChip() {
  const [x, y] = toScreen(data.failure.worst);
  const size = Math.max(state.camera.scale, 10);
  const middle = state.camera.scale / 2;
  Object.assign(pen, { strokeStyle: WORST, lineWidth: 3 });
  pen.strokeRect(x + middle - size / 2, y + middle - size / 2, size, size);
  paintLabel("worst chip", [x + middle, y + middle - size / 2 - 11]);
}

function paintMarks() {
  if (data.failure) paintWorstChip();
  for (const [name, target] of state.pins) paintPin(sourceNamed.get(name), target);
  if (state.selected) {
    for (const [kind, colour] of Object.entries(LINKS)) {
      const links = state.selected[kind];
      if (links.length > 256 || state.camera.scale < CIRCLES) continue;
      for (const { other } of links) if (other >= 0) ring(other, colour, 1.5);
    }
    ring(state.selected.source, LINKS.drives, 5);
    ring(state.selected.source, "white", 2);
  }
  if (state.dragged) paintPin(state.dragged.source, state.dragged.target);
}

const [overview, closeUp] = [new Backdrop(), new Backdrop()];
let frameWanted = false;
let restTimer = 0;

function isCrowded(camera) {
  const [left, top, right, bottom] = chipsSeen(camera);
  const chips = (right - left) * (bottom - top);
  const shapes = runs.first.length + (camera.scale >= DETAIL ? synapses.run.length : 0);
  const lit = state.selected ? state.selected.drives.length : 0;
  return chips + lit + (shapes * chips) / (width * height) > CROWDED || shapes > 50 * CROWDED;
}

function paint() {
  const { camera } = state;
  if (!closeUp.camera || (!closeUp.shows(camera) && !isCrowded(camera))) closeUp.paint(camera);
  clearTimeout(restTimer);
  if (!closeUp.shows(camera)) {
    if (!overview.camera) overview.paint(wholeMachine());
    pen.fillStyle = "white";
    pen.fillRect(0, 0, screenSize.width, screenSize.height);
    overview.draw();
    restTimer = setTimeout(() => {
      closeUp.paint(state.camera);
      redraw();
    }, REST);
  }
  closeUp.draw();
  paintNeurons();
  paintMarks();
  paintRulers();
}

/** Asks for a frame. With `afresh`, the backdrops are out of date too. */
function redraw(afresh = false) {
  if (afresh) overview.camera = closeUp.camera = null;
  if (frameWanted || !screenSize.width) return;
  frameWanted = true;
  requestAnimationFrame(() => {
    frameWanted = false;
    paint();
  });
}
