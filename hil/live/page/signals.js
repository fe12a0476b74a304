// The present value of each signal and measurement that the run names.
import { byId, element, setText } from "./dom.js";

export class Signals {
  constructor({ signals }) {
    this.rows = signals.map(({ name, unit, value_names }) => ({ name, unit, names: new Map(value_names), cell: element("td", { className: "number" }) }));
    byId("signals").replaceChildren(...this.rows.map(({ name, cell }) => element("tr", {}, element("td", {}, name), cell)));
    byId("signal-panel").hidden = !signals.length;
  }

  show(values) {
    this.rows.forEach(({ unit, names, cell }, at) => {
      const value = values[at];
      setText(cell, value === null ? "–" : names.get(value) ?? `${Number(value.toPrecision(Number.isInteger(value) ? 16 : 6))} ${unit}`.trim());
    });
  }
}
