// The files that two trials wrote, side by side, from the JSON of html_files.py.

const CONTEXT_LINES = 3;

function filesView(data, picked) {
  const paths = new Set([picked.old, picked.new].flatMap((trial) => Object.keys(trial?.files ?? {})));
  const views = [...paths].sort().map((path) => fileView(data, path, picked));
  return views.length > 0 && element("section.files", element("h3", "Files written"), views);
}

function fileView(data, path, picked) {
  const position = (table) => (Object.hasOwn(table ?? {}, path) ? table[path] : undefined);
  const [before, after] = [picked.old, picked.new].map((trial) => data.contents[position(trial?.files)]);
  const originals = [picked.old, picked.new].map((trial) => data.contents[position(trial?.originals)]);
  const edited = originals.some(Boolean);
  const both = before && after && comparison(data, before, after);
  const state = both?.state ?? `${edited ? "edited " : ""}only in the ${before ? "old" : "new"} version`;
  const half = (side, file) => {
    const fate = picked[side]?.deleted?.includes(path) ? "deleted it" : edited ? "left it as it was" : "did not write it";
    return element("div.half", element("b", SIDES[side]), " ", file ? fileFacts(path, file) : picked[side] ? fate : "has no trial");
  };
  const edit = (title, original, file) => {
    const found = original && comparison(data, original, file);
    return found && [element("h4", title, element("small", "before and after", found.state !== "different" && `: ${found.state}`)), found.view];
  };
  const edits =
    before === after && originals[0] === originals[1]
      ? edit("What both changed", originals[0], before)
      : [edit("What the old version changed", originals[0], before), edit("What the new version changed", originals[1], after)];
  const view = element(
    "details.file",
    element("summary", element("bdi", path), element("small", edited && both && "edited, ", state)),
    element("div.halves", half("old", before), half("new", after)),
    (!edited || (both && before !== after)) && (both || comparison(data, before, after)).view,
    edits,
  );
  return Object.assign(view, { open: state !== "the same" });
}

function fileFacts(path, file) {
  const size = element("small", `${counted(file.size, "byte")} `);
  if (!file.size) return [size, element("small", "(empty, or not kept)")];
  if (!file.data && !file.whole) return [size, element("small", "(the whole file is in the trial's folder)")];
  const link = Object.assign(element("a", "Download"), { download: path.split("/").at(-1) });
  const content = file.data ? [Uint8Array.from(atob(file.data), (character) => character.charCodeAt(0))] : Object.values(file.lines);
  link.href = URL.createObjectURL(new Blob(content, { type: "application/octet-stream" }));
  return [size, link];
}

/** How two contents differ, in a few words and in full. One of them may be missing. */
function comparison(data, before, after) {
  const alone = before && after ? [] : [[0, before?.count ?? 0, 0, after?.count ?? 0, []]];
  const key = [before, after].map((file) => data.contents.indexOf(file)).join(" ");
  const diff = before === after || alone.length ? { changes: alone } : data.diffs[key];
  if (!diff) return { state: "different", view: element("p.half.quiet", "The page has no room to compare these two.") };
  const looksSame = !diff.changes.length && `${before.pictures}` === `${after.pictures}`;
  const [was, now] = [before, after].map((file) => file?.unseen ?? {});
  // A number is a checksum, which only says something if nothing else differs.
  const unseen = Object.keys({ ...was, ...now }).filter((name) => was[name] !== now[name]);
  const named = unseen.filter((name) => [was, now].every((each) => typeof each[name] === "string"));
  const reasons = named.map((name) => `${name} (${was[name]} → ${now[name]})`).join(", ");
  const slightly = unseen.length ? `differs only in ${reasons || unseen.join(", ")}` : "the same";
  const state = looksSame ? slightly : `different${reasons && `, also in ${reasons}`}`;
  return { state, view: [picturesView(data, before?.pictures ?? [], after?.pictures ?? []), diffView(before, after, diff)] };
}

/** An image, a PDF's pages or a document's pictures. Of several, those that are the same are folded. */
function picturesView(data, before, after) {
  const count = Math.max(before.length, after.length);
  const half = (id, at) => element("div.half", id !== undefined && pictureView(data.pictures[id], `Picture ${at + 1} of ${count}`));
  const row = (at) => element("div.halves", half(before[at], at), half(after[at], at));
  const same = count > 1 ? range(0, count).filter((at) => before[at] === after[at]) : [];
  const rows = range(0, count).filter((at) => !same.includes(at)).map(row);
  return [rows, same.length > 0 && foldView(counted(same.length, "identical picture"), () => same.map(row))];
}

function pictureView(src, alt) {
  const image = () => Object.assign(element("img"), { src, alt });
  const view = button(image(), () => {
    const dialog = element("dialog", button("Close", () => dialog.close()), image());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.appendChild(dialog).showModal();
  });
  return Object.assign(view, { className: "picture", title: "Enlarge" });
}

function foldView(label, rows) {
  return element("div.fold", element("span", `⋯ ${label}`), rows && button("Show", (node) => node.parentNode.replaceWith(...rows())));
}

/** Changed lines stand opposite each other. Long stretches that are the same are folded. */
function diffView(before, after, { changes, stop }) {
  if (!before?.count && !after?.count) return;
  const sameRow = (at) => element("div.halves.same", element("pre", before.lines[at]), element("pre", before.lines[at]));

  function same(start, end) {
    if (end - start <= 3 * CONTEXT_LINES) return range(start, end).filter((at) => before.lines[at]).map(sameRow);
    const folded = range(start + CONTEXT_LINES, end - CONTEXT_LINES);
    const rows = folded.every((at) => before.lines[at]) && (() => folded.map(sameRow));
    return [same(start, start + CONTEXT_LINES), foldView(counted(folded.length, "identical line"), rows), same(end - CONTEXT_LINES, end)];
  }

  function changed(side, file, start, end, spans) {
    const kept = [];
    while (start < end && file.lines[start]) kept.push(element(side === "old" ? "del" : "ins", file.lines[start++]));
    return element("div", marked(element("pre", kept), spans, side), start < end && foldView(`${counted(end - start, "more line")}, left out`));
  }

  const rows = changes.map(([i, iEnd, j, jEnd, [gone, came]], at) => [
    same(changes[at - 1]?.[1] ?? 0, i),
    element("div.halves", changed("old", before, i, iEnd, gone), changed("new", after, j, jEnd, came)),
  ]);
  const rest = same(changes.at(-1)?.[1] ?? 0, stop ?? before?.count ?? 0);
  return Object.assign(element("div.diff", rows, rest, stop && foldView("Further differences are left out")), { tabIndex: 0 });
}
