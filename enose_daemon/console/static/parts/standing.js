// What every page shows at its top: whether the daemon and the board are there, the prompt, and the notices.
import { fill, h, write } from "../base/dom.js";
import { live, watch } from "../base/live.js";
import { clock, count, PHASES } from "../base/words.js";

const GONE = "The daemon does not answer, so what is shown may be out of date. The console keeps trying.";

export function showStanding() {
  const [link, questions, version] = ["#link", "#questions", "#version"].map((id) => document.querySelector(id));
  watch(undefined, () => {
    const { status, up } = live;
    const [tone, text] = summary();
    link.className = `link ${tone}`;
    write(link, text);
    document.body.classList.toggle("gone", !up);
    say("#alarms", up ? alarms(status) : up === null ? [] : [["bad", GONE]]);
    say("#notices", up ? status.notices.map((notice) => ["warn", notice]) : []);
    if (!up) return;
    questions.hidden = !status.questions;
    questions.setAttribute("aria-label", count(status.questions, "question"));
    write(questions, String(status.questions));
    write(version, `enose ${status.version} ·`);
  });
}

function summary() {
  const { status, up } = live;
  if (up === null) return ["busy", "Connecting"];
  if (!up) return ["bad", "No daemon"];
  if (status.instrument !== "connected") return ["bad", "No board"];
  if (!status.busy) return ["good", "Ready"];
  return [
    "busy",
    `${PHASES[status.phase] ?? "Busy"} ${status.seconds_left === null ? "" : clock(status.seconds_left)}`,
  ];
}

function alarms(status) {
  return [
    status.instrument !== "connected" && ["bad", `The board is not connected: ${status.instrument}`],
    status.storage !== "ok" && ["bad", `Nothing can be stored: ${status.storage}`],
    status.prompt && ["prompt", status.prompt],
  ].filter(Boolean);
}

function say(id, lines) {
  const region = document.querySelector(id);
  if (region.textContent === lines.map(([, text]) => text).join("")) return;
  fill(
    region,
    lines.map(([tone, text]) => h(`p.banner.${tone}`, text)),
  );
}
