// An old and a new trial, side by side.

const SIDES = { old: "Old", new: "New" };
const ENDINGS = { timeout: "Timed out", crashed: "Crashed", lost: "No verdict" };

function trialsSideBySide(data, picked, asSource) {
  const pair = data.pairs[`${picked.old?.index} ${picked.new?.index}`];
  const views = Object.keys(SIDES).map((side) => sideView(data, side, picked, pair ?? {}, asSource));
  const unmarked = !pair && picked.old && picked.new && "The page has no room to mark what differs between these two trials.";
  return [unmarked && element("p.half.quiet", unmarked), element("div.sides", views)];
}

function sideView(data, side, picked, pair, asSource) {
  const [trial, column] = [picked[side], side === "old" ? 0 : 1];
  const title = element("h3", `${SIDES[side]} `, element("small", trial?.name));
  if (!trial) return element("article.side", element("header", title), element("p", "This version has no trial."));
  const { messages = [], answers = [], calls = [], grades = [] } = trial;
  const part = (heading, ...content) => content.flat().some(Boolean) && [element("h4", heading), content];
  const facts = [trial.reused && "reused", ...(trial.usage ?? [])].filter(Boolean).join(" · ");
  const link = Object.assign(element("a", "Link"), { href: addressOf(data, picked), ariaLabel: "Link to these two trials" });
  const kept = ["answers", "calls", "remarks", "files", "deleted", "problem"].some((name) => trial[name]);

  // Turn 0 stands for what belongs to no turn, or to one that never came.
  const turnOf = ({ turn }) => (turn <= messages.length && turn) || 0;
  const isLacked = (at) => pair.calls?.some((change) => change[2 * column] <= at && at < change[2 * column + 1]);
  const callsOf = (turn) => calls.map((call, at) => call.turn === turn && callView(call, isLacked(at)));
  const gradesOf = (turn) => grades.map((grade, at) => turnOf(data.assertions[at]) === turn && gradeView(data, trial, at, grade));
  const spans = (!asSource && pair.html) || pair.source;
  const answerView = (at) => answers[at] && marked(proseView(answers[at], asSource), spans?.[at]?.[column], side);
  const turnView = (message, at) =>
    element("section.turn", part(`Turn ${at + 1}`, gradesOf(at + 1), element("pre.prose.said", message), callsOf(at + 1), answerView(at)));

  const view = element(
    "article.side",
    element("header", title, element("small", facts, " ", link)),
    trial.ending !== "finished" && part(ENDINGS[trial.ending], element("pre", trial.problem)),
    part("Denied tools", trial.denied?.join(", ")),
    part("Grades", gradesOf(0)),
    messages.map(turnView),
    part("Tool calls", callsOf(0)),
    part("Said along the way", trial.remarks?.map((remark) => element("pre.prose", remark))),
    !messages.length && part("Answer", answerView(0)),
    part("Files deleted", trial.deleted?.map((path) => element("p", path))),
    trial.omitted && element("p", `${trial.omitted} more tool calls, remarks or files are left out.`),
    !kept && element("p", "No transcript was kept."),
    trial.folder && element("p", "Saved in ", element("code", trial.folder)),
  );
  return Object.assign(view, { tabIndex: 0, ariaLabel: `${SIDES[side]} transcript` });
}

function callView({ name, input, result, failed }, isLacked) {
  const gist = lines(input)[0]?.replace(/^\w+: /, "");
  const summary = element(`summary${isLacked ? ".lacked" : ""}`, element("b", name), failed && " (failed)", element("code", gist));
  return element("details.call", summary, input && element("pre", input), result && element("pre.quiet", result));
}

function claimView({ turn, text }) {
  return element("p", turn && lead(`Turn ${turn}: `), text);
}

function gradeView(data, trial, index, [passed, evidence, overruled]) {
  const { argument } = data.assertions[index];
  const sign = Object.assign(element(`span.badge.${passed ? "passed" : "failed"}`), { role: "img", ariaLabel: passed ? "passed" : "failed" });
  const [grade, reason] = [`${argument} ${passed ? "fail" : "pass"}`, '--reason "WHY"'];
  const rest = /^'?-/.test(argument) ? `${reason} -- ${grade}` : `${grade} ${reason}`;
  const command = (folder) => commandView(`${data.overrule}/${folder} ${rest}`);
  const commands = () => [command(trial.folder), element("p.quiet", "For all trials of this version:"), command(trial.folder.replace(/\/[^/]*$/, ""))];
  const view = element(
    "div.grade",
    sign,
    claimView(data.assertions[index]),
    evidence && element("p.quiet", overruled ? element("s", evidence) : evidence),
    overruled && element("p", lead("Overruled: "), overruled),
    data.overrule && trial.folder && element("details.decide", element("summary", "Wrong grade?"), commands()),
  );
  view.dataset.assertion = index;
  return view;
}
