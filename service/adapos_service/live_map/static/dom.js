// Makes elements. Ids from users reach the page only as text nodes and attribute values, never as markup.

export const byId = (id) => document.getElementById(id);

export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const maker = (namespace) => (tag, attributes = {}, ...children) => {
  const element = set(document.createElementNS(namespace, tag), attributes);
  element.append(...children);
  return element;
};

export const html = maker("http://www.w3.org/1999/xhtml");
export const svg = maker("http://www.w3.org/2000/svg");

export function tinted(element, colour) {
  element.style.setProperty("--hue", colour);
  return element;
}
