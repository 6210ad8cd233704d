// Text on the page. It gets there through `element`, never as markup, except for what html_text.py has rendered.

const UNPRINTABLE = /(?![\n\t])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]/gu;
const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });
const MOST_COMPARISONS = 9e6;

/** `element("p.quiet", "text", child)`. Children may be nested in arrays, and empty ones are dropped. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (["p", "dd", "pre"].includes(tag)) node.dir = "auto";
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

function printable(text) {
  const spell = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, spell);
}

function lines(text) {
  return text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : [];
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

/** The longest common subsequence, as pairs of positions. Where that would take too long, only the common ends. */
function common(before, after) {
  let start = 0;
  let end = 0;
  const shorter = Math.min(before.length, after.length);
  while (start < shorter && before[start] === after[start]) start++;
  while (end < shorter - start && before.at(-1 - end) === after.at(-1 - end)) end++;
  const pairs = Array.from({ length: start }, (_, at) => [at, at]);
  const [rows, columns] = [before.length - start - end, after.length - start - end];
  if (rows * columns <= MOST_COMPARISONS) {
    const best = Array.from({ length: rows + 1 }, () => new Uint16Array(columns + 1));
    const same = (i, j) => before[start + i] === after[start + j];
    for (let i = rows - 1; i >= 0; i--) {
      for (let j = columns - 1; j >= 0; j--) {
        best[i][j] = same(i, j) ? best[i + 1][j + 1] + 1 : Math.max(best[i + 1][j], best[i][j + 1]);
      }
    }
    for (let i = 0, j = 0; i < rows && j < columns; ) {
      if (same(i, j)) pairs.push([start + i++, start + j++]);
      else if (best[i + 1][j] >= best[i][j + 1]) i++;
      else j++;
    }
  }
  for (; end > 0; end--) pairs.push([before.length - end, after.length - end]);
  return pairs;
}

/** Marks the words that only one of two lists of elements has. */
function markChangedWords(olds, news) {
  const sides = [olds, news].map((views) => views.flatMap(wordsIn));
  const pairs = common(...sides.map((words) => words.map(({ text }) => text)));
  sides.forEach((words, side) => {
    const kept = new Set(pairs.map((pair) => pair[side]));
    const runs = [];
    words.forEach((word, at) => {
      if (kept.has(at)) return;
      const last = runs.at(-1);
      if (last?.node === word.node && !kept.has(at - 1)) last.end = word.end;
      else runs.push({ ...word });
    });
    for (const { node, start, end } of runs.reverse()) {
      const range = new Range();
      range.setStart(node, start);
      range.setEnd(node, end);
      range.surroundContents(element(side ? "mark.came" : "mark.gone"));
    }
  });
}

function wordsIn(view) {
  const words = [];
  const walker = document.createTreeWalker(view, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    for (const { segment, index } of WORDS.segment(node.data)) {
      if (segment.trim()) words.push({ node, text: segment, start: index, end: index + segment.length });
    }
  }
  return words;
}
