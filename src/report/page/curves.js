// Turns curves into the lines of a chart, for an experiment's page and for comparisons.

import { rangeOf, realAxis, stepAxis } from "./axes.js";
import { isPlotted } from "./chart_marks.js";
import { badge, el } from "./dom.js";
import { commas, humanReal } from "./format.js";
import { lineChart } from "./line_chart.js";

// A chart starts on a logarithmic scale if its highest value is this many times the median, as after one spike.
const LOG_FROM_RATIO = 20;

// Returns the line, with its `lowest`, `highest` and `last` points. The earliest point wins a tie.
export function lineOf(curve, { title, colour, dashes }) {
  const bad = new Set(curve.bad);
  const points = curve.steps.map((step, i) => ({
    x: Number(step),
    y: curve.values[i],
    step,
    title,
    isBad: bad.has(i),
  }));
  const [lowest, highest] = [points[curve.lowest], points[curve.highest]];
  return { curve, title, colour, dashes, points, lowest, highest, last: points.at(-1) };
}

// Names the step from which the curve has not been finite, or else the first step at which it was not.
export function nonFiniteBadge({ curve, points }, prefix = "") {
  const isTail = curve.tail_step !== null;
  const point = points.find((one) => !isPlotted(one) && (!isTail || one.x >= Number(curve.tail_step)));
  if (!point) return null;
  const text = `${prefix}${humanReal(point.y)} ${isTail ? "from" : "at"} ${commas(curve.tail_step ?? point.step)}`;
  return badge(isTail && curve.lowest !== null ? "error" : "warning", text);
}

export function valueAtStep(point) {
  return point ? [el("b", {}, humanReal(point.y)), point.step !== null && ` at ${commas(point.step)}`] : "–";
}

function describePoint({ y, step, title, isBad }) {
  return [
    el("strong", {}, humanReal(y, 7)),
    el("span", {}, title && `${title}, `, `step ${commas(step)}`),
    isBad && el("span", {}, "from a checkpoint that is not good"),
  ];
}

// `tools` is the element that gets the chart's buttons.
export function curveChart({ name, lines, saves, tools }) {
  const values = lines.flatMap((line) => line.points.filter(isPlotted).map((point) => point.y));
  const [least, most] = rangeOf(values);
  const median = values.sort((a, b) => a - b)[values.length >> 1];
  const isLog = least >= 0 && most > least ? least > 0 && most > LOG_FROM_RATIO * median : undefined;
  const axes = { xAxisFor: stepAxis, yAxisFor: realAxis };
  return lineChart({ label: `${name} over steps`, lines, saves, describe: describePoint, isLog, tools, ...axes });
}
