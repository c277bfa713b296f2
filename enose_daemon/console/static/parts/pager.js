// A list that the daemon gives a page at a time, newest first.
import { button, enable } from "../base/controls.js";
import { get } from "../base/daemon.js";
import { fill, h } from "../base/dom.js";
import { follow } from "../base/live.js";

/**
 * `query()` and `key()` say what to list and when to list it again. `trail` is the `before` of each page on the way
 * to this one. `complete(items)` may fetch more before they are shown. The element has a method restart().
 */
export function pager(signal, { path, query, key, show, complete = (items) => items, trail = [] }) {
  const list = h("div");
  let next = null;
  const turn = (move) => () => {
    move();
    return again();
  };
  const newer = button(
    "Newer",
    turn(() => trail.pop()),
  );
  const older = button(
    "Older",
    turn(() => trail.push(next)),
  );
  const turning = h("div.row", { hidden: true }, newer, older);
  const again = follow(
    signal,
    key,
    async () => {
      const page = await get(path, { ...query(), before: trail.at(-1) });
      return { ...page, items: await complete(page.items) };
    },
    (page) => {
      next = page.next;
      fill(list, show(page.items));
      enable(newer, trail.length > 0);
      enable(older, next !== null);
      turning.hidden = !trail.length && next === null;
    },
  );
  return Object.assign(h("div.stack", list, turning), { restart: turn(() => trail.splice(0)) });
}
