// Several experiments: one metric of them all on one chart, their ranking by it, and the settings in which they differ.

import { curveChart, lineOf, nonFiniteBadge, valueAtStep } from "./curves.js";
import { rowsOf } from "./data.js";
import { breakable, buttonGroup, card, code, el, emptyState, hue, note, setChildren, swatch } from "./dom.js";
import { pageHeader } from "./experiment_page.js";
import { MOST_COMPARED } from "./experiments.js";
import { commas, counted, humanReal, naturalOrder, UNKNOWN } from "./format.js";
import { commonAncestor, differingParts, pathBelow, shellWord } from "./paths.js";
import { linkToExperiment, linkWith } from "./route.js";
import { dataTable, numberColumn, sortableTable } from "./table.js";

const DASHES = [null, "7 4", "2 3"]; // There are eight colours, and each further eight lines get the next of these.

// Of the values that several configs give for one name, the first is the one that `ckptdb compare` takes.
function valuesByName(settings) {
  const known = settings.filter(({ value }) => value !== null);
  return new Map(known.toReversed().map(({ name, value }) => [name, String(value)]));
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
      standings: new Map(curves?.standings.map((standing) => [standing.name, standing])),
      hasAllStandings: curves?.has_all_standings ?? false,
      settings: valuesByName(settings),
      isCut: !curves || (report.with_documents && (!table || settings.length < settings[0]?.total)),
    };
  };
  return Promise.all(experiments.map(load));
}

function comparedName({ experiment, title, colour, dashes }) {
  const link = el("a", { href: linkToExperiment(experiment), title: experiment.path }, breakable(title));
  return [swatch(colour, dashes), link];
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

// Each `best` is what `ckptdb compare --best` finds. As there, an experiment with none comes last, and ties go by path.
function rankedBy(compared, metric, end, field = "value") {
  const costOf = ({ best }) =>
    best?.[field] === undefined ? Number.MAX_VALUE : best[field] * (end === "max" ? -1 : 1);
  return compared
    .map((one) => ({ ...one, best: one.standings.get(metric)?.[end] }))
    .sort((a, b) => costOf(a) - costOf(b) || naturalOrder(a.experiment.path, b.experiment.path));
}

// The trial with the best value may have lost that checkpoint, so the best that still exists may be another trial's.
function adviceOn(ranked, metric, end) {
  const unknown = ranked.filter((one) => !one.standings.has(metric) && !one.hasAllStandings).map((one) => one.title);
  if (unknown.length) {
    const why = `This file had no room for all the metrics of ${unknown.join(", ")}, so it cannot say which to load.`;
    return el("p", { class: "notice advice", id: "advice" }, why);
  }
  const [{ experiment, best }] = rankedBy(ranked, metric, end, "checkpoint_value");
  const path = [experiment.path, best?.checkpoint].filter(Boolean).join("/");
  const advice =
    best?.checkpoint === undefined
      ? `None has a good checkpoint whose ${metric} is known.`
      : ["Load ", code(path), `, whose ${metric} is ${humanReal(best.checkpoint_value)}.`];
  return el("p", { class: "advice", id: "advice" }, advice);
}

function rankingTable(ranked, lines, end) {
  const linesOf = (one) => lines.filter((line) => line.experiment === one.experiment);
  const lastOf = (one) => (linesOf(one).length === 1 ? linesOf(one)[0].last : null);
  const fact = (key, title, value, cell) => numberColumn(title, cell, { key, value, isFact: true });
  const point = (key, title, pointOf) => {
    const value = (one) => (Number.isFinite(pointOf(one)?.y) ? pointOf(one).y : null);
    return fact(key, title, value, (one) => valueAtStep(pointOf(one)));
  };
  const checkpoint = ({ best }) => (best?.checkpoint === undefined ? UNKNOWN : breakable(best.checkpoint || "."));
  const saved = ({ best }) => best?.checkpoint_value;
  const columns = [
    {
      key: "name",
      title: "Experiment",
      isName: true,
      value: (one) => one.title,
      cell: (one) => [el("span", { class: "compared" }, comparedName(one)), linesOf(one).map((x) => nonFiniteBadge(x))],
    },
    point("best", end === "max" ? "Highest" : "Lowest", ({ best }) => best && { y: best.value, step: best.step }),
    numberColumn("Best checkpoint", checkpoint, { isFact: true }),
    fact("saved", "Its value", saved, (one) => (saved(one) === undefined ? UNKNOWN : humanReal(saved(one)))),
    point("last", "Last", lastOf),
  ];
  return el("div", { id: "ranking" }, sortableTable("Ranking", columns, ranked));
}

// Metrics that more of the experiments have come first. Among equals, each experiment's own order puts losses first.
function metricNamesOf(compared) {
  const names = compared.flatMap((one) => [...one.standings.keys()]);
  return [...Map.groupBy(names, (name) => name).values()].sort((a, b) => b.length - a.length).map(([name]) => name);
}

function remember(changes) {
  history.replaceState(null, "", linkWith({ compare: "1", ...changes }));
  document.body.dataset.shows = location.hash;
}

// `onRank` is called with the experiments in their order, whenever that changes.
function comparedCurvesCard(compared, state, onRank) {
  const names = metricNamesOf(compared);
  if (!names.length) {
    onRank(compared);
    return card("curves", "Curves", null, emptyState("No metrics", "None of these logged or saved any."));
  }
  const [body, tools] = [el("div"), el("span", { class: "tools" })];
  function draw(name, chosenEnd) {
    const lines = comparedLines(compared, name);
    const { direction } = compared.find((one) => one.standings.has(name)).standings.get(name);
    const usualEnd = direction > 0 ? "max" : "min";
    const lacking = compared.filter((one) => !one.standings.has(name) && one.hasAllStandings);
    const ranking = el("div");
    function rank(end) {
      if (ranking.hasChildNodes()) remember({ metric: name, best: end });
      const ranked = rankedBy(compared, name, end);
      const command = code(`ckptdb compare --best ${shellWord(`${name}:${end}`)}`);
      setChildren(ranking, adviceOn(ranked, name, end), rankingTable(ranked, lines, end), note("As in ", command));
      onRank(ranked);
    }
    const ends = Object.entries({ min: "Lowest is best", max: "Highest is best" });
    const switcher = buttonGroup("Rank by", ends, rank, Number((chosenEnd ?? usualEnd) === "max"));
    tools.replaceChildren();
    setChildren(
      body,
      lines.length > 0 && curveChart({ name, lines, tools }),
      lines.some((line) => nonFiniteBadge(line)) &&
        note("A strip at the top covers the steps at which a line is not finite."),
      el("div", { class: "actions advice" }, switcher, !direction && note("Its name does not say which is better.")),
      ranking,
      lacking.length > 0 && note(`Without this metric: ${lacking.map((one) => one.title).join(", ")}.`),
    );
  }
  const onchange = () => {
    remember({ metric: choice.value, best: null });
    draw(choice.value);
  };
  const options = names.map((name) => el("option", { value: name }, name));
  const choice = el("select", { id: "metric", "aria-label": "Metric", onchange }, options);
  choice.value = names.includes(state.metric) ? state.metric : names[0];
  draw(choice.value, choice.value === state.metric ? state.best : undefined);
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

// Two fits may share a directory, so the save that reached the best value may have settings of its own.
function withSettingsOfBest(one) {
  const own = Object.entries(one.best?.settings ?? {}).map(([name, value]) => [name, String(value ?? UNKNOWN)]);
  return { ...one, settings: new Map([...one.settings, ...own]) };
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
  const differences = el("div");
  const onRank = (ranked) => setChildren(differences, differencesCard(ranked.map(withSettingsOfBest)));
  return el(
    "div",
    { class: "page", id: "comparison" },
    pageHeader(backLink, `${counted(compared.length, "experiment")} compared`, base && note("In ", breakable(base))),
    isCut && el("p", { class: "notice" }, "This file lacks some of the chosen experiments, or some of their detail."),
    comparedCurvesCard(compared, state, onRank),
    report.with_documents && differences,
  );
}
