// Draws what web/charts.py describes.
function drawChart(element) {
  const chart = JSON.parse(element.querySelector("script").textContent);
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--colour-${name}`).trim();
  const isolated = (values, i) => values[i - 1] == null && values[i + 1] == null;

  const lines = chart.lines.map((line) => ({
    x: chart.times,
    y: line.values,
    name: line.label,
    mode: "lines+markers",
    cliponaxis: false,
    line: { color: colour(line.colour), width: 2, dash: line.style === "dashed" ? "dot" : "solid" },
    marker: { size: line.values.map((_, i) => (isolated(line.values, i) || i === line.values.length - 1 ? 6 : 0)), line: { width: 0 } },
    hovertemplate: chart.unit ? "%{y:.1f}" + chart.unit : "%{y:,.0f}",
  }));
  // Plotly would fill across a gap, so each unbroken stretch gets its own area.
  const areas = chart.lines
    .filter((line) => line.style === "area")
    .flatMap((line) =>
      stretches(line.values.map((value) => value != null)).map(([first, last]) => ({
        x: chart.times.slice(first, last + 1),
        y: line.values.slice(first, last + 1),
        mode: "none",
        fill: "tozeroy",
        fillcolor: colour(line.colour) + "26",
        hoverinfo: "skip",
        showlegend: false,
      })),
    );
  const shapes = stretches(chart.shaded).map(([first, last]) => ({
    type: "rect",
    yref: "paper",
    x0: chart.times[first],
    x1: chart.times[Math.min(last + 1, chart.times.length - 1)],
    y0: 0,
    y1: 1,
    fillcolor: colour("stale") + "26",
    line: { width: 0 },
    layer: "below",
  }));
  const axis = { gridcolor: colour("track"), zerolinecolor: colour("track"), fixedrange: true, automargin: true };
  const layout = {
    xaxis: { ...axis, type: "date", range: chart.period, showgrid: false, tickangle: 0, nticks: 7 },
    yaxis: { ...axis, rangemode: "tozero", ticksuffix: chart.unit },
    shapes,
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false },
    hovermode: "x unified",
    hoverlabel: { bgcolor: style.getPropertyValue("--bs-body-bg") },
    font: { family: style.fontFamily, color: style.color, size: 12 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
  };
  Plotly.react(element.querySelector("div"), [...areas, ...lines], layout, { displayModeBar: false, responsive: true });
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
