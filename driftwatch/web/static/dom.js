// All content goes through `h`, which makes text nodes of strings: no name is ever parsed as markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...present(children));
  return element;
}

/** A user's name, which keeps its place in the line whichever way it is written. */
export const named = (name) => h("bdi", {}, name);

export const badge = (state) => h("span", { class: `badge ${slug(state)}` }, state);

export const slug = (state) => state.toLowerCase().replaceAll(" ", "-");

/**
 * Set the children of `parent`, touching only what differs, so that focus and selection outlive a refresh.
 * A child with a `data-key` keeps its element wherever it moves to.
 */
export function show(parent, ...children) {
  morph(parent, h("div", {}, children));
}

function morph(parent, wanted) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [node.dataset?.key, node]));
  const nodes = [...wanted.childNodes].map((node, index) => {
    const key = node.dataset?.key;
    const twin = key === undefined ? old[index] : keyed.get(key);
    return twin?.nodeName === node.nodeName && twin.dataset?.key === key ? update(twin, node) : node;
  });
  arrange(parent, nodes);
}

function update(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  morph(old, node);
  return old;
}

/** Make `nodes` the children of `parent`. The one with the focus would lose it if moved, so the others move. */
export function arrange(parent, nodes) {
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  nodes.forEach((node, index) => {
    if (node.parentNode === parent && node.contains(document.activeElement)) {
      while (parent.childNodes[index] !== node) parent.append(parent.childNodes[index]);
    } else if (parent.childNodes[index] !== node) {
      parent.insertBefore(node, parent.childNodes[index] ?? null);
    }
  });
}

export const matches = (name, search) => name.toLowerCase().includes(search.trim().toLowerCase());
