// Strip charts. While they follow the run they take turns to be drawn, so that the keys stay quick.
import { byId, element } from "./dom.js";

const WINDOW_S = 6;
const WINDOW_SAMPLES = 1200;
const BUSY_SHARE = 0.5; // of the browser's time
const BURST_MS = 15;
const AXIS = { gridcolor: "#eceef1", zerolinecolor: "#c9cdd4", hoverformat: ".4~g", exponentformat: "none" };

export class Charts {
  frozen = false;
  #turn = 0;
  #restUntil = 0;

  constructor(figures, history) {
    Object.assign(this, { figures, history, ids: Object.keys(figures) });
    for (const id of this.ids) {
      // Plotly's own legend would be measured anew in each drawing.
      const keys = figures[id].traces.map(({ name, line }) => element("span", { style: `border-color: ${line.color}` }, name));
      byId(id).previousElementSibling.querySelector(".legend").replaceChildren(...keys);
      this.#draw(id, true);
    }
  }

  follow() {
    const began = performance.now();
    if (this.frozen || began < this.#restUntil) return;
    for (let left = this.ids.length; left && performance.now() < began + BURST_MS; left--) {
      this.#draw(this.ids[this.#turn++ % this.ids.length], true);
    }
    this.#restUntil = began + (performance.now() - began) / BUSY_SHARE;
  }

  freeze(frozen) {
    this.frozen = frozen;
    if (frozen) this.showAll();
  }

  // All that is kept, to hover over, zoom and pan together.
  showAll() {
    for (const id of this.ids) {
      this.#draw(id, false);
      byId(id).removeAllListeners("plotly_relayout");
      byId(id).on("plotly_relayout", () => {
        const range = byId(id).layout.xaxis.range;
        for (const other of this.ids) if (other !== id) Plotly.update(other, {}, { "xaxis.range": [...range] });
      });
    }
  }

  #draw(id, following) {
    const { traces, least_range } = this.figures[id];
    const from = following ? -WINDOW_SAMPLES : 0;
    const x = Float64Array.from(this.history.time_s.slice(from));
    let [low, high] = least_range;
    const data = traces.map(({ channel, name, line, factor }) => {
      const y = Float64Array.from(this.history[channel].slice(from), (value) => value * factor);
      for (const value of y.slice(-WINDOW_SAMPLES)) [low, high] = [Math.min(low, value), Math.max(high, value)];
      return { name, x, y, mode: "lines", line: { width: 1.3, ...line } };
    });
    const end = Math.max(x.at(-1) ?? 0, WINDOW_S);
    const margin = (high - low) / 16;
    const layout = {
      margin: { l: 44, r: 14, t: 30, b: 26, autoexpand: false },
      font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: "#374151" },
      paper_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      hovermode: following ? false : "x unified",
      dragmode: following ? false : "zoom",
      xaxis: { ...AXIS, range: [end - WINDOW_S, end], ticksuffix: " s", hoverformat: ".3f", zeroline: false },
      yaxis: { ...AXIS, range: [low - margin, high + margin] },
    };
    Plotly.react(id, data, layout, { responsive: true, displayModeBar: false, doubleClick: "autosize", showTips: false });
  }
}
