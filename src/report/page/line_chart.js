// A line chart that can be read and zoomed with a mouse, a finger or the keyboard.

import { logAxis, rangeOf } from "./axes.js";
import { drawAxes, drawBands, drawLine, drawSaves, isPlotted, scaleOf } from "./chart_marks.js";
import { el, onWidth, setChildren, svg } from "./dom.js";

const MARGIN = { top: 10, right: 14, bottom: 26 };
const LEAST_DRAG = 12;

// Keeps one more point on each side, so that the line runs to the edges.
function pointsAround(points, [low, high]) {
  const first = points.findLastIndex((point) => point.x <= low);
  const last = points.findIndex((point) => point.x >= high);
  return points.slice(Math.max(0, first), last < 0 ? undefined : last + 1);
}

class LineChart {
  constructor(options) {
    this.options = options;
    this.points = options.lines.flatMap((line) => line.points).sort((a, b) => a.x - b.x);
    this.whole = rangeOf(this.points.map((point) => point.x));
    this.range = this.whole;
    this.isLog = options.isLog ?? false;
    this.chosen = this.points.at(-1);

    this.plot = el("div", { class: "plot" });
    this.tip = el("div", { class: "tip", role: "status" });
    this.cursor = svg("circle", { class: "cursor", r: 5 });
    this.selection = svg("rect", { class: "selection" });
    this.reset = el(
      "button",
      { type: "button", class: "reset", hidden: "", onclick: () => this.zoom(this.whole) },
      "Reset zoom",
    );
    const label = `${options.label}. Arrow keys read it, and + and - zoom.`;
    this.node = el(
      "div",
      { class: "chart", tabindex: 0, role: "group", "aria-label": label },
      this.plot,
      this.tip,
      this.reset,
    );
    this.node.addEventListener("focus", () => this.choose(this.chosen));
    this.node.addEventListener("keydown", (event) => this.onKey(event));
    this.followPointer();
    onWidth(this.node, () => this.draw());
  }

  draw() {
    const { lines, saves = [], xAxisFor, yAxisFor } = this.options;
    const [width, height] = [this.node.clientWidth, this.node.clientHeight];
    const isInRange = (point) => point.x >= this.range[0] && point.x <= this.range[1];
    this.visible = this.points.filter(isInRange);
    const values = this.visible.filter(isPlotted).map((point) => point.y);
    const [xAxis, yAxis] = [xAxisFor(...this.range, width / 90), (this.isLog ? logAxis : yAxisFor)(values)];
    const left = 12 + 6.8 * Math.max(2, ...yAxis.ticks.map((tick) => yAxis.label(tick).length));
    const [right, top, bottom] = [width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
    const [x, y] = [scaleOf(xAxis, left + 6, right), scaleOf(yAxis, bottom, top)];
    this.frame = { x, y, xAxis, yAxis, left, right, top, bottom };

    const cut = lines.map((line) => ({ ...line, points: pointsAround(line.points, this.range) }));
    const clip = { x: left, width: right - left + 7, height: bottom + 8 };
    const marks = svg(
      "svg",
      { ...clip, viewBox: `${clip.x} 0 ${clip.width} ${clip.height}` },
      cut
        .filter((line) => !line.points.every(isPlotted))
        .map((line, i) => drawBands(line, this.frame, cut.length > 1 ? i : null)),
      cut.map((line) => drawLine(line, this.frame, cut.length > 1)),
      drawSaves(saves.filter(isInRange), this.frame),
    );
    this.selection.setAttribute("height", bottom);
    const drawing = [drawAxes(this.frame), marks, this.selection, this.cursor];
    setChildren(this.plot, svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" }, drawing));
    if (this.tip.hasChildNodes()) this.choose(this.chosen);
  }

  placeOf(point) {
    return [this.frame.x(point.x), isPlotted(point) ? this.frame.y(point.y) : this.frame.top];
  }

  choose(point) {
    if (!this.frame) return;
    this.chosen = this.visible.includes(point) ? point : this.visible.at(-1);
    const [across, down] = this.placeOf(this.chosen);
    this.cursor.setAttribute("transform", `translate(${across},${down})`);
    setChildren(this.tip, this.options.describe(this.chosen));
    const [width, spare] = [this.tip.offsetWidth, this.node.clientWidth - this.tip.offsetWidth];
    const side = across > this.node.clientWidth / 2 ? across - width - 12 : across + 12;
    this.tip.style.translate = `${Math.max(0, Math.min(spare, side))}px ${Math.max(0, down - this.tip.offsetHeight)}px`;
  }

  chooseNearest(across, down) {
    const distanceTo = (point) => {
      const [x, y] = this.placeOf(point);
      return Math.hypot(across - x, (down - y) / 4);
    };
    this.choose(this.visible.reduce((best, point) => (distanceTo(point) < distanceTo(best) ? point : best)));
  }

  // A range must hold points at two places, or there would be no line to see.
  zoom([from, to]) {
    const [low, high] = [Math.max(from, this.whole[0]), Math.min(to, this.whole[1])];
    const inside = this.points.filter((point) => point.x >= low && point.x <= high);
    if (!inside.length || inside[0].x === inside.at(-1).x) return;
    this.range = [low, high];
    if (document.activeElement === this.reset) this.node.focus();
    this.reset.hidden = low === this.whole[0] && high === this.whole[1];
    this.draw();
  }

  setLog(isLog) {
    this.isLog = isLog;
    this.draw();
  }

  // Pressing or hovering reads a point, and dragging sideways zooms.
  followPointer() {
    let start = null;
    const positionOf = ({ clientX, clientY }) => {
      const box = this.plot.getBoundingClientRect();
      return [clientX - box.left, clientY - box.top];
    };
    const select = (from, to) => {
      this.selection.setAttribute("x", Math.min(from, to));
      this.selection.setAttribute("width", Math.abs(to - from));
    };
    const stop = () => {
      start = null;
      select(0, 0);
    };
    const on = (name, handle) => this.plot.addEventListener(name, (event) => handle(positionOf(event), event));
    on("pointerdown", (position, { pointerId, button }) => {
      if (button !== 0) return;
      [start] = position;
      this.plot.setPointerCapture(pointerId);
      this.node.focus({ preventScroll: true });
      this.chooseNearest(...position);
    });
    on("pointermove", (position) => {
      if (start !== null) select(start, position[0]);
      this.chooseNearest(...position);
    });
    on("pointerup", ([end]) => {
      const [left, right] = this.range.map(this.frame.x);
      const valueAt = (across) => this.range[0] + ((across - left) / (right - left)) * (this.range[1] - this.range[0]);
      if (start !== null && Math.abs(end - start) >= LEAST_DRAG) this.zoom(rangeOf([start, end].map(valueAt)));
      stop();
    });
    on("pointercancel", stop);
    on("dblclick", () => this.zoom(this.whole));
  }

  onKey(event) {
    const step = (number) => this.choose(this.visible[Math.max(0, Math.min(this.visible.length - 1, number))]);
    const scale = (factor) => this.zoom(this.range.map((end) => this.chosen.x + (end - this.chosen.x) * factor));
    const action = {
      ArrowLeft: () => step(this.visible.indexOf(this.chosen) - 1),
      ArrowRight: () => step(this.visible.indexOf(this.chosen) + 1),
      Home: () => step(0),
      End: () => step(Infinity),
      "+": () => scale(0.5),
      "-": () => scale(2),
      Escape: () => this.zoom(this.whole),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}

// `lines` are `{ points, colour, dashes, isArea }`, and a point is `{ x, y, isExtreme, isBad }`. A `y` that is text is not
// finite. `saves` are `{ x, isBad }`. `xAxisFor(low, high, count)` and `yAxisFor(values)` give the axes, and
// `describe(point)` the tip. Giving `isLog` adds a button for a logarithmic scale to `tools`.
export function lineChart(options) {
  const chart = new LineChart(options);
  if (options.isLog === undefined) return chart.node;
  const onclick = () => {
    chart.setLog(!chart.isLog);
    button.setAttribute("aria-pressed", chart.isLog);
  };
  const button = el("button", { type: "button", class: "log", "aria-pressed": String(chart.isLog), onclick }, "Log");
  options.tools.append(button);
  return chart.node;
}
