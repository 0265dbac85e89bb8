// The side panel: what is selected, and its trace. Names enter only as text, never as markup.

const FIRST_ROWS = 256; // of a list, until the user asks for all

function element(tag, children = [], properties = {}) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const figure = (value, digits = 3) => String(Number(value.toPrecision(digits)));
const seconds = (time, digits) =>
  Math.abs(time) < 1 ? `${figure(1e3 * time, digits)}\xa0ms` : `${figure(time, digits)}\xa0s`;
const padText = ([side, chip, track]) => `${side} ${chip}, track ${track}`;
const tileText = (tile) => `tile ${tile.join(", ")}`;
const linkTo = (source) =>
  element("button", [nameOf(source)], { onclick: () => source >= 0 && goTo(source) });

/** Shows a message over the plan, or takes it away. */
function tell(text, kind = "alert") {
  Object.assign($("message"), { textContent: text, className: text ? kind : "" });
}

const listedWhole = new Set();

/** Fills `parent` with a node for each of the first items, and a button that adds the rest. */
function fill(parent, items, nodeOf, wrap = (button) => button) {
  const shown = listedWhole.has(parent.id) ? items.length : FIRST_ROWS;
  for (const item of items.slice(0, shown)) parent.append(nodeOf(item));
  if (items.length <= shown) return parent;
  const onclick = () => {
    listedWhole.add(parent.id);
    more.remove();
    for (const item of items.slice(shown)) parent.append(nodeOf(item));
  };
  const more = wrap(element("button", [`Show ${items.length - shown} more`], { onclick }));
  parent.append(more);
  return parent;
}

function table(id, heads, items, cellsOf) {
  const row = (cells, tag = "td") => element("tr", cells.map((cell) => element(tag, [cell])));
  if (!items.length) return "";
  const head = element("table", [row(heads, "th")], { id });
  return fill(head, items, (item) => row(cellsOf(item)), (button) => row([button]));
}

const linksHead = (kind) => element("b", [kind], { style: `color: ${LINKS[kind]}` });

function showSelected() {
  const { selected } = state;
  $("help").hidden = Boolean(selected);
  $("details").hidden = !selected;
  if (selected) {
    $("name").textContent = nameOf(selected.source);
    const lists = Object.keys(LINKS).map((kind) =>
      table(kind, [linksHead(kind), "gain", "filter"], selected[kind], ({ other, gain, taus }) => [
        linkTo(other),
        figure(gain, 4),
        taus.map((tau) => seconds(tau)).join(", ") || "direct",
      ]),
    );
    $("links").replaceChildren(...lists);
  }
  showPinForm();
  showTime();
  hooks.selected();
}

/** Everything in the panel and the footer that follows the time slider. */
function showTime() {
  if (activity) $("now").textContent = seconds(activity.times[state.frame], 5);
  hooks.timeMoved();
  if (!state.selected) return;
  const { source } = state.selected;
  const place = isPad(source) ? `pad ${padText(padOf(source))}` : tileText(tileOf(source));
  const volts = isRecorded(source) ? ` · ${voltsOf(source, state.frame).toFixed(3)}\xa0V` : "";
  $("place").textContent = place + volts;
  $("trace").hidden = !isRecorded(source);
  if (isRecorded(source)) paintTrace($("trace"), source);
}

const EARLIER = "#f0a24a";
const INSET = 3; // pixels at each end of a trace, for its dot

/** Draws a source's voltage against time, over that of the run before. A click sets the time. */
function paintTrace(canvas, source) {
  const { clientWidth: across, clientHeight: down } = canvas;
  const context = fitCanvas(canvas, across, down);
  const { times } = activity;
  const lines = [state.before, activity]
    .filter(Boolean)
    .map((run) => Array.from(times, (_, frame) => voltsOf(source, frame, run)));
  const [low, high] = [Math.min(0, ...lines.flat()), Math.max(1e-3, ...lines.flat())];
  const [top, bottom, last] = [16, down - 15, Math.max(times.length - 1, 1)];
  const x = (frame) => INSET + ((across - 2 * INSET) * frame) / last;
  const y = (volts) => bottom - ((bottom - top) * (volts - low)) / (high - low);
  context.fillStyle = "#d9dce1";
  for (const rule of [top, bottom]) context.fillRect(0, rule, across, 1);
  context.fillRect(x(state.frame), top, 1, bottom - top);
  context.lineJoin = "round";
  for (const line of lines) {
    context.beginPath();
    line.forEach((volts, frame) => context.lineTo(x(frame), y(volts)));
    context.strokeStyle = context.fillStyle = line === lines.at(-1) ? INK : EARLIER;
    context.lineWidth = line === lines.at(-1) ? 1.25 : 2;
    context.stroke();
  }
  circle(context, [x(state.frame), y(lines.at(-1)[state.frame])], INSET);
  context.fill();
  context.fillStyle = "#666c76";
  context.font = "11px system-ui, sans-serif";
  context.fillText(`${low < -1e-3 ? figure(low) : 0} to ${figure(high)} V`, 0, top - 4);
  context.fillText(seconds(times[0]), 0, down - 2);
  context.textAlign = "right";
  context.fillText(seconds(times.at(-1)), across, down - 2);
  canvas.onclick = ({ offsetX }) => {
    const share = clamp((offsetX - INSET) / (across - 2 * INSET), 0, 1);
    setFrame(Math.round(share * (times.length - 1)));
  };
}
