// Makes part of the page match a newer copy, and keeps what a person has typed, ticked, opened,
// selected or focused. An element is known by its id, and otherwise by its place among its kind.

const isSameKind = (a, b) => a.nodeName === b.nodeName && idOf(a) === idOf(b);

// A form's `id` property is shadowed by any field of that name.
const idOf = (node) => node.getAttribute?.("id") ?? "";

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-own") && fresh.hasAttribute("data-own")) return;
  if (old.isEqualNode(fresh)) return;
  morphAttributes(old, fresh);
  morphChildren(old, fresh);
}

function morphAttributes(old, fresh) {
  // The script sets these, or a person does.
  const isTheirs = (name) =>
    name === "aria-busy" || name === "data-key" || (name === "open" && old.matches("details"));
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isTheirs(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isTheirs(name)) old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map(idOf));
  const spare = [...old.childNodes].filter((child) => !idOf(child) || ids.has(idOf(child)));
  const pairs = wanted.map((child) => {
    const at = spare.findIndex((candidate) => isSameKind(candidate, child));
    return [at < 0 ? null : spare.splice(at, 1)[0], child];
  });
  // What has gone is removed first, so that what stays need not move and lose the focus.
  const kept = new Set(pairs.map(([match]) => match));
  for (const child of [...old.childNodes]) if (!kept.has(child)) child.remove();
  let place = old.firstChild;
  for (const [match, child] of pairs) {
    if (match && match === place) place = place.nextSibling;
    else old.insertBefore(match ?? child, place);
    if (match) morph(match, child);
  }
}
