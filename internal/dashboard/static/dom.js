// Names and causes come from callers and providers, so they only ever enter the page as text.

export const $ = (id) => document.getElementById(id);

export function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function say(node, text, className) {
  if (node.textContent !== text) node.textContent = text;
  if (className !== undefined) node.className = className;
}

// keep brings the children of parent into line with items. A child lasts as long as its key, and so do its focus and state.
export function keep(parent, items, key, make, update = () => {}) {
  const old = new Map([...parent.children].map((child) => [child.key, child]));
  const nodes = items.map((item) => old.get(key(item)) ?? Object.assign(make(item), { key: key(item) }));
  for (const child of old.values()) {
    if (nodes.includes(child)) continue;
    child.dispose?.();
    child.remove();
  }
  nodes.forEach((node, i) => {
    if (parent.children[i] !== node) parent.insertBefore(node, parent.children[i] ?? null);
    update(node, items[i]);
  });
}

// here leaves out a user and password in the page's own URL, which fetch refuses.
export const here = (path) => new URL(path, location.origin + location.pathname);

const PATIENCE_MS = 5000;

// ask makes a request of the gateway. The header spares the operator a sign-in dialog at each poll once the key has changed.
export const ask = (path, options = {}) =>
  fetch(here(path), { headers: { "X-Requested-With": "weir-dashboard" }, signal: AbortSignal.timeout(PATIENCE_MS), ...options });
