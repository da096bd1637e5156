"use strict";
// Each draw function returns an SVG element. Text only ever enters it as a text node.

function shape(parent, name, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  if (text !== undefined) node.textContent = text;
  parent?.append(node);
  return node;
}

const canvas = (width, height, label) =>
  shape(null, "svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label });
const scale = (low, high, from, to) => (value) =>
  high === low ? (from + to) / 2 : from + ((value - low) / (high - low)) * (to - from);
const short = (value) => String(Number(value.toPrecision(4)));
const percent = (change) => (change > 0 ? "+" : "") + Number((100 * change).toFixed(1)) + "%";
const rule = (svg, kind, x1, y1, x2, y2, more) => shape(svg, "line", { class: kind, x1, y1, x2, y2, ...more });
const label = (svg, x, y, anchor, text) => shape(svg, "text", { x, y, "text-anchor": anchor }, text);

function tooltip(svg, x, width, height, text) {
  shape(shape(svg, "rect", { class: "target", x: x - width / 2, y: 0, width, height }), "title", {}, text);
}

function drawGrid(svg, low, high, y, left, right, format) {
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  for (let tick = Math.ceil(low / step); tick * step <= high; tick++) {
    rule(svg, tick === 0 ? "zero" : "grid", left, y(tick * step), right, y(tick * step));
    label(svg, left - 6, y(tick * step) + 4, "end", format(tick * step));
  }
}

// The range is at least 10% of the level, so that a steady row looks steady.
function rangeOf(values) {
  const known = values.filter((value) => value !== null);
  const [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [1, 1];
  const margin = Math.max(0.08 * (high - low), (0.1 * low - (high - low)) / 2);
  return [Math.max(low - margin, 0), high + margin];
}

function drawTrace(svg, trace, x, y, bottom, tone) {
  const { values } = trace;
  for (const at of trace.steps) rule(svg, "step", x(at - 0.5), 0, x(at - 0.5), bottom);
  for (const at of trace.hosts) rule(svg, "host", x(at - 0.5), 0, x(at - 0.5), bottom);
  const path = values.map((value, at) =>
    value === null ? "" : `${values[at - 1] == null ? "M" : "L"}${x(at).toFixed(1)} ${y(value).toFixed(1)}`);
  shape(svg, "path", { class: "line", d: path.join("") });
  values.forEach((value, at) => {
    if (value === null) shape(svg, "circle", { class: "mark bad", cx: x(at), cy: bottom, r: 2 });
  });
  if (values.at(-1) != null) {
    shape(svg, "circle", { class: `mark ${tone}`, cx: x(values.length - 1), cy: y(values.at(-1)), r: bottom > 40 ? 4.5 : 2.5 });
  }
}

function drawSparkline(row) {
  const trace = row.traces.latency;
  const svg = canvas(120, 22, "Latency history");
  drawTrace(svg, trace, scale(0, trace.values.length - 1, 2, 117), scale(...rangeOf(trace.values), 21, 1), 22, row.verdict);
  return svg;
}

function drawHistory(trace, nights, unit, tone, width, height) {
  const svg = canvas(width, height, "History");
  const [left, right, bottom] = [44, width - 8, height - 28];
  const [low, high] = rangeOf(trace.values);
  const x = scale(0, nights.length - 1, left + 8, right);
  const y = scale(low, high, bottom, 4);
  drawGrid(svg, low, high, y, left, right, short);
  drawTrace(svg, trace, x, y, bottom, tone);
  for (const at of trace.builds) shape(svg, "path", { class: "build", d: `M${x(at)} ${bottom + 3}l4 7h-8z` });
  trace.values.forEach((value, at) => {
    if (value !== null && at < nights.length - 1 && nights.length < 40) {
      shape(svg, "circle", { class: "dot", cx: x(at), cy: y(value), r: 2.2 });
    }
    const marks = [["builds", "new build"], ["steps", "change point"], ["hosts", "new host"]]
      .filter(([list]) => trace[list].includes(at)).map(([, words]) => words);
    const figure = value === null ? "no figure" : `${short(value)} ${unit}`;
    tooltip(svg, x(at), Math.min(24, (right - left) / nights.length), bottom, [nights[at], figure, ...marks].join(", "));
  });
  if (nights.length > 1) label(svg, left, height - 3, "start", nights[0]);
  label(svg, right, height - 3, "end", nights.at(-1));
  return svg;
}

// One mark a row, from the most slowed to the most sped up.
function drawChanges(rows, width) {
  const slot = (width - 52) / rows.length;
  const named = slot >= 110;
  const [left, bottom] = [52, 92];
  const svg = canvas(width, bottom + (named ? 32 : 6), "Changes with their intervals");
  const changes = rows.map((row) => row.change);
  // A very wide interval is cut off, so that it does not flatten the others.
  const reach = Math.max(0.05, ...changes.map(Math.abs));
  const ends = rows.flatMap((row) => row.interval ?? []).map((end) => Math.max(-2 * reach, Math.min(end, 2 * reach)));
  const [low, high] = [Math.min(-0.03, ...changes, ...ends), Math.max(0.03, ...changes, ...ends)];
  const y = (change) => scale(low, high, bottom, 8)(Math.max(low, Math.min(change, high)));
  drawGrid(svg, low, high, y, left, width, percent);
  const radius = Math.max(1.3, Math.min(4.5, slot / 2.6));
  rows.toSorted((a, b) => b.change - a.change).forEach((row, at) => {
    const x = left + (at + 0.5) * slot;
    const group = shape(svg, "g", { class: row.verdict });
    if (row.interval) rule(group, "interval", x, y(row.interval[0]), x, y(row.interval[1]), { "stroke-width": 1.5 * radius });
    shape(group, "circle", { class: "mark", cx: x, cy: y(row.change), r: radius });
    if (named) {
      const [model, ...mode] = row.key.split(" ");
      const fitted = (text) => (text.length * 5.6 > slot ? "…" + text.slice(-Math.floor(slot / 6)) : text);
      label(svg, x, bottom + 16, "middle", fitted(model));
      label(svg, x, bottom + 29, "middle", fitted(mode.join(" ")));
    }
    tooltip(svg, x, slot, bottom, `${row.key}: ${percent(row.change)} ${row.interval?.map(percent).join(" to ") ?? ""} ${row.verdict}`);
  });
  return svg;
}

// `rows` differ only in their threads, and start with the fewest.
function drawScaling(rows, width) {
  const svg = canvas(width, 130, "Scaling against the ideal");
  const [first, last] = [rows[0], rows.at(-1)];
  const gain = (row) => first.latency / row.latency;
  const ideal = last.threads / first.threads;
  const [low, high] = [Math.min(1, ...rows.map(gain)), Math.max(ideal, ...rows.map(gain))];
  const x = scale(first.threads, last.threads, 44, width - 10);
  const y = scale(low, high, 108, 8);
  drawGrid(svg, low, high, y, 36, width - 10, (value) => short(value) + "×");
  rule(svg, "ideal", x(first.threads), y(1), x(last.threads), y(ideal));
  shape(svg, "polyline", { class: "line", points: rows.map((row) => `${x(row.threads)},${y(gain(row))}`).join(" ") });
  let labelled = -Infinity;
  for (const row of rows) {
    shape(svg, "circle", { class: "dot", cx: x(row.threads), cy: y(gain(row)), r: 3 });
    if (x(row.threads) - labelled > 18) label(svg, (labelled = x(row.threads)), 125, "middle", row.threads);
    tooltip(svg, x(row.threads), 12, 110, `${row.threads} threads: ${short(row.latency)} ms, ${gain(row).toFixed(2)}×`);
  }
  return svg;
}
