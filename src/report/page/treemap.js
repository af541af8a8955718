import { card, el, emptyState, hue, note, onWidth, setChildren } from "./dom.js";
import { atLeast, commas, counted, humanBytes, sumOf } from "./format.js";
import { groupings, runsUnder, zoomOf } from "./groups.js";
import { linkToRun, linkWith } from "./route.js";
import { squarify } from "./squarify.js";

const CAPTION = 22;
const GAP = 3;
const MOST_TILES = 80; // In one group.
const LEAST_AREA = 300;
const LEAST_INNER_AREA = 4000; // Inside a tile, show only what has room for a name.

// Returns a group's children, merging those that are too small to see into one tile.
function visibleChildren(group, { width, height }, leastArea) {
  const sized = group.children.filter((node) => node.bytes > 0);
  const isVisible = (node, i) => i < MOST_TILES && (node.bytes / group.bytes) * width * height >= leastArea;
  const count = sized.filter(isVisible).length;
  if (sized.length - count < 2) return sized;
  const rest = sized.slice(count);
  const name = count ? `${commas(rest.length)} smaller` : `All ${commas(rest.length)}`;
  return [...sized.slice(0, count), { name, bytes: sumOf(rest, "bytes"), restOf: group }];
}

// Runs that are too small to see even after zooming link to the table of runs.
function tileLink(node, depth) {
  if (node.run) return linkToRun(node.run);
  return linkWith(node.restOf && depth === 0 ? { q: null, at: "runs" } : { in: (node.restOf ?? node).key, at: "map" });
}

function drawTile(node, box, colour, depth) {
  const [width, height] = [box.width - GAP, box.height - GAP];
  if (width < 1 || height < 1) return null;
  const inside = { x: GAP, y: CAPTION, width: width - GAP, height: height - CAPTION };
  const hasRoom = node.bytes > 0 && node.children && depth < 2 && width > 90 && height > 2.4 * CAPTION;
  const inner = hasRoom ? visibleChildren(node, inside, LEAST_INNER_AREA) : [];
  const isOpen = inner.some((child) => !child.restOf);
  const size = node.run ? humanBytes(node.run.file_bytes) : atLeast(node.bytes, node.children && hasUnsized(node));
  const isBroken = node.run?.statuses.some((status) => status === "damaged" || status === "unreadable");
  const summary = `${node.run?.title ?? node.name}: ${size}${isBroken ? ", has broken checkpoints" : ""}`;
  const link = el(
    "a",
    { href: tileLink(node, depth), title: summary, "aria-label": summary, tabindex: depth > 0 && -1 },
    width > 34 && height > 19 && el("span", { class: "name" }, isBroken && el("i", {}, "!"), node.name),
    (isOpen || (width > 58 && height > 38)) && el("span", { class: "size" }, size),
    !isOpen && width > 100 && height > 58 && el("span", { class: "count" }, contentsOf(node)),
  );
  return el(
    "div",
    {
      class: `tile${isOpen ? " open" : ""}${node.restOf ? " rest" : ""}`,
      style: `left:${box.x}px;top:${box.y}px;width:${width}px;height:${height}px;--hue:${colour}`,
    },
    link,
    isOpen && drawTiles(inner, inside, () => colour, depth + 1),
  );
}

function contentsOf(node) {
  if (node.run) return counted(node.run.checkpoint_count, "checkpoint");
  return node.children && counted(runsUnder(node).length, "run");
}

function hasUnsized(group) {
  return runsUnder(group).some((run) => run.file_bytes === null);
}

function drawTiles(nodes, box, colourOf, depth) {
  const sizes = nodes.map((node) => node.bytes);
  return squarify(sizes, box).map((piece, i) => drawTile(nodes[i], piece, colourOf(i), depth));
}

export function mapCard(report) {
  const choices = groupings(report.runs);
  const switcher = el("nav", { class: "switcher", "aria-label": "Group by" });
  const crumbs = el("nav", { class: "crumbs", "aria-label": "Zoom" });
  const map = el("div", { class: "treemap" });
  const unsized = report.runs.filter((run) => run.file_bytes === null).length;
  let group;

  function draw() {
    if (!group || !map.clientWidth) return;
    const box = { x: 0, y: 0, width: map.clientWidth + GAP, height: map.clientHeight + GAP };
    const nodes = visibleChildren(group, box, LEAST_AREA);
    setChildren(map, nodes.length ? drawTiles(nodes, box, hue, 0) : emptyState("Nothing here has a known size"));
  }
  onWidth(map, draw);

  function update(state) {
    const { by, trail } = zoomOf(report.runs, state);
    const link = (changes, isCurrent, text, id) =>
      el("a", { href: linkWith({ ...changes, at: "map" }), "aria-current": isCurrent && "true", id }, text);
    group = trail.at(-1);
    setChildren(
      switcher,
      choices.length > 1 && choices.map(([key, title], i) => link({ by: key, in: null }, key === by, title, `by-${i}`)),
    );
    setChildren(
      crumbs,
      trail.map((node) => link({ in: node.key }, node === group, node.name)),
    );
    draw();
  }

  const caveat = unsized > 0 && note(`Not drawn: ${counted(unsized, "run")} of unknown size.`);
  return { node: card("map", "Where it is", [crumbs, switcher], map, caveat), update };
}
