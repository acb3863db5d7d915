import json

import jsonschema
import pytest
import yaml

from briefgate.config.documents import bundled_rules
from briefgate.features.checks.audit import audit_checks
from briefgate.features.checks.loader import CheckEntry, load_checks
from tests.workspace.paths.project import AGENTS
from tests.workspace.projects.building import write

GOOD = "- name: good\n  say: Prefer the café's own client.\n  forbid: x\n"


@pytest.mark.parametrize(
    ("lines", "line", "words"),
    [
        ("forbidd: x", 6, "Did you mean `forbid`?"),
        ("forbid: '(x'", 6, "missing )"),
        ("forbid: '(?!x)'", 6, "no lookaround"),
        ("forbid: ''", 6, "`forbid` is empty"),
        ("forbid: ‘x’", 6, "curly quotes"),
        ('forbid: "x\\b"', 6, "backspace"),
        ('forbid: "\\s"', 6, "single quotes"),
        ("forbid: x\n  files: **/*.py", 7, "single quotes"),
        ("forbid: x\n  files: 'a/['", 7, "never closed"),
        ("forbid: x\n  files: '[z-a]'", 7, "not a valid glob"),
        ("protect: 'gen\\**'", 6, "backslash"),
        ("protect: ../gen", 6, "leaves this folder"),
        ("protect: gen\n  unless: x", 7, "does not go with"),
        ("forbid: x\n  level: warn", 7, "block, remind"),
        ("forbid: x\n  before: commit", 7, "only with `run` and `with`"),
        ("run: x\n  before: [merge]", 7, "commit, finish, push"),
        ("forbid: x\n  forbid: y", 7, "given twice"),
        ("forbid: x\n  protect: y", 4, "exactly one"),
        ("files: x", 4, "exactly one"),
    ],
)
def test_a_wrong_check_is_named_by_line_and_the_others_apply(lines, line, words):
    text = f"{GOOD}- name: bad\n  say: No.\n  {lines}\n{GOOD.replace('good', 'last')}"
    file = load_checks("src", text.encode())
    assert [check.name for check in file.checks] == ["good", "last"]
    (problem,) = file.problems
    assert (problem.file, problem.line) == ("src/_CHECKS.yaml", line)
    assert words in problem.message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it(encoding):
    file = load_checks("", GOOD.replace("\n", "\r\n").encode(encoding))
    assert not file.problems and file.checks[0].say == "Prefer the café's own client."


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"checks: []", "must be a list"),
        (b"- just words", "Expected keys and values"),
        (b"- {name: a, forbid: x}", "`say`"),
        (b"[" * 100_000, "nest"),
        (b"#" * 300_000, "larger than"),
        (bytes(range(256)), "binary"),
        ((GOOD * 2).encode(), "has that name"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_list_of_checks(data, words):
    (problem,) = load_checks("", data).problems
    assert words in problem.message


def test_an_empty_file_has_no_checks_and_no_problem():
    for data in (b"", b"# none yet\n"):
        file = load_checks("", data)
        assert (file.checks, file.problems) == ([], [])


EXAMPLES = """
- {name: f, say: x, forbid: '^a', unless: ok, examples: {bad: ["b\\na"], good: [a ok, ba]}}
- {name: p, say: x, protect: gen/**, examples: {bad: [gen/a], good: [src/gen/a]}}
- {name: c, say: x, command: '^pip ', examples: {bad: [ls; pip list], good: ["echo 'pip x'"]}}
- {name: t, say: x, tool: 'issue$', unless: '"team"', examples: {bad: [new_issue, {a: 1}], good: [ls, 'new_issue {"team": 1}']}}
- {name: r, say: x, run: '^make lint', before: commit, examples: {bad: [make], good: [make lint | tail]}}
- {name: w, say: x, files: [a/**], with: t/**, level: block, examples: {bad: [a/x], good: [[a/x, t/x], b]}}
"""  # noqa: E501


def test_examples_are_tried(open_projects, tmp_path):
    swapped = EXAMPLES.replace("bad:", "tmp:").replace("good:", "bad:").replace("tmp:", "good:")
    files = {"right/_CHECKS.yaml": EXAMPLES, "wrong/_CHECKS.yaml": swapped, "_CHECKS.yml": ""}
    tree = open_projects(shop=write(tmp_path / "shop", files)).named("shop").tree()
    misnamed, *problems = audit_checks(tree, AGENTS.general)
    assert str(misnamed) == "_CHECKS.yml, line 1: it is not read; name it _CHECKS.yaml"
    assert {problem.file for problem in problems} == {"wrong/_CHECKS.yaml"}
    assert [problem.line for problem in problems] == [2] * 3 + [3, 3, 4, 4] + [5] * 4 + [
        6,
        6,
        7,
        7,
        7,
    ]


def test_the_schema_agrees_with_the_loader():
    schema = json.loads((bundled_rules() / "checks.schema.json").read_text())
    assert set(schema["items"]["properties"]) == set(CheckEntry.__struct_encode_fields__)
    validator = jsonschema.Draft7Validator(schema)
    validator.validate(yaml.safe_load(EXAMPLES))
    for wrong in ({}, {"forbid": "x", "run": "x"}, {"forbid": "x", "before": "push"}):
        checks = [{"name": "a", "say": "b", **wrong}]
        assert not validator.is_valid(checks)
        assert load_checks("", json.dumps(checks).encode()).problems


@pytest.mark.parametrize("base", ["", "||||||| base\n  forbid: old\n"])
def test_a_merge_conflict_is_named_and_the_checks_of_both_sides_apply(base):
    text = (
        "- name: above\n  say: A.\n  forbid: a\n"
        "<<<<<<< HEAD\n- name: both\n  say: Ours.\n  forbid: b\n"
        f"{base}=======\n- name: both\n  say: Theirs.\n  forbid: b\n"
        "- {name: theirs, say: T., forbid: t}\n>>>>>>> topic\n- {name: below, say: B., forbid: c}\n"
    )
    file = load_checks("", text.encode())
    says = {check.name: check.say for check in file.checks}
    assert says == {"above": "A.", "both": "Ours.", "theirs": "T.", "below": "B."}
    assert list(map(str, file.problems)) == [
        "_CHECKS.yaml, line 4: this is a merge conflict; resolve it"
    ]


def offending(keys, after, before=""):
    file = load_checks("", f"- {{name: a, say: A., {keys}}}".encode())
    assert not file.problems
    return [firing.line for firing in file.forbidden("a.py", before, after)]


@pytest.mark.parametrize(
    ("pattern", "text", "lines"),
    [
        (r"\bпароль\b", "мой пароль тут\nпарольный\nбеспароль\nпароль", [1, 4]),
        (r"\bcafé\b *=", "café=1\ncafés = 1\nécafé = 1\n café = 1", [1, 4]),
        (r"\b(кот|кота|cat)\b", "кота\nкотик\ncat\ncaté", [1, 3]),
        (r"имя_\w+ =|[\w.]ё\W", "имя_кота =\nимя_ =\nеё.\nеёж", [1, 3]),
        (r"é\\b", "é\\b\né ", [1]),
    ],
)
def test_words_of_any_script_have_boundaries(pattern, text, lines):
    assert offending(f"forbid: '{pattern}'", text) == lines


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("", "// SAFETY: a\nunsafe {}\n\nunsafe {}", [4]),
        ("", "unsafe {} // SAFETY: a\nunsafe {}", [2]),
        ("", "unsafe {}\n// SAFETY: a", [1]),
        ("// SAFETY: a\nx", "// SAFETY: a\nunsafe {}", []),
        ("// SAFETY: a\nunsafe {}", "unsafe {}", [1]),
        ("unsafe { a }", "unsafe { b }\n    unsafe { a }", [1]),
        ("unsafe { a }", "unsafe { b }", []),
    ],
)
def test_unless_excuses_one_match(before, after, lines):
    assert offending("forbid: unsafe, unless: SAFETY", after, before) == lines


@pytest.mark.parametrize(
    ("branch", "applies"),
    [
        ("main", ["main"]),
        ("[main, 'release/*']", ["main", "release/1.0"]),
        ("['*', '!main']", ["release/1.0", "topic"]),
        ("'!main'", ["release/1.0", "topic"]),
    ],
)
def test_branch_is_a_glob_or_a_list(branch, applies):
    text = f"- {{name: a, say: A., command: a, branch: {branch}}}"
    (check,) = load_checks("", text.encode()).checks
    assert list(filter(check.applies_on, ["main", "release/1.0", "topic"])) == applies


@pytest.mark.parametrize("key", ["by: make", "on: create"])
def test_by_and_on_go_only_with_protect(key):
    text = f"- {{name: a, say: A., protect: a, {key}}}\n- {{name: b, say: B., forbid: b, {key}}}"
    file = load_checks("", text.encode())
    assert list(file.named) == ["a"]
    assert "goes only with `protect`" in file.problems[0].message
