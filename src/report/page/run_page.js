// One run: its checkpoints, metrics, model and configs.

import { rowsOf } from "./data.js";
import { badge, card, code, el, emptyState, note } from "./dom.js";
import { ago, commas, counted, duration, humanBytes, signed, sumOf, timeOf, UNKNOWN } from "./format.js";
import { headline } from "./headlines.js";
import { problemList } from "./health.js";
import { metricsCard } from "./metrics.js";
import { parametersOf, statusBadges } from "./runs.js";
import { dataTable } from "./table.js";
import { tensorTree } from "./tensor_tree.js";

function shellWord(text) {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function leftOut(command, path) {
  return emptyState("Left out, to keep this file small", "See ", code(`ckptdb ${command} ${shellWord(path)}`));
}

function runHeadlines(run, { baseline }) {
  const change = baseline && run.growth !== 0 && `${signed(run.growth, humanBytes)} since ${timeOf(baseline.at)}`;
  const saved = run.last_saved_at;
  const reclaimable = run.reclaimable > 0 && `${humanBytes(run.reclaimable)} reclaimable`;
  return el(
    "section",
    { class: "headlines", "aria-label": "Summary" },
    headline({ title: "Space", value: humanBytes(run.file_bytes), lines: [change] }),
    headline({ title: "Checkpoints", value: commas(run.checkpoint_count), lines: [reclaimable] }),
    headline({ title: "Latest complete step", value: commas(run.latest_step), lines: [] }),
    headline({ title: "Parameters", value: parametersOf(run), lines: [run.param_count && commas(run.param_count)] }),
    headline({ title: "Last saved", value: saved === null ? UNKNOWN : ago(saved), lines: [saved && timeOf(saved)] }),
  );
}

function runProblemsCard(run, report) {
  const problems = report.problems.filter((problem) => problem.run === run.run);
  const isAllComplete = run.statuses.every((status) => status === "complete");
  if (isAllComplete && !problems.length) return null;
  const cut = report.problems.length < sumOf(report.causes, "problems") && note("Some may be left out");
  return card(
    "run-problems",
    "Problems",
    cut,
    problems.length ? problemList(problems, report) : leftOut("check", run.run),
  );
}

function checkpointsCard(run, checkpoints) {
  const marks = (row) => [
    badge(row.status),
    row.is_latest && badge("latest"),
    row.is_reclaimable && badge("reclaimable"),
  ];
  const number = (title, cell, isMinor = true) => ({ title, cell, isNumber: true, isMinor });
  const columns = [
    { title: "Checkpoint", isName: true, cell: (row) => row.name },
    { title: "Status", cell: marks },
    number("Step", (row) => commas(row.step)),
    number("Saved", (row) => timeOf(row.saved_at)),
    number("Took", (row) => duration(row.save_seconds)),
    number("Files", (row) => commas(row.file_count)),
    number("Size", (row) => humanBytes(row.file_bytes), false),
  ];
  const isCut = checkpoints.length < run.checkpoint_count;
  const cut = isCut && note(`The last ${commas(checkpoints.length)} of ${commas(run.checkpoint_count)}`);
  return card("checkpoints", "Checkpoints", cut, dataTable("Checkpoints", columns, checkpoints, { first: 12 }));
}

async function modelCard(run, model, items, report) {
  const path = model ? `${run.run}/${model.name}` : run.run;
  const sections = items.map(async (item) => {
    const tree = item.tree === null ? null : await report.trees.at(item.tree);
    const facts = [item.format, item.tensor_count !== null && counted(item.tensor_count, "tensor")].filter(Boolean);
    let body = item.tree === null ? note("Its tree could not be read.") : leftOut("show", path);
    if (tree) body = tensorTree(rowsOf(tree), item.tensor_count);
    return [el("h3", {}, el("span", { class: "name" }, item.name), note(facts.join(", "))), body];
  });
  const cut = items.length < items[0]?.total && `, ${items.length} of its ${commas(items[0].total)} items`;
  const body = items.length ? await Promise.all(sections) : emptyState("No tensors", "No checkpoint here has any.");
  return card("model", "Model", model && note(`As saved in ${model.name}`, cut), body);
}

// Works on tokens, because JSON.parse would round large integers, such as seeds.
function indented(json) {
  let depth = 0;
  const newLine = (change) => {
    depth += change;
    return `\n${"  ".repeat(Math.min(depth, 40))}`;
  };
  return json.replace(/"(?:[^"\\]|\\.)*"|\[[^[\]{}"]*\]|\{\}|[[\]{},:]/g, (token) => {
    if (token.length > 1) return token[0] === "[" ? token.replaceAll(",", ", ") : token;
    if (token === ":") return ": ";
    if (token === ",") return `,${newLine(0)}`;
    return "[{".includes(token) ? token + newLine(1) : newLine(-1) + token;
  });
}

function documentsCard(documents, report) {
  const title = "Configs";
  if (!report.with_documents) return null;
  if (!documents) return card("documents", title, null, emptyState("Left out", "The documents view has them."));
  if (!documents.length) return null;
  const entry = ({ name, json, is_own }, i) =>
    el(
      "details",
      { open: i === 0 && "" },
      el("summary", {}, name, el("span", { class: "faint" }, is_own ? " in the run" : " in the checkpoint")),
      json === null ? note("Too long for this page. The documents view has it.") : el("pre", {}, indented(json)),
    );
  const cut = documents.length < documents[0].total && note(`${documents.length} of ${commas(documents[0].total)}`);
  return card("documents", title, cut, documents.map(entry));
}

export async function runPage(report, path, backLink) {
  const run = report.runByPath.get(path);
  const back = el("a", { href: backLink, class: "back" }, "← All runs");
  if (!run) {
    const missing = emptyState("This report has no such run", code(path), " may be deleted, or left out for its size.");
    return el("div", { class: "page" }, back, card("missing", "Run not found", null, missing));
  }
  const lists = [report.checkpoints, report.metrics, report.documents];
  const [detail, metrics, documents] = await Promise.all(lists.map((list) => list.at(run.number)));
  const checkpoints = detail && rowsOf(detail.checkpoints);
  const model = checkpoints?.find((row) => row.is_model);
  const labels = [...run.labels, ...(run.owner ? [["owner", run.owner]] : [])];
  const tags = labels.map(([name, value]) => badge("label", `${name}: ${value}`));
  return el(
    "div",
    { class: "page", id: "run" },
    el("header", {}, back, el("h2", { tabindex: -1 }, run.title), note(code(run.run), statusBadges(run), tags)),
    runHeadlines(run, report),
    runProblemsCard(run, report),
    metrics ? metricsCard(metrics) : card("metrics", "Metrics", null, leftOut("ls", path)),
    detail ? checkpointsCard(run, checkpoints) : card("checkpoints", "Checkpoints", null, leftOut("ls", path)),
    detail && (await modelCard(run, model, rowsOf(detail.items), report)),
    documentsCard(documents && rowsOf(documents), report),
  );
}
