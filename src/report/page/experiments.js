// The table of experiments, to sort, search and choose from.

import { badge, breakable, card, el, emptyState, setChildren } from "./dom.js";
import { healthOf } from "./findings.js";
import { commas, counted, dateOf, humanBytes, parametersOf, signed, sizeOf, sumOf } from "./format.js";
import { labelNames, ownerIn, ownersOf, sharesOf, zoomOf } from "./groups.js";
import { amendState, currentState, linkToExperiment, linkWith } from "./route.js";
import { searchExperiments } from "./search.js";
import { dataTable, numberColumn, sortedRows } from "./table.js";

export const MOST_COMPARED = 24;

function severityOf({ errors, warnings, last_good, unseen_since }) {
  if (errors) return 3;
  return warnings || unseen_since !== null ? 2 : Number(last_good === null);
}

export function healthBadges(experiment, most = Infinity) {
  const marks = healthOf(experiment);
  const shown = marks.slice(0, most).map(([kind, text]) => badge(kind, text));
  return [shown, marks.length > most && badge("more", `+${marks.length - most}`)];
}

function choiceBox(experiment) {
  const onchange = ({ target }) => {
    const others = currentState().pick.filter((path) => path !== experiment.path);
    amendState({ pick: target.checked ? [...others, experiment.path] : others, at: "experiments" });
  };
  const box = el("input", {
    type: "checkbox",
    value: experiment.path,
    "aria-label": `Choose ${experiment.title}`,
    onchange,
  });
  box.checked = currentState().pick.includes(experiment.path);
  return el("label", { class: "choice" }, box);
}

function experimentColumns(report) {
  const { experiments } = report;
  const number = (key, title, value, cell, more) => numberColumn(title, cell, { key, value, isMinor: true, ...more });
  const field = (key, title, name, format, more) =>
    number(
      key,
      title,
      (one) => one[name],
      (one) => format(one[name]),
      more,
    );
  const text = (key, title, value, more) => ({ key, title, value, cell: value, isText: true, isMinor: true, ...more });
  const fact = { isMinor: false, isFact: true };
  const varies = (value) => experiments.some((one) => value(one) !== value(experiments[0]));
  const name = (one) =>
    el("div", { class: "chosen" }, choiceBox(one), el("a", { href: linkToExperiment(one) }, breakable(one.title)));
  const step = (one) => one.last_good_step && BigInt(one.last_good_step);
  const family = (one) => one.framework ?? one.formats.join(", ");
  const change = (bytes) => Boolean(bytes) && signed(bytes, humanBytes);
  return [
    { key: "name", title: "Experiment", isName: true, value: (one) => one.title, cell: name },
    ...labelNames(experiments)
      .slice(0, 1)
      .map((label) => text(`label:${label}`, label, (one) => one.labels.get(label))),
    ownersOf(report).length > 1 && text("owner", "Owner", (one) => one.owner, fact),
    { key: "status", title: "Health", value: severityOf, cell: (one) => healthBadges(one, 1) },
    experiments.some((one) => one.state) && text("state", "State", (one) => one.state, fact),
    varies(family) && text("format", "Format", family),
    field("checkpoints", "Checkpoints", "checkpoint_count", commas),
    number("step", "Last good step", step, (one) => commas(step(one))),
    number("parameters", "Parameters", (one) => one.min_param_count, parametersOf),
    number("size", "Size", (one) => one.bytes, sizeOf, { ...fact, hint: "With its logs and other files" }),
    experiments.some((one) => one.growth) &&
      field("change", "Change", "growth", change, { hint: "Of its checkpoints, over the last scans" }),
    field("reclaimable", "Reclaimable", "reclaimable", (bytes) => bytes > 0 && humanBytes(bytes), fact),
    field("saved", "Last saved", "last_saved_at", dateOf),
  ].filter(Boolean);
}

// With none chosen, it offers to compare all that the search found.
function compareActions(pick, found) {
  const paths = pick.length ? pick : found.map((experiment) => experiment.path);
  const canCompare = paths.length > 1 && paths.length <= MOST_COMPARED;
  const text = pick.length ? `Compare ${pick.length} chosen` : `Compare these ${paths.length}`;
  const advice =
    paths.length > MOST_COMPARED ? `Choose up to ${MOST_COMPARED} to compare` : "Choose another to compare";
  return [
    pick.length > 0 && el("a", { href: linkWith({ pick: [], at: "experiments" }) }, "Clear"),
    canCompare && el("a", { class: "button", href: linkWith({ pick: paths, compare: "1", at: null }) }, text),
    !canCompare && (pick.length > 0 || found.length > 1) && el("span", { class: "note" }, advice),
  ];
}

export function experimentsCard(report) {
  const columns = experimentColumns(report);
  const search = el("input", {
    type: "search",
    id: "search",
    placeholder: "Name, path, label=value or finding",
    "aria-label": "Search experiments",
    "aria-keyshortcuts": "/",
    oninput: () => amendState({ q: search.value, at: "experiments" }),
  });
  const tally = el("p", { class: "note", role: "status" });
  const [actions, body] = [el("div", { class: "actions" }), el("div")];
  let drawnFor; // Choosing an experiment must not fold a table that was opened further.

  function update(state) {
    const { q = "", sort = "-size", pick } = state;
    const { trail } = zoomOf(report, state);
    const group = trail.length > 1 && trail.at(-1);
    const owner = ownerIn(report, state);
    const all = group ? group.experiments : report.experiments;
    const found = sortedRows(searchExperiments(owner ? sharesOf(all, owner) : all, q), columns, sort);
    if (search.value !== q) search.value = q;
    const size = sizeOf({ bytes: sumOf(found, "bytes"), is_lower_bound: found.some((one) => one.is_lower_bound) });
    setChildren(
      tally,
      found.length < report.totals.experiments && `${commas(found.length)} of `,
      `${counted(report.totals.experiments, "experiment")}, ${size}`,
      owner && !group && ` owned by ${owner}`,
      group && [`, in ${group.name}. `, el("a", { href: linkWith({ in: null, at: "experiments" }) }, "Show all")],
    );
    setChildren(actions, compareActions(pick, found));
    for (const box of body.querySelectorAll("input")) {
      box.checked = pick.includes(box.value);
      box.parentNode.nextSibling.href = linkToExperiment({ path: box.value });
    }
    const view = JSON.stringify([q, sort, state.by, state.in]);
    if (view === drawnFor) return;
    drawnFor = view;
    const onSort = (key) => amendState({ sort: key, at: "experiments" });
    const nothing = () => emptyState("No experiment matches", "Try fewer words, or a label as name=value.");
    setChildren(body, found.length ? dataTable("Experiments", columns, found, { first: 20, sort, onSort }) : nothing());
  }

  return {
    node: card("experiments", "Experiments", [tally, el("div", { class: "actions" }, actions, search)], body),
    update,
  };
}
