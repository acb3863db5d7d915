import pytest

from briefgate.workspace.paths.frame import Frame
from tests.workspace.paths.project import ROOT, WINDOWS, finder, listed, marked


def check(text, expected, **where):
    assert marked(finder(**where).in_prompt(text)) == listed(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fix src/api/h.py, then `docs/a.md`.", "src/api/h.py, docs/a.md"),
        ("see @docs/a.md and @/go/main.go and @web", "docs/a.md, go/main.go, web"),
        ("(src/api/h.py:12:3) **docs/a.md**: _go/main.go_!", "src/api/h.py, docs/a.md, go/main.go"),
        ("docs/a.md#L3-L9 and java/Main.java(10,5): error", "docs/a.md, java/Main.java"),
        ("FAILED tests/unit/test_h.py::test_a - boom", "tests/unit/test_h.py"),
        ("[the guide](docs/User%20Guide/first%20steps.md)", "docs/User Guide/first steps.md"),
        (f'  File "{ROOT}/src/api/h.py", line 3, in f', "src/api/h.py"),
        (f"    at run (file://{ROOT}/web/index.ts:3:9)", "web/index.ts"),
        ("\tat shop.Main.run(Main.java:14)", "java/Main.java"),
        (" --> ./go/main.go:4:5", "go/main.go"),
        ("login.py's check, and h.py too?", "src/auth/login.py, src/api/h.py"),
        ("auth/util.py and tax/rates.py", "src/auth/util.py, billing/tax/rates.py"),
        ("Shrink the Dockerfile", "docker/Dockerfile"),
        ("login.py/h.py both fail", "src/auth/login.py, src/api/h.py"),
        ("Open web/app/(shop)/[id]/page.tsx.", "web/app/(shop)/[id]/page.tsx"),
        ("src/{api,auth}/util.py", "src/api/util.py, src/auth/util.py"),
        ("Sum Price Lists/spring menu.csv again", "Price Lists/spring menu.csv"),
        ("Is spring menu.csv right?", "Price Lists/spring menu.csv"),
        ("请修改文档/说明.md和src/api/h.py里的内容", "文档/说明.md, src/api/h.py"),
        ("src/api를 보고 login.pyを直して", "src/api, src/auth/login.py"),
        ("“café/menu.txt” ou «cafe\u0301/menu.txt»", "café/menu.txt"),
        ("…/api/h.py, $REPO_ROOT/docs/a.md", "src/api/h.py, docs/a.md"),
        ("-docs/a.md->go/main.go", "docs/a.md, go/main.go"),
        ("Edit src\\api\\h.py", "src/api/h.py"),
        ("error:src/db/q.sql file=docs/a.md", "src/db/q.sql, docs/a.md"),
    ],
)
def test_files(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("What is src/api for?", "src/api"),
        ("billing/tax needs tests", "billing/tax"),
        ("What is in `docs`?", "docs"),
        ("Tidy docs/ and ./go", "docs, go"),
        ("Look through the auth folder", "src/auth"),
        ("the directory `billing` is a mess", "billing"),
        ("Rewrite docs/User Guide for beginners", "docs/User Guide"),
        ('What is in "Price Lists"?', "Price Lists"),
        ("Type all of src/api/**/*.py", "src/api"),
        ("Add src/api/new/x.py", "src/api/new/x.py"),
        ("create .github/CODEOWNERS", ".github/CODEOWNERS"),
        ("Put it in src/api/v2/", "src/api/v2"),
        ("Add auth/tokens.py", "src/auth/tokens.py"),
        ("Split the billing package", "billing"),
        ("Who calls the auth module?", "src/auth"),
        ("The `tax` package rounds down", "billing/tax"),
        ("Keep drafts in `docs/scratch`", "docs"),
        ("`billing/old/drafts` is for later", "billing"),
        ("Each page is `docs/<name>.md`", "docs"),
        ("warning: unused\n  │\n  └─ src/api/h.py:3", "src/api/h.py"),
        ("├──────┼───┤\n│ docs/a.md │ 3 │\n├──────┼───┤\n└──────┴───┘", "docs/a.md"),
        (
            "Fix login.py in:\n.\n├── docs/\n└── h.py\nand Main.java",
            "src/auth/login.py, java/Main.java",
        ),
    ],
)
def test_folders_and_new_files(text, expected):
    check(text, expected)


@pytest.mark.parametrize(
    "text",
    [
        "https://example.com/src/api/h.py?f=docs/a.md,go/main.go and s3://b/docs/a.md",
        "github.com/acme/shop/blob/main/src/api/h.py or git@example.com:docs/a.git",
        "GET /v1/users is slow, and so is `/docs/a.md`",
        "served as text/plain and/or `text/plain`, with pause/resume",
        "rebase on origin/main, from feature/login",
        "install `@acme/ui` and ask the @acme/ui team",
        "call response.json() and os.path.join, e.g. in v1.2.3",
        "/etc/hosts.conf, ../shop-old/docs/a.md and /home/dev/shop2/docs/a.md",
        "util.py is wrong",
        "install the `billing` package; the `web` package version clashes; ask `@billing/owners`",
        "the go module, the requests package, a billing package and the web package.json",
        "named `billing/<hash>`, billing/{id} or `billing/$USER`",
        "push `docs/scratch`, or the `billing/next` branch, or `acme/kit`",
        f"{ROOT}/\n├───Makefile\n├───docs/\n│   └───a.md\n└───src/\n    └───api/\n",
        "src/\r\n├── api/\r\n│   └── h.py   # handlers\r\n│\r\n└── auth/login.py\r\n",
        "docs/\n└── a.md",
        ".\n|-- docs\n|   `-- a.md\n`-- web/index.ts",
        "C:.\n+---docs/\n\\---web/",
        "go build the docs for the `web` and deploy",
        "please add tests/docs... / . .. ~ * ./",
    ],
)
def test_lookalikes(text):
    check(text, "")


def test_the_working_directory_comes_before_the_root():
    check(
        "util.py, ../auth/util.py, docs/a.md",
        "src/api/util.py, src/auth/util.py, docs/a.md",
        cwd="src/api",
    )


def test_windows_spellings():
    check(
        "See c:\\users\\dev\\shop\\SRC\\api\\h.py:3 and .\\docs",
        "src/api/h.py, docs",
        frame=WINDOWS,
    )
    check("D:\\Users\\dev\\Shop\\docs\\a.md", "", frame=WINDOWS)


def test_a_root_with_spaces():
    frame = Frame("/Users/dev/My Projects/shop", "")
    check("Read /Users/dev/My Projects/shop/docs/a.md now", "docs/a.md", frame=frame)
