// Reads what src/report/ packed into the page.

import { commonAncestor, lastPart, nearestAbove, pathBelow } from "./paths.js";

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return JSON.parse(await new Response(stream).text());
}

export function rowsOf({ columns, rows }) {
  return rows.map((values) => {
    const row = {};
    for (let i = 0; i < columns.length; i++) row[columns[i]] = values[i];
    return row;
  });
}

// The first entries of a list: those that fitted into the file.
class PackedList {
  constructor(groups) {
    this.groups = groups;
    this.count = groups.reduce((count, group) => count + group.count, 0);
  }

  async all() {
    return (await Promise.all(this.groups.map((group) => unpack(group.data)))).flat();
  }

  // Null if it was left out.
  async at(number) {
    let place = number;
    for (const group of this.groups) {
      if (place < group.count) return (await unpack(group.data))[place];
      place -= group.count;
    }
    return null;
  }
}

function labelsIn(json) {
  return new Map(Object.entries(JSON.parse(json)));
}

// An experiment has a part for each of its runs and each owner of their checkpoints.
function experimentsOf(entry) {
  const experiments = rowsOf(entry.experiments);
  for (const experiment of experiments) {
    Object.assign(experiment, { parts: [], folders: [], findings: [], labels: new Map() });
    experiment.statuses = experiment.statuses.split(",");
    experiment.formats = experiment.formats?.split(",").sort() ?? [];
  }
  for (const part of rowsOf(entry.parts)) {
    const experiment = experiments[part.row];
    const labels = labelsIn(part.labels);
    experiment.parts.push({ ...part, labels, path: experiment.path, experiment });
    experiment.labels = new Map([...labels, ...experiment.labels]);
  }
  return experiments;
}

function linkToExperiments(report) {
  report.experiments.forEach((experiment, number) => {
    experiment.number = number;
    experiment.title = report.titleOf(experiment.path);
  });
  report.experimentByPath = new Map(report.experiments.map((experiment) => [experiment.path, experiment]));
  for (const folder of report.folders) nearestAbove(report.experimentByPath, folder.path)?.folders.push(folder);
  for (const finding of report.findings) report.experimentByPath.get(finding.experiment)?.findings.push(finding);
}

export async function loadReport() {
  const packed = JSON.parse(document.getElementById("data").textContent);
  const [report, experiments, findings, folders, paths] = await Promise.all([
    unpack(packed.overview),
    ...[packed.experiments, packed.findings, packed.folders, packed.paths].map((groups) =>
      new PackedList(groups).all(),
    ),
  ]);
  for (const [name, value] of Object.entries(report)) {
    if (value?.columns) report[name] = rowsOf(value);
  }
  for (const name of ["checkpoints", "curves", "settings", "layers", "documents", "trees"]) {
    report[name] = new PackedList(packed[name]);
  }
  report.totals = { ...report.totals[0], trees: packed.tree_count };
  report.findings = findings.flatMap(rowsOf); // Worst first.
  report.folders = folders.flatMap(rowsOf).map((folder) => ({ ...folder, labels: labelsIn(folder.labels) }));
  report.paths = paths.flatMap(rowsOf); // What could be reclaimed, largest first.
  report.experiments = experiments.flatMap(experimentsOf); // Largest first.

  // Titles leave out what all roots have in common.
  const base = commonAncestor([...report.roots, ...report.experiments].map((row) => row.root));
  report.titleOf = (path) => (path === base ? lastPart(path) : (base && pathBelow(path, base)) || path);
  linkToExperiments(report);
  return report;
}
