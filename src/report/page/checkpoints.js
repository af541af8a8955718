// An experiment's checkpoints, its series, and the models that they hold.

import { rowsOf } from "./data.js";
import { badge, breakable, card, el, emptyState, leftOut, note, swatch } from "./dom.js";
import { commas, counted, duration, humanReal, parametersOf, sizeOf, timeOf, UNKNOWN } from "./format.js";
import { dataTable, numberColumn } from "./table.js";
import { tensorTree } from "./tensor_tree.js";

const MOST_REASONS = 3;

function checkpointMarks(row, experiment) {
  const isSpoilt = row.status === "complete" && !row.is_good;
  return [
    isSpoilt ? el("span", { title: row.not_good_because }, badge("error", "not good")) : badge(row.status),
    experiment.last_good === `${experiment.path}/${row.name}` && badge("latest", "last good"),
    row.is_reclaimable && badge("reclaimable"),
  ];
}

export function checkpointsCard(experiment, checkpoints, metricNames) {
  const metric = (name, i) =>
    numberColumn(name, (row) => (row[`metric_${i}`] === null ? UNKNOWN : humanReal(row[`metric_${i}`])));
  const columns = [
    { title: "Checkpoint", isName: true, cell: (row) => breakable(row.name) },
    { title: "Status", cell: (row) => checkpointMarks(row, experiment) },
    numberColumn("Step", (row) => commas(row.step)),
    ...metricNames.map(metric),
    numberColumn("Saved", (row) => timeOf(row.saved_at)),
    numberColumn("Took", (row) => duration(row.save_seconds)),
    numberColumn("Files", (row) => commas(row.file_count)),
    numberColumn("Size", sizeOf),
  ];
  const total = experiment.checkpoint_count;
  const cut = checkpoints.length < total && note(`The last ${commas(checkpoints.length)} of ${commas(total)}`);
  const reasons = new Set(checkpoints.map((row) => row.not_good_because).filter(Boolean));
  const why = [...reasons].slice(0, MOST_REASONS).map((reason) => note(badge("error", "not good"), reason));
  return card("checkpoints", "Checkpoints", cut, dataTable("Checkpoints", columns, checkpoints, { first: 12 }), why);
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
