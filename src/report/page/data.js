// Reads what src/report/ packed into the page.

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

function lastPart(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}

function runsOf(entry, hasOneRoot) {
  const runs = rowsOf(entry.runs);
  for (const run of runs) {
    run.labels = new Map();
    run.statuses = run.statuses.split(",");
    run.is_root = run.name === "." || run.name === "..";
    if (!hasOneRoot) run.title = run.run;
    else run.title = run.is_root ? lastPart(run.run) : run.name;
  }
  for (const { row, name, value } of rowsOf(entry.labels)) runs[row].labels.set(name, value);
  return runs;
}

export async function loadReport() {
  const packed = JSON.parse(document.getElementById("data").textContent);
  const [report, runs, problems] = await Promise.all([
    unpack(packed.overview),
    new PackedList(packed.runs).all(),
    new PackedList(packed.problems).all(),
  ]);
  for (const [name, value] of Object.entries(report)) {
    if (value?.columns) report[name] = rowsOf(value);
  }
  for (const name of ["checkpoints", "metrics", "documents", "trees"]) report[name] = new PackedList(packed[name]);
  report.totals = report.totals[0];
  report.tree_count = packed.tree_count;
  report.problems = problems.flatMap(rowsOf);
  report.runs = runs.flatMap((entry) => runsOf(entry, report.totals.roots === 1)); // Largest first.
  report.runs.forEach((run, number) => {
    run.number = number;
  });
  report.runByPath = new Map(report.runs.map((run) => [run.run, run]));
  return report;
}
