// Strip charts. Plotly takes too long to redraw its lines in every frame, so while the charts follow the run
// it draws only the axes, and the lines go on a canvas above them. At rest it draws both.
import { byId, element, freshPen } from "./dom.js";

const WINDOW_S = 6;
const WINDOW_SAMPLES = 1200;
const MARGIN = { l: 44, r: 16, t: 5, b: 21, autoexpand: false };
const AXIS = { gridcolor: "#eceef1", zerolinecolor: "#c9cdd4", exponentformat: "none", automargin: false };
const CONFIG = { displayModeBar: false, doubleClick: "autosize", showTips: false };
const DASHES = { dot: [2, 3], dash: [6, 4] };
const resizing = new ResizeObserver((entries) => entries.forEach(({ target }) => target.layout && Plotly.Plots.resize(target)));

export class Charts {
  #ranges = {}; // of the axes that are drawn for following

  constructor(figures, history) {
    Object.assign(this, { figures, history, ids: Object.keys(figures) });
    resizing.disconnect();
    for (const chart of document.querySelectorAll("div.plot")) {
      Plotly.purge(chart);
      chart.closest("section").remove();
    }
    for (const id of this.ids) addPanel(id, figures[id]);
  }

  follow() {
    byId("hover").hidden = true;
    for (const id of this.ids) {
      const traces = this.#traces(id, -WINDOW_SAMPLES);
      const [low, high] = extent([this.figures[id].least_range, ...traces.map(({ y }) => y)]);
      const [bottom, top] = this.#ranges[id] ?? [Infinity, -Infinity];
      if (low < bottom || high > top || high - low < (top - bottom) / 2) {
        this.#ranges[id] = padded(low, high, 0.12);
        plot(id, [{}], [-WINDOW_S, 0], { ...this.figures[id].ticks, range: [...this.#ranges[id]] }, { hovermode: false, dragmode: false });
      }
      drawLines(byId(id).nextElementSibling, traces, this.#ranges[id]);
    }
  }

  // All that is kept, to hover over and zoom together.
  freeze() {
    this.#ranges = {};
    const end = Math.max(this.history.time_s.at(-1) ?? 0, 1);
    const times = [Math.max(end - WINDOW_S, 0), end];
    for (const id of this.ids) {
      const [chart, figure, traces] = [byId(id), this.figures[id], this.#traces(id, 0)];
      freshPen(chart.nextElementSibling);
      plot(id, traces, times, { ...figure.ticks, range: fitted(figure, traces, times) }, { hovermode: "x" });
      chart.removeAllListeners();
      chart.on("plotly_relayout", ({ autosize }) => autosize || this.#zoom(chart.layout.xaxis.range));
      chart.on("plotly_hover", ({ event, points }) => showValues(event, figure, traces, points[0].pointIndex));
      chart.on("plotly_unhover", () => (byId("hover").hidden = true));
    }
  }

  #zoom(times) {
    for (const id of this.ids) {
      Plotly.update(id, {}, { "xaxis.range": [...times], "yaxis.range": fitted(this.figures[id], byId(id).data, times) });
    }
  }

  #traces(id, from) {
    const x = this.history.time_s.slice(from);
    return this.figures[id].traces.map(({ channel, name, line, factor }) => (
      { name, x, y: this.history[channel].slice(from).map((value) => (value ?? NaN) * factor), mode: "lines", hoverinfo: "none", line: { width: 1.3, ...line } }
    ));
  }
}

// The dotted lines, which are the true values of sensors, share one key.
function addPanel(id, { title, unit, traces }) {
  const key = (name, { color, dash }) => element("span", { style: `border-color: ${color}; border-bottom-style: ${{ dot: "dotted", dash: "dashed" }[dash] ?? "solid"}` }, name);
  const keys = traces.filter(({ line }) => line.dash !== "dot").map(({ name, line }) => key(name, line));
  if (keys.length < traces.length) keys.push(key("True", { color: "#374151", dash: "dot" }));
  const heading = element("h2", {}, title, element("small", {}, unit), element("span", { className: "legend" }, ...keys));
  const plots = [element("div", { id, className: "plot" }), element("canvas", { className: "plot" })];
  const panel = element("section", {}, heading, element("div", { className: "frame" }, ...plots));
  byId("panels").insertBefore(panel, id.startsWith("further") ? null : byId("bus-panel"));
  resizing.observe(plots[0]);
}

// Plotly's own box would be cut off by a low chart.
function showValues({ clientX, clientY }, { ticks }, traces, at) {
  const shown = (value) => ticks?.ticktext?.[ticks.tickvals.indexOf(value)] ?? (Number.isNaN(value) ? "none" : Number(value.toPrecision(4)));
  const rows = traces.map(({ name, y, line }) => element("div", { style: `border-color: ${line.color}` }, `${name}: ${shown(y[at])}`));
  const box = Object.assign(byId("hover"), { hidden: false });
  box.replaceChildren(element("b", {}, `${traces[0].x[at].toFixed(3)} s`), ...rows);
  box.style.left = `${Math.max(clientX > innerWidth / 2 ? clientX - box.offsetWidth - 14 : clientX + 14, 0)}px`;
  box.style.top = `${Math.min(clientY, innerHeight - box.offsetHeight - 4)}px`;
}

const padded = (low, high, share) => [low - share * (high - low), high + share * (high - low)];
const extent = (series) => [Math.min, Math.max].map((extreme) => extreme(...series.map((each) => extreme(...each.filter(Number.isFinite)))));

// The range of what lies between those times. A flat line gets a quarter of the chart's least range.
function fitted({ least_range: least }, traces, [from, to]) {
  const [low, high] = extent(traces.map(({ x, y }) => y.filter((_, at) => from <= x[at] && x[at] <= to)));
  const spare = Math.max((least[1] - least[0]) / 4 - (high - low), 0) / 2;
  return low > high ? [...least] : padded(low - spare, high + spare, 0.05);
}

function plot(id, traces, times, yaxis, layout) {
  Plotly.react(id, traces, {
    margin: { ...MARGIN },
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#374151" },
    showlegend: false,
    xaxis: { ...AXIS, range: [...times], ticksuffix: " s", zeroline: false, showspikes: true, spikemode: "across", spikethickness: 1, spikecolor: "#374151" },
    yaxis: { ...yaxis, ...AXIS, fixedrange: true },
    ...layout,
  }, CONFIG);
}

function drawLines(canvas, traces, [bottom, top]) {
  const pen = freshPen(canvas);
  const [right, floor] = [canvas.clientWidth - MARGIN.r, canvas.clientHeight - MARGIN.b];
  const [perSecond, perUnit] = [(right - MARGIN.l) / WINDOW_S, (floor - MARGIN.t) / (top - bottom)];
  for (const { x, y, line } of traces) {
    pen.beginPath();
    y.forEach((value, at) => pen[Number.isNaN(y[at - 1]) ? "moveTo" : "lineTo"](Math.max(right - (x.at(-1) - x[at]) * perSecond, MARGIN.l), floor - (value - bottom) * perUnit));
    Object.assign(pen, { strokeStyle: line.color, lineWidth: line.width, lineJoin: "bevel" }).setLineDash(DASHES[line.dash] ?? []);
    pen.stroke();
  }
}
