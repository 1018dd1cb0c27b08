// Text reaches the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);
let grid = JSON.parse(byId("grid").textContent);
const number = (value) => value.toLocaleString("en-US");
const plural = (count, word) => `${number(count)} ${word}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

const breakable = (id) => id.split(/(?<=[/:])/).flatMap((part) => [part, element("wbr", {})]);

// There may be more items than a function takes as arguments.
function list(tag, className, items) {
  const made = element(tag, { class: className });
  for (const item of items) made.append(item);
  return made;
}
