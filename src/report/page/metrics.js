// A run's metric curves.

import { realAxis, stepAxis } from "./axes.js";
import { badge, card, el, emptyState, hue, note } from "./dom.js";
import { commas, humanReal, naturalOrder, sumOf } from "./format.js";
import { lineChart } from "./line_chart.js";
import { pagedList } from "./table.js";

function pointsOf({ steps, values, series }) {
  return steps.map((step, i) => ({ x: Number(step), y: values[i], step, series }));
}

function describePoint({ y, step, series }) {
  return [el("strong", {}, humanReal(y, 7)), el("span", {}, series && `${series}, `, `step ${commas(step)}`)];
}

function metricFigure([name, curves]) {
  const all = curves.flatMap(pointsOf);
  const stepped = all.filter((point) => point.step !== null);
  const lines = curves
    .map((curve) => ({ name: curve.series, points: pointsOf(curve).filter((point) => point.step !== null) }))
    .filter((line) => line.points.length);
  const finite = stepped.map((point) => point.y).filter(Number.isFinite);
  const firstBad = stepped.find((point) => !Number.isFinite(point.y));
  const steps = stepped.map((point) => point.x);
  const axesFor = (width) => [stepAxis(steps, width / 90), realAxis(finite)];
  const key = (line, i) => el("span", { class: "key" }, el("i", { style: `color:${hue(i)}` }), line.name || "(steps)");
  const stepless = all.filter((point) => point.step === null);
  return el(
    "figure",
    {},
    el(
      "figcaption",
      {},
      el("span", { class: "name" }, name),
      firstBad && badge("error", `${humanReal(firstBad.y)} at ${commas(firstBad.step)}`),
      lines.length === 1 && el("strong", { title: "At the last step" }, humanReal(stepped.at(-1).y)),
    ),
    stepped.length > 1 && lineChart({ label: `${name} over steps`, lines, axesFor, describe: describePoint }),
    stepped.length === 1 && note(`Saved at step ${commas(stepped[0].step)} only.`),
    lines.length > 1 && note(lines.map(key)),
    stepless.length > 0 && note(stepless.map((point) => `${point.series}: ${humanReal(point.y)}`).join(", ")),
  );
}

export function metricsCard({ curves, total }) {
  if (!total) {
    return card("metrics", "Metrics", null, emptyState("No metrics", "None were saved with this run's checkpoints."));
  }
  const byName = new Map();
  for (const curve of curves) byName.set(curve.name, [...(byName.get(curve.name) ?? []), curve]);
  const sorted = [...byName].sort(([a], [b]) => naturalOrder(a, b));
  const shown = curves.reduce((count, curve) => count + curve.values.length, 0);
  const cuts = [
    curves.length < total && `The first ${commas(curves.length)} of ${commas(total)} curves. `,
    shown < sumOf(curves, "total") && `Thinned to ${commas(shown)} of ${commas(sumOf(curves, "total"))} values.`,
  ];
  const figures = el("div", { class: "figures" });
  return card("metrics", "Metrics", note(cuts), figures, pagedList(sorted, 12, figures, metricFigure));
}
