// Text on the page. It gets there through `element`, never as markup, except for what html.py has rendered.

const UNPRINTABLE = /(?![\n\t])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]/gu;
const UNSEEN = /(?![ \n\t])[\p{Z}\p{Cf}]/gu;

/** `element("p.quiet", "text", child)`. Children may be nested in arrays, and empty ones are dropped. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (["p", "dd", "pre", "del", "ins"].includes(tag)) node.dir = "auto";
  for (const child of children.flat(Infinity).filter(Boolean)) {
    node.append(child instanceof Node ? child : printable(child));
  }
  return node;
}

function button(label, action) {
  const node = Object.assign(element("button.action", label), { type: "button" });
  node.addEventListener("click", () => action(node));
  return node;
}

/** Our own words before a user's, which then still set the direction of their line. */
function lead(text) {
  return element("bdi.lead", text);
}

function codeOf(character) {
  return character.codePointAt(0).toString(16).padStart(4, "0");
}

function printable(text) {
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, (character) => `\\u${codeOf(character)}`);
}

function lines(text) {
  return text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : [];
}

function range(start, end) {
  return Array.from({ length: end - start }, (_, at) => start + at);
}

function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

function commandView(command) {
  const code = element("code", command);
  const copy = button("Copy", async (node) => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(command).then(() => (node.textContent = "Copied"), () => {});
  });
  return element("div.command", code, copy);
}

function proseView({ source, html }, asSource) {
  if (asSource || !html) return element(`pre.answer${asSource ? "" : ".prose"}`, source);
  const view = Object.assign(element("div.answer.markdown"), { innerHTML: html });
  for (const block of view.querySelectorAll("p, ul, ol, h5, h6, blockquote, table")) {
    if (!block.parentElement.closest("ul, ol, blockquote")) block.dir = "auto";
  }
  for (const link of view.querySelectorAll("a")) Object.assign(link, { rel: "noreferrer", target: "_blank", title: link.href });
  return view;
}

/** Marks spans of the view's text. They come from Python, so they count code points. */
function marked(view, spans = [], side) {
  const walker = document.createTreeWalker(view, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  let [offset, next] = [0, 0];
  for (const node of nodes) {
    const [letters, parts] = [[...node.data], []];
    let done = 0;
    for (; spans[next]?.[0] < offset + letters.length; next++) {
      const [start, end] = spans[next].map((at) => Math.max(0, at - offset));
      parts.push(letters.slice(done, start).join(""), markView(letters.slice(start, end).join(""), side));
      if ((done = end) > letters.length) break; // it goes on in the next node
    }
    if (parts.length && node.data !== "\n") node.replaceWith(...parts, letters.slice(done).join(""));
    offset += letters.length;
  }
  return view;
}

function markView(text, side) {
  const view = element(side === "old" ? "mark.gone" : "mark.came", text);
  const unseen = [...new Set(text.match(UNSEEN))].map((character) => `U+${codeOf(character).toUpperCase()}`);
  if (unseen.length) view.dataset.unseen = unseen.join(" ");
  return view;
}
