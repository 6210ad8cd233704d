// Builds a case's detail from the JSON of html.py, once the case is opened.

const SIGNS = { passed: "✓", failed: "✕", errored: "!" };
const CAUSES = JSON.parse(document.getElementById("causes").textContent);
const FINDINGS = ["REGRESSION", "SUSPECT", "INCONCLUSIVE", "ACCEPTED"];
const pickers = new WeakMap();
let radioGroups = 0;

function outcome(trial, assertion) {
  if (trial.ending !== "finished") return "errored";
  return trial.grades?.[assertion]?.[0] ? "passed" : "failed";
}

function addressOf(data, picked = {}) {
  const trials = Object.keys(SIDES).map((side) => (picked[side] ? `&${side}=${picked[side].index + 1}` : ""));
  return `#case=${encodeURIComponent(data.key)}${trials.join("")}`;
}

function readCase(row) {
  const data = { ...JSON.parse(row.querySelector("script").textContent), key: row.dataset.key };
  for (const side in SIDES) {
    data[side].forEach((trial, index) => {
      Object.assign(trial, { index, name: `run ${index + 1}`, folder: data.folders && `${data.folders[side]}/run-${index + 1}` });
    });
  }
  return data;
}

function trialText(data, { problem, denied, grades = [], messages, answers = [], remarks, calls = [], files = {}, deleted }) {
  const texts = [
    [problem, denied, messages, remarks, deleted],
    grades.map(([, ...reasons]) => reasons),
    answers.map(({ source }) => source),
    calls.map(({ name, input, result }) => [name, input, result]),
    Object.entries(files).map(([path, position]) => [path, Object.values(data.contents[position].lines)]),
  ];
  return texts.flat(Infinity).join("\n");
}

function searchText(row) {
  const data = readCase(row);
  const claims = data.assertions.flatMap(({ text, evidence }) => [text, evidence]);
  const trials = [...data.old, ...data.new].map((trial) => trialText(data, trial));
  return [row.querySelector(".name").textContent, data.id, data.prompt, data.explanation, ...data.tags, ...claims, ...trials].join("\n");
}

/** Returns how to show other trials of the case. */
function buildCase(row, { showTranscripts }) {
  if (pickers.has(row)) return pickers.get(row);
  const data = readCase(row);
  const picked = tellingTrials(data);
  const marks = [];
  const shown = element("div");
  let asSource = false;

  const source = button("Show source", (node) => {
    asSource = !asSource;
    node.textContent = asSource ? "Show formatted" : "Show source";
    show();
  });
  const jump = button("First difference", () => {
    for (const side of shown.querySelectorAll(".side")) side.querySelector("mark")?.scrollIntoView({ block: "center" });
  });
  const hint = element("small", "Pick a mark above to see its trial. Words that differ are marked.");
  const transcripts = element("details.transcripts", element("summary", "Transcripts", hint), element("div.actions", jump, source), shown);
  transcripts.open = showTranscripts;

  function show() {
    for (const { input, side, trial } of marks) input.checked = picked[side] === trial;
    shown.replaceChildren(element("div", trialsSideBySide(data, picked, asSource), filesView(data, picked)));
    jump.disabled = !shown.querySelector(".side mark");
  }

  function pick(side, trial, assertion) {
    const other = side === "old" ? "new" : "old";
    const fresh = (name) => data[name].filter(({ paired }) => paired);
    picked[side] = trial;
    picked[other] = fresh(other)[fresh(side).indexOf(trial)] ?? picked[other];
    transcripts.open = true;
    show();
    row.querySelectorAll(".evidence").forEach((line, index) => {
      const [, evidence = trial.problem, overruled] = trial.grades?.[index] ?? [];
      const name = `${SIDES[side]} ${trial.name}${overruled ? ", overruled" : ""}: `;
      line.replaceChildren(lead(name), printable(overruled || evidence || ""));
    });
    const views = shown.querySelectorAll(".side");
    const [view, beside] = side === "old" ? views : [...views].reverse();
    const placeIn = (each) => each.querySelector(`[data-assertion="${assertion}"]`);
    placeIn(view)?.classList.add("picked");
    for (const each of [beside, view]) scrollWithin(each, placeIn(each)?.closest(".turn") ?? placeIn(each));
    view.scrollIntoView({ block: "nearest" });
    placeIn(view)?.scrollIntoView({ block: "nearest" });
    history.replaceState(null, "", addressOf(data, picked));
  }

  function offer(input, side, trial, assertion) {
    marks.push({ input, side, trial });
    input.addEventListener("click", () => pick(side, trial, assertion));
  }

  function showNumbered(numbers) {
    for (const side in SIDES) picked[side] = data[side][numbers.get(side) - 1] ?? picked[side];
    transcripts.open = true;
    show();
  }

  /** On each side, the trial that holds the most of the words, opened at the first of them. */
  function showMatching(words) {
    const score = (text) => words.filter((word) => text.toLowerCase().includes(word)).length;
    const better = (kept, trial) => (score(trialText(data, trial)) > score(trialText(data, kept)) ? trial : kept);
    for (const side in SIDES) picked[side] = data[side].reduce(better, picked[side]);
    show();
    for (const part of shown.querySelectorAll(".call, .file")) part.open ||= score(part.textContent) === words.length;
    transcripts.open = true;
    for (const view of shown.querySelectorAll(".side")) {
      scrollWithin(view, [...view.querySelectorAll("p, li, pre")].find((part) => score(part.textContent)));
    }
  }

  pickers.set(row, { showNumbered, showMatching });
  row.append(element("div.detail", contextView(data), assertionsView(data, offer), (picked.old || picked.new) && transcripts));
  show();
  return pickers.get(row);
}

/** Brings a part to the top of a transcript, below its header, and leaves the page where it is. */
function scrollWithin(view, part) {
  if (part) view.scrollTop += part.getBoundingClientRect().top - view.firstChild.getBoundingClientRect().bottom - 4;
}

/** The two trials that best show what became of the gravest assertion. */
function tellingTrials(data) {
  const gained = ["IMPROVEMENT", "STABLE_PASS"].includes(data.assertions[0]?.status);
  const passed = (trial) => outcome(trial, 0) === "passed";
  const after = best(data.new, [
    (trial) => (trial.ending !== "finished") === data.stoppedFinishing,
    (trial) => passed(trial) === gained,
    (trial) => trial.paired,
    (trial) => data.old.some(({ index }) => data.pairs[`${index} ${trial.index}`]),
  ]);
  const before = best(data.old, [
    (trial) => trial.ending === "finished",
    (trial) => passed(trial) !== gained,
    (trial) => trial.paired === after?.paired,
    (trial) => data.pairs[`${trial.index} ${after?.index}`],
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
  const link = Object.assign(element("a", "to this case"), { href: addressOf(data) });
  return element("dl.context", [...terms, ["Link", link]].map(([term, text]) => [element("dt", term), element("dd", text)]));
}

function assertionsView(data, offer) {
  const trials = [...data.old, ...data.new];
  const isOverruled = trials.some(({ grades }) => grades?.some((grade) => grade[2]));
  const legend = element(
    "div.legend",
    element("span", element("span", "✓ passed\u2003✕ failed\u2003! no verdict", isOverruled && "\u2003✎ overruled")),
    element("span", trials.some((trial) => !trial.paired) && "First runs"),
    element("span", trials.some((trial) => trial.paired) && "Further runs"),
  );
  const rows = data.assertions.map(({ status, evidence, cause, confirmed, accept }, index) => {
    const words = status[0] + status.slice(1).toLowerCase().replace("_", " ");
    const sharedWithNext = cause === data.assertions[index + 1]?.cause;
    const claim = element(
      "div.claim",
      claimView(data.assertions[index]),
      element("p.evidence", evidence !== data.explanation && evidence),
      status === "IMPROVEMENT" && element("p", confirmed ? "Further runs bore this out." : "Unconfirmed: this may be chance."),
      accept && element("details.decide", element("summary", "Is this change meant?"), commandView(accept)),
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
    const overruled = trial.grades?.[assertion]?.[2];
    const label = `${SIDES[side]}, ${trial.name}: ${ENDINGS[trial.ending]?.toLowerCase() ?? result}${overruled ? ", overruled" : ""}`;
    const input = Object.assign(element("input"), { type: "radio", name: group, title: label, ariaLabel: label });
    offer(input, side, trial, assertion);
    return element(`span.mark.${result}${trial.paired ? ".paired" : ""}${overruled ? ".overruled" : ""}`, SIGNS[result], input);
  }
  const view = element(
    "div.trials",
    element("span.quiet", SIDES[side]),
    element("span.marks", data[side].filter((trial) => !trial.paired).map(mark)),
    element("span.marks", data[side].filter((trial) => trial.paired).map(mark)),
    element("b", data.assertions[assertion][side]),
  );
  return Object.assign(view, { role: "radiogroup", ariaLabel: `${SIDES[side]} trials: ${claimView(data.assertions[assertion]).textContent}` });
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

function followLink() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const row = [...document.querySelectorAll(".case")].find(({ dataset }) => dataset.key === wanted.get("case"));
  if (!row) return;
  Object.assign(row, { hidden: false, open: true });
  buildCase(row, { showTranscripts: true }).showNumbered(wanted);
  row.scrollIntoView();
}

/** Paper cannot be clicked, so the findings are opened for it, and closed again afterwards. */
function openFindings() {
  const findings = [...document.querySelectorAll(".case")].filter(({ dataset }) => FINDINGS.includes(dataset.status));
  for (const row of findings) buildCase(row, { showTranscripts: false });
  const parts = document.querySelectorAll(".transcripts, .call, .rest");
  const closed = [...findings, ...parts].filter(({ open }) => !open);
  for (const part of closed) part.open = true;
  addEventListener("afterprint", () => closed.forEach((part) => (part.open = false)), { once: true });
}

for (const section of document.querySelectorAll(".cases")) {
  const search = section.querySelector("[type=search]");
  function followSearch(row) {
    const words = wordsOf(search);
    const picker = row.open && !row.hidden && buildCase(row, { showTranscripts: true });
    if (picker && words.length && !matchMedia("print").matches) picker.showMatching(words);
  }
  offerFilters(section, searchText);
  section.querySelectorAll(".case[open]").forEach((row, index) => buildCase(row, { showTranscripts: index === 0 }));
  search.addEventListener("input", () => section.querySelectorAll(".case[open]").forEach(followSearch));
  for (const row of section.querySelectorAll(".case")) row.addEventListener("toggle", () => followSearch(row));
}
for (const code of document.querySelectorAll("code.copy")) code.replaceWith(commandView(code.textContent));
addEventListener("hashchange", followLink);
addEventListener("beforeprint", openFindings);
matchMedia("print").addEventListener("change", ({ matches }) => matches && openFindings());
followLink();
