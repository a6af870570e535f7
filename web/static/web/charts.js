// Draws what web/charts.py describes.
const MARK_SYMBOLS = { problem: "triangle-down", throttle: "square", edit: "diamond" };
const MARK_COLOURS = { problem: "held", throttle: "stale", edit: "other" };
// Plotly's own second line has the year, for which there is no room between ticks that are hours apart.
const TICKS = [{ dtickrange: [60_000, 43_200_000], value: "%H:%M\n%b %-d" }];

const readJson = (script) => (script ? JSON.parse(script.textContent) : []);

function drawChart(element) {
  const chart = readJson(element.querySelector("script"));
  const marks = readJson(element.closest(".panel")?.querySelector(".marks script"));
  const plot = element.querySelector("div");
  const traces = [
    ...chart.lines.flatMap((line) => fills(chart, line)),
    ...chart.lines.flatMap((line, i) => weekBefore(chart, line, i)),
    ...chart.lines.map((line) => lineTrace(chart, line)),
    ...markTraces(marks),
  ];
  // On a touch screen, dragging must scroll the page.
  const zooms = Boolean(element.closest(".charts")) && matchMedia("(pointer: fine)").matches;
  Plotly.react(plot, traces, layout(chart, marks, zooms), { displayModeBar: false, responsive: true, doubleClick: false, showTips: false });
  plot.removeAllListeners("plotly_relayout");
  plot.on("plotly_relayout", openDraggedRange);
}

const hoverFormat = (chart, field) => `%{${field}:,.${chart.unit ? 1 : "1~"}f}${chart.unit}`;
const isIsolated = (values, i) => values[i - 1] == null && values[i + 1] == null;

function lineTrace(chart, line) {
  const { values, lows, highs } = line;
  const extremes = ` (${hoverFormat(chart, "customdata[0]")} to ${hoverFormat(chart, "customdata[1]")})`;
  return {
    x: chart.times,
    y: values,
    customdata: lows?.map((low, i) => [low, highs[i]]),
    name: asText(line.label),
    mode: "lines+markers",
    cliponaxis: false,
    line: { color: colour(line.colour), width: values.length > 400 ? 1.25 : 2, dash: line.style === "dashed" ? "dot" : "solid" },
    marker: { size: values.map((_, i) => (isIsolated(values, i) || i === values.length - 1 ? 6 : 0)), line: { width: 0 } },
    hovertemplate: hoverFormat(chart, "y") + (lows ? extremes : ""),
  };
}

// The band between a line's extremes, or else the area under it. Plotly would fill across a gap,
// so each unbroken stretch is a shape of its own.
function fills(chart, line) {
  if (!line.lows && line.style !== "area") return [];
  const [lows, highs] = line.lows ? [line.lows, line.highs] : [line.values.map(() => 0), line.values];
  const outline = (top, bottom) =>
    stretches(line.values.map((value) => value != null)).flatMap(([first, last]) => [
      ...top.slice(first, last + 1),
      ...bottom.slice(first, last + 1).reverse(),
      null,
    ]);
  return {
    x: outline(chart.times, chart.times),
    y: outline(highs, lows),
    mode: "lines",
    // An extreme that lasted for one point of a thousand has no area, so it needs an edge.
    line: { color: colour(line.colour) + "66", width: line.lows ? 0.75 : 0 },
    fill: "toself",
    fillcolor: colour(line.colour) + "26",
    hoverinfo: "skip",
    showlegend: false,
  };
}

function weekBefore(chart, line, i) {
  if (!chart.earlier?.times.length) return [];
  const values = chart.earlier.values[i];
  return {
    x: chart.earlier.times,
    y: values,
    name: `${asText(line.label)}, week before`,
    mode: "lines+markers",
    opacity: 0.6,
    line: { color: colour(line.colour), width: 1.5, dash: "5px,3px" },
    marker: { size: values.map((_, n) => (isIsolated(values, n) ? 4 : 0)), line: { width: 0 } },
    hovertemplate: hoverFormat(chart, "y"),
    showlegend: false,
  };
}

// Marks have a strip above the lines: a sign where each began, and a bar for as long as it lasted.
function markTraces(marks) {
  return Object.keys(MARK_SYMBOLS).flatMap((kind, row) => {
    const own = marks.filter((mark) => mark.kind === kind);
    const shared = { yaxis: "y2", showlegend: false, cliponaxis: false };
    const bars = {
      ...shared,
      x: own.flatMap((mark) => [mark.start, mark.end, null]),
      y: own.flatMap(() => [row, row, null]),
      mode: "lines",
      line: { color: colour(MARK_COLOURS[kind]) + "66", width: 3 },
      hoverinfo: "skip",
    };
    const signs = {
      ...shared,
      x: own.map((mark) => mark.start),
      y: own.map(() => row),
      text: own.map((mark) => asText(mark.title)),
      mode: "markers",
      marker: { symbol: MARK_SYMBOLS[kind], size: 8, color: colour(MARK_COLOURS[kind]) },
      hovertemplate: "%{text}<extra></extra>",
    };
    return own.length ? [bars, signs] : [];
  });
}

function layout(chart, marks, zooms) {
  const highest = Math.max(0, ...chart.lines.flatMap((line) => line.highs ?? line.values), ...(chart.earlier?.values.flat() ?? []));
  const shapes = stretches(chart.shaded).map(([first, last]) => ({
    type: "rect",
    yref: "y domain",
    x0: chart.times[first],
    x1: chart.times[last + 1] ?? chart.times[last],
    y0: 0,
    y1: 1,
    fillcolor: colour("stale") + "26",
    line: { color: colour("stale") + "26", width: 1 },
    layer: "below",
  }));
  return {
    ...themedLayout(),
    xaxis: { ...axis(), type: "date", range: [...chart.period], fixedrange: !zooms, showgrid: false, tickangle: 0, nticks: 6, hoverformat: "%Y-%m-%d %H:%M", tickformatstops: TICKS },
    yaxis: { ...axis(), range: [0, 1.05 * (highest || 1)], ticksuffix: chart.unit, domain: [0, marks.length ? 0.84 : 1] },
    yaxis2: { visible: false, fixedrange: true, range: [2.5, -0.5], domain: [0.86, 1] },
    shapes,
    hoversubplots: "axis",
  };
}

function openDraggedRange(change) {
  const [from, to] = [0, 1].map((end) => change[`xaxis.range[${end}]`]?.slice(0, 16));
  if (!from || !to || from === to) return;
  const url = new URL(location);
  for (const name of ["span", "ended_within_hours"]) url.searchParams.delete(name);
  // Plotly leaves out the minutes, and the hour too, where they are zero.
  const whole = (time) => (time + " 00:00".slice(time.length - 10)).replace(" ", "T");
  url.searchParams.set("from", whole(from));
  url.searchParams.set("to", whole(to));
  url.hash = "charts";
  location.assign(url);
}

// The first and last index of each run of true values.
function stretches(flags) {
  const found = [];
  flags.forEach((flag, i) => {
    if (flag && flags[i - 1]) found.at(-1)[1] = i;
    else if (flag) found.push([i, i]);
  });
  return found;
}

const drawCharts = () => document.querySelectorAll(".chart").forEach(drawChart);
drawCharts();
document.addEventListener("themechange", drawCharts);
document.addEventListener("htmx:afterSettle", drawCharts);
document.addEventListener("htmx:beforeCleanupElement", (event) => {
  if (event.target.matches?.(".js-plotly-plot")) Plotly.purge(event.target);
});
