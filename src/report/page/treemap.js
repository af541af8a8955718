import { breakable, card, el, emptyState, hue, note, onWidth, setChildren } from "./dom.js";
import { commas, counted, sizeOf, sumOf } from "./format.js";
import { groupings, zoomOf } from "./groups.js";
import { differingParts } from "./paths.js";
import { linkToExperiment, linkWith } from "./route.js";
import { squarify } from "./squarify.js";

const CAPTION = 22;
const GAP = 3;
const MOST_TILES = 80; // In one group.
const LEAST_AREA = 300;
const LEAST_INNER_AREA = 2500; // Inside a tile, show only what has room for a name.
const LARGE_AREA = 100000; // A larger tile is opened at any depth.
const MAIN_SHARE = 0.95; // The tiles in one with this share of the map get colours of their own.
const LETTER_WIDTH = 7.2;
const FEWEST_LETTERS = 6;

// Returns a group's children, merging those that are too small to see into one tile.
function visibleChildren(group, { width, height }, leastArea) {
  const sized = group.children.filter((node) => node.bytes > 0);
  const isVisible = (node, i) => i < MOST_TILES && (node.bytes / group.bytes) * width * height >= leastArea;
  const count = sized.filter(isVisible).length;
  if (sized.length - count < 2) return sized;
  const rest = sized.slice(count);
  const merged = {
    name: count ? `${commas(rest.length)} smaller` : `All ${commas(rest.length)}`,
    bytes: sumOf(rest, "bytes"),
    is_lower_bound: rest.some((node) => node.is_lower_bound),
    experiments: rest.flatMap((node) => node.experiments),
    restOf: group,
  };
  return [...sized.slice(0, count), merged];
}

// Experiments that are too small to see even after zooming link to their table.
function tileLink(node, depth) {
  if (node.experiment) return linkToExperiment(node.experiment);
  if (node.restOf && depth === 0) return node.experiments.length > 0 && linkWith({ q: null, at: "experiments" });
  return (node.restOf || node.children) && linkWith({ in: (node.restOf ?? node).key, at: "map" });
}

function contentsOf(node) {
  if (node.experiment) return counted(node.experiment.checkpoint_count, "checkpoint");
  if (node.experiments.length) return counted(node.experiments.length, "experiment");
  return node.files ? `${counted(node.files, "file")}, no checkpoints` : node.children && "no checkpoints";
}

// Boxes are in percent of the box around them, so that the map scales with a printed page.
function placeTile({ x, y, width, height }, around) {
  const [across, down] = [100 / around.width, 100 / around.height];
  return `left:${x * across}%;top:${y * down}%;width:${width * across}%;height:${height * down}%`;
}

// A name wraps if its tile has the height. If that is not enough, it loses what it shares with its neighbours. A tile
// with room for only a few letters of it stays blank.
function captionOf(name, shortName, width, height) {
  const letters = width / LETTER_WIDTH;
  const lines = Math.min(3, Math.floor((height - 24) / 17));
  const wordsFit = (text) => text.split(/(?<=[-/_=,])/).every((word) => word.length <= letters);
  const canWrap = (text) => lines > 1 && text.length <= 0.8 * lines * letters && wordsFit(text);
  const fits = (text) => text.length <= letters || canWrap(text);
  const losesMuch = name.length - shortName.length >= 0.6 * letters;
  const text = !fits(name) && losesMuch ? shortName : name;
  return (fits(text) || letters >= FEWEST_LETTERS) && { text, wraps: text.length > letters && canWrap(text) };
}

function drawTile(node, piece, { around, colour, depth, shortName }) {
  const box = { ...piece, width: piece.width - GAP, height: piece.height - GAP };
  const { width, height } = box;
  if (width < 1 || height < 1) return null;
  const inside = { x: GAP, y: CAPTION, width: width - GAP, height: height - CAPTION };
  const hasRoom = node.children && (depth < 2 || width * height > LARGE_AREA) && width > 90 && height > 2.4 * CAPTION;
  const inner = hasRoom ? visibleChildren(node, inside, LEAST_INNER_AREA) : [];
  const isOpen = inner.some((child) => !child.restOf);
  const hasErrors = node.experiments.some((experiment) => experiment.errors > 0);
  const isMarked = hasErrors && !isOpen;
  const summary = `${node.experiment?.title ?? node.name}: ${sizeOf(node)}${hasErrors ? ", has errors" : ""}`;
  const hasSize = isOpen ? width > 76 + LETTER_WIDTH * Math.min(node.name.length, 13) : width > 68 && height > 38;
  const room = width - 14 - (isOpen && hasSize ? 62 : 0) - (isMarked ? 19 : 0);
  const caption = height > 19 && captionOf(node.name, shortName, room, isOpen ? 0 : height);
  const link = el(
    "a",
    { href: tileLink(node, depth), title: summary, "aria-label": summary, tabindex: depth > 0 && -1 },
    (caption || (isMarked && width > 33 && height > 19)) &&
      el(
        "span",
        { class: caption.wraps ? "name wraps" : "name" },
        isMarked && el("i", {}, "!"),
        caption && breakable(caption.text),
      ),
    caption && hasSize && el("span", { class: "size" }, sizeOf(node)),
    !isOpen && width > 100 && height > (caption.wraps ? 92 : 58) && el("span", { class: "count" }, contentsOf(node)),
  );
  const kinds = { open: isOpen, rest: node.restOf, other: !node.experiments.length, marked: isMarked };
  const tint = node.experiments.length ? colour : "var(--faint)";
  const isMain = depth === 0 && width * height > MAIN_SHARE * around.width * around.height;
  return el(
    "div",
    {
      class: ["tile", ...Object.keys(kinds).filter((kind) => kinds[kind])].join(" "),
      style: `${placeTile(box, around)};--hue:${tint}`,
    },
    link,
    isOpen && drawTiles(inner, inside, box, isMain ? hue : () => colour, depth + 1),
  );
}

function drawTiles(nodes, box, around, colourOf, depth) {
  const shortNames = differingParts(nodes.map((node) => node.name));
  const sizes = nodes.map((node) => node.bytes);
  return squarify(sizes, box).map((piece, i) =>
    drawTile(nodes[i], piece, { around, colour: colourOf(i), depth, shortName: shortNames.get(nodes[i].name) }),
  );
}

export function mapCard(report) {
  const choices = groupings(report);
  const switcher = el("nav", { class: "switcher", "aria-label": "Group by" });
  const crumbs = el("nav", { class: "crumbs", "aria-label": "Zoom" });
  const map = el("div", { class: "treemap" });
  let group;

  function draw() {
    if (!group || !map.clientWidth) return;
    const around = { width: map.clientWidth, height: map.clientHeight };
    const box = { x: 0, y: 0, width: around.width + GAP, height: around.height + GAP };
    const nodes = visibleChildren(group, box, LEAST_AREA);
    setChildren(map, nodes.length ? drawTiles(nodes, box, around, hue, 0) : emptyState("Nothing here takes space"));
  }
  onWidth(map, draw);

  function update(state) {
    const { by, trail } = zoomOf(report, state);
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

  const caveat =
    report.space.is_lower_bound && note("Some storage could not be read, so sizes with ≥ are lower bounds.");
  return { node: card("map", "Where the space is", [crumbs, switcher], map, caveat), update };
}
