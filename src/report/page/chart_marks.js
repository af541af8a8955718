// Draws the parts of a line chart. A frame is `{ x, y, xAxis, yAxis, left, right, top, bottom }`, where `x` and `y` turn
// values into positions.

import { svg } from "./dom.js";

const MOST_DOTS = 60;
const LEAST_BAND = 3;

export function isPlotted(point) {
  return typeof point.y === "number";
}

// Values are halved, because the span may be more than a number can hold.
export function scaleOf(axis, from, to) {
  const stretch = axis.isLog ? (value) => Math.log10(Math.max(value, axis.low)) : (value) => value / 2;
  const [low, high] = [stretch(axis.low), stretch(axis.high)];
  return (value) => from + (to - from) * (high > low ? (stretch(value) - low) / (high - low) : 0.5);
}

export function drawAxes({ x, y, xAxis, yAxis, left, right, bottom }) {
  const fits = (tick) => x(tick) + 3.2 * xAxis.label(tick).length < right + 14;
  return [
    yAxis.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { class: "y", x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, yAxis.label(tick)),
    ]),
    xAxis.ticks
      .filter(fits)
      .map((tick) =>
        svg("text", { class: "x", x: x(tick), y: bottom + 20, "text-anchor": "middle" }, xAxis.label(tick)),
      ),
  ];
}

// One path covers every stretch of values that are not finite. Stretches that touch on the screen are merged.
// Among several lines, each has a thin strip in its own colour at the top, so that it does not seem to cover the others.
export function drawBands({ points, colour }, { x, ...frame }, strip) {
  const top = strip === null ? frame.top : frame.top - 8 + 4 * strip;
  const bottom = strip === null ? frame.bottom : top + 3;
  const bands = [];
  points.forEach((point, i) => {
    if (isPlotted(point)) return;
    const [from, to] = [x(point.x) - LEAST_BAND / 2, x(point.x) + LEAST_BAND / 2];
    const last = bands.at(-1);
    if (last && (!isPlotted(points[i - 1]) || from <= last.to)) last.to = to;
    else bands.push({ from, to });
  });
  const path = bands.map(({ from, to }) => `M${from.toFixed(1)},${top}H${to.toFixed(1)}V${bottom}H${from.toFixed(1)}Z`);
  return (
    bands.length > 0 &&
    svg("path", { class: "non-finite", style: strip !== null && `fill:${colour};fill-opacity:0.35`, d: path.join("") })
  );
}

// The line joins finite values across the others, since many jobs write NaN for "not measured". Among other lines,
// a cross shows where it ends for good.
export function drawLine({ points, colour, dashes, isArea }, { x, y, bottom }, isAmongOthers) {
  const plotted = points.filter(isPlotted);
  if (!plotted.length) return null;
  const at = (point) => `${x(point.x).toFixed(1)},${y(point.y).toFixed(1)}`;
  const path = `M${plotted.map(at).join("L")}`;
  const rings = (kind, radius, chosen) => {
    const ring = (point) => `M${at(point)}m${-radius},0a${radius},${radius} 0 1 0 0,-0.01Z`;
    return chosen.length > 0 && svg("path", { class: kind, d: chosen.map(ring).join("") });
  };
  return svg(
    "g",
    { style: `color:${colour}` },
    isArea && svg("path", { class: "area", d: `${path}V${bottom}H${x(plotted[0].x)}Z` }),
    svg("path", { class: plotted.length > MOST_DOTS ? "line thin" : "line", d: path, "stroke-dasharray": dashes }),
    plotted.length <= MOST_DOTS && rings("dots", 2.5, plotted),
    isAmongOthers &&
      !isPlotted(points.at(-1)) &&
      svg("path", { class: "ending", d: `M${at(plotted.at(-1))}m-4,-4l8,8m0,-8l-8,8` }),
    rings(
      "extremes",
      5,
      plotted.filter((point) => point.isExtreme),
    ),
    rings(
      "bad-saves",
      3.5,
      plotted.filter((point) => point.isBad),
    ),
  );
}

// A tick under the plot for each checkpoint.
export function drawSaves(saves, { x, bottom }) {
  const ticks = (kind, chosen) => {
    const places = new Set(chosen.map((save) => Math.round(x(save.x))));
    return (
      places.size > 0 && svg("path", { class: kind, d: [...places].map((at) => `M${at},${bottom + 1}v6`).join("") })
    );
  };
  return [...Map.groupBy(saves, (save) => (save.isBad ? "saves bad" : "saves"))].map((group) => ticks(...group));
}
