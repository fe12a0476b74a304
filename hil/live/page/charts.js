// Strip charts. Plotly takes too long to redraw its lines in every frame, so while the charts follow the run
// it draws only the axes, and the lines go on a canvas above them. At rest it draws both.
import { byId, element, freshPen } from "./dom.js";

const WINDOW_S = 6;
const WINDOW_SAMPLES = 1200;
const MARGIN = { l: 44, r: 16, t: 30, b: 26, autoexpand: false };
const AXIS = { gridcolor: "#eceef1", zerolinecolor: "#c9cdd4", hoverformat: ".4~g", exponentformat: "none" };
const CONFIG = { responsive: true, displayModeBar: false, doubleClick: "autosize", showTips: false };

export class Charts {
  frozen = false;
  #ranges = {}; // of the axes that are drawn for following

  constructor(figures, history) {
    Object.assign(this, { figures, history, ids: Object.keys(figures) });
    for (const panel of document.querySelectorAll(".further")) panel.remove();
    for (const id of this.ids) {
      if (!byId(id)) addPanel(id, figures[id]);
      const keys = figures[id].traces.map(({ name, line }) => element("span", { style: `border-color: ${line.color}` }, name));
      byId(id).parentElement.querySelector(".legend").replaceChildren(...keys);
    }
  }

  follow() {
    if (this.frozen) return;
    for (const id of this.ids) {
      const traces = this.#traces(id, -WINDOW_SAMPLES);
      const [low, high] = this.#extent(id, traces);
      const [bottom, top] = this.#ranges[id] ?? [Infinity, -Infinity];
      if (low < bottom || high > top || high - low < (top - bottom) / 2) {
        this.#ranges[id] = padded(low, high, 0.12);
        plot(id, [{}], [-WINDOW_S, 0], { ...this.figures[id].ticks, range: [...this.#ranges[id]] }, { hovermode: false, dragmode: false });
      }
      drawLines(byId(id).nextElementSibling, traces, this.#ranges[id]);
    }
  }

  // All that is kept, to hover over, zoom and pan together.
  freeze() {
    this.frozen = true;
    this.#ranges = {};
    const end = Math.max(this.history.time_s.at(-1) ?? 0, 1);
    for (const id of this.ids) {
      const traces = this.#traces(id, 0);
      freshPen(byId(id).nextElementSibling);
      plot(id, traces, [Math.max(end - WINDOW_S, 0), end], { ...this.figures[id].ticks, range: padded(...this.#extent(id, traces), 0.05) }, { hovermode: "x unified" });
      byId(id).removeAllListeners("plotly_relayout");
      byId(id).on("plotly_relayout", () => {
        const range = byId(id).layout.xaxis.range;
        for (const other of this.ids) if (other !== id) Plotly.update(other, {}, { "xaxis.range": [...range] });
      });
    }
  }

  #traces(id, from) {
    const x = this.history.time_s.slice(from);
    return this.figures[id].traces.map(({ channel, name, line, factor }) => (
      { name, x, y: this.history[channel].slice(from).map((value) => (value ?? NaN) * factor), mode: "lines", line: { width: 1.3, ...line } }
    ));
  }

  #extent(id, traces) {
    const values = [this.figures[id].least_range, ...traces.map(({ y }) => y.slice(-WINDOW_SAMPLES).filter(Number.isFinite))];
    return [Math.min, Math.max].map((extreme) => extreme(...values.map((each) => extreme(...each))));
  }
}

function addPanel(id, { title, unit }) {
  const heading = element("h2", {}, `${title} `, element("small", {}, unit), element("span", { className: "legend" }));
  const plots = [element("div", { id, className: "plot" }), element("canvas", { className: "plot" })];
  byId("signal-panel").parentElement.append(element("section", { className: "further" }, heading, ...plots));
}

const padded = (low, high, share) => [low - share * (high - low), high + share * (high - low)];

function plot(id, traces, times, yaxis, layout) {
  Plotly.react(id, traces, {
    margin: { ...MARGIN },
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#374151" },
    paper_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    xaxis: { ...AXIS, range: times, ticksuffix: " s", hoverformat: ".3f", zeroline: false },
    yaxis: { ...AXIS, ...yaxis, automargin: false },
    ...layout,
  }, CONFIG);
}

function drawLines(canvas, traces, [bottom, top]) {
  const pen = freshPen(canvas);
  const [right, floor] = [canvas.clientWidth - MARGIN.r, canvas.clientHeight - MARGIN.b];
  const [perSecond, perUnit] = [(right - MARGIN.l) / WINDOW_S, (floor - MARGIN.t) / (top - bottom)];
  for (const { x, y, line } of traces) {
    pen.beginPath();
    y.forEach((value, at) => pen.lineTo(Math.max(right - (x.at(-1) - x[at]) * perSecond, MARGIN.l), floor - (value - bottom) * perUnit));
    Object.assign(pen, { strokeStyle: line.color, lineWidth: line.width, lineJoin: "bevel" }).setLineDash(line.dash ? [2, 3] : []);
    pen.stroke();
  }
}
