// Builds elements. A string always becomes a text node, so nothing that a user wrote is ever read as markup.

/** h("p.hint", { id: "a", onclick() {} }, "text", child). Null and false are left out, and lists are flattened. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...content);
}

/** Replaces what an element holds. If the focus was in there, it stays there and does not fall to the top. */
export function fill(element, ...content) {
  const focused = document.activeElement !== element && element.contains(document.activeElement);
  element.replaceChildren(...content.flat(Infinity).filter(present));
  if (focused) {
    element.tabIndex = -1;
    element.focus({ preventScroll: true });
  }
  return element;
}

/** A screen reader says a live region again whenever it is written to, so the same text is not written twice. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function card(title, ...content) {
  return h("section.card", h("h2", title), content);
}

export function columns(left, right) {
  return h("div.columns", h("div.stack", left), h("div.stack", right));
}

/** A `wrapping` table has too many columns for a phone, where each of its rows becomes a block of named values. */
export function table(name, header, rows, kind = "plain") {
  const head = h(
    "tr",
    header.map((text) => h("th", { scope: "col" }, text)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      row.map((cell, i) => h("td", { "data-name": header[i] }, cell === "" ? null : cell)),
    ),
  );
  return scrolling(name, h(`table.${kind}`, h("thead", head), h("tbody", body)));
}

export function scrolling(name, content) {
  return h("div.scrolling", { role: "region", "aria-label": name, tabindex: 0 }, content);
}

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => present(value) && value !== "");
  return h(
    "dl.facts",
    known.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** A bar for each [name, share from 0 to 1, text]. */
export function bars(rows) {
  const bar = ([name, value, text]) =>
    h("li", h("span", name), h("progress", { value, "aria-hidden": "true" }), h("span", text));
  return h("ul.bars", rows.map(bar));
}

/** The tone is good, warn, bad or plain. */
export function tag(tone, text) {
  return h(`span.tag.${tone}`, text);
}

export function pageLink(place, text) {
  return h("a", { href: `#${place}` }, text);
}

export function runLink(id, text = `Run ${id}`) {
  return pageLink(`review/${id}`, text);
}

/** Links to these runs. Past the first few they wait behind a button. */
export function runLinks(ids, most = 12) {
  const rest = ids.slice(most);
  const onclick = () => more.replaceWith(", ", runLinks(rest, 10 * most));
  const more = rest.length > 0 && h("button.inline", { type: "button", onclick }, `and ${rest.length} more`);
  const links = ids.slice(0, most).map((id, i) => [i > 0 && ", ", runLink(id)]);
  return h("span", links, more);
}

function present(value) {
  return value !== null && value !== undefined && value !== false;
}
