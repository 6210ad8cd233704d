
// Builds a case's detail from the JSON of html.py. All text reaches the page through `element`, never as markup.

const SIDES = { old: "Old", new: "New" };
const SIGNS = { passed: "✓", failed: "✕", errored: "!" };
const ENDINGS = { timeout: "Timed out", crashed: "Crashed", lost: "No verdict" };
const UNPRINTABLE = /(?![\n\t])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]/gu;
const CAUSES = JSON.parse(document.getElementById("causes").textContent);
let radioGroups = 0;

/** `element("p.quiet", "text", child)`. Children may be nested in arrays, and empty ones are dropped. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(Infinity).filter(Boolean)) {
    node.append(child instanceof Node ? child : printable(child));
  }
  return node;
}

function printable(text) {
  const spell = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, spell);
}

function lines(text) {
  return text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : [];
}

function outcome(trial, assertion) {
  if (trial.ending !== "finished") return "errored";
  return trial.grades?.[assertion]?.[0] ? "passed" : "failed";
}

function readCase(row) {
  const data = JSON.parse(row.querySelector("script").textContent);
  for (const side in SIDES) {
    const counts = { "screening run": 0, "confirmation pair": 0 };
    data[side].forEach((trial, index) => {
      const kind = trial.paired ? "confirmation pair" : "screening run";
      trial.name = `${kind} ${++counts[kind]}`;
      trial.folder = data.folders && `${data.folders[side]}/run-${index + 1}`;
    });
  }
  return data;
}

function searchText(row) {
  const data = readCase(row);
  const assertions = data.assertions.flatMap(({ text, evidence }) => [text, evidence]);
  return [row.querySelector(".name").textContent, data.id, ...data.tags, data.prompt, ...assertions].join("\n");
}

function buildCase(row, { showTranscripts }) {
  if (row.querySelector(".detail")) return;
  const data = readCase(row);
  const picked = tellingTrials(data);
  const marks = [];
  const sides = element("div.sides");
  const hint = element("small", "Pick a mark to see its trial. A bar shows what the other side lacks.");
  const transcripts = element("details.transcripts", element("summary", "Transcripts", hint), sides);
  transcripts.open = showTranscripts;

  function show() {
    for (const { input, side, trial } of marks) input.checked = picked[side] === trial;
    sides.replaceChildren(sideView(data, "old", picked.old, picked.new), sideView(data, "new", picked.new, picked.old));
  }

  function offer(input, side, trial) {
    marks.push({ input, side, trial });
    input.addEventListener("click", () => {
      const other = side === "old" ? "new" : "old";
      picked[side] = trial;
      if (trial.paired) picked[other] = data[other].find(({ name }) => name === trial.name) ?? picked[other];
      transcripts.open = true;
      show();
    });
  }

  const ran = picked.old || picked.new;
  row.append(element("div.detail", contextView(data), assertionsView(data, offer), ran && transcripts));
  show();
}

/** The two trials that best show what became of the gravest assertion, from one pair if there is one. */
function tellingTrials(data) {
  const gained = ["IMPROVEMENT", "STABLE_PASS"].includes(data.assertions[0]?.status);
  const passed = (trial) => outcome(trial, 0) === "passed";
  const after = best(data.new, [
    (trial) => (trial.ending !== "finished") === data.stoppedFinishing,
    (trial) => passed(trial) === gained,
    (trial) => trial.paired,
  ]);
  const before = best(data.old, [
    (trial) => trial.ending === "finished",
    (trial) => passed(trial) !== gained,
    (trial) => trial.name === after?.name,
  ]);
  return { old: before, new: after };
}

/** The first trial that meets the wishes, in order; a wish that none meets is passed over. */
function best(trials, wishes) {
  return wishes.reduce((kept, wish) => (kept.some(wish) ? kept.filter(wish) : kept), trials)[0];
}

function contextView(data) {
  const entries = { Because: data.explanation, Prompt: data.prompt, Tags: data.tags.join(", ") };
  const terms = Object.entries(entries).filter(([, text]) => text);
  return terms.length > 0 && element("dl.context", terms.map(([term, text]) => [element("dt", term), element("dd", text)]));
}

function assertionsView(data, offer) {
  const trials = [...data.old, ...data.new];
  const legend = element(
    "div.legend",
    element("span", element("span", "✓ passed\u2003✕ failed\u2003! no verdict")),
    element("span", trials.some((trial) => !trial.paired) && "Screening"),
    element("span", trials.some((trial) => trial.paired) && "Confirmation pairs"),
  );
  const rows = data.assertions.map(({ status, text, evidence, cause }, index) => {
    const words = status[0] + status.slice(1).toLowerCase().replace("_", " ");
    const sharedWithNext = cause === data.assertions[index + 1]?.cause;
    const claim = element(
      "div.claim",
      element("p", text),
      evidence && evidence !== data.explanation && element("p", evidence),
      status === "IMPROVEMENT" && element("p", "Unconfirmed: no further runs are spent on a gain."),
    );
    const marks = trials.length > 0 && Object.keys(SIDES).map((side) => trialsView(data, index, side, offer));
    const row = element("div.assertion", element(`span.badge.${status}`, words), claim, marks);
    return [row, cause !== null && !sharedWithNext && causeView(CAUSES[cause])];
  });
  return element("div.assertions", trials.length > 0 && legend, rows);
}

/** One version's marks for one assertion. They are radio buttons, so the arrow keys go through them. */
function trialsView(data, assertion, side, offer) {
  const group = `marks-${++radioGroups}`;
  function mark(trial) {
    const result = outcome(trial, assertion);
    const label = `${SIDES[side]}, ${trial.name}: ${ENDINGS[trial.ending]?.toLowerCase() ?? result}`;
    const input = Object.assign(element("input"), { type: "radio", name: group, title: label, ariaLabel: label });
    offer(input, side, trial);
    return element(`span.mark.${result}${trial.paired ? ".paired" : ""}`, SIGNS[result], input);
  }
  const view = element(
    "div.trials",
    element("span.quiet", SIDES[side]),
    element("span.marks", data[side].filter((trial) => !trial.paired).map(mark)),
    element("span.marks", data[side].filter((trial) => trial.paired).map(mark)),
    element("b", data.assertions[assertion][side]),
  );
  return Object.assign(view, { role: "radiogroup", ariaLabel: `${SIDES[side]} trials: ${data.assertions[assertion].text}` });
}

function causeView({ certainty, title, basis, hunks }) {
  const hunkView = ({ file, start, end, removed, added }) =>
    element(
      "figure.hunk",
      element("figcaption", `${file}:${start}${end > start ? `–${end}` : ""}`),
      element("pre", lines(removed).map((line) => element("del", line)), lines(added).map((line) => element("ins", line))),
    );
  return element(`div.cause.${certainty}`, element("p", element("b", title), " ", basis), hunks.map(hunkView));
}

function sideView(data, side, trial, other) {
  const title = element("h3", `${SIDES[side]} `, element("small", trial?.name));
  if (!trial) return element("article.side", element("header", title), element("p", "This version has no trial."));
  const part = (heading, ...content) => content.flat().some(Boolean) && [element("h4", heading), content];
  const facts = [trial.reused && "reused", ...(trial.usage ?? [])].filter(Boolean).join(" · ");
  const kept = trial.answer || trial.calls || trial.remarks || trial.files || trial.deleted || trial.problem;
  const view = element(
    "article.side",
    element("header", title, element("small", facts)),
    trial.ending !== "finished" && part(ENDINGS[trial.ending], element("pre", trial.problem)),
    part("Denied tools", trial.denied?.join(", ")),
    part("Tool calls", callsView(trial.calls ?? [], other?.calls ?? [])),
    part("Said along the way", trial.remarks?.map((remark) => element("pre.prose", remark))),
    part("Answer", trial.answer && answerView(trial.answer, other?.answer)),
    part("Files", trial.files?.map(fileView), trial.deleted?.map((path) => element("p", `Deleted ${path}`))),
    trial.omitted && element("p", `${trial.omitted} more tool calls, remarks or files are left out.`),
    !kept && element("p", "No transcript was kept."),
    part("Grades", trial.grades?.map(([passed, evidence], index) => gradeView(data.assertions[index], passed, evidence))),
    trial.folder && element("p", "Saved in ", element("code", trial.folder)),
  );
  return Object.assign(view, { tabIndex: 0, ariaLabel: `${SIDES[side]} transcript` });
}

/** The texts that the other side lacks; none if that is most of them, since bars would then say nothing. */
function lacking(texts, otherTexts) {
  const others = new Set(otherTexts);
  const written = texts.filter((text) => text.trim());
  const lacked = written.filter((text) => !others.has(text));
  return new Set(lacked.length * 2 > written.length ? [] : lacked);
}

function answerView(answer, otherAnswer) {
  const lacked = lacking(lines(answer), lines(otherAnswer));
  return element("pre.prose", lines(answer).map((line) => (lacked.has(line) ? element("mark.lacked", line) : `${line}\n`)));
}

function callsView(calls, otherCalls) {
  const key = ({ name, input }) => `${name}\n${input}`;
  const lacked = lacking(calls.map(key), otherCalls.map(key));
  return calls.map(({ name, input, result, failed }) => {
    const gist = lines(input)[0]?.replace(/^\w+: /, "");
    const summary = element("summary", element("b", name), failed && " (failed)", element("code", gist));
    summary.classList.toggle("lacked", lacked.has(key({ name, input })));
    return element("details", summary, input && element("pre", input), result && element("pre.quiet", result));
  });
}

function fileView({ path, size, text, image }) {
  const summary = element("summary", element("b", path), size && element("code", `${size.toLocaleString("en")} bytes`));
  const missing = element("p.quiet", size ? "Binary, or too large to show." : "Empty, or not kept with this result.");
  const picture = image && Object.assign(element("img"), { src: image, alt: path });
  return element("details", summary, picture || (text ? element("pre", text) : missing));
}

function gradeView(assertion, passed, evidence) {
  const sign = Object.assign(element(`span.badge.${passed ? "passed" : "failed"}`), { role: "img", ariaLabel: passed ? "passed" : "failed" });
  return element("div.grade", sign, assertion.text, evidence && element("span.quiet", ` — ${evidence}`));
}

for (const section of document.querySelectorAll(".cases")) {
  offerFilters(section, searchText);
  section.querySelectorAll(".case[open]").forEach((row, index) => buildCase(row, { showTranscripts: index === 0 }));
  for (const row of section.querySelectorAll(".case")) {
    row.addEventListener("toggle", () => buildCase(row, { showTranscripts: true }));
  }
}
