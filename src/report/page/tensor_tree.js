// An item's tensors as a tree that opens, with repeated layers folded.

import { breakable, el, note } from "./dom.js";
import { atLeast, commas, counted, humanBytes, humanCount, sumOf } from "./format.js";
import { pagedList } from "./table.js";

const ROWS_AT_FIRST = 22;

function nestTensors(tensors) {
  const newBranch = (name) => ({ name, branches: new Map(), children: [] });
  const top = newBranch("");
  for (const tensor of tensors) {
    const keys = tensor.path.split(/(?<=[/.])(?=.)/s); // Each key keeps the separator after it.
    let branch = top;
    for (const key of keys.slice(0, -1)) {
      if (!branch.branches.has(key)) {
        branch.branches.set(key, newBranch(key));
        branch.children.push(branch.branches.get(key));
      }
      branch = branch.branches.get(key);
    }
    branch.children.push({ name: keys.at(-1), tensor });
  }
  return top;
}

// Makes `block_0`, `block_1`... one node, `block_{0..N}`, where all that they hold is the same.
function foldRepeats(nodes) {
  const folded = [];
  for (const node of nodes) {
    const [, stem, digits, separator] = node.name.match(/^(.*\D|)(\d{1,9})([/.]?)$/s) ?? [];
    const last = folded.at(-1);
    if (
      digits &&
      last?.stem === stem &&
      last.signature === node.signature &&
      Number(last.digits) + last.copies === +digits
    ) {
      last.copies += 1;
      last.name = `${stem}{${last.digits}..${digits}}${separator}`;
    } else {
      folded.push({ ...node, stem, digits, copies: 1 });
    }
  }
  return folded;
}

// Adds totals, and a `signature` that is equal for nodes with equal contents.
function measure(node, signatures) {
  const signatureOf = (...parts) => {
    const text = JSON.stringify(parts);
    return signatures.get(text) ?? signatures.set(text, signatures.size).get(text);
  };
  if (node.tensor) {
    const { role, dtype, shape, write_shape, partition_spec, elements, min_elements, logical_bytes } = node.tensor;
    const sizes = { elements: min_elements ?? 0, uncounted: elements === null, bytes: logical_bytes ?? 0 };
    const signature = signatureOf(role, dtype, shape ?? write_shape, partition_spec, min_elements);
    return { ...node, ...sizes, count: 1, unsized: logical_bytes === null, params: role === "param", signature };
  }
  const children = node.children.map((child) => measure(child, signatures));
  const totals = ["count", "elements", "uncounted", "bytes", "unsized", "params"].map((key) => [
    key,
    sumOf(children, key),
  ]);
  const signature = signatureOf(children.map((child) => [child.name, child.signature]));
  return { name: node.name, ...Object.fromEntries(totals), signature, children: foldRepeats(children) };
}

// Joins a branch to its only child.
function shorten(node) {
  if (!node.children) return node;
  const [only, second] = node.children;
  if (second || (only.copies > 1 && node.copies > 1)) return { ...node, children: node.children.map(shorten) };
  return shorten({ ...only, name: node.name + only.name, copies: node.copies * only.copies });
}

// Breadth first, so that the outline shows before the detail. The weights open before any optimizer state.
function openFirstRows(nodes) {
  const hasWeights = nodes.some((node) => node.params);
  let rows = nodes.length;
  const queue = [...nodes];
  for (const node of queue) {
    node.isOpen = node.children && (node.params || !hasWeights) && rows + node.children.length <= ROWS_AT_FIRST;
    if (!node.isOpen) continue;
    rows += node.children.length;
    queue.push(...node.children);
  }
}

// Where only metadata could be read, one device's piece is a lower bound.
function shapeOf({ shape, write_shape }) {
  const spell = (json) => (json === "[]" ? "scalar" : json.slice(1, -1).replaceAll(",", " × "));
  if (shape !== null) return spell(shape);
  return write_shape === null ? "?" : `≥ ${spell(write_shape)}`;
}

// `copies` counts those of the folded branches above too, so that a branch's rows add up to its own.
function tensorCells(node, depth, copies) {
  const { tensor } = node;
  const name = [breakable(node.name || "(the item)"), node.copies > 1 && el("b", {}, `× ${commas(node.copies)}`)];
  return [
    el("span", { class: "name", style: `--depth:${depth}` }, name),
    el(
      "span",
      { class: "facts", style: `--depth:${depth}` },
      el(
        "span",
        { class: tensor ? "shape" : "faint" },
        tensor ? shapeOf(tensor) : counted(node.count * copies, "tensor"),
      ),
      el("span", { class: "dtype" }, tensor?.dtype),
      el("span", { class: "faint" }, tensor?.role),
      el("span", { class: "faint" }, tensor?.partition_spec?.includes('"') && tensor.partition_spec),
    ),
    el("span", { class: "number minor" }, atLeast(node.elements * copies, node.uncounted, humanCount)),
    el("span", { class: "number size" }, atLeast(node.bytes * copies, node.unsized, humanBytes)),
  ];
}

function tensorRows(nodes, depth, copies) {
  const list = el("div");
  return [list, pagedList(nodes, 200, list, (node) => tensorRow(node, depth, copies * node.copies))];
}

function tensorRow(node, depth, copies) {
  const cells = tensorCells(node, depth, copies);
  if (!node.children) return el("div", { class: "row" }, cells);
  const details = el("details", {}, el("summary", { class: "row" }, cells));
  const fillOnce = () => details.children.length > 1 || details.append(...tensorRows(node.children, depth + 1, copies));
  details.addEventListener("toggle", fillOnce);
  if (node.isOpen) {
    details.open = true;
    fillOnce();
  }
  return details;
}

export function tensorTree(tensors, total) {
  if (!tensors.length) return note("It holds no tensors.");
  const top = measure(nestTensors(tensors), new Map());
  const nodes = top.children.map(shorten);
  openFirstRows(nodes);
  const kinds = { Name: "name", Elements: "number", Size: "number" };
  const titles = ["Name", "Shape", "Dtype", "Role", "Sharding", "Elements", "Size"];
  const head = titles.map((title) => el("span", { class: kinds[title] }, title));
  return [
    el("div", { class: "tree" }, el("div", { class: "row head" }, head), tensorRows(nodes, 0, 1)),
    tensors.length < total && note(`These are the first ${commas(tensors.length)} of ${counted(total, "tensor")}.`),
    top.uncounted > 0 && note("Only metadata could be read, so figures with ≥ are lower bounds."),
    tensors.some((tensor) => tensor.role === "copy") &&
      note("A copy repeats weights that are counted already, so it takes space but adds no parameters."),
  ];
}
