// Each message's rate, and what has gone wrong with it. Red is trouble now, and amber is trouble earlier.
import { byId, element, setText, spaced } from "./dom.js";

const WINDOW_TICKS = 1000;

export class Bus {
  #reports = [];

  constructor({ messages, troubles, injected }) {
    Object.assign(this, { messages, troubles, injected });
    const cell = (text, className = "") => element("td", { className }, text);
    byId("bus").replaceChildren(...messages.map(({ name, inbound }) => (
      element("tr", {}, cell(name), cell(inbound ? "ECU" : "bench", "quiet"), cell("–", "number"), cell(""))
    )));
  }

  show(tick, counts) {
    if (tick === this.#reports.at(-1)?.tick) return;
    this.#reports.push({ tick, counts });
    while (this.#reports[1]?.tick <= tick - WINDOW_TICKS) this.#reports.shift();
    const earlier = this.#reports[0];
    const ticks = tick - earlier.tick;
    if (!ticks) return;
    this.messages.forEach(({ period_ms }, index) => {
      // The frames so far, a count of each trouble, and whether each fault is being injected.
      const [frames, ...rest] = counts[index];
      const [framesBefore, ...restBefore] = earlier.counts[index];
      const silent = frames === framesBefore && ticks >= 2 * period_ms ? ["silent"] : [];
      const found = this.troubles.flatMap((name, at) => (rest[at] ? [`${rest[at]} ${spaced(name)}`] : []));
      const injected = this.injected.filter((_, at) => rest[this.troubles.length + at]).map((name) => `injected: ${name}`);
      const isNow = silent.length || injected.length || this.troubles.some((_, at) => rest[at] > restBefore[at]);
      const [, , rate, health] = byId("bus").rows[index].cells;
      setText(rate, ((1000 * (frames - framesBefore)) / ticks).toFixed(0));
      setText(health, [...injected, ...silent, ...found].join(", ") || "good");
      health.className = isNow ? "fail" : found.length ? "invalid" : "pass";
    });
  }
}
