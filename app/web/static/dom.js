// Builds elements. A string always becomes a text node, never markup.

export const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);

export const svg = (tag, ...rest) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

/** Sets attributes and children. A function is a listener; null and false are left out. */
export function fill(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value == null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (children.length) {
    element.replaceChildren(...children.flat().filter((child) => child != null && child !== false));
  }
  return element;
}

export const field = (label, control) => html("label", {}, html("span", {}, label), control);

/** `options` holds pairs of a value and its text. */
export const select = (attributes, options) =>
  html("select", attributes, options.map(([value, text]) => html("option", { value }, text)));

export const table = (headings, body) =>
  html("table", {},
    html("thead", {}, html("tr", {}, headings.map((text) => html("th", { scope: "col" }, text)))),
    body);

export const row = (cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell)));

export const notice = (title, ...lines) =>
  html("div", { class: "notice", role: "alert" },
    html("h2", {}, title),
    lines.map((line) => html("p", {}, typeof line === "string" ? withCode(line) : line)));

/** The service's messages put commands and names between backticks. */
const withCode = (text) => text.split("`").map((part, n) => (n % 2 ? html("code", {}, part) : part));

/** A form that runs `action` in place of leaving the page. */
export function form(attributes, action, ...children) {
  function submit(event) {
    event.preventDefault();
    action(event);
  }
  return html("form", { ...attributes, submit }, ...children);
}
