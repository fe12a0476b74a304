// The page's life: it asks the server for news each time that it has drawn the last.
import { Bus } from "./bus.js";
import { Charts } from "./charts.js";
import { Controls } from "./controls.js";
import { byId, element, isShortcut, setText } from "./dom.js";
import { Faults } from "./faults.js";
import { drawRoad } from "./road.js";
import { Signals } from "./signals.js";

const SAMPLES_KEPT = 12000;
const SAMPLES_PER_S = 200;
const ALARMS = /lamp|fault|timeout/;

const socket = new WebSocket(new URL("socket", location.href).href.replace("http", "ws"));
const send = (command) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(command));
const move = (control, value) => send({ control, value });
const controls = new Controls(move);
const faults = new Faults(move);
let run, history, charts, bus, signals, news, finished;

socket.onmessage = ({ data }) => {
  const message = JSON.parse(data);
  if ("report" in message) return offerReport(message.report);
  news = message;
  if (news.run) begin(news.run);
  run.channels.forEach((name, column) => {
    const values = history[name];
    for (const sample of news.samples) values.push(sample[column]);
    if (values.length > 1.1 * SAMPLES_KEPT) values.splice(0, values.length - SAMPLES_KEPT);
  });
  if (news.result) {
    finish(news.result.verdict, news.result.verdict, conclusion(news.result));
  } else {
    requestAnimationFrame(() => {
      if (!finished) draw();
      send("next");
    });
  }
};

socket.onclose = ({ reason }) => {
  if (!finished) finish("Disconnected", "invalid", [notice("invalid", reason || "The bench has gone. Its terminal says why.")]);
};

function begin(described) {
  run = described;
  history = Object.fromEntries(run.channels.map((name) => [name, []]));
  charts = new Charts(run.charts, history);
  bus = new Bus(run);
  signals = new Signals(run);
  controls.begin(run);
  faults.begin(run);
  setText(byId("title"), run.title);
  setText(byId("subtitle"), run.subtitle);
  byId("lamps").replaceChildren(...Object.entries(run.lamps).map(([id, caption]) => element("span", { id }, caption)));
  freeze(false);
}

function draw() {
  const now = Object.fromEntries(run.channels.map((name) => [name, history[name].at(-1) ?? 0]));
  const started = history.time_s.length > 0;
  const running = news.phase === "running";
  const leadIn = news.tick ? run.lead_in : "Starting";
  const phases = { ready: "Ready", running: started ? "Live" : leadIn, ended: "Scoring" };
  if (!finished) showPhase(phases[news.phase], running ? "busy" : "idle");
  byId("start").hidden = finished || news.phase !== "ready";
  byId("stop").hidden = byId("freeze").hidden = finished || !running;
  byId("drive").disabled = byId("faults").disabled = finished || news.phase === "ended" || !run.drivable;

  const peak = (name, seconds) => Math.max(0, ...(history[name] ?? []).slice(-seconds * SAMPLES_PER_S));
  setText(byId("speed"), (started ? now.speed_mps * 3.6 : run.speed_kph).toFixed(0));
  setText(byId("time"), now.time_s.toFixed(1));
  setText(byId("jitter-p99"), news.jitter_us?.toFixed(0) ?? "–");
  setText(byId("missed"), String(news.missed_deadlines));
  setText(byId("latency"), peak("latency_ms", 1) ? peak("latency_ms", 1).toFixed(2) : "–");
  for (const name in run.lamps) byId(name).className = `${peak(name, 0.2) > 0.5 ? "lit" : ""} ${ALARMS.test(name) ? "alarm" : ""}`;

  controls.show(now, news.wanted);
  faults.show(news.wanted);
  bus.show(news.tick, news.counts);
  signals.show(news.signals);
  drawRoad(byId("road"), run, news.wanted.road ?? run.road, history, now);
  if (!finished) charts.follow();
}

function showPhase(text, kind) {
  if (byId("phase").textContent === text) return;
  Object.assign(byId("phase"), { textContent: text, className: `badge ${kind}` });
  document.title = `${text.toUpperCase()} · ${run?.title ?? "hil"}`;
}

function finish(text, kind, notices) {
  finished = true;
  showPhase(text, kind);
  byId("notices").replaceChildren(...notices);
  if (run) {
    draw();
    charts.freeze();
  }
}

const notice = (kind, ...content) => element("p", { className: `reason ${kind}` }, ...content);

function offerReport(html) {
  socket.close();
  if (html) Object.assign(byId("report"), { href: URL.createObjectURL(new Blob([html], { type: "text/html" })), hidden: false });
}

function conclusion({ verdict, reasons, figures, folder, repeat }) {
  const measured = figures.flatMap(([caption, amount]) => [`${caption} `, element("b", {}, amount), " · "]);
  const again = repeat ? [" · Replay: ", element("code", {}, repeat)] : [];
  const more = reasons.length > 1 ? ` (and ${reasons.length - 1} more)` : "";
  return [...reasons.slice(0, 1).map((reason) => notice(verdict, reason + more)), notice("idle", ...measured, "Saved in ", element("code", {}, folder), ...again)];
}

function freeze(frozen) {
  byId("freeze").ariaPressed = frozen;
  if (frozen) charts.freeze();
  else charts.frozen = false;
}

byId("start").onclick = () => send("start");
byId("stop").onclick = () => send("stop");
byId("freeze").onclick = () => freeze(!charts.frozen);
addEventListener("resize", () => finished && run && draw());
addEventListener("keydown", (event) => {
  const button = { Enter: byId("start"), KeyF: byId("freeze") }[event.code];
  if (button && !button.hidden && isShortcut(event) && !event.repeat) {
    event.preventDefault();
    button.click();
  }
});
