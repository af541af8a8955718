// These helpers build the whole page. They always insert a string as text, never as markup.

import { shellWord } from "./paths.js";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  return setChildren(node, children);
}

// Accepts nested lists, and skips the falsy values that `condition && child` gives.
export function setChildren(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function card(id, title, aside, ...children) {
  const heading = el("h2", { tabindex: -1 }, title);
  return el("section", { class: "card", id }, el("header", {}, heading, aside), children);
}

export function note(...children) {
  return el("p", { class: "note" }, children);
}

export function emptyState(headline, ...advice) {
  return el("div", { class: "empty" }, el("strong", {}, headline), el("p", {}, advice));
}

export function leftOut(command, path) {
  return emptyState("Left out, to keep this file small", "See ", code(`ckptdb ${command} ${shellWord(path)}`));
}

// A line must not break at the hyphens of a flag, or before its number.
export function withWholeFlags(text) {
  return text
    .split(/(--[a-z-]+(?: \d+\b)?)/)
    .map((part, i) => (i % 2 ? el("span", { class: "flag" }, part) : breakable(part)));
}

export function code(text) {
  return el("code", {}, withWholeFlags(text));
}

// Lets a path or a name wrap after its separators, rather than inside a word.
export function breakable(text) {
  return text.split(/(?<=[/_=,])/).flatMap((part, i) => (i ? [el("wbr"), part] : part));
}

// Draws a short piece of the line, with its dashes if it has any.
export function swatch(colour, dashes) {
  const line = svg("line", { x2: 20, y1: 1.5, y2: 1.5, "stroke-dasharray": dashes });
  return svg("svg", { class: "swatch", style: `color:${colour}`, "aria-hidden": "true" }, line);
}

// Buttons of which one is pressed. `choices` are `[value, text]` pairs, and `onChoose` is called for `first` at once.
export function buttonGroup(label, choices, onChoose, first = 0) {
  const buttons = choices.map(([, text], i) => el("button", { type: "button", onclick: () => choose(i) }, text));
  function choose(number) {
    for (const [i, button] of buttons.entries()) button.setAttribute("aria-pressed", i === number);
    onChoose(choices[number][0]);
  }
  choose(first);
  return el("div", { class: "switcher", role: "group", "aria-label": label }, choices.length > 1 && buttons);
}

export function badge(kind, text = kind.replaceAll("_", " ")) {
  return el("span", { class: "badge", "data-kind": kind }, text);
}

export function hue(number) {
  return `var(--hue-${number % 8})`;
}

// Calls `draw` whenever the node's width changes, the first time too.
export function onWidth(node, draw) {
  let drawn = 0;
  new ResizeObserver(() => {
    if (node.clientWidth === 0 || node.clientWidth === drawn) return;
    drawn = node.clientWidth;
    draw();
  }).observe(node);
}
