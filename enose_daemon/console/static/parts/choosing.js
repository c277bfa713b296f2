// Choosing files and folders, and making one upload of them.
import setup from "../setup.js";
import { perform } from "../base/controls.js";
import { h } from "../base/dom.js";
import { count, megabytes } from "../base/words.js";
import { MOST_ENTRIES, zip } from "../base/zip.js";

/** A file input that looks like a button. */
export function chooser(text, attributes, take) {
  const onchange = () => {
    const files = [...input.files];
    // Emptied, so that the same file can be chosen again after it was mended.
    input.value = "";
    if (files.length) perform(label, () => take(files));
  };
  const input = h("input.unseen", { type: "file", onchange, ...attributes });
  const label = h("label.button", text, input);
  return label;
}

export function checkSize(name, bytes, most) {
  if (bytes > most) throw new Error(`${name}: ${megabytes(bytes)} is past the limit of ${megabytes(most)}.`);
}

/** {name, about, body}. A folder's entries start with its own name, since labels can come from it. */
export async function packed(files) {
  const entries = files.map((file) => ({ path: file.webkitRelativePath || file.name, file }));
  const [{ path, file }] = entries;
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  if (files.length === 1 && path === file.name) {
    checkSize(path, bytes, /\.zip$/i.test(path) ? setup.mostBytes.zip : setup.mostBytes.file);
    return { name: path, about: path, body: file };
  }
  const about = count(files.length, "file") + (path === file.name ? "" : ` in ${path.split("/")[0]}`);
  checkSize(about, bytes, setup.mostBytes.zip);
  if (files.length > MOST_ENTRIES) throw new Error(`${about} are too many. Import them in parts.`);
  return { name: "upload.zip", about, body: await zip(entries) };
}
