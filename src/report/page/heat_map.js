// The RMS of the weights by layer and step, from what `scrub` read.

import { rangeOf } from "./axes.js";
import { buttonGroup, card, el, note, setChildren } from "./dom.js";
import { commas, humanReal } from "./format.js";

const MOST_STEP_LABELS = 8;
const LEAST_FIGURE_WIDTH = 75; // A narrower cell has only its colour.

// A shading has `colourOf(rms, first)`, where `first` is the row's first value, and the texts at the ends of its key.
function shadingByRms(rows) {
  const [least, most] = rangeOf(rows.flatMap((row) => row.rms).filter((rms) => rms > 0));
  const share = (rms) => (rms > 0 ? Math.log(rms / least) / Math.log(most / least) || 0 : 0);
  const colourAt = (part) => `color-mix(in oklab, var(--heat) ${(8 + 57 * part).toFixed(1)}%, var(--card))`;
  const ends = least <= most ? [humanReal(least, 3), humanReal(most, 3)] : ["0", "0"];
  return { colourOf: (rms) => colourAt(share(rms)), ends, stops: [0, 1].map(colourAt) };
}

function shadingByChange(rows) {
  const changeIn = (rms, first) => (rms > 0 && first > 0 ? Math.log(rms / first) : 0);
  const changes = rows.flatMap((row) => row.rms.map((rms) => Math.abs(changeIn(rms, row.first))));
  const most = Math.max(rangeOf(changes)[1], Math.log(1.01));
  const colourAt = (part) =>
    `color-mix(in oklab, var(${part < 0 ? "--hue-0" : "--hue-2"}) ${(70 * Math.abs(part)).toFixed(1)}%, var(--well))`;
  const ends = [`÷ ${humanReal(Math.exp(most), 3)}`, `× ${humanReal(Math.exp(most), 3)}`];
  return { colourOf: (rms, first) => colourAt(changeIn(rms, first) / most), ends, stops: [-1, 0, 1].map(colourAt) };
}

function heatGrid({ series, steps, rows: named, total, layer_count }, shadingFor, isNamed) {
  const rows = named.map((row) => ({ ...row, first: row.rms.find((rms) => rms > 0) }));
  const shading = shadingFor(rows);
  const reading = el("p", { class: "note reading", role: "status" }, "Point at a cell to read it.");
  const hasFigures = innerWidth / (steps.length + 3) >= LEAST_FIGURE_WIDTH;
  const cell = (row, rms, i) => {
    if (rms === null) return el("td");
    const isNumber = typeof rms === "number";
    const text = `${row.name}, step ${commas(steps[i])}: ${isNumber ? `RMS ${humanReal(rms)}` : "has NaN or infinity"}`;
    const style = isNumber && `background:${shading.colourOf(rms, row.first)}`;
    return el(
      "td",
      { class: !isNumber && "not-finite", style, "aria-label": text },
      hasFigures && isNumber && humanReal(rms, 3),
    );
  };
  const read = ({ target }) => target.ariaLabel && setChildren(reading, target.ariaLabel);
  const stride = Math.ceil(steps.length / (innerWidth < 760 ? MOST_STEP_LABELS / 2 : MOST_STEP_LABELS));
  const stepLabel = (step, i) =>
    i % stride === 0 && el("th", { scope: "col", colspan: Math.min(stride, steps.length - i) }, commas(step));
  const table = el(
    "table",
    { class: "heat", style: `--rows:${rows.length}`, onpointermove: read, onpointerdown: read },
    el("colgroup", {}, el("col"), el("col", { span: steps.length })),
    el(
      "tbody",
      {},
      rows.map((row) =>
        el(
          "tr",
          {},
          el("th", { scope: "row", title: row.name }, row.name),
          row.rms.map((rms, i) => cell(row, rms, i)),
        ),
      ),
    ),
    el("tfoot", {}, el("tr", {}, el("th", {}, "Step"), steps.map(stepLabel))),
  );
  const ramp = el("i", { style: `background:linear-gradient(90deg in oklab,${shading.stops})` });
  const hasNonFinite = rows.some((row) => row.rms.includes("nan"));
  const key = el(
    "p",
    { class: "note ramp" },
    shading.ends[0],
    ramp,
    shading.ends[1],
    hasNonFinite && [el("i", { class: "not-finite" }), "NaN or ∞"],
  );
  return [
    isNamed && el("h3", {}, series || "(steps)"),
    table,
    el("div", { class: "heat-footer" }, reading, key),
    steps.length < total && note(`${steps.length} of the ${commas(total)} scrubbed steps.`),
    rows.length < layer_count && note(`The first ${rows.length} of ${commas(layer_count)} layers.`),
  ];
}

// There is one map for each series. An RMS is null if the layer is missing, and "nan" if any of its values is not finite.
export function heatMapCard(maps) {
  if (!maps?.length) return null;
  const body = el("div");
  const choices = [[shadingByRms, "RMS"]];
  if (maps.some((map) => map.steps.length > 1)) choices.push([shadingByChange, "Change"]);
  const switcher = buttonGroup("Shade by", choices, (shadingFor) =>
    setChildren(
      body,
      maps.map((map) => heatGrid(map, shadingFor, maps.length > 1)),
    ),
  );
  return card("layers", "Weights by layer and step", switcher, body);
}
