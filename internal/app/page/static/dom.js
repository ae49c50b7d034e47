// Helpers for the document. Text only ever enters it as text nodes.

export const $ = (selector, within = document) => within.querySelector(selector);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// setText leaves alone text that has not changed, so that the user can select it.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// setProse is setText that sets what is between backquotes as code.
export function setProse(target, text) {
  if (target.prose === text) return;
  target.prose = text;
  target.replaceChildren(...text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? element('code', '', part) : part)));
}

// sync gives parent one child for each item. A child stays for as long as its key
// does, and with it the focus, the selection and the place of the scroll.
export function sync(parent, items, { key = (_, i) => i, create, update }) {
  const keys = items.map(key);
  const wanted = new Set(keys);
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (wanted.has(child.key)) kept.set(child.key, child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  items.forEach((item, i) => {
    const child = kept.get(keys[i]) ?? Object.assign(create(item), { key: keys[i] });
    update?.(child, item);
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  });
}
