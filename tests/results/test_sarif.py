from eval_regression.results.sarif import Finding, Rule, sarif_log

RULE = Rule("BROKE", "error", "Something broke.")


def test_findings_share_their_rule_and_point_at_their_lines():
    [run] = sarif_log("tool", [Finding(RULE, "one", "my skill/é#.md", 3, 5), Finding(RULE, "two", "b", 0)])["runs"]

    places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["BROKE"]
    assert places[0]["artifactLocation"]["uri"] == "my%20skill/%C3%A9%23.md"
    assert [place["region"] for place in places] == [{"startLine": 3, "endLine": 5}, {"startLine": 1, "endLine": 1}]


def test_a_message_makes_no_link_and_no_placeholder():
    [run] = sarif_log("tool", [Finding(RULE, "[click](page.html) {0}", "a")])["runs"]

    assert run["results"][0]["message"]["text"] == r"\[click\](page.html) {{0}}"
