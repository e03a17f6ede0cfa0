// How each kind of value is drawn. The data only ever becomes text nodes, never markup.

const LONG_TEXT = 40;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function chanceMeter(chance) {
  const bar = element("i");
  bar.style.setProperty("--share", chance);
  const text = chance > 0.99 ? ">99%" : chance < 0.01 ? "<1%" : `${Math.round(100 * chance)}%`;
  return element("span", { className: "meter" }, element("span", {}, text), bar);
}

const DRAW = {
  chance: chanceMeter,
  image: (src) => element("img", { className: "thumbnail", src, alt: "The row's image", tabIndex: 0 }),
  verdict: (verdict) => element("span", { className: "badge" }, verdict),
  text: (text) => (text.length > LONG_TEXT ? element("div", { className: "long", tabIndex: 0, dir: "auto" }, text) : text),
};

function drawCell(column, value) {
  if (value === null) return element("td", { className: `${column.kind} missing`, title: "No value" }, "–");
  const cell = element("td", { className: column.kind }, (DRAW[column.kind] ?? String)(value));
  if (["id", "given", "suggested"].includes(column.kind)) cell.title = value;
  return cell;
}
