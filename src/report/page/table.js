import { el, setChildren } from "./dom.js";
import { commas, naturalOrder } from "./format.js";

// Shows `first` rows, and more on request, since thousands would be slow to lay out. A last few need no request.
export function pagedList(rows, first, list, renderRow) {
  const footer = el("div", { class: "more" });
  let shown = 0;
  function show(count) {
    const added = rows.slice(shown, shown + count).map(renderRow);
    list.append(...added);
    shown += added.length;
    const more = () => {
      const top = show(Math.max(first, shown));
      top.tabIndex = -1;
      top.focus({ preventScroll: true });
    };
    setChildren(
      footer,
      shown < rows.length && [
        `${commas(shown)} of ${commas(rows.length)}`,
        el("button", { type: "button", onclick: more }, "Show more"),
      ],
    );
    return added[0];
  }
  show(rows.length <= 1.25 * first ? rows.length : first);
  return footer;
}

// `sort` is a column's key, after `-` for descending. Unknown values come last either way.
export function sortedRows(rows, columns, sort) {
  const column = columns.find((one) => one.key === sort.replace(/^-/, ""));
  if (!column) return rows;
  const sign = sort.startsWith("-") ? -1 : 1;
  const keyed = rows.map((row) => [column.value(row) ?? null, row]);
  keyed.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "string" ? naturalOrder(a, b) : (a > b) - (a < b));
  });
  return keyed.map(([, row]) => row);
}

export function numberColumn(title, cell, more = {}) {
  return { title, cell, isNumber: true, ...more };
}

function cellClass(column) {
  const classes = { number: column.isNumber, minor: column.isMinor, name: column.isName, fact: column.isFact };
  return Object.keys(classes)
    .filter((name) => classes[name])
    .join(" ");
}

function headerCell(column, sort, onSort) {
  const attributes = { scope: "col", class: cellClass(column), title: column.hint };
  if (!onSort || !column.key) return el("th", attributes, column.title);
  const order = { [column.key]: "ascending", [`-${column.key}`]: "descending" }[sort];
  const descends = order ? order === "ascending" : !column.isName && !column.isText;
  const onclick = () => onSort(descends ? `-${column.key}` : column.key);
  const button = el("button", { type: "button", id: `sort-${column.key}`, onclick }, column.title);
  return el("th", { ...attributes, "aria-sort": order }, button);
}

// A column has `title` and `cell(row)`; to sort, `key` and `value(row)`. A narrow screen drops those with `isMinor`,
// and a phone puts those with `isFact` under the row's name, each after its title.
export function dataTable(label, columns, rows, { first = 25, sort, onSort } = {}) {
  const cells = (row) =>
    columns.map((column) =>
      el("td", { class: cellClass(column), "data-title": column.isFact && column.title }, column.cell(row)),
    );
  const headers = columns.map((column) => headerCell(column, sort, onSort));
  const body = el("tbody");
  const table = el("table", {}, el("thead", {}, el("tr", {}, headers)), body);
  return [
    el("div", { class: "scroller", role: "region", "aria-label": label, tabindex: 0 }, table),
    pagedList(rows, first, body, (row) => el("tr", {}, cells(row))),
  ];
}

// A table that keeps its own order. With an empty `sort`, the rows start as they are given.
export function sortableTable(label, columns, rows, { first, sort = "" } = {}) {
  const node = el("div");
  function draw(order) {
    const hadFocus = node.contains(document.activeElement);
    const sorted = order ? sortedRows(rows, columns, order) : rows;
    setChildren(node, dataTable(label, columns, sorted, { first, sort: order, onSort: draw }));
    if (hadFocus) node.querySelector("[aria-sort] button").focus();
  }
  draw(sort);
  return node;
}
