// Names come from users' files, so they only ever enter the page as text.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export const spaced = (name) => name.replaceAll("_", " ");
export const isShortcut = (event) => !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, [type=number]"));
