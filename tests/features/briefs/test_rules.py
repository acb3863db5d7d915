import json

import pytest

from briefgate.config.settings import BriefSettings
from briefgate.features.briefs.search import Briefs
from tests.workspace.projects.building import FORMATS, Link, write

EVERY = BriefSettings(formats=tuple(FORMATS.formats))


@pytest.fixture
def told(make_tree):
    """Builds a tree. The result gives the texts for a path, or for every conversation."""

    def build(files, settings=EVERY):
        tree, briefs = make_tree(files), Briefs(FORMATS)

        def ask(path=None):
            found = briefs.always(tree, settings)
            found = found if path is None else briefs.for_path(tree, path, settings)
            for brief in found.briefs:
                assert briefs.get(tree, brief.path).version == brief.version
            ask.skipped = [f"{skip.what} {skip.why}" for skip in found.skipped]
            return [brief.text for brief in found.briefs]

        return ask

    return build


def rule(front_matter, text):
    return f"---\n{front_matter}\n---\n{text}\n"


def test_other_formats_are_off_by_default(told):
    assert told({"AGENTS.md": "a", "CLAUDE.md": "c"}, BriefSettings())("x.py") == []


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md", "GEMINI.md"])
def test_folder_files_add_up_from_the_root(told, name):
    ask = told({name: "root", f"a/{name}": "a", f"a/b/{name}": "b", f"c/{name}": "c"})
    assert (ask(), ask("a/b/x.py")) == (["root"], ["root", "a", "b"])


def test_an_override_replaces_agents_md_unless_empty(told):
    files = {"AGENTS.md": "plain", "AGENTS.override.md": "override"}
    assert told(files)() == ["override"]
    assert told(files | {"AGENTS.override.md": ""})() == ["plain"]


@pytest.mark.parametrize("claude", [Link("AGENTS.md"), "@AGENTS.md\n", "@./AGENTS.md", "rules\r\n"])
def test_duplicates_are_told_once(told, claude):
    assert told({"a/AGENTS.md": "rules\n", "a/CLAUDE.md": claude})("a/x.py") == ["rules"]


def test_imports(told):
    main = "See @docs/a.md, ask @alice or a@docs/no.md, not `@docs/no.md`.\n```\n@docs/no.md\n```"
    files = {"docs/a.md": "A @my\\ b.md.", "docs/my b.md": "B @../CLAUDE.md", "docs/no.md": "no"}
    ask = told(files | {"CLAUDE.md": main})
    assert (ask(), ask.skipped) == ([main, files["docs/a.md"], files["docs/my b.md"]], [])


def test_imports_that_are_not_followed_are_reported(told, tmp_path):
    write(tmp_path, {"secret.md": "secret"})
    chain = {f"{n}.md": f"{n} @{n + 1}.md" for n in range(1, 7)}
    main = f"@/mocks @../secret.md @{tmp_path}/secret.md @~/x.md @out.md @gone.md @1.md"
    ask = told(chain | {"CLAUDE.md": main, "out.md": Link("../secret.md")})
    assert ask() == [main, "1 @2.md", "2 @3.md", "3 @4.md", "4 @5.md"]
    assert [each.partition(", which ")[2].split()[-1] for each in ask.skipped] == [
        *["project"] * 4,
        *("exist", "deeply"),
    ]


def test_claude_rules(told):
    ask = told(
        {
            ".claude/CLAUDE.md": "memory",
            ".claude/rules/all.md": "all",
            ".claude/rules/web/ts.md": rule('paths:\n  - "src/**/*.{ts,tsx}"\n  - "*.md"', "ts"),
            ".claude/rules/api.md": rule("paths: src/api/**", "api"),
            "src/api/x": "",
        }
    )
    assert ask() == ask("docs/a.txt") == ask("src") == ["memory", "all"]
    assert ask("src/a/b.tsx") == ask("docs/a.md") == ["memory", "all", "ts"]
    assert ask("src/api") == ask("src/api/new/x.py") == ["memory", "all", "api"]


def test_cursor_rules(told):
    windows = "\ufeff" + rule("description: Web\nglobs: **/*.js, **/*.ts", "web").replace(
        "\n", "\r\n"
    )
    ask = told(
        {
            ".cursor/rules/web.mdc": windows,
            ".cursor/rules/all.mdc": rule("globs: *.go\nalwaysApply: true", "all"),
            ".cursor/rules/asked.mdc": rule("description: x\nglobs:\nalwaysApply: false", "asked"),
            ".cursor/rules/py.mdc": rule("globs: *.py, !tests/**", "py"),
            "app/.cursor/rules/app.mdc": rule("alwaysApply: true", "app"),
            "app/.cursor/rules/ui.mdc": rule("globs: ui/**", "ui"),
        }
    )
    assert ask() == ask("tests/a.py") == ask("ui/a.css") == ["all"]
    assert ask("a.js") == ask("src/.hidden/a.ts") == ["all", "web"]
    assert ask("src/a.py") == ["all", "py"]
    assert ask("app/ui/a.css") == ["all", "app", "ui"]


def test_copilot_instructions(told):
    folder = ".github/instructions"
    ask = told(
        {
            ".github/copilot-instructions.md": "all",
            f"{folder}/a/py.instructions.md": rule('applyTo: "*.py,src/*,lib/deep"', "py"),
            f"{folder}/bare.instructions.md": "bare",
            f"{folder}/other.md": rule('applyTo: "**"', "other"),
            f"{folder}/r.instructions.md": rule('applyTo: "**"\nexcludeAgent: "cloud-agent"', "r"),
        }
    )
    assert ask() == ask("app/a.py") == ask("src/a/b.c") == ["all"]
    assert ask("a.py") == ask("src/b.c") == ask("lib/deep/a/b.c") == ["all", "py"]


def test_cline_rules(told):
    assert told({".clinerules": "one file", "a/.clinerules": "nested"})("a/x") == ["one file"]
    ask = told(
        {
            ".clinerules/all.txt": "all",
            ".clinerules/off.md": rule("paths: []", "off"),
            ".clinerules/ui.md": rule("paths: [ui/**]", "ui"),
            ".clinerules/workflows/release.md": "workflow",
        }
    )
    assert (ask(), ask("ui/a.ts"), ask.skipped) == (["all"], ["all", "ui"], [])


def test_globs_that_expand_without_end_are_reported(told):
    ask = told({".cursor/rules/a.mdc": rule(f"globs: {'{a,b}' * 30}", "a")})
    assert ask("a" * 200) == [] and "too many" in ask.skipped[0]


def test_any_number_of_wildcards_is_matched_at_once(told):
    glob = "*a" * 30 + "b"
    ask = told({".cursor/rules/a.mdc": rule(f"globs: {glob}", "a"), ".gitignore": glob})
    assert (ask("a" * 200), ask("a" * 200 + "b"), ask.skipped) == ([], ["a"], [])


# What Claude Code 2.1.358 loads when it reads pkg/src/ui/a.tsx.
CLAUDE_GLOBS = {
    "*.tsx": True,
    "*.TSX": True,
    "src/**": True,
    "pkg/*": True,
    "ui/": True,
    "src/ui/**": False,
    "src/**/*": False,
    "*.ts": False,
}


@pytest.mark.parametrize(("glob", "applies"), CLAUDE_GLOBS.items())
def test_claude_globs_match_as_git_does(told, glob, applies):
    ask = told({".claude/rules/r.md": rule(f'paths:\n  - "{glob}"', "r")})
    assert (ask(), ask("pkg/src/ui/a.tsx")) == ([], ["r"] if applies else [])


@pytest.mark.parametrize("paths", ["[]", '["**"]'])
def test_a_claude_rule_whose_paths_limit_nothing_applies_from_the_start(told, paths):
    assert told({".claude/rules/r.md": rule(f"paths: {paths}", "r")})() == ["r"]


def test_claude_comments_are_neither_sent_nor_followed(told):
    kept = "Use tabs <!-- inline -->\n```\n<!-- code -->\n```\n@docs/new.md"
    ask = told(
        {
            "CLAUDE.md": f"<!-- note -->\n<!-- @docs/old.md\n\nmore -->\n{kept}",
            "docs/old.md": "old",
            "docs/new.md": "new\n<!-- note -->",
            "a/AGENTS.md": "Codex keeps them.\n<!-- note -->",
            "a/CLAUDE.md": "Codex keeps them.\n<!-- note -->",
        }
    )
    assert ask("a/x") == [kept, "new", "Codex keeps them.\n<!-- note -->"]


def test_claude_md_excludes(told):
    settings = '{"claudeMdExcludes": ["**/a/CLAUDE.md", "**/rules/old/**", 7]}'
    files = {f"{name}/CLAUDE.md": name for name in "ab"} | {".claude/rules/old/r.md": "old"}
    ask = told(files | {".claude/settings.local.json": settings, ".claude/settings.json": "{"})
    assert ask("a/x") == []


def test_claude_md_excludes_are_matched_against_full_paths(open_projects, tmp_path):
    root = (tmp_path / "shop").resolve()
    globs = json.dumps({"claudeMdExcludes": ["**/shop/CLAUDE.md", f"{root}/a/**", "b/CLAUDE.md"]})
    files = {f"{name}CLAUDE.md": name or "root" for name in ("", "a/", "b/")}
    write(root, files | {".claude/settings.json": globs})
    tree = open_projects(shop=root).named("shop").tree()
    assert [brief.text for brief in Briefs(FORMATS).all(tree, EVERY).briefs] == ["b/"]


def test_a_space_in_an_import(told):
    main = "@docs/Team\\ Notes.md\n@Shared Docs/style.md\nAsk @alice about README.md"
    ask = told({"CLAUDE.md": main, "docs/Team Notes.md": "team", "Shared Docs/style.md": "style"})
    assert ask() == [main, "team"]
    assert ask.skipped == [
        "CLAUDE.md imports Shared Docs/style.md, but a space ends an import; "
        "write @Shared\\ Docs/style.md"
    ]


def test_linked_folders_of_rules(told, tmp_path):
    write(tmp_path, {"company/secret.md": "secret"})
    ask = told(
        {
            "README.md": "no rule",
            "shared/rules/team.md": "team",
            "shared/rules/again": Link("."),
            ".claude/rules/team": Link("../../shared/rules"),
            ".claude/rules/root": Link("../.."),
            ".claude/rules/company": Link(str(tmp_path / "company")),
            ".cursor/rules": Link(str(tmp_path / "company")),
        }
    )
    assert ask() == ["team"]
    named = [each.partition(" is a link")[0] for each in ask.skipped]
    assert named == [".claude/rules/company", ".cursor/rules"]


@pytest.mark.parametrize(
    "front_matter",
    [
        "globs: \u201c**/*.py\u201d",
        "globs: [\u2018src/**\u2019, \u2018lib/**\u2019]",
        "globs: src\\**\\*.py",
        'globs: "src\\\\api\\\\*.py"',
        "Globs: **/*.py",
        "glob: **/*.py",
        "globs: *.ts;*.py",
        'globs: "*.ts"; "*.py"',
        "alwaysApply: yes",
        "always_apply: True",
    ],
)
def test_slips_in_front_matter_are_read_as_meant(told, front_matter):
    assert told({".cursor/rules/r.mdc": rule(front_matter, "r")})("src/api/a.py") == ["r"]


def test_copilot_in_a_subfolder_with_imports(told):
    ask = told(
        {
            "app/.github/copilot-instructions.md": "app @style.md",
            "app/.github/style.md": "style",
            "app/.github/instructions/a.instructions.md": rule(
                "applyTo: '**/{*cart*,*order*,*refund*}'", "money @../other.md"
            ),
            "app/.github/other.md": "other",
        }
    )
    assert ask("lib/orders.py") == []
    assert ask("app/lib/orders.py") == ["app @style.md", "style", "money @../other.md"]


@pytest.mark.parametrize(
    ("paths", "matched", "unmatched"),
    [
        ('["lib/**/*.{js,{ts,tsx}}"]', "lib/a.tsx", "lib/a.py"),
        ("lib/*.{js,{ts,tsx}}, web/*.{css,html}", "web/a.html", "lib/a.css"),
        ("\n  - '{lib,{a,b}}/*.{js,ts}'", "lib/a.js", "c/a.js"),
        (r'["app/\\[locale\\]/**"]', "app/[locale]/page.tsx", "app/l/page.tsx"),
        (r"['app/\[locale\]/**']", "app/[locale]/page.tsx", "app/l/page.tsx"),
    ],
)
def test_nested_braces_and_escapes(make_tree, paths, matched, unmatched):
    tree = make_tree({".claude/rules/a.md": rule(f"paths: {paths}", "Rule.")})
    assert Briefs(FORMATS).for_path(tree, matched, EVERY).briefs
    assert not Briefs(FORMATS).for_path(tree, unmatched, EVERY).briefs


@pytest.mark.parametrize(
    "line",
    [
        "Read **@a.md** first.",
        "Read _@a.md_ first.",
        "**Style:**@a.md",
        "`style`@a.md",
        "Ask ada@example.com about `@scope/tool`, and read @a.md",
        "[@a.md](https://example.com)",
        "見て @a.md\u3002そして",
        "先读 @a.md\uff0c然后",
    ],
)
def test_an_import_among_markup_and_punctuation(make_tree, line):
    tree = make_tree({"CLAUDE.md": line, "a.md": "Style."})
    assert "a.md" in [brief.path for brief in Briefs(FORMATS).for_path(tree, "x", EVERY).briefs]
