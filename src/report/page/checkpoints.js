// An experiment's checkpoints, its series, and the models that they hold.

import { rowsOf } from "./data.js";
import { badge, breakable, card, el, emptyState, leftOut, note, setChildren, swatch } from "./dom.js";
import { withCode } from "./findings.js";
import { commas, counted, duration, humanReal, parametersOf, sizeOf, timeOf, UNKNOWN } from "./format.js";
import { dataTable, numberColumn, sortableTable } from "./table.js";
import { tensorTree } from "./tensor_tree.js";

const METRICS_AT_ONCE = 3;

function checkpointMarks(row, experiment) {
  const isSpoilt = row.status === "complete" && !row.is_good;
  const reclaimable = row.reclaimable_as === "optimizer" ? "optimizer reclaimable" : "reclaimable";
  return [
    isSpoilt ? badge("error", "not good") : badge(row.status),
    experiment.last_good === `${experiment.path}/${row.name}` && badge("latest", "last good"),
    row.is_best && el("span", { title: "A file of the run names it as the best" }, badge("latest", "best")),
    row.reclaimable_as && badge("reclaimable", reclaimable),
    !row.is_good && row.reason && el("p", { class: "note reason" }, withCode(row.reason)),
  ];
}

function checkpointColumns(experiment, checkpoints, metricNames, chosen) {
  const fact = (key, title, value, cell, more) => numberColumn(title, cell, { key, value, isFact: true, ...more });
  const field = (name, title, format) => {
    const value = (row) => row[name];
    const isKnown = checkpoints.some((row) => row[name] !== null);
    return isKnown && fact(name, title, value, (row) => format(row[name]), { isMinor: true });
  };
  const metric = (name) => {
    const at = metricNames.indexOf(name);
    const value = (row) => (typeof row.values.get(at) === "number" ? row.values.get(at) : null);
    return fact(`metric-${at}`, name, value, (row) => (row.values.has(at) ? humanReal(row.values.get(at)) : UNKNOWN));
  };
  const step = (row) => row.step && BigInt(row.step);
  const metrics = [...new Set([chosen, ...metricNames])].filter((name) => metricNames.includes(name));
  return [
    { key: "name", title: "Checkpoint", isName: true, value: (row) => row.name, cell: (row) => breakable(row.name) },
    { title: "Status", cell: (row) => checkpointMarks(row, experiment) },
    fact("step", "Step", step, (row) => commas(row.step)),
    ...metrics.slice(0, METRICS_AT_ONCE).map(metric),
    field("saved_at", "Saved", timeOf),
    field("save_seconds", "Took", duration),
    field("file_count", "Files", commas),
    fact("size", "Size", (row) => row.bytes, sizeOf),
  ].filter(Boolean);
}

// `ranked` is the metric that the experiment was last compared by, if any.
export function checkpointsCard(experiment, saves, metricNames, ranked) {
  const checkpoints = saves.map((row) => ({ ...row, values: new Map(JSON.parse(row.metrics)) }));
  const body = el("div");
  function draw(chosen) {
    const columns = checkpointColumns(experiment, checkpoints, metricNames, chosen);
    setChildren(body, sortableTable("Checkpoints", columns, checkpoints, { first: 12 }));
  }
  const options = metricNames.map((name) => el("option", { value: name }, name));
  const choice = el("select", { "aria-label": "First metric", onchange: () => draw(choice.value) }, options);
  if (metricNames.includes(ranked)) choice.value = ranked;
  draw(choice.value);
  const total = experiment.checkpoint_count;
  const cut = checkpoints.length < total && note(`The last ${commas(checkpoints.length)} of ${commas(total)}`);
  return card("checkpoints", "Checkpoints", [cut, metricNames.length > METRICS_AT_ONCE && choice], body);
}

export function seriesCard(models, colourOf) {
  if (models.length < 2) return null;
  const columns = [
    {
      title: "Series",
      isName: true,
      cell: (row) => [swatch(colourOf(row.series)), breakable(row.series || "(steps)")],
    },
    numberColumn("Checkpoints", (row) => commas(row.checkpoints)),
    numberColumn("Last good step", (row) => commas(row.last_good_step)),
    numberColumn("Parameters", parametersOf),
    numberColumn("Size", sizeOf),
  ];
  const cut = models.length < models[0].total && note(`${models.length} of ${commas(models[0].total)}`);
  return card("series", "Series", cut, dataTable("Series", columns, models));
}

async function itemSection(item, path, report, isNamedByModel) {
  const tree = item.tree === null ? null : await report.trees.at(item.tree);
  const facts = [item.format, item.tensor_count !== null && counted(item.tensor_count, "tensor")].filter(Boolean);
  const name = isNamedByModel && !item.model.endsWith(item.name) ? `${item.model}/${item.name}` : item.name;
  let body = item.tree === null ? note("Its tree could not be read.") : leftOut("show", path);
  if (tree) body = tensorTree(rowsOf(tree), item.tensor_count);
  return [el("h3", {}, el("span", { class: "name" }, breakable(name)), note(facts.join(", "))), body];
}

// Shows one checkpoint of each series.
export async function modelCard(experiment, models, items, report) {
  const sections = items.map((item) =>
    itemSection(item, `${experiment.path}/${item.model}`, report, models.length > 1),
  );
  const cut = items.length < items[0]?.total && `, ${items.length} of ${commas(items[0].total)} items`;
  const where = models.length > 1 ? "the latest of each series" : models[0].name;
  const body = items.length ? await Promise.all(sections) : emptyState("No tensors", "No checkpoint here has any.");
  return card("model", "Model", note("As saved in ", breakable(where), cut), body);
}
