// What could be reclaimed: under each set of rules, and by each owner.

import { card, code, el, note, setChildren } from "./dom.js";
import { commas, counted, humanBytes, percent, sumOf } from "./format.js";
import { ownerIn, ownersOf } from "./groups.js";
import { shellWord } from "./paths.js";
import { linkWith } from "./route.js";
import { dataTable, numberColumn } from "./table.js";

function ownerLinks(report, chosen) {
  const link = (owner, text) => {
    const href = linkWith({ by: "owner", in: owner, q: null, at: "reclaim" });
    return el("a", { href, "aria-current": owner === chosen && "true" }, text);
  };
  const named = report.owners.filter(({ owner }) => owner !== null);
  const links = named.map(({ owner, bytes }) => link(owner, `${owner} ${humanBytes(bytes)}`));
  return (
    ownersOf(report).length > 1 &&
    el("nav", { class: "switcher owners", "aria-label": "Owner" }, link(undefined, "Everyone"), links)
  );
}

function pathsToCopy(report, owner) {
  const isTheirs = (row) => owner === undefined || row.owner === owner;
  const [totals, paths] = [report.owners.filter(isTheirs), report.paths.filter(isTheirs)];
  const count = sumOf(totals, "paths");
  if (!count) return owner !== undefined && note(`Nothing of ${owner}'s is listed under these rules.`);
  const words = ["ckptdb reclaim", report.reclaim[0].rules, owner && `--owner ${shellWord(owner)}`, "--plan plan.json"];
  const text = paths.map((row) => shellWord(row.path)).join("\n");
  return [
    el(
      "h3",
      { id: "reclaim-share" },
      `${owner ?? "Everyone"}: ${counted(count, "path")}, ${humanBytes(sumOf(totals, "bytes"))}`,
    ),
    el(
      "textarea",
      {
        id: "reclaim-paths",
        readonly: "",
        wrap: "off",
        rows: Math.min(8, paths.length + 1),
        "aria-label": "Paths that could go",
      },
      text,
    ),
    note(
      paths.length < count && `These are the ${commas(paths.length)} largest. `,
      "To prove them and move them to the trash, run ",
      code(words.filter(Boolean).join(" ")),
      " and then ",
      code("ckptdb-prune apply plan.json"),
      ".",
    ),
  ];
}

export function reclaimCard(report) {
  const { reclaim, space } = report;
  const columns = [
    { title: "To list them", isName: true, cell: (row) => code(`ckptdb reclaim ${row.rules}`.trim()) },
    numberColumn("Count", (row) => commas(row.checkpoints)),
    reclaim[0].optimizers > 0 && numberColumn("Optimizer states", (row) => commas(row.optimizers)),
    numberColumn("Frees", (row) => humanBytes(row.bytes)),
    numberColumn("Share", (row) => percent(row.bytes, space.bytes), { isMinor: true }),
  ].filter(Boolean);
  const own = el("div", { class: "own-paths" });
  const node = card(
    "reclaim",
    "What could be reclaimed",
    null,
    dataTable("Ways to reclaim space", columns, reclaim),
    note(
      "With no rule, only abandoned saves count. By default, nothing from the last 24 hours does. These figures assume ",
      "that storage is as it was scanned. The command checks that, and may list less.",
    ),
    own,
  );
  function update(state) {
    const owner = ownerIn(report, state);
    setChildren(own, report.owners.length > 0 && ownerLinks(report, owner), pathsToCopy(report, owner));
  }
  return { node, update };
}
