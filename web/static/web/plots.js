// What every Plotly chart has in common: the theme's look, and safe labels.
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--colour-${name}`).trim();
// Plotly takes its labels as markup.
const asText = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const axis = () => ({ gridcolor: colour("track"), zerolinecolor: colour("track"), fixedrange: true, automargin: true });

function themedLayout() {
  const style = getComputedStyle(document.body);
  return {
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: true,
    // Placed against the plot area instead, it would lie on the lines after a change of width.
    legend: { orientation: "h", traceorder: "normal", x: 0, yref: "container", y: 1, yanchor: "top", itemclick: false, itemdoubleclick: false },
    hovermode: "x unified",
    hoverlabel: { bgcolor: style.getPropertyValue("--bs-body-bg"), namelength: -1 },
    font: { family: style.fontFamily, color: style.color, size: 12 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
  };
}
