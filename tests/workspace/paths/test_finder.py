"""What must hold for any input."""

import json
import posixpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from briefgate.workspace.paths.frame import Frame
from tests.workspace.paths.project import FILES, ROOT, WINDOWS, finder, marked

FRAGMENTS = [
    *FILES[:12],
    *"\n\t\0\\/.~*?:@#$%&|;<>(){}[]'\"`=,-! 文\ud800\ue000\ue001\U0010ffff",
    *("../", "..\\", "//", "C:\\", "file://", ROOT, f"{ROOT}-old/", "%2e%2e/", "src", "$x", "x="),
    *("cd ", "cat ", "rm ", "sed -i ", "git ", "cp ", "find ", "bash -c ", "for x in ", "; do "),
    *("<<E\n", "\nE\n", "$(", "${", "@'\n", "Set-Content ", "python -c ", "open('", " -- ", "-C "),
    *(
        "```",
        "```sh\n",
        "\n--- ",
        "\n+++ ",
        "*** Begin Patch\n",
        "*** Add File: ",
        "<<<<<<< SEARCH",
    ),
    *("<write_file>", "<path>", "</path>", "<system-reminder>\n", "\\u{", "\\x", ".map(", ".join("),
    *("tools.exec_command({cmd:", "tools.apply_patch(", "const x = ", " of ", "String.raw"),
    *("foreach (", "[IO.File]::Copy(", "$x = ", " | % {", "Join-Path ", "tar ", "$((", "<<-"),
    *("Path(", ".open(", "for p in ", "f'{", "mode=", "require(", ".forEach(", "'''"),
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=25).map("".join)
keys = st.sampled_from(["path", "command", "commands", "workdir", "glob", "input", "name", "args"])
values = st.recursive(
    texts | st.none() | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)
frames = st.sampled_from([Frame(ROOT, f"{ROOT}/src"), WINDOWS, Frame("", ""), Frame("/", "/")])
TOOLS = ["Bash", "exec", "Write", "Read", "apply_patch", "tool_call", "editor", "anything"]


def everywhere(text, frame=None):
    find = finder(frame=frame)
    yield from find.in_prompt(text)
    yield from find.in_reply(text)
    for name in ("Bash", "exec", "apply_patch"):
        yield from find.in_call(name, text)
    yield from find.in_call("Write", json.dumps({"path": text}))
    for program in ("python", "pwsh"):
        yield from find.in_call("Bash", f"{program} <<'THE END'\n{text}")


def assert_inside(references):
    for reference in references:
        path = reference.path
        assert path == "" or posixpath.normpath(f"/{path}") == f"/{path}"
        assert not path.startswith("/") and "\0" not in path and "\\" not in path
        path.encode()


@settings(max_examples=600)
@given(texts, frames)
def test_no_text_raises_or_leads_outside_the_root(text, frame):
    assert_inside(everywhere(text, frame))


@settings(max_examples=300)
@given(st.sampled_from(TOOLS), values, frames, st.integers(0, 200))
def test_no_call_raises_or_leads_outside_the_root(name, arguments, frame, cut):
    text, find = json.dumps(arguments), finder(frame=frame)
    assert_inside(find.in_call(name, text))
    assert_inside(find.in_call(name, text[:cut]))
    assert_inside(find.writes_so_far(name, text[:cut]) or [])


@given(texts, values)
def test_prompts_and_reading_tools_never_write(text, arguments):
    references = finder().in_prompt(text) + finder().in_call("read", json.dumps(arguments))
    assert not any(reference.write for reference in references)


@given(st.sampled_from(["Write", "Edit", "editor"]), st.sampled_from(FILES), texts, st.data())
def test_an_early_answer_is_the_final_answer(name, path, content, data):
    members = [("file_path", path), ("content", content), ("command", "create")]
    text = json.dumps(dict(data.draw(st.permutations(members[: 2 + (name == "editor")]))))
    early = finder().writes_so_far(name, text[: data.draw(st.integers(0, len(text)))])
    assert early in (None, finder().in_call(name, text))


@given(st.lists(st.sampled_from(["..", ".", "", "src", "shop", "shop2", "dev"]), max_size=8))
def test_a_path_is_inside_exactly_when_it_leads_there(parts):
    full = posixpath.normpath("/".join([ROOT, *parts]))
    expected = full[len(ROOT) + 1 :] if f"{full}/".startswith(f"{ROOT}/") else None
    assert Frame(ROOT, ROOT).inside("/".join([".", *parts])) == expected


def test_a_path_is_spelled_as_the_client_spells_its_root():
    assert Frame(ROOT, ROOT).spell("a/b.md") == f"{ROOT}/a/b.md"
    assert WINDOWS.spell("a/b.md") == "C:\\Users\\dev\\Shop\\a\\b.md"
    assert Frame("", "").spell("a/b.md") == "a/b.md"
    assert Frame(ROOT, "/link/src", ("/link",)).inside("api") == "src/api"


# Quadratic work on any of these would outlast the suite's timeout.
@pytest.mark.parametrize(
    "unit",
    [
        "a/",
        "a@",
        "a|",
        "$(",
        "a=(",
        "[",
        '{"a":',
        "cat <<A ",
        "<a_b><c>",
        "```\n",
        "a.b ",
        "{\U0010ffff",
        '"$(<<A\n',
        "\\'",
        ";if (",
        "a=[a,a];",
        "for ",
        "Join-Path (",
        "$a=$a,$a;",
    ],
)
@pytest.mark.slow
def test_a_long_repetition_ends(unit):
    size = 2_000_000 if unit == "a/" else 100_000
    assert_inside(everywhere(unit * (size // len(unit))))


@pytest.mark.parametrize("length", range(1000, 1030, 3))
def test_a_delimiter_that_would_overflow_the_parser_is_kept_from_it(length):
    assert finder().in_call("Bash", f"ls docs/a.md; cat <<{'E' * length}\nx")


def test_constants_of_constants_do_not_explode():
    script = "a = 'ls docs/a.md ';" + "a = a + a; b = [b, b];" * 200 + "tools.bash({cmd: [a, b]})"
    assert_inside(finder().in_call("exec", script))
    assert_inside(finder().in_call("Bash", "a=docs/a.md;" + 'a="$a$a";' * 200 + "cat $a"))


def test_a_hundred_thousand_paths_are_all_found():
    text = " ".join(f"src/api/f{number}.py" for number in range(100_000))
    assert len(finder().in_prompt(text)) == 100_000
    assert len(finder().in_call("Bash", f"touch {text}")) == 100_000


@pytest.mark.parametrize("root", ["/c/w/shop", "/mnt/c/w/shop"])
def test_a_drive_path_is_inside_a_root_that_a_shell_spelled(root):
    frame = Frame(root, f"{root}/src")
    assert frame.inside("C:\\W\\shop\\src\\h.py") == "src/h.py"
    assert [frame.inside(path) for path in ("D:\\w\\shop\\a", "C:\\w\\shop2\\a")] == [None, None]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/Users/dev/code/shop/src/api/h.py", ["src/api/h.py"]),
        ("C:\\Users\\dev\\shop\\src\\api\\new\\x.py", ["src/api/new/x.py"]),
        ("~/shop/docs/a.md", ["docs/a.md"]),
        ("/home/dev/src/shop/go/main.go", ["go/main.go"]),
        ("/home/dev/other/README.md", []),
        ("/home/dev/other/src/main.c", []),
        ("/etc/hosts.conf", []),
        ("/usr/lib/python3/site-packages/x/billing/invoice.py", []),
        ("../other/src/api/h.py", []),
    ],
)
def test_with_no_known_root_a_full_path_is_placed_by_its_tail(path, expected):
    rootless = finder(frame=Frame("", ""))
    assert marked(rootless.in_call("read_file", json.dumps({"path": path}))) == expected
    assert marked(rootless.in_prompt(f"Look at {path} first.")) == expected
