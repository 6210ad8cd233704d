// An old and a new trial, side by side.

const SIDES = { old: "Old", new: "New" };
const ENDINGS = { timeout: "Timed out", crashed: "Crashed", lost: "No verdict" };

function trialsSideBySide(data, picked, asSource) {
  const views = [sideView(data, "old", picked.old, picked.new, asSource), sideView(data, "new", picked.new, picked.old, asSource)];
  const [olds, news] = views.map((view) => [...view.querySelectorAll(".answer")]);
  if (olds.length && news.length) markChangedWords(olds, news);
  return views;
}

function sideView(data, side, trial, other, asSource) {
  const title = element("h3", `${SIDES[side]} `, element("small", trial?.name));
  if (!trial) return element("article.side", element("header", title), element("p", "This version has no trial."));
  const part = (heading, ...content) => content.flat().some(Boolean) && [element("h4", heading), content];
  const facts = [trial.reused && "reused", ...(trial.usage ?? [])].filter(Boolean).join(" · ");
  const link = Object.assign(element("a", "Link"), { href: trial.address, ariaLabel: `Link to ${side} ${trial.name}` });
  const kept = ["answer", "turns", "calls", "remarks", "files", "deleted", "problem"].some((name) => trial[name]);
  const turnView = ([message, answer], index) => part(`Turn ${index + 1}`, element("pre.prose.said", message), proseView(answer, asSource));
  const view = element(
    "article.side",
    element("header", title, element("small", facts, " ", link)),
    trial.ending !== "finished" && part(ENDINGS[trial.ending], element("pre", trial.problem)),
    part("Denied tools", trial.denied?.join(", ")),
    part("Grades", trial.grades?.map((grade, index) => gradeView(data, trial, index, grade))),
    part("Tool calls", callsView(trial.calls ?? [], other?.calls ?? [])),
    part("Said along the way", trial.remarks?.map((remark) => element("pre.prose", remark))),
    trial.turns?.map(turnView),
    part("Answer", trial.answer && proseView(trial.answer, asSource)),
    part("Files deleted", trial.deleted?.map((path) => element("p", path))),
    trial.omitted && element("p", `${trial.omitted} more tool calls, remarks or files are left out.`),
    !kept && element("p", "No transcript was kept."),
    trial.folder && element("p", "Saved in ", element("code", trial.folder)),
  );
  return Object.assign(view, { tabIndex: 0, ariaLabel: `${SIDES[side]} transcript` });
}

function callsView(calls, otherCalls) {
  const key = ({ name, input }) => `${name}\n${input}`;
  const shared = new Set(common(calls.map(key), otherCalls.map(key)).map(([at]) => at));
  return calls.map(({ name, input, result, failed }, at) => {
    const gist = lines(input)[0]?.replace(/^\w+: /, "");
    const summary = element("summary", element("b", name), failed && " (failed)", element("code", gist));
    summary.classList.toggle("lacked", !shared.has(at));
    return element("details", summary, input && element("pre", input), result && element("pre.quiet", result));
  });
}

function gradeView(data, trial, index, [passed, evidence, overruled]) {
  const { text, argument } = data.assertions[index];
  const sign = Object.assign(element(`span.badge.${passed ? "passed" : "failed"}`), { role: "img", ariaLabel: passed ? "passed" : "failed" });
  const view = element(
    "div.grade",
    sign,
    element("bdi", text),
    evidence && element("span.quiet", " — ", element("bdi", evidence)),
    overruled && element("b", " Overruled: ", element("bdi", overruled)),
  );
  if (!data.overrule || !trial.folder) return view;
  const command = `${data.overrule}/${trial.folder} ${argument} ${passed ? "fail" : "pass"} --reason "WHY"`;
  view.append(element("details.decide", element("summary", "Wrong grade?"), commandView(command)));
  return view;
}
