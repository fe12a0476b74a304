// Draws the figures. Those against time zoom together, and share one cursor.
const AXIS = { gridcolor: "#eceef1", zerolinecolor: "#c9cdd4", hoverformat: ".4~r", exponentformat: "none" };
const CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };
const GREY = "#6b7280";
const timeCharts = [];
let zoom = null;

// The inverse of `packed` in packing.py.
async function unpacked({ step, base, first, width, changes }) {
  const bytes = Uint8Array.from(atob(changes), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const Changes = { 1: Int8Array, 2: Int16Array, 4: Int32Array }[width];
  let level = first;
  const value = (change) => ((level += change) ? (base + level) * step : NaN);
  return Float64Array.from(new Changes(await new Response(stream).arrayBuffer()), value);
}

function shapesOf(figure, marks) {
  const band = (x0, x1, fillcolor) => ({ type: "rect", layer: "below", x0, x1, fillcolor, line: { width: 0 } });
  const rule = (x, color, dash, width = 1) => ({ type: "line", x0: x, x1: x, line: { color, dash, width } });
  const isDrawn = (channels) => figure.data.some((trace) => channels.includes(trace.meta?.channel));
  const label = (text) => ({ text, textposition: "end", yanchor: "top", xanchor: "right", textangle: -90, font: { size: 10 } });
  return [
    ...(marks.faults ?? []).filter((fault) => isDrawn(fault[2])).map(([from, to]) => band(from, to, "#f59e0b22")),
    ...(marks.findings ?? []).map(([from, to, channels]) =>
      to > from ? band(from, to, isDrawn(channels) ? "#dc262622" : "#dc26260a") : rule(from, "#dc262688", "solid", 3)),
    ...(marks.events ?? []).map((x) => rule(x, GREY, "dot")),
    ...[...(marks.instants ?? []), ...figure.instants].map(([x, text]) => ({ ...rule(x, GREY, "dash"), label: label(text) })),
  ].map((shape) => ({ ...shape, yref: "paper", y0: 0, y1: 1 }));
}

async function draw(chart) {
  const figure = JSON.parse(chart.nextElementSibling.textContent);
  const marks = figure.follows_time ? JSON.parse(chart.closest(".charts").dataset.marks) : {};
  for (const trace of figure.data) {
    for (const key of ["x", "y"]) if (trace[key]?.changes) trace[key] = await unpacked(trace[key]);
  }
  const layout = {
    width: chart.clientWidth || 600, // a folded chart has no size yet
    height: parseInt(chart.style.height),
    margin: { l: 58, r: 12, t: 8, b: 40 },
    font: { family: getComputedStyle(chart).fontFamily, size: 12, color: "#374151" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    showlegend: true,
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    ...figure.layout,
    xaxis: { ...AXIS, ...figure.layout.xaxis },
    yaxis: { ...AXIS, ...figure.layout.yaxis },
    shapes: [...(figure.layout.shapes ?? []), ...shapesOf(figure, marks)],
  };
  if (figure.follows_time) await drawAgainstTime(chart, figure.data, layout, marks);
  else await Plotly.newPlot(chart, figure.data, layout, { ...CONFIG, doubleClick: "reset" });
  new ResizeObserver(() => fit(chart)).observe(chart);
}

async function drawAgainstTime(chart, traces, layout, marks) {
  for (const trace of traces) {
    trace.x ??= trace.y.map((_, index) => trace.x0 + index * trace.dx);
    const track = trace.meta?.track;
    if (track !== undefined) [trace.meta.values, trace.y] = [trace.y, trace.y.map((y) => 0.6 * y - 0.3 - track)];
  }
  chart.whole = [0, marks.end ?? Math.max(...traces.map((trace) => trace.x.at(-1) ?? 0))];
  Object.assign(layout, { showlegend: false, hovermode: false, margin: { l: 70, r: 46, t: 4, b: 24 } });
  Object.assign(layout.xaxis, { ticksuffix: " s", zeroline: false, range: [...chart.whole] });
  for (const axis of [layout.yaxis, layout.yaxis2]) if (axis) axis.fixedrange = true;
  chart.fitsY = !layout.yaxis.tickvals;
  await Plotly.newPlot(chart, traces, layout, CONFIG);
  addLegend(chart);
  timeCharts.push(chart);
  if (zoom) follow(chart);
  chart.on("plotly_relayout", (change) => Object.keys(change).some((key) => key.startsWith("xaxis.range")) && zoomTo([...chart.layout.xaxis.range]));
  chart.on("plotly_doubleclick", () => zoomTo(null));
  for (const event of ["pointermove", "pointerdown"]) {
    chart.addEventListener(event, ({ clientX }) => {
      const axis = chart._fullLayout.xaxis;
      showCursor(axis.p2d(clientX - chart.getBoundingClientRect().left - axis._offset));
    });
  }
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// The legend also holds the values at the cursor. A click on an entry hides its curve.
function addLegend(chart) {
  const entries = chart.data.map((trace, index) => {
    const swatch = element("i", "");
    swatch.style.borderTop = `3px ${trace.line?.dash ? "dotted" : "solid"} ${(trace.line ?? trace.marker).color}`;
    const name = new DOMParser().parseFromString(trace.name, "text/html").body.textContent;
    const entry = element("button", "", swatch, element("span", "name", name), element("output", ""));
    entry.onclick = () => Plotly.restyle(chart, { visible: !entry.classList.toggle("off") }, index).then(() => follow(chart));
    return entry;
  });
  chart.legend = element("div", "legend", ...entries);
  chart.cursor = element("div", "cursor", element("span", ""));
  chart.before(chart.legend);
  chart.append(chart.cursor);
}

function indexAt(times, time) {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (times[middle] <= time + 1e-6) low = middle;
    else high = middle - 1;
  }
  return low;
}

function reading({ x, y, meta }, time) {
  if (!meta) return "";
  const value = time <= x.at(-1) + 0.05 ? (meta.values ?? y)[indexAt(x, time)] : NaN;
  if (Number.isNaN(value)) return "no value";
  const rounded = Math.abs(value) < 1000 ? Number(value.toPrecision(4)) : Math.round(value);
  return meta.names?.[rounded] ?? `${rounded} ${meta.unit}`.replace(" °", "°");
}

function showCursor(near) {
  const time = Math.round(near * 1000) / 1000;
  for (const chart of timeCharts) {
    const axis = chart._fullLayout.xaxis;
    const isInside = axis.range[0] <= time && time <= axis.range[1];
    chart.cursor.style.display = isInside ? "block" : "none";
    chart.cursor.style.left = `${axis._offset + axis.d2p(time)}px`;
    chart.cursor.firstChild.textContent = `${time.toFixed(3)} s`;
    chart.legend.querySelectorAll("output").forEach((output, index) => {
      output.textContent = isInside ? reading(chart.data[index], time) : "";
    });
  }
}

// Gives a chart the time of the zoom, and fits its y axes to what is then in sight.
function follow(chart) {
  const change = { "xaxis.range": [...(zoom ?? chart.whole)] };
  for (const name of chart.fitsY ? ["yaxis", "yaxis2"].filter((each) => chart.layout[each]) : []) {
    let [low, high] = [Infinity, -Infinity];
    for (const { x, y, yaxis = "y", visible, mode } of zoom ? chart.data : []) {
      if (visible === false || mode !== "lines" || yaxis !== name.replace("axis", "")) continue;
      for (const value of y.slice(indexAt(x, zoom[0]), indexAt(x, zoom[1]) + 2)) {
        if (!Number.isNaN(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
      }
    }
    const room = 0.06 * (high - low) || 1;
    if (low <= high) change[`${name}.range`] = [low - room, high + room];
    else change[`${name}.autorange`] = true;
  }
  Plotly.update(chart, {}, change); // unlike relayout, it does not raise the event again
}

function zoomTo(range) {
  zoom = range;
  timeCharts.forEach(follow);
  showCursor(NaN);
}

function fit(chart) {
  const width = chart.clientWidth;
  if (width && chart.layout && width !== chart.layout.width) Plotly.update(chart, {}, { width });
}

// One after another, so that the page answers meanwhile. A folded chart waits until it is opened,
// unless it must be ready for printing, which cannot wait.
async function drawAll() {
  for (const chart of document.querySelectorAll(".chart")) {
    if (chart.isBegun || chart.closest("details:not([open], .drawn-ahead)")) continue;
    chart.isBegun = true;
    await draw(chart);
    chart.classList.add("drawn");
  }
}

for (const button of document.querySelectorAll("[data-span]")) {
  const [from, to] = JSON.parse(button.dataset.span);
  const room = Math.max(0.1 * (to - from), 0.2);
  button.onclick = () => zoomTo(from === undefined ? null : [Math.max(from - room, 0), to + room]);
}
document.addEventListener("toggle", drawAll, true);
addEventListener("beforeprint", () => document.querySelectorAll(".chart").forEach(fit));
drawAll();
