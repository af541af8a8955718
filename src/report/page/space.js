// What the space holds.

import { breakable, buttonGroup, card, code, el, emptyState, hue, note, setChildren } from "./dom.js";
import { percent, sizeOf } from "./format.js";
import { pagedList } from "./table.js";

// Bytes that have no value for the key, such as those outside checkpoints, have a note instead of a name.
function shareBar(share, total) {
  const colour = share.name === null ? "var(--faint)" : hue(0);
  return el(
    "li",
    {},
    el("span", { class: share.name === null ? "name faint" : "name" }, breakable(share.name ?? share.note)),
    el("span", { class: "track" }, el("i", { style: `width:${(100 * share.bytes) / total}%;color:${colour}` })),
    el("span", { class: "number size" }, sizeOf(share)),
    el("span", { class: "number faint" }, percent(share.bytes, total)),
  );
}

export function contentsCard({ shares, space }) {
  if (!space.bytes) return card("contents", "What it holds", null, emptyState("Nothing takes space"));
  const body = el("div");
  const choices = Object.keys(shares).map((by) => [by, by[0].toUpperCase() + by.slice(1)]);
  const switcher = buttonGroup("Group by", choices, (by) => {
    const list = el("ul", { class: "bars" });
    const footer = pagedList(shares[by], 10, list, (share) => shareBar(share, space.bytes));
    setChildren(body, list, footer, note("Bytes on storage, as ", code(`ckptdb du --by ${by}`), " counts them."));
  });
  return card("contents", "What it holds", switcher, body);
}
