"""A skill whose rules are words in capitals, and a drafter that writes a case for each word that an edit changes."""

SKILL, SUITE = "skills/ship/SKILL.md", "skills/ship/evals/evals.json"
DRAFTER = """\
import json, re, sys
request = json.load(sys.stdin)
print(json.dumps(request), file=open(sys.argv[1], "a"))
guards = {each["text"]: each["id"] for each in request["assertions"]}
def case(part, word, is_new):
    meant = is_new or word in (request["intent"] or "")
    check = {"type": "contains" if is_new or not meant else "not_contains", "value": word}
    test = {"covered_by": guards[word]} if word in guards else {"prompt": "Do " + word.lower(), "assertions": [check]}
    return {"part": part["id"], "kind": "meant" if meant else "side_effect", "what": word, **test}
found = lambda text: set(re.findall("[A-Z]{4,}", text))
words = [(part, found(part["removed"]), found(part["added"])) for part in request["parts"]]
print(json.dumps({"cases": [case(part, word, word in new) for part, old, new in words for word in sorted(old ^ new)]}))
"""


def skill(*rules):
    return {SKILL: "---\nname: ship\ndescription: Use to ship.\n---\n" + "".join(f"\n- Say {each}\n" for each in rules)}


def suite(*words):
    checks = [{"type": "contains", "value": word, "text": word} for word in words]
    return {SUITE: {"evals": [{"id": 1, "prompt": "Ship.", "assertions": checks}]}}
