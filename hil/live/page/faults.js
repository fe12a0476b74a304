// Any fault can be chosen. One that has been used keeps a switch, as do a few common ones.
// The scenario's own faults have lamps instead.
import { byId, element, setText, spaced } from "./dom.js";

const AMOUNTS = { offset: [0.3], noisy: [1], delayed: [50, "ms"], fade: [0.5, "lost"], leak: [300, "bar/s"] }; // a first value, and its unit
const COMMON = ["silent on wheel_speed_fl", "stuck on wheel_speed_rr", "silent on yaw_rate", "lost_circuit on circuit_1"];

const caption = ({ kind, target, amount }) => `${target}: ${spaced(kind)} ${amount ?? ""}`.trim();

export class Faults {
  constructor(move) {
    this.move = move;
    byId("fault-kind").onchange = () => this.#listTargets();
    byId("fault-target").onchange = () => this.#askAmount();
    byId("fault-form").onsubmit = (event) => {
      event.preventDefault();
      move(this.#chosen, byId("fault-size").hidden ? 1 : byId("fault-amount").valueAsNumber);
      document.activeElement.blur(); // the keys drive again
    };
  }

  begin(run) {
    this.units = run.units;
    this.ranges = new Map(run.controls.filter(([name]) => name.includes(" on ")).map(([name, min, max]) => [name, { min, max }]));
    this.switches = new Map();
    byId("switches").replaceChildren();
    const scripted = run.faults.map(({ kind, target }) => `${kind} on ${target}`.toLowerCase());
    byId("scripted").replaceChildren(...run.faults.map((fault) => element("button", { disabled: true }, `${caption(fault)} (scenario)`)));
    for (const name of COMMON) if (this.ranges.has(name) && !scripted.includes(name)) this.#addSwitch(name);
    const kinds = new Set([...this.ranges.keys()].map((name) => name.split(" on ")[0]));
    byId("fault-kind").replaceChildren(...[...kinds].map((kind) => new Option(spaced(kind), kind)));
    this.#listTargets();
  }

  show(wanted, inForce) {
    [...byId("scripted").children].forEach((lamp, number) => (lamp.ariaPressed = inForce.includes(number)));
    for (const name in wanted) if (this.ranges.has(name) && !this.switches.has(name)) this.#addSwitch(name);
    for (const [name, button] of this.switches) {
      const [kind, target] = name.split(" on ");
      button.ariaPressed = Boolean(wanted[name]);
      if (wanted[name]) button.value = wanted[name];
      setText(button, caption({ kind, target, amount: kind in AMOUNTS ? button.value : null }));
    }
  }

  get #chosen() {
    return `${byId("fault-kind").value} on ${byId("fault-target").value}`;
  }

  #addSwitch(name) {
    const button = element("button", { value: 1, onclick: () => this.move(name, button.ariaPressed === "true" ? 0 : Number(button.value)) });
    this.switches.set(name, button);
    byId("switches").append(button);
  }

  #listTargets() {
    const [kind, before] = [byId("fault-kind").value, byId("fault-target").value];
    const targets = [...this.ranges.keys()].map((name) => name.split(" on ")).filter((pair) => pair[0] === kind);
    byId("fault-target").replaceChildren(...targets.map(([, target]) => new Option(target, target, false, target === before)));
    this.#askAmount();
  }

  #askAmount() {
    const [value, unit] = AMOUNTS[byId("fault-kind").value] ?? [];
    byId("fault-size").hidden = !value;
    Object.assign(byId("fault-amount"), { value: value ?? 1, ...this.ranges.get(this.#chosen) });
    setText(byId("fault-unit"), unit ?? this.units[byId("fault-target").value] ?? "");
  }
}
