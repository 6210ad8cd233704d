// The files that two trials wrote, side by side.

const CONTEXT_LINES = 3;

function filesView(data, picked) {
  const [olds, news] = [picked.old, picked.new].map((trial) => new Map(trial?.files));
  const paths = [...new Set([...olds.keys(), ...news.keys()])].sort();
  const views = paths.map((path) => fileView(path, data.contents[olds.get(path)], data.contents[news.get(path)]));
  return paths.length > 0 && element("section.files", element("h3", "Files written"), views);
}

function fileView(path, before, after) {
  const state = before === after ? "the same" : before && after ? "different" : `only in the ${before ? "old" : "new"} version`;
  const view = element("details.file", element("summary", element("bdi", path), element("small", state)));
  const halves = (content) => element("div.halves", content("Old", before), content("New", after));
  view.open = before !== after;
  view.append(halves((side, file) => element("div.half", element("b", side), " ", file ? fileFacts(path, file) : "did not write it")));
  if (before?.image || after?.image) {
    view.append(halves((side, file) => element("div.half", file?.image && imageView(`${side}: ${path}`, file))));
  }
  if (before?.text || after?.text) view.append(diffView(lines(before?.text), lines(after?.text)));
  return view;
}

function fileFacts(path, file) {
  const size = element("small", `${file.size.toLocaleString("en")} bytes `);
  if (!file.data && !file.whole) {
    return [size, element("small", file.size ? "(too large for this page; see the trial's folder)" : "(empty, or not kept)")];
  }
  const link = Object.assign(element("a", "Download"), { download: path.split("/").at(-1) });
  const content = file.data ? Uint8Array.from(atob(file.data), (character) => character.charCodeAt(0)) : file.text;
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  return [size, link];
}

function imageView(label, { image, data }) {
  return Object.assign(element("img"), { src: `data:${image};base64,${data}`, alt: label });
}

/** Changed lines stand opposite each other. Long stretches that are the same are folded. */
function diffView(before, after) {
  const view = Object.assign(element("div.diff"), { tabIndex: 0 });
  const row = (left, right) => element("div.halves", left, right);
  let [i, j, same] = [0, 0, []];

  function flush() {
    const folded = same.length > 3 * CONTEXT_LINES ? same.splice(CONTEXT_LINES, same.length - 2 * CONTEXT_LINES) : [];
    const rows = (texts) => texts.map((text) => row(element("pre", text || " "), element("pre", text || " ")));
    const unfold = button(`Show ${folded.length} more lines`, (node) => node.replaceWith(...rows(folded)));
    view.append(...rows(same.slice(0, CONTEXT_LINES)), ...(folded.length ? [unfold] : []), ...rows(same.slice(CONTEXT_LINES)));
    same = [];
  }

  for (const [oldAt, newAt] of [...common(before, after), [before.length, after.length]]) {
    if (oldAt > i || newAt > j) {
      flush();
      const [gone, came] = [before.slice(i, oldAt), after.slice(j, newAt)];
      const [left, right] = [element("pre", gone.map((line) => element("del", line))), element("pre", came.map((line) => element("ins", line)))];
      if (gone.length && came.length) markChangedWords([left], [right]);
      view.append(row(left, right));
    }
    if (oldAt < before.length) same.push(before[oldAt]);
    [i, j] = [oldAt + 1, newAt + 1];
  }
  flush();
  return view;
}
