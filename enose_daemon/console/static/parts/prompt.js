// What the operator of a print-only board must do, and when. Each prompt has its own colour, sign and sound.
import { h, write } from "../base/dom.js";
import { live, watch } from "../base/live.js";
import { clock } from "../base/words.js";

const PROMPTS = {
  clean_air: { sign: "○", until: "Present it in", hertz: 440 },
  present: { sign: "▼", until: "Remove it in", hertz: 880 },
  remove: { sign: "▲", until: "Ready in", hertz: 587 },
};
const INTERRUPTED = "The run was interrupted. Remove the sample now, and let the sensors air";
const BEEP_S = 0.5;
let sound;

export function promptBar() {
  const [sign, words, left] = [h("span", { "aria-hidden": "true" }), h("b"), h("span.left", { role: "timer" })];
  const bar = h("p", { hidden: true }, sign, words, left);
  let shown;
  watch(undefined, () => {
    const { up, status } = live;
    // With the daemon gone, the operator may still be holding the sample.
    const interrupted = up === false && status?.prompt_action === "present";
    const action = interrupted ? "remove" : up && status.prompt_action;
    bar.hidden = !action;
    if (action) {
      bar.className = `prompt ${action}`;
      write(sign, PROMPTS[action].sign);
      write(words, interrupted ? INTERRUPTED : status.prompt);
      write(left, up && status.seconds_left !== null ? `${PROMPTS[action].until} ${clock(status.seconds_left)}` : "");
      if (action !== shown) beep(PROMPTS[action].hertz);
    }
    shown = action;
  });
  return bar;
}

function beep(hertz) {
  // A browser plays nothing before the page has been touched.
  if (!navigator.userActivation?.hasBeenActive) return;
  sound ??= new AudioContext();
  const tone = new OscillatorNode(sound, { frequency: hertz });
  tone.connect(new GainNode(sound, { gain: 0.2 })).connect(sound.destination);
  tone.start();
  tone.stop(sound.currentTime + BEEP_S);
}
