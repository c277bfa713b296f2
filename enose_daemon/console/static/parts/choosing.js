// Choosing files and folders, and making one upload of them.
import setup from "../setup.js";
import { perform } from "../base/controls.js";
import { h } from "../base/dom.js";
import { count, megabytes } from "../base/words.js";

/** A file input that looks like a button. */
export function chooser(text, attributes, take) {
  const onchange = () => {
    const files = [...input.files];
    // Emptied, so that the same file can be chosen again after it was mended.
    input.value = "";
    if (files.length) perform(label, () => take(files));
  };
  // A file that was chosen while the last one is still on its way would be dropped.
  const onclick = (event) => {
    if (label.matches("[aria-busy=true]")) event.preventDefault();
  };
  const input = h("input.unseen", { type: "file", onchange, onclick, ...attributes });
  const label = h("label.button", text, input);
  return label;
}

export function checkSize(name, bytes, most) {
  if (bytes > most) throw new Error(`${name}: ${megabytes(bytes)} is past the limit of ${megabytes(most)}.`);
}

/** {about, body}. A folder's files start with its own name, since labels can come from it. */
export function packed(files) {
  const paths = files.map((file) => file.webkitRelativePath || file.name);
  const alone = files.length === 1 && paths[0] === files[0].name;
  const folder = paths[0] === files[0].name ? "" : ` in ${paths[0].split("/")[0]}`;
  const about = alone ? paths[0] : count(files.length, "file") + folder;
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  checkSize(about, bytes, alone && !/\.zip$/i.test(about) ? setup.mostBytes.file : setup.mostBytes.zip);
  const body = new FormData();
  files.forEach((file, index) => body.append("file", file, paths[index]));
  return { about, body };
}
