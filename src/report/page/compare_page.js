// Several experiments: one metric of them all on one chart, and below it the settings in which they differ.

import { curveChart, lineOf, nonFiniteBadge, valueAtStep } from "./curves.js";
import { rowsOf } from "./data.js";
import { breakable, card, el, emptyState, hue, note, setChildren, swatch } from "./dom.js";
import { pageHeader } from "./experiment_page.js";
import { MOST_COMPARED } from "./experiments.js";
import { commas, counted, naturalOrder, UNKNOWN } from "./format.js";
import { commonAncestor, differingParts, pathBelow } from "./paths.js";
import { linkToExperiment, linkWith } from "./route.js";
import { dataTable, numberColumn, sortedRows } from "./table.js";

const BETTER_HIGH = /acc|reward|return|score|bleu|f1/i;
const DASHES = [null, "7 4", "2 3"]; // There are eight colours, and each further eight lines get the next of these.

// A name that several documents have gets all their values.
function valuesByName(settings) {
  const groups = [...Map.groupBy(settings, (setting) => setting.name)];
  return new Map(groups.map(([name, rows]) => [name, [...new Set(rows.map((row) => String(row.value)))].join(", ")]));
}

async function loadCompared(report, experiments) {
  const base = commonAncestor(experiments.map((experiment) => experiment.path));
  const titleOf = (experiment) => (base && pathBelow(experiment.path, base)) || experiment.title;
  const shortTitles = differingParts(experiments.map(titleOf));
  const load = async (experiment, i) => {
    const [curves, table] = await Promise.all([
      report.curves.at(experiment.number),
      report.settings.at(experiment.number),
    ]);
    const settings = table ? rowsOf(table) : [];
    return {
      experiment,
      title: titleOf(experiment).length > 30 ? shortTitles.get(titleOf(experiment)) : titleOf(experiment),
      colour: hue(i),
      dashes: DASHES[i >> 3],
      curves: curves?.curves.filter((curve) => curve.steps[0] !== null) ?? [],
      settings: valuesByName(settings),
      isCut: !curves || (report.with_documents && (!table || settings.length < settings[0]?.total)),
    };
  };
  return Promise.all(experiments.map(load));
}

function comparedName({ experiment, title, colour }) {
  return [swatch(colour), el("a", { href: linkToExperiment(experiment), title: experiment.path }, breakable(title))];
}

// The logged curve stands for an experiment. Without one, each series of its checkpoints gets a line.
function comparedLines(compared, metric) {
  return compared.flatMap((one) => {
    const named = one.curves.filter((curve) => curve.name === metric);
    const logged = named.filter((curve) => curve.series === null);
    const curves = logged.length ? logged : named;
    const titleOf = (curve) => (curves.length > 1 ? `${one.title} (${curve.series})` : one.title);
    return curves.map((curve) => ({ ...lineOf(curve, { ...one, title: titleOf(curve) }), experiment: one.experiment }));
  });
}

function rankingTable(lines, metric) {
  const point = (key, title) =>
    numberColumn(title, (line) => valueAtStep(line[key]), {
      key,
      value: (line) => (Number.isFinite(line[key]?.y) ? line[key].y : null),
    });
  const columns = [
    {
      key: "name",
      title: "Experiment",
      isName: true,
      value: (line) => line.title,
      cell: (line) => [el("span", { class: "compared" }, comparedName(line)), nonFiniteBadge(line)],
    },
    point("lowest", "Lowest"),
    point("highest", "Highest"),
    point("last", "Last"),
    numberColumn("Last good step", (line) => commas(line.experiment.last_good_step)),
  ];
  const node = el("div", { id: "ranking" });
  function draw(sort) {
    const hadFocus = node.contains(document.activeElement);
    setChildren(node, dataTable("Ranking", columns, sortedRows(lines, columns, sort), { sort, onSort: draw }));
    if (hadFocus) node.querySelector("[aria-sort] button").focus();
  }
  draw(BETTER_HIGH.test(metric) && !/loss/i.test(metric) ? "-highest" : "lowest");
  return node;
}

// Metrics that more of the experiments have come first. Among equals, each experiment's own order puts losses first.
function metricNamesOf(compared) {
  const names = compared.flatMap((one) => [...new Set(one.curves.map((curve) => curve.name))]);
  return [...Map.groupBy(names, (name) => name).values()].sort((a, b) => b.length - a.length).map(([name]) => name);
}

function comparedCurvesCard(compared, state) {
  const names = metricNamesOf(compared);
  if (!names.length)
    return card("curves", "Curves", null, emptyState("No metrics", "None of these logged or saved any."));
  const [body, tools] = [el("div"), el("span", { class: "tools" })];
  function draw(name) {
    const lines = comparedLines(compared, name);
    const lacking = compared.filter((one) => !lines.some((line) => line.experiment === one.experiment));
    tools.replaceChildren();
    setChildren(
      body,
      curveChart({ name, lines, tools }),
      lines.some((line) => nonFiniteBadge(line)) &&
        note("A strip at the top covers the steps at which a line is not finite."),
      rankingTable(lines, name),
      lacking.length > 0 && note(`Without this metric: ${lacking.map((one) => one.title).join(", ")}.`),
    );
  }
  const onchange = () => {
    history.replaceState(null, "", linkWith({ compare: "1", metric: choice.value }));
    document.body.dataset.shows = location.hash;
    draw(choice.value);
  };
  const options = names.map((name) => el("option", { value: name }, name));
  const choice = el("select", { id: "metric", "aria-label": "Metric", onchange }, options);
  choice.value = names.includes(state.metric) ? state.metric : names[0];
  draw(choice.value);
  return card("curves", "Curves", el("div", { class: "actions" }, tools, choice), body);
}

// Whichever are more, experiments or settings, go down the page.
function settingsTable(compared, names) {
  const text = (one, name) => breakable(one.settings.get(name) ?? UNKNOWN);
  if (names.length > Math.min(compared.length, 8)) {
    const columns = compared.map((one) => ({ title: comparedName(one), cell: (name) => text(one, name) }));
    return dataTable("Settings", [{ title: "Setting", isName: true, cell: breakable }, ...columns], names, {
      first: 40,
    });
  }
  const columns = names.map((name) => ({ title: breakable(name), cell: (one) => text(one, name) }));
  return dataTable("Settings", [{ title: "Experiment", isName: true, cell: comparedName }, ...columns], compared);
}

function differencesCard(compared) {
  const configured = compared.filter((one) => one.settings.size);
  const all = [...new Set(configured.flatMap((one) => [...one.settings.keys()]))].sort(naturalOrder);
  const names = all.filter((name) => new Set(configured.map((one) => one.settings.get(name))).size > 1);
  const lacking = compared.filter((one) => !one.settings.size).map((one) => one.title);
  return card(
    "differences",
    "Settings that differ",
    all.length > 0 && note(`${commas(names.length)} of ${counted(all.length, "setting")}`),
    names.length ? settingsTable(configured, names) : emptyState(all.length ? "None differs" : "No settings"),
    all.length > 0 && lacking.length > 0 && note(`Without a config: ${lacking.join(", ")}.`),
  );
}

export async function comparePage(report, state, backLink) {
  const found = [...new Set(state.pick)].map((path) => report.experimentByPath.get(path));
  const compared = await loadCompared(report, found.filter(Boolean).slice(0, MOST_COMPARED));
  const isCut = compared.length < found.length || compared.some((one) => one.isCut);
  const base = commonAncestor(compared.map((one) => one.experiment.path));
  return el(
    "div",
    { class: "page", id: "comparison" },
    pageHeader(backLink, `${counted(compared.length, "experiment")} compared`, base && note("In ", breakable(base))),
    isCut && el("p", { class: "notice" }, "This file lacks some of the chosen experiments, or some of their detail."),
    comparedCurvesCard(compared, state),
    report.with_documents && differencesCard(compared),
  );
}
