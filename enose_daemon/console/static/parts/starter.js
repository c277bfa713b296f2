// The button that starts the instrument, and why it cannot be pressed.
import { enable, submit } from "../base/controls.js";
import { h, write } from "../base/dom.js";
import { obstacle, watch } from "../base/live.js";

export function starter(signal, text) {
  const start = submit(text);
  const why = h("span.hint");
  enable(start, false);
  watch(signal, () => {
    enable(start, !obstacle());
    write(why, obstacle());
  });
  return h("div.row.starter", start, why);
}
