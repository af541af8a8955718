// What needs attention: the rows of the `findings` view, grouped by experiment.

import { badge, breakable, card, code, el, emptyState, note, setChildren } from "./dom.js";
import { commas, counted, dateOf, sumOf, timeOf } from "./format.js";
import { lastPart, pathBelow } from "./paths.js";
import { linkToExperiment, linkWith } from "./route.js";
import { pagedList } from "./table.js";

// Messages quote commands in backticks.
export function withCode(message) {
  const parts = message.split("`");
  return parts.length % 2 ? parts.map((part, i) => (i % 2 ? code(part) : breakable(part))) : breakable(message);
}

function causeOf(finding) {
  return [finding.severity, finding.code.replaceAll("_", " ")];
}

// An experiment's badges, as `[kind, text]` pairs. Its findings may be left out of the file, but not their counts.
export function healthOf({ errors, warnings, findings, statuses, last_good, unseen_since }) {
  const serious = findings.filter((finding) => finding.severity !== "info");
  const marks = [...Map.groupBy(serious, (finding) => finding.code).values()].map(([first]) => causeOf(first));
  if (!marks.length && errors) marks.push(["error", counted(errors, "error")]);
  if (!marks.length && warnings) marks.push(["warning", "warning"]);
  if (unseen_since !== null) marks.unshift(["stale", `not seen since ${dateOf(unseen_since)}`]);
  if (marks.length) return marks;
  return (last_good === null ? statuses : ["good"]).map((status) => [status, status.replaceAll("_", " ")]);
}

// `place` is the path that the heading above the finding already shows.
function findingItem(finding, place) {
  const { location } = finding;
  const where = ![place, finding.run].includes(location) && (pathBelow(location, place) ?? location);
  return el(
    "li",
    { class: "finding", title: `First seen ${timeOf(finding.first_seen_at)}` },
    badge(...causeOf(finding)),
    where && [el("code", { class: "place" }, breakable(where)), ": "],
    el("span", { class: "message" }, withCode(finding.message)),
  );
}

export function findingList(findings, place, first) {
  const list = el("ul");
  return [list, pagedList(findings, first, list, (finding) => findingItem(finding, place))];
}

// Each series has a last good checkpoint of its own, so there may be several.
function lastGoodOf(findings, experiment) {
  if (experiment?.unseen_since) return badge(...healthOf(experiment)[0]);
  const named = new Set(findings.map((finding) => finding.last_good).filter(Boolean));
  if (named.size) return badge("good", `last good: ${[...named].map(lastPart).join(", ")}`);
  if (!experiment || findings[0].severity !== "error") return null;
  if (experiment.last_good === null) return badge("error", "no good checkpoint");
  return badge("good", `last good: ${lastPart(experiment.last_good)}`);
}

function findingGroup([place, findings], report) {
  const experiment = report.experimentByPath.get(place);
  const name = breakable(report.titleOf(place));
  const title = experiment ? el("a", { href: linkToExperiment(experiment) }, name) : el("span", {}, name);
  return el(
    "li",
    { "data-kind": findings[0].severity },
    el("h3", { title: place }, title, lastGoodOf(findings, experiment)),
    findingList(findings, place, 3),
  );
}

export function findingsCard(report) {
  const counts = new Map();
  for (const { code: cause, findings } of report.causes) counts.set(cause, (counts.get(cause) ?? 0) + findings);
  const total = sumOf(report.causes, "findings");
  if (!total) {
    const hasUnread = report.totals.scrubbed < report.totals.scrubbable;
    const advice = hasUnread && ["To read the tensors' values as well, run ", code("ckptdb scrub")];
    return { node: card("findings", "Needs attention", null, emptyState("Nothing does", advice)) };
  }
  const option = ([cause, count]) => el("option", { value: cause }, `${cause.replaceAll("_", " ")} (${commas(count)})`);
  const filter = el(
    "select",
    {
      id: "cause",
      "aria-label": "Cause",
      onchange: () => location.assign(linkWith({ cause: filter.value, at: "findings" })),
    },
    el("option", { value: "" }, counted(total, "finding")),
    [...counts].map(option),
  );
  const body = el("div");

  function update(state) {
    filter.value = counts.has(state.cause) ? state.cause : "";
    const findings = report.findings.filter((finding) => !filter.value || finding.code === filter.value);
    const missing = (counts.get(filter.value) ?? total) - findings.length;
    const groups = [...Map.groupBy(findings, (finding) => finding.experiment ?? finding.location)];
    const list = el("ul", { class: "findings" });
    setChildren(
      body,
      list,
      pagedList(groups, 4, list, (group) => findingGroup(group, report)),
      missing > 0 && note(`${commas(missing)} more did not fit into this file. The findings view has them all.`),
    );
  }

  return { node: card("findings", "Needs attention", filter, body), update };
}
