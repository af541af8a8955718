// An experiment's settings, and the documents that they come from.

import { breakable, card, el, emptyState, note, setChildren } from "./dom.js";
import { commas, counted } from "./format.js";
import { pagedList } from "./table.js";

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

function documentSection({ name, json, is_own }) {
  return el(
    "details",
    {},
    el("summary", {}, breakable(name), !is_own && el("span", { class: "faint" }, " in the checkpoint")),
    json === null ? note("Too long for this page. The documents view has it.") : el("pre", {}, indented(json)),
  );
}

function settingItem({ document: source, name, value }) {
  const text = el("span", { class: "value" }, breakable(String(value)));
  return el("li", { title: source }, el("span", { class: "name faint" }, breakable(name)), text);
}

// Either list is null if it did not fit into the file.
export function configsCard(settings, documents) {
  if (!settings) return card("configs", "Configs", null, emptyState("Left out", "The settings view has them."));
  if (!settings.length && !documents?.length) return null;
  const body = el("div");
  function draw(word) {
    const list = el("ul", { class: "settings" });
    const found = settings.filter(({ name, value }) => `${name}=${value}`.toLowerCase().includes(word.toLowerCase()));
    setChildren(body, list, pagedList(found, 30, list, settingItem));
  }
  draw("");
  const oninput = (event) => draw(event.target.value);
  const filter = el("input", {
    type: "search",
    placeholder: "Filter settings",
    "aria-label": "Filter settings",
    oninput,
  });
  const cutOf = (rows, noun) =>
    rows?.length < rows?.[0]?.total && note(`${commas(rows.length)} of ${counted(rows[0].total, noun)}.`);
  return card(
    "configs",
    "Configs",
    settings.length > 30 && filter,
    body,
    cutOf(settings, "setting"),
    documents?.map(documentSection),
    cutOf(documents, "document"),
  );
}
