// The RMS of the weights by layer and step, from what `scrub` read.

import { rangeOf } from "./axes.js";
import { buttonGroup, card, code, el, leftOut, note, setChildren } from "./dom.js";
import { commas, counted, humanReal } from "./format.js";

const MOST_STEP_LABELS = 8;
const MOST_NAMED = 6;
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
  const colourOf = (rms, first) => colourAt(changeIn(rms, first) / most);
  return { colourOf, ends, stops: [-1, 0, 1].map(colourAt), marksUnchanged: true };
}

function leftOutNote(names, noun) {
  const titles = names.map((name) => name || "(steps)");
  const listed = names.length > MOST_NAMED ? [...titles.slice(0, MOST_NAMED - 2), "…", titles.at(-1)] : titles;
  return names.length > 0 && note(`${counted(names.length, noun)} left out: ${listed.join(", ")}.`);
}

function heatGrid({ title, prefix, steps, rows: named, total, left_out }, shadingFor, isNamed) {
  const rows = named.map((row) => ({ ...row, first: row.rms.find((rms) => rms > 0) }));
  const shading = shadingFor(rows);
  const reading = el("p", { class: "note reading", role: "status" }, "Point at a cell to read it.");
  const hasFigures = innerWidth / (steps.length + 3) >= LEAST_FIGURE_WIDTH;
  const cell = (row, rms, i) => {
    if (rms === null) return el("td");
    const isNumber = typeof rms === "number";
    const isSame = isNumber && row.same.includes(i);
    const value = isNumber ? `RMS ${humanReal(rms)}` : "has NaN or infinity";
    const text = `${row.name}, step ${commas(steps[i])}: ${value}${isSame ? ", unchanged bit for bit" : ""}`;
    if (isSame && shading.marksUnchanged) return el("td", { class: "unchanged", "aria-label": text });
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
          el("th", { scope: "row", title: prefix + row.name }, el("bdi", {}, row.name)),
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
    shading.marksUnchanged && rows.some((row) => row.same.length) && [el("i", { class: "unchanged" }), "Unchanged"],
    hasNonFinite && [el("i", { class: "not-finite" }), "NaN or ∞"],
  );
  return [
    isNamed && el("h3", {}, title || "(steps)"),
    prefix && note("In ", code(prefix)),
    table,
    el("div", { class: "heat-footer" }, reading, key),
    steps.length < total && note(`${steps.length} of the ${commas(total)} scrubbed steps.`),
    leftOutNote(left_out, "layer"),
  ];
}

// `layers` is null if it did not fit into the file.
export function heatMapCard(layers, { path, scrubbed }) {
  const title = "Weights by layer and step";
  if (!layers) return scrubbed > 0 && card("layers", title, null, leftOut("show --values", path));
  const { maps, left_out } = layers;
  if (!maps.length) return null;
  const body = el("div");
  const choices = [[shadingByRms, "RMS"]];
  if (maps.some((map) => map.steps.length > 1)) choices.push([shadingByChange, "Change"]);
  const switcher = buttonGroup("Shade by", choices, (shadingFor) =>
    setChildren(
      body,
      maps.map((map) => heatGrid(map, shadingFor, maps.length > 1)),
    ),
  );
  return card("layers", title, switcher, body, leftOutNote(left_out, "model"));
}
