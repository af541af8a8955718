// Problems with their causes, and the state of each root.

import { badge, card, code, el, emptyState, note, setChildren } from "./dom.js";
import { commas, duration, humanBytes, sumOf, timeOf } from "./format.js";
import { isStale } from "./headlines.js";
import { linkToRun, linkWith } from "./route.js";
import { dataTable, pagedList } from "./table.js";

// Messages quote commands in backticks.
function withCode(message) {
  const parts = message.split("`");
  return parts.length % 2 ? parts.map((part, i) => (i % 2 ? code(part) : part)) : message;
}

function problemItem(problem, report) {
  const run = report.runByPath.get(problem.run);
  const isInRun = run && problem.location.startsWith(`${run.run}/`);
  const link = run && el("a", { href: linkToRun(run) }, run.title);
  const place = isInRun ? [link, problem.location.slice(run.run.length)] : [link, link && ": ", problem.location];
  return el(
    "li",
    {},
    el("p", {}, badge(problem.severity, problem.code.replaceAll("_", " ")), el("span", { class: "place" }, place)),
    note(withCode(problem.message)),
  );
}

export function problemList(problems, report) {
  const list = el("ul", { class: "problems" });
  return [list, pagedList(problems, 5, list, (problem) => problemItem(problem, report))];
}

export function problemsCard(report) {
  const switcher = el("nav", { class: "switcher", "aria-label": "Cause" });
  const body = el("div");
  const counts = new Map();
  for (const { code: cause, problems } of report.causes) counts.set(cause, (counts.get(cause) ?? 0) + problems);

  function update(state) {
    if (!counts.size) {
      setChildren(body, emptyState("No problems", "To decode every chunk as well, run ", code("ckptdb check --deep")));
      return;
    }
    const chosen = counts.has(state.cause) ? state.cause : null;
    const total = sumOf(report.causes, "problems");
    const choice = ([cause, count], i) =>
      el(
        "a",
        { href: linkWith({ cause, at: "problems" }), "aria-current": cause === chosen && "true", id: `cause-${i}` },
        `${cause?.replaceAll("_", " ") ?? "All"} `,
        el("b", {}, commas(count)),
      );
    const problems = report.problems.filter((problem) => !chosen || problem.code === chosen);
    const missing = (counts.get(chosen) ?? total) - problems.length;
    setChildren(switcher, [[null, total], ...counts].map(choice));
    setChildren(
      body,
      problemList(problems, report),
      missing > 0 && note(`${commas(missing)} more did not fit into this file. The problems view has them all.`),
    );
  }

  return { node: card("problems", "Problems", switcher, body), update };
}

export function rootsCard({ roots, totals }) {
  const outcome = (root) => [badge(root.status), root.succeeded_at !== null && isStale(root) && badge("stale")];
  const number = (title, cell, isMinor = true) => ({ title, cell, isNumber: true, isMinor });
  const columns = [
    { title: "Root", isName: true, cell: (root) => root.root },
    { title: "Last scan", cell: outcome },
    number("Started", (root) => timeOf(root.started_at)),
    number("Took", (root) => duration(root.seconds)),
    number("Last full scan", (root) => (root.succeeded_at === null ? "Never" : timeOf(root.succeeded_at))),
    number("Checkpoints", (root) => commas(root.checkpoint_count)),
    number("Size", (root) => humanBytes(root.file_bytes), false),
    number("Other files", (root) => humanBytes(root.other_bytes)),
  ];
  const cut =
    roots.length < totals.roots && note(`The ${roots.length} least recently scanned of ${commas(totals.roots)}`);
  return card("roots", "Roots", cut, roots.length ? dataTable("Roots", columns, roots) : emptyState("No roots"));
}
