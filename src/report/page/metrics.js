// An experiment's curves: those that it logged, and those that its checkpoints' own metrics make.

import { curveChart, lineOf, nonFiniteBadge, valueAtStep } from "./curves.js";
import { breakable, card, el, emptyState, note, setChildren, swatch } from "./dom.js";
import { commas, humanReal, sumOf } from "./format.js";
import { pagedList } from "./table.js";

const FIGURES_AT_FIRST = 9;

function extremesOf(line, isNamed) {
  const extremes = line.lowest && ["lowest ", valueAtStep(line.lowest), " · highest ", valueAtStep(line.highest)];
  return el(
    "p",
    { class: "note range" },
    isNamed && [swatch(line.colour), `${line.title}: `],
    extremes ?? "never finite",
  );
}

// Some trainers copy the logged values into each checkpoint. The log is thinned, so only some steps are in both.
function repeatsLog(curve, log) {
  const logged = new Map(log.steps.map((step, i) => [step, log.values[i]]));
  const agrees = (step, i) => !logged.has(step) || logged.get(step) === curve.values[i];
  return curve !== log && logged.has(curve.steps.at(-1)) && curve.steps.every(agrees);
}

function metricFigure([name, all], { styleOf, saves, hasSeries }) {
  const log = all.find((curve) => curve.series === null);
  const curves = all.filter((curve) => !log || !repeatsLog(curve, log));
  const lines = curves.filter((curve) => curve.steps[0] !== null).map((curve) => lineOf(curve, styleOf(curve)));
  for (const point of lines.flatMap((line) => [line.lowest, line.highest]).filter(Boolean)) point.isExtreme = true;
  const stepless = curves.filter((curve) => curve.steps[0] === null);
  const isNamed = hasSeries || lines.length > 1;
  const hasChart = lines.length > 1 || lines[0]?.points.length > 1;
  const tools = el("span", { class: "tools" });
  const last = lines.length === 1 && el("strong", { title: "At the last step" }, humanReal(lines[0].last.y));
  const badges = lines.map((line) => nonFiniteBadge(line, isNamed ? `${line.title}: ` : ""));
  return el(
    "figure",
    {},
    el("figcaption", {}, el("span", { class: "name" }, breakable(name)), last, tools),
    hasChart && curveChart({ name, lines, tools, saves: log ? saves : [] }),
    hasChart
      ? lines.map((line) => extremesOf(line, isNamed))
      : lines[0] && note(`At step ${commas(lines[0].last.step)} only.`),
    stepless.length > 0 && note(stepless.map((curve) => `${curve.series}: ${humanReal(curve.values[0])}`).join(", ")),
    el("p", {}, badges),
  );
}

function cutsOf({ curves, total, left_out }) {
  const [shown, all] = [curves.reduce((count, curve) => count + curve.values.length, 0), sumOf(curves, "total")];
  const more = total - curves.length > left_out.length ? " and others" : "";
  return [
    curves.length < total &&
      `${commas(curves.length)} of ${commas(total)} curves. Left out: ${left_out.join(", ")}${more}. `,
    shown < all && `Thinned to ${commas(shown)} of ${commas(all)} values, with all extremes. `,
  ];
}

// The curves come with the losses first. `colourOf` takes a series, or null for the logs.
export function metricsCard(entry, checkpoints, colourOf) {
  if (!entry.total) return card("metrics", "Metrics", null, emptyState("No metrics", "None were logged or saved."));
  const stepped = checkpoints.filter((row) => row.step !== null);
  const context = {
    styleOf: ({ series }) => ({ title: series === null ? "log" : series || "checkpoints", colour: colourOf(series) }),
    saves: stepped.map((row) => ({ x: Number(row.step), isBad: !row.is_good })),
    hasSeries: new Set(stepped.map((row) => row.series)).size > 1,
  };
  const byName = [...Map.groupBy(entry.curves, (curve) => curve.name)];
  const body = el("div");
  function draw(word) {
    const figures = el("div", { class: "figures" });
    const found = byName.filter(([name]) => name.toLowerCase().includes(word.toLowerCase()));
    const footer = pagedList(found, FIGURES_AT_FIRST, figures, (group) => metricFigure(group, context));
    setChildren(body, found.length ? [figures, footer] : emptyState("No metric matches"));
  }
  draw("");
  const oninput = (event) => draw(event.target.value);
  const filter = el("input", {
    type: "search",
    placeholder: "Filter metrics",
    "aria-label": "Filter metrics",
    oninput,
  });
  const advice =
    "Drag across a chart to zoom. Red marks are checkpoints that are not good, or values that are not finite.";
  return card("metrics", "Metrics", byName.length > FIGURES_AT_FIRST && filter, body, note(cutsOf(entry), advice));
}
