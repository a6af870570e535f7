// Draws what usage/chart.py describes. A click on a bar narrows the page to its day or month.
function drawUsage(element) {
  const chart = JSON.parse(element.querySelector("script").textContent);
  const iso = (time) => time.toISOString().slice(0, 10);
  const next = (day, monthly) => {
    const time = new Date(day);
    if (monthly) time.setUTCMonth(time.getUTCMonth() + 1, 1);
    else time.setUTCDate(time.getUTCDate() + 1);
    return iso(time);
  };
  const shortened = (text) => (text.length > 36 ? `${text.slice(0, 16)}…${text.slice(-18)}` : text);
  const period = chart.monthly ? "M1" : 86400000;
  const days = (new Date(chart.period[1]) - new Date(chart.period[0])) / 86400000 + 1;

  const bars = chart.stacks.map((stack) => ({
    type: "bar",
    x: chart.days,
    y: stack.values,
    xperiod: period,
    xperiodalignment: "middle",
    width: 0.8 * 86400000 * (chart.monthly ? 30 : 1), // Plotly draws a lone bar as a hairline
    name: asText(shortened(stack.label)),
    marker: { color: colour(stack.colour) },
    hovertemplate: "%{y:,.2~f}",
  }));
  const shapes = chart.incomplete.map(([first, last]) => ({
    type: "rect",
    yref: "paper",
    x0: first,
    x1: next(last),
    y0: 0,
    y1: 1,
    fillcolor: colour("stale") + "26",
    line: { width: 0 },
    layer: "below",
  }));
  const layout = {
    ...themedLayout(),
    barmode: "stack",
    xaxis: {
      ...axis(),
      type: "date",
      range: [chart.period[0], next(chart.period[1], chart.monthly)],
      showgrid: false,
      ticklabelmode: chart.monthly || days < 8 ? "period" : "instant",
      dtick: days < (chart.monthly ? 200 : 8) ? period : undefined,
      tickformat: chart.monthly ? "%b\n%Y" : "%b %-d\n%Y",
      hoverformat: chart.monthly ? "%B %Y" : "%Y-%m-%d",
    },
    yaxis: { ...axis(), rangemode: "tozero" },
    shapes,
  };
  const plot = element.querySelector("div");
  Plotly.react(plot, bars, layout, { displayModeBar: false, responsive: true });
  plot.removeAllListeners("plotly_click");
  plot.on("plotly_click", ({ points }) => {
    const day = chart.days[points[0].pointIndex];
    const query = new URLSearchParams(location.search);
    ["span", "step", "page"].forEach((name) => query.delete(name));
    query.set("from", day);
    query.set("to", iso(new Date(new Date(next(day, chart.monthly)) - 1)));
    location.search = query;
  });
}

const drawAllUsage = () => document.querySelectorAll(".usage-chart").forEach(drawUsage);
drawAllUsage();
document.addEventListener("themechange", drawAllUsage);
