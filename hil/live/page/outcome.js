// What runs came to: each one of a series, and the whole.
import { byId, element, setText } from "./dom.js";

export const notice = (kind, ...content) => element("p", { className: `reason ${kind}` }, ...content);

export function addOutcome({ name, verdict, reasons, report }) {
  const link = report ? { href: report, target: "_blank" } : {};
  byId("outcomes").append(element("a", { className: `badge ${verdict}`, title: reasons.join("\n"), ...link }, `${verdict.toUpperCase()} ${name}`));
}

export function showResult({ title, verdict, reasons, tally, figures, folder, report, repeat }) {
  setText(byId("title"), title);
  if (tally) setText(byId("subtitle"), tally);
  if (report) Object.assign(byId("report"), { href: report, hidden: false });
  const measured = figures.flatMap(([caption, amount]) => [`${caption} `, element("b", {}, amount), " · "]);
  const again = repeat ? [notice("idle", "To replay it: ", element("code", { id: "repeat" }, repeat))] : [];
  const grounds = reasons.length ? [notice(verdict, reasons.join(" "))] : [];
  byId("notices").replaceChildren(...grounds, notice("idle", ...measured, "Saved in ", element("code", {}, folder)), ...again);
}
