// Draws each figure when it nears the screen, and zooms the time charts of a section together.
const AXIS = { gridcolor: "#eceef1", zerolinecolor: "#c9cdd4", hoverformat: ".5~g", exponentformat: "none" };
const CONFIG = { responsive: true, displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["select2d", "lasso2d"] };

async function draw(chart) {
  const figure = JSON.parse(chart.nextElementSibling.textContent);
  const group = chart.closest(".charts");
  const layout = {
    margin: { l: 72, r: 60, t: 26, b: 40 },
    font: { family: getComputedStyle(chart).fontFamily, size: 12, color: "#374151" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    showlegend: true,
    ...figure.layout,
    xaxis: { ...AXIS, ...figure.layout.xaxis },
    yaxis: { ...AXIS, ...figure.layout.yaxis },
  };
  if (figure.follows_time) {
    Object.assign(layout.xaxis, { ticksuffix: " s", hoverformat: ".3f", zeroline: false, range: group.zoom });
    layout.margin.b = 26;
    layout.hovermode = "x unified";
    layout.shapes = JSON.parse(group.dataset.marks).map((x) => (
      { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: "#6b7280", width: 1, dash: "dot" } }
    ));
  }
  await Plotly.newPlot(chart, figure.data, layout, CONFIG);
  if (figure.follows_time) {
    chart.classList.add("follows-time");
    chart.on("plotly_relayout", () => shareZoom(chart, group));
  }
}

function shareZoom(source, group) {
  const { autorange, range } = source.layout.xaxis;
  group.zoom = autorange ? undefined : [...range];
  for (const chart of group.querySelectorAll(".follows-time")) {
    // Plotly.update, unlike relayout, does not raise the event again.
    if (chart !== source) Plotly.update(chart, {}, autorange ? { "xaxis.autorange": true } : { "xaxis.range": [...range] });
  }
}

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) {
      observer.unobserve(target);
      draw(target);
    }
  }
}, { rootMargin: "5000px" });
document.querySelectorAll(".chart").forEach((chart) => observer.observe(chart));
