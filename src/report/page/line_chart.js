import { el, hue, onWidth, setChildren, svg } from "./dom.js";
import { humanReal } from "./format.js";

const MARGIN = { top: 12, right: 14, bottom: 24 };
const NON_FINITE_HEIGHT = 20; // The strip above the plot that marks values that are not finite.
const MOST_DOTS = 60;

function isPlotted(point) {
  return typeof point.y === "number";
}

function scaleOf({ low, high }, from, to) {
  const halfSpan = high / 2 - low / 2;
  return (value) => from + (to - from) * (halfSpan > 0 ? (value / 2 - low / 2) / halfSpan : 0.5);
}

function drawAxes({ x, y, xAxis, yAxis, left, width, height }) {
  const fits = (tick) => x(tick) + 3.2 * xAxis.label(tick).length < width;
  return [
    yAxis.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: width - MARGIN.right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, yAxis.label(tick)),
    ]),
    xAxis.ticks
      .filter(fits)
      .map((tick) => svg("text", { x: x(tick), y: height - 5, "text-anchor": "middle" }, xAxis.label(tick))),
  ];
}

// The line breaks at a value that is not finite, which gets a cross instead.
function drawLine({ points }, number, { x, y, yAxis, height }, isArea) {
  let path = "";
  const marks = [];
  points.forEach((point, i) => {
    const across = x(point.x).toFixed(1);
    const joins = i > 0 && isPlotted(points[i - 1]);
    if (isPlotted(point)) {
      path += `${joins ? "L" : "M"}${across},${y(point.y).toFixed(1)}`;
      const hasDot = points.length <= MOST_DOTS || !joins;
      if (hasDot) marks.push(svg("circle", { class: "dot", cx: across, cy: y(point.y), r: 2.5 }));
    } else {
      const rule = svg("line", { x1: across, x2: across, y1: NON_FINITE_HEIGHT, y2: height - MARGIN.bottom });
      const cross = svg("path", { d: `M${across},10m-4,-4l8,8m0,-8l-8,8` });
      marks.push(svg("g", { class: "non-finite" }, svg("title", {}, humanReal(point.y)), rule, cross));
    }
  });
  const area = isArea && svg("path", { class: "area", d: `${path}V${y(yAxis.low)}H${x(points[0].x)}Z` });
  return svg("g", { style: `color:${hue(number)}` }, area, svg("path", { class: "line", d: path }), marks);
}

// `lines` are `{ points: [{ x, y }] }`, where a `y` that is text is not finite. `axesFor(width)` gives `[x, y]`, and
// `describe(point)` the tip that the pointer and the arrow keys bring up.
export function lineChart({ label, lines, axesFor, describe, isArea = false }) {
  const chart = el("div", {
    class: "chart",
    tabindex: 0,
    role: "group",
    "aria-label": `${label}. Arrow keys read it.`,
  });
  const tip = el("div", { class: "tip", role: "status" });
  const cursor = svg("circle", { class: "cursor", r: 5 });
  const points = lines.flatMap((line) => line.points).sort((a, b) => a.x - b.x);
  let place; // A point's position in the chart.
  let chosen = points.length - 1;

  onWidth(chart, () => {
    const [width, height] = [chart.clientWidth, chart.clientHeight];
    const [xAxis, yAxis] = axesFor(width);
    const left = 12 + 6.6 * Math.max(2, ...yAxis.ticks.map((tick) => yAxis.label(tick).length));
    const x = scaleOf(xAxis, left + 4, width - MARGIN.right);
    const y = scaleOf(yAxis, height - MARGIN.bottom, MARGIN.top + (points.every(isPlotted) ? 0 : NON_FINITE_HEIGHT));
    const frame = { x, y, xAxis, yAxis, left, width, height };
    place = (point) => [x(point.x), isPlotted(point) ? y(point.y) : NON_FINITE_HEIGHT / 2];
    const drawn = lines.map((line, number) => drawLine(line, number, frame, isArea));
    setChildren(chart, svg("svg", { width, height, "aria-hidden": "true" }, drawAxes(frame), drawn, cursor), tip);
  });

  function choose(number) {
    if (!place) return;
    chosen = Math.max(0, Math.min(points.length - 1, number));
    const [across, down] = place(points[chosen]);
    cursor.setAttribute("transform", `translate(${across},${down})`);
    setChildren(tip, describe(points[chosen]));
    const side = across > chart.clientWidth / 2 ? across - tip.offsetWidth - 12 : across + 12;
    tip.style.translate = `${Math.max(0, side)}px ${Math.max(0, down - tip.offsetHeight)}px`;
  }

  chart.addEventListener("pointermove", (event) => {
    if (!place) return;
    const box = chart.getBoundingClientRect();
    const distances = points
      .map(place)
      .map(([across, down]) => Math.hypot(event.clientX - box.left - across, (event.clientY - box.top - down) / 8));
    choose(distances.reduce((best, distance, i) => (distance < distances[best] ? i : best), 0));
  });
  chart.addEventListener("focus", () => choose(chosen));
  chart.addEventListener("keydown", (event) => {
    const next = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: points.length }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    choose(next);
  });
  return chart;
}
