// An item's tensors as a tree that opens, with repeated layers folded.

import { el, note } from "./dom.js";
import { atLeast, commas, counted, humanBytes, humanCount, sumOf } from "./format.js";
import { pagedList } from "./table.js";

const ROWS_AT_FIRST = 22;

function nestTensors(tensors) {
  const newBranch = (name) => ({ name, branches: new Map(), children: [] });
  const top = newBranch("");
  for (const tensor of tensors) {
    const keys = tensor.path.split("/");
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
    const [, stem, digits] = node.name.match(/^(.*\D|)(\d{1,9})$/s) ?? [];
    const last = folded.at(-1);
    if (
      digits &&
      last?.stem === stem &&
      last.signature === node.signature &&
      Number(last.digits) + last.copies === +digits
    ) {
      last.copies += 1;
      last.name = `${stem}{${last.digits}..${digits}}`;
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
    const { role, dtype, shape, partition_spec, elements, min_elements, logical_bytes } = node.tensor;
    const sizes = { elements: min_elements ?? 0, uncounted: elements === null, bytes: logical_bytes ?? 0 };
    const signature = signatureOf(role, dtype, shape, partition_spec, min_elements);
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
  if (second || only.copies > 1) return { ...node, children: node.children.map(shorten) };
  return shorten({ ...only, name: `${node.name}/${only.name}`, copies: node.copies });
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

function tensorCells(node, depth) {
  const { tensor, copies } = node;
  const shape =
    tensor && (tensor.shape === "[]" ? "scalar" : (tensor.shape?.slice(1, -1).replaceAll(",", " × ") ?? "?"));
  const name = [node.name || "(the item)", copies > 1 && el("b", {}, `× ${commas(copies)}`)];
  return [
    el("span", { class: "name", style: `--depth:${depth}` }, name),
    el("span", { class: tensor ? "" : "faint" }, shape ?? counted(node.count * copies, "tensor")),
    el("span", { class: "minor" }, tensor?.dtype),
    el("span", { class: "minor faint" }, tensor?.role),
    el("span", { class: "minor faint" }, tensor?.partition_spec?.includes('"') && tensor.partition_spec),
    el("span", { class: "number minor" }, atLeast(node.elements * copies, node.uncounted, humanCount)),
    el("span", { class: "number" }, atLeast(node.bytes * copies, node.unsized, humanBytes)),
  ];
}

function tensorRows(nodes, depth) {
  const list = el("div");
  return [list, pagedList(nodes, 200, list, (node) => tensorRow(node, depth))];
}

function tensorRow(node, depth) {
  if (!node.children) return el("div", { class: "row" }, tensorCells(node, depth));
  const details = el("details", {}, el("summary", { class: "row" }, tensorCells(node, depth)));
  const fillOnce = () => details.children.length === 1 && details.append(...tensorRows(node.children, depth + 1));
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
  const titles = { Name: "name", Shape: "", Dtype: "minor", Role: "minor", Sharding: "minor" };
  const head = Object.entries({ ...titles, Elements: "number minor", Size: "number" });
  return [
    el(
      "div",
      { class: "tree" },
      el(
        "div",
        { class: "row head" },
        head.map(([title, kind]) => el("span", { class: kind }, title)),
      ),
      tensorRows(nodes, 0),
    ),
    tensors.length < total && note(`These are the first ${commas(tensors.length)} of ${counted(total, "tensor")}.`),
    top.uncounted > 0 && note("Where a shape is ?, only metadata could be read. Counts with ≥ are lower bounds."),
  ];
}
