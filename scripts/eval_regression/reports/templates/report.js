// Builds a case's detail from the JSON of html.py, once the case is opened.

const SIGNS = { passed: "✓", failed: "✕", errored: "!" };
const CAUSES = JSON.parse(document.getElementById("causes").textContent);
const FINDINGS = ["REGRESSION", "SUSPECT", "INCONCLUSIVE", "ACCEPTED"];
const NOT_SEARCHED = ["html", "data", "image", "overrule", "accept", "folders", "ending", "status", "argument"];
const pickers = new WeakMap();
let radioGroups = 0;

function outcome(trial, assertion) {
  if (trial.ending !== "finished") return "errored";
  return trial.grades?.[assertion]?.[0] ? "passed" : "failed";
}

function addressOf(row) {
  return `#case=${encodeURIComponent(row.dataset.key)}`;
}

function readCase(row) {
  const data = JSON.parse(row.querySelector("script").textContent);
  data.address = addressOf(row);
  for (const side in SIDES) {
    data[side].forEach((trial, index) => {
      trial.name = `run ${index + 1}`;
      trial.address = `${data.address}&${side}=${index + 1}`;
      trial.folder = data.folders && `${data.folders[side]}/run-${index + 1}`;
    });
  }
  return data;
}

function searchText(row) {
  const texts = [row.querySelector(".name").textContent];
  (function collect(value) {
    if (typeof value === "string") texts.push(value);
    else if (value && typeof value === "object") for (const key in value) if (!NOT_SEARCHED.includes(key)) collect(value[key]);
  })(JSON.parse(row.querySelector("script").textContent));
  return texts.join("\n");
}

function buildCase(row, { showTranscripts }) {
  if (pickers.has(row)) return;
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
    shown.replaceChildren(element("div", element("div.sides", trialsSideBySide(data, picked, asSource)), filesView(data, picked)));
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
      line.textContent = printable(`${SIDES[side]} ${trial.name}: ${trial.grades?.[index]?.[1] ?? trial.problem ?? ""}`);
    });
    const view = shown.querySelectorAll(".side")[side === "old" ? 0 : 1];
    view.querySelectorAll(".grade")[assertion]?.classList.add("picked");
    view.scrollIntoView({ block: "nearest" });
    view.querySelector(".picked")?.scrollIntoView({ block: "nearest" });
    history.replaceState(null, "", trial.address);
  }

  function offer(input, side, trial, assertion) {
    marks.push({ input, side, trial });
    input.addEventListener("click", () => pick(side, trial, assertion));
  }

  pickers.set(row, (side, number) => data[side][number - 1] && pick(side, data[side][number - 1]));
  row.append(element("div.detail", contextView(data), assertionsView(data, offer), (picked.old || picked.new) && transcripts));
  show();
}

/** The two trials that best show what became of the gravest assertion. */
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
    (trial) => trial.paired === after?.paired,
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
  const link = Object.assign(element("a", "to this case"), { href: data.address });
  return element("dl.context", [...terms, ["Link", link]].map(([term, text]) => [element("dt", term), element("dd", text)]));
}

function assertionsView(data, offer) {
  const trials = [...data.old, ...data.new];
  const legend = element(
    "div.legend",
    element("span", element("span", "✓ passed\u2003✕ failed\u2003! no verdict")),
    element("span", trials.some((trial) => !trial.paired) && "First runs"),
    element("span", trials.some((trial) => trial.paired) && "Further runs"),
  );
  const rows = data.assertions.map(({ status, text, evidence, cause, confirmed, accept }, index) => {
    const words = status[0] + status.slice(1).toLowerCase().replace("_", " ");
    const sharedWithNext = cause === data.assertions[index + 1]?.cause;
    const claim = element(
      "div.claim",
      element("p", text),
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
    const label = `${SIDES[side]}, ${trial.name}: ${ENDINGS[trial.ending]?.toLowerCase() ?? result}`;
    const input = Object.assign(element("input"), { type: "radio", name: group, title: label, ariaLabel: label });
    offer(input, side, trial, assertion);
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

function followLink() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const row = [...document.querySelectorAll(".case")].find(({ dataset }) => dataset.key === wanted.get("case"));
  if (!row) return;
  Object.assign(row, { hidden: false, open: true });
  buildCase(row, { showTranscripts: true });
  row.scrollIntoView();
  for (const side in SIDES) if (wanted.has(side)) pickers.get(row)(side, Number(wanted.get(side)));
}

/** Paper cannot be clicked, so the findings are opened for it, and closed again afterwards. */
function openFindings() {
  const findings = [...document.querySelectorAll(".case")].filter(({ dataset }) => FINDINGS.includes(dataset.status));
  for (const row of findings) buildCase(row, { showTranscripts: false });
  const parts = [...findings, ...findings.flatMap((row) => [...row.querySelectorAll(".transcripts")])];
  const closed = [...parts, ...document.querySelectorAll(".notice details")].filter(({ open }) => !open);
  for (const part of closed) part.open = true;
  addEventListener("afterprint", () => closed.forEach((part) => (part.open = false)), { once: true });
}

for (const section of document.querySelectorAll(".cases")) {
  offerFilters(section, searchText);
  section.querySelectorAll(".case[open]").forEach((row, index) => buildCase(row, { showTranscripts: index === 0 }));
  for (const row of section.querySelectorAll(".case")) {
    row.addEventListener("toggle", () => buildCase(row, { showTranscripts: true }));
  }
}
addEventListener("hashchange", followLink);
addEventListener("beforeprint", openFindings);
matchMedia("print").addEventListener("change", ({ matches }) => matches && openFindings());
followLink();
