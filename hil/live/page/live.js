// The page's life: it asks the server for news each time that it has drawn the last.
import { Bus } from "./bus.js";
import { Charts } from "./charts.js";
import { Controls } from "./controls.js";
import { byId, element, isShortcut, setText } from "./dom.js";
import { Faults } from "./faults.js";
import { addOutcome, notice, showResult } from "./outcome.js";
import { drawRoad } from "./road.js";
import { Signals } from "./signals.js";

const SAMPLES_KEPT = 12000;
const SAMPLES_PER_S = 200;
const USUAL_START_MS = 1000;
const ALARMS = /lamp|fault|timeout/;

const socket = new WebSocket(new URL("socket", location.href).href.replace("http", "ws"));
const send = (command) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(command));
const move = (control, value) => send({ control, value });
const controls = new Controls(move);
const faults = new Faults(move);
let run, history, charts, bus, signals, news, finished;
let charted; // the run in the charts, which is an earlier one while they stay frozen
let frozen = false;
let lastProgress_ms = performance.now();

socket.onmessage = ({ data }) => {
  news = JSON.parse(data);
  if (news.run) begin(news.run);
  run.channels.forEach((name, column) => {
    const values = history[name];
    for (const sample of news.samples) values.push(sample[column]);
    if (values.length > 1.1 * SAMPLES_KEPT) values.splice(0, values.length - SAMPLES_KEPT);
  });
  news.outcomes.forEach(addOutcome);
  if (news.result) {
    showResult(news.result);
    finish(news.result.verdict, news.result.verdict);
  } else {
    requestAnimationFrame(() => {
      if (!finished) draw();
      send("next");
    });
  }
};

socket.onclose = ({ reason }) => {
  if (finished) return;
  byId("notices").replaceChildren(notice("invalid", reason || "The connection to the bench was lost. Its terminal says why, and where the results are."));
  finish("Disconnected", "invalid");
};

function begin(described) {
  run = described;
  history = Object.fromEntries(run.channels.map((name) => [name, []]));
  bus = new Bus(run);
  signals = new Signals(run);
  controls.begin(run);
  faults.begin(run);
  setText(byId("title"), run.title);
  setText(byId("subtitle"), run.subtitle);
  byId("lamps").replaceChildren(...Object.entries(run.lamps).map(([id, caption]) => element("span", { id }, caption)));
}

function draw() {
  const now = Object.fromEntries(run.channels.map((name) => [name, history[name].at(-1) ?? 0]));
  const started = history.time_s.length > 0;
  const running = news.phase === "running";
  const waiting = !finished && running && !started && run.awaited && news.ready_ticks < run.awaited.ready_ticks;
  if (finished || !running || started || news.tick) lastProgress_ms = performance.now();
  const compiling = performance.now() - lastProgress_ms > USUAL_START_MS;
  const beforeStart = compiling ? "Compiling" : waiting ? "Waiting" : run.lead_in;
  const phases = { ready: "Ready", running: started ? "Live" : beforeStart, ended: "Scoring" };
  if (!finished) showPhase(phases[news.phase], running ? "busy" : "idle");
  byId("waiting").hidden = !(waiting || compiling);
  if (compiling) setText(byId("waiting"), "The bench is compiling or loading its code. After an installation or an update, this can take a minute.");
  else if (waiting) showWait(run.awaited);
  byId("start").hidden = Boolean(finished);
  byId("start").disabled = finished || news.phase !== "ready";
  byId("stop").disabled = finished || news.phase === "ready";
  byId("freeze").disabled = finished && !frozen;

  const peak = (name, seconds) => Math.max(0, ...(history[name] ?? []).slice(-seconds * SAMPLES_PER_S));
  setText(byId("speed"), (started ? now.speed_mps * 3.6 : run.speed_kph).toFixed(0));
  setText(byId("time"), now.time_s.toFixed(1));
  setText(byId("jitter-p99"), news.jitter_us?.toFixed(0) ?? "–");
  setText(byId("missed"), String(news.missed_deadlines));
  setText(byId("latency"), peak("latency_ms", 1) ? peak("latency_ms", 1).toFixed(2) : "–");
  for (const name in run.lamps) byId(name).className = `${peak(name, 0.2) > 0.5 ? "lit" : ""} ${ALARMS.test(name) ? "alarm" : ""}`;

  controls.show(now, news.wanted, finished || news.phase === "ended");
  faults.show(news.wanted, news.in_force);
  bus.show(news.tick, news.counts);
  signals.show(news.signals);
  drawRoad(byId("road"), run, news.wanted.road ?? run.road, history, now);
  if (!frozen) drawCharts();
  const earlier = charted !== run || news.result?.tally;
  byId("charted").hidden = !earlier;
  if (earlier) setText(byId("charted"), `Charts: ${charted.title}`);
}

function drawCharts() {
  // The last run's curves stay until the next run has some, or a freeze between them would hold nothing.
  if (charted !== run && (!charted || history.time_s.length)) [charted, charts] = [run, new Charts(run.charts, history)];
  if (finished) charts.freeze();
  else charts.follow();
}

function showWait({ what, timeout_s, slowdown }) {
  const left_s = Math.max(Math.ceil((timeout_s - news.tick / 1000) * slowdown), 0);
  setText(byId("waiting"), `Waiting for the ECU to send ${what}. Time left: ${left_s} s.`);
}

function showPhase(text, kind) {
  if (byId("phase").textContent === text) return;
  Object.assign(byId("phase"), { textContent: text, className: `badge ${kind}` });
  document.title = `${text.toUpperCase()} · ${byId("title").textContent || "hil"}`;
}

function finish(text, kind) {
  finished = true;
  if (run) draw();
  showPhase(text, kind);
}

byId("start").onclick = () => send("start");
byId("stop").onclick = () => send("stop");
byId("freeze").onclick = () => {
  byId("freeze").ariaPressed = frozen = !frozen;
  if (frozen) charts.freeze();
  draw();
};
addEventListener("resize", () => finished && run && draw());
addEventListener("keydown", (event) => {
  const button = { Enter: byId("start"), KeyF: byId("freeze") }[event.code];
  if (button && !button.disabled && isShortcut(event) && !event.repeat) {
    event.preventDefault();
    button.click();
  }
});
