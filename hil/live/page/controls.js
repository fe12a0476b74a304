// A slider stays where it is put. A key moves its control while it is held, and then the control returns to zero.
import { byId, element, isShortcut, setText, spaced } from "./dom.js";

// The control, where the key takes it, and how far in a second.
const KEYS = {
  ArrowUp: ["throttle_percent", 100, 200],
  ArrowDown: ["pedal_bar", 200, 100],
  Space: ["pedal_bar", 160, Infinity],
  ArrowLeft: ["steering_deg", 360, 120],
  ArrowRight: ["steering_deg", -360, 120],
};
const LETTERS = { KeyW: "ArrowUp", KeyS: "ArrowDown", KeyA: "ArrowLeft", KeyD: "ArrowRight" };
const RETURN_PER_S = { throttle_percent: Infinity, pedal_bar: Infinity, steering_deg: 360 };
const KEY_PERIOD_MS = 25;
const ECHO_MS = 500; // for so long a slider trusts itself over the server

export class Controls {
  #held = new Set();
  #keyed = new Map(); // the value of each control that a key has moved, until it is back at rest
  #touchedAt = {};
  #takenOver = false; // until then, no key or slider can spoil a scripted run

  constructor(move) {
    this.move = move;
    for (const name in RETURN_PER_S) {
      byId(name).oninput = () => this.#set(name, byId(name).valueAsNumber);
      byId(name).ondblclick = () => this.#set(name, 0);
      byId(name).onpointerdown = byId(name).onpointermove = (event) => event.pointerType === "touch" && this.#touch(event);
    }
    byId("take-over").onclick = () => (this.#takenOver = true);
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("keyup", (event) => this.#release(event));
    addEventListener("blur", () => this.#letGo()); // the key's release will go elsewhere
    let before = performance.now();
    setInterval(() => {
      this.#follow(Math.min((performance.now() - before) / 1000, 0.2));
      before = performance.now();
    }, KEY_PERIOD_MS);
  }

  begin(run) {
    this.run = run;
    this.#takenOver = run.manual;
    this.#held.clear();
    this.#keyed.clear();
    const roads = Object.keys(run.roads);
    byId("roads").replaceChildren(...roads.map((value) => element("button", { value, onclick: () => this.move("road", value) }, spaced(value))));
    setText(byId("road-keys"), `1–${roads.length}`);
  }

  // A control that the script works shows what the script does.
  show(now, wanted, hasEnded) {
    const locked = hasEnded || !this.run.drivable;
    byId("take-over").hidden = locked || this.#takenOver;
    byId("drive").disabled = byId("faults").disabled = locked || !this.#takenOver;
    const scripted = {
      throttle_percent: (100 * now.torque_request_nm) / (this.run.vehicle.max_drive_torque_nm || 1),
      pedal_bar: now.master_pressure_bar,
      steering_deg: (now.steering_wheel_rad * 180) / Math.PI,
    };
    for (const name in scripted) {
      if (!(performance.now() - this.#touchedAt[name] < ECHO_MS)) this.#display(name, wanted[name] ?? scripted[name]);
    }
    for (const button of byId("roads").children) button.ariaPressed = button.value === (wanted.road ?? this.run.road);
    setText(byId("drive-note"), hasEnded ? "" : this.#note(wanted));
  }

  #note(wanted) {
    if (!this.run.drivable) return "Recorded inputs are being replayed.";
    if (this.run.manual) return "pedal_bar" in wanted || "throttle_percent" in wanted ? "" : "The speed is held until you brake or accelerate.";
    return Object.keys(wanted).length ? "You changed this run, so it is invalid." : "Any input makes this run invalid.";
  }

  #display(name, value) {
    const output = byId(name).nextElementSibling;
    byId(name).value = value;
    setText(output, Math.round(value) + output.dataset.unit);
  }

  #set(name, value) {
    this.#touchedAt[name] = performance.now();
    this.#display(name, value);
    this.move(name, Math.round(value * 10) / 10);
  }

  // Browsers differ in whether a finger must hit the knob.
  #touch({ target: slider, offsetX }) {
    const share = Math.min(Math.max(offsetX / slider.clientWidth, 0), 1);
    const [left, right] = (slider.dir === "rtl" ? [slider.max, slider.min] : [slider.min, slider.max]).map(Number);
    if (slider.matches(":enabled")) this.#set(slider.id, Math.round(left + share * (right - left)));
  }

  #press(event) {
    if (byId("drive").disabled || !isShortcut(event)) return;
    const key = LETTERS[event.code] ?? event.code;
    if (key in KEYS) {
      event.preventDefault();
      if (event.repeat) return;
      const [name] = KEYS[key];
      this.#held.add(key);
      if (!this.#keyed.has(name)) this.#keyed.set(name, byId(name).valueAsNumber);
      this.#follow(KEY_PERIOD_MS / 1000);
    } else if (key.startsWith("Digit")) {
      byId("roads").children[key.at(-1) - 1]?.click();
    }
  }

  #release(event) {
    if (this.#held.delete(LETTERS[event.code] ?? event.code)) event.preventDefault(); // or Space would press a button
  }

  #letGo() {
    this.#held.clear();
    this.#follow(Infinity);
  }

  #follow(seconds) {
    for (const [name, value] of this.#keyed) {
      const newest = [...this.#held].map((key) => KEYS[key]).findLast(([control]) => control === name);
      const [, target, rate] = newest ?? [name, 0, RETURN_PER_S[name]];
      const most = rate * Math.max(seconds, 0.001);
      const next = Math.min(Math.max(target, value - most), value + most);
      this.#set(name, next);
      if (newest || next) this.#keyed.set(name, next);
      else this.#keyed.delete(name);
    }
  }
}
