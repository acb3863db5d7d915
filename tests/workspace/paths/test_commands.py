"""What is known of each command of a call: its spellings, its place, and what proves it."""

import itertools
import json
import random
import subprocess

import pytest

from briefgate.workspace.paths.actions import CommandRun, FileChange, Unread
from briefgate.workspace.paths.frame import Frame
from tests.workspace.paths.project import ROOT, finder, marked

FEAT, NESTED = "/home/dev/feat", f"{ROOT}/.claude/worktrees/tax"
WITH_WORKTREES = Frame(ROOT, ROOT, worktrees=lambda: [FEAT, NESTED])


def actions(command, tool="Bash", reader=None, **more):
    arguments = json.dumps({"command": command, **more})
    return (reader or finder("claude")).read_call(tool, arguments).actions


def commands(*given, **more):
    return [each for each in actions(*given, **more) if isinstance(each, CommandRun)]


def named(script, start, **more):
    found = commands(script, **more)
    return next(each for each in found if " ".join(each.spellings[-1]).startswith(start))


@pytest.mark.parametrize(
    ("script", "proved", "may_fail"),
    [
        ("make lint", True, True),
        ("make lint;\n", True, True),
        ("cd src && make lint 2>&1", True, True),
        ("cd src; make lint # why not", True, True),
        ("make lint\n# done", True, True),
        ("make lint > log 2>&1 && echo ok", True, True),
        ("make lint && git commit -m x 2>&1 | tail", True, True),
        ("(cd src && make lint)", True, True),
        ("yes | make lint", True, True),
        ("set -e\nmake lint\necho ok", True, True),
        ("set -euo pipefail; make lint | tail; echo ok", True, True),
        ("set -o pipefail && make lint 2>&1 | tail", True, True),
        ("make lint || exit 1; echo ok", True, True),
        ("make lint || { echo no; exit 1; }; echo ok", True, True),
        ("timeout 60 bash -lc 'make lint'", True, True),
        ("bash -eo pipefail -c 'make lint | tail; echo ok'", True, True),
        ("bash <<'EOF'\nset -e\nmake lint\necho ok\nEOF", True, True),
        ("pwsh -Command 'make lint && echo ok'", True, True),
        ("make lint 2>&1 | tail", False, False),
        ("make lint; echo $?", False, False),
        ("make lint || true", False, False),
        ("make lint || exit 0", False, False),
        ("make lint && echo ok || echo no", False, False),
        ("make lint &", False, False),
        ("true || make lint", False, True),
        ("! make lint", False, True),
        ("echo $(make lint)", False, False),
        ("set -e; make lint | tail", False, False),
        ("make lint; set -e; echo ok", False, False),
        ("cd src && set -o pipefail && make lint | tail", True, True),
        ("echo a\nset -o errexit\nmake lint\necho ok", True, True),
        ("if a; then\nset -e\nfi; make lint; echo ok", False, False),
        ("set -e; set +e; make lint; echo ok", False, False),
        ("set -e; make lint && echo ok; echo done", False, True),
        ("(set -e); make lint; echo ok", False, False),
        ("bash -c 'make lint' | tail", False, False),
        ("bash -c 'make lint | tail'", False, False),
        ("exit 0; make lint", False, True),
        ("trap 'exit 0' EXIT; make lint", False, True),
        ("f() { make lint; }", False, True),
        ("ls | xargs -r make lint", False, True),
        ("pwsh -Command 'make lint; echo ok'", False, True),
    ],
)
def test_what_a_calls_status_says_of_a_command(script, proved, may_fail):
    lint = named(script, "make lint")
    assert (lint.flow.proved, lint.flow.may_fail) == (proved, may_fail)


@pytest.mark.parametrize(
    ("script", "waits"),
    [
        ("make lint && git commit", True),
        ("make lint && git add -A && git commit -m \"$(cat <<'EOF'\nIt's (a) b\nEOF\n)\"", True),
        ("make lint && git commit -F - <<'EOF'\nMessage\nEOF", True),
        ("make lint && (git add -A; git commit) | tail", True),
        ("if make lint; then git commit; fi", True),
        ("set -e; make lint; git commit", True),
        ("make lint || exit 1\ngit commit", True),
        ("bash -c 'make lint' && bash -c 'git commit'", True),
        ("bash -c 'make lint && git commit' | tail", True),
        ("make lint; git commit", False),
        ("make lint | tail && git commit", False),
        ("make lint || git commit", False),
        ("make lint && true || git commit", False),
        ("if make lint; then true; else git commit; fi", False),
        ("if ! make lint; then git commit; fi", False),
        ("bash -c 'make lint; true' && git commit", False),
        ("(make lint || exit 1); git commit", False),
        ("git commit && make lint", False),
    ],
)
def test_whether_a_commit_waits_for_a_pass(script, waits):
    found = {each.spellings[-1][0]: each for each in commands(script)}
    assert found["git"].runs_only_after(found["make"]) == waits


def random_script(dice, names, depth=0):
    if depth > 2 or len(names) == 1:
        plain = " && ".join(names)
        return dice.choice([plain] * 4 + [f"! {plain}", f"{plain} 2>&1", f"{plain} || exit 1"])
    cut = dice.randrange(1, len(names))
    left, right = (random_script(dice, part, depth + 1) for part in (names[:cut], names[cut:]))
    forms = ["L && R", "L || R", "L; R", "L\nR", "L | { R; }", "(L) && R", "{ L; } || R", "L; (R)"]
    forms += ["set -e; L; R", "(set -e; L); R", "set -o pipefail; L | (R)", "if L; then R; fi"]
    forms += ["L && set -e; R", "L || set -o pipefail; R", "{ L; } | cat; R", "L; set +e; R"]
    forms += [
        "set -e; { L; }; R",
        "{ L; } && R",
        "{ L; } 2>&1 | { R; }",
        "if L; then set -e; fi; R",
    ]
    return dice.choice(forms).replace("(", "( ").replace("L", left).replace("R", right)


def test_bash_bears_out_every_proof():
    dice, names, proofs = random.Random(23), ["c0", "c1", "c2", "c3"], 0
    for _ in range(60):
        script = random_script(dice, names)
        found = {each.spellings[-1][0]: each for each in commands(script)}
        cases = list(itertools.product([0, 1], repeat=len(names)))
        trial = "exec 3>&1\n"
        for statuses in cases:
            for name, status in zip(names, statuses, strict=True):
                trial += f"{name}() {{ printf '{name} ' >&3; return {status}; }}\n"
            trial += f"( {script}\n)\necho $?\n"
        shown = subprocess.run(["bash", "-c", trial], capture_output=True, text=True, check=True)
        for statuses, line in zip(cases, shown.stdout.splitlines(), strict=True):
            *ran, status = line.split()
            passed = {name for name in ran if not statuses[names.index(name)]}
            for name in names:
                proofs += found[name].flow.proved
                assert name in passed or status != "0" or not found[name].flow.proved, script
                waiting = [later for later in ran if found[later].runs_only_after(found[name])]
                assert name in passed or not waiting, script
    assert proofs > 500


@pytest.mark.parametrize(
    ("tool", "more"),
    [("Bash", {"run_in_background": True}), ("Monitor", {}), ("mcp__a__spawn", {})],
)
def test_other_ways_to_run_a_command_are_read_and_prove_nothing(tool, more):
    lint, commit = commands("make lint && git commit > docs/a.md", tool, **more)
    assert not lint.flow.proved
    assert commit.runs_only_after(lint)
    assert FileChange("docs/a.md") in actions("date > docs/a.md", tool, **more)
    assert finder("claude").may_write(tool)


def test_what_is_typed_into_a_terminal_is_read():
    typing = 'text(await tools.write_stdin({session_id: 7, chars: "touch typed\\n"}))'
    *_, change, command = finder("codex").read_call("exec", typing).actions
    assert (change.path, command.spellings, command.flow.proved) == (
        "typed",
        (("touch", "typed"),),
        False,
    )


def test_an_unknown_tool_without_a_command_only_reads():
    assert len(finder().read_call("evaluate", json.dumps({"script": "a > docs/a.md"})).actions) == 1


@pytest.mark.parametrize(
    "runner",
    [
        *("rtk", "mise exec --", "mise x node@20 python@3 --", "direnv exec .", "pixi run -e dev"),
        *("conda run -n shop --no-capture-output", "sudo -E -u deploy", "env -u A B=1"),
        *("timeout -s KILL 5m", "nice -n 5 ionice -c 3", "xargs -I {} -P 4", "flock -w 5 /tmp/x"),
        *("uv -q run --python 3.12 --with a", "poetry -C src run", "python3 -u -m", "rtk proxy"),
        *("nix develop .#dev -c", "doppler run -p a --", "uv tool run --from pip", "time -p"),
    ],
)
def test_a_command_is_found_behind_its_runner(runner):
    assert commands(f"{runner} pip install rich")[-1].spellings[-1] == ("pip", "install", "rich")


@pytest.mark.parametrize("runner", ["mise exec -c", "nix-shell -p a --run", "su me -c", "npx -c"])
def test_a_runners_script_is_read(runner):
    assert named(f"{runner} 'cd src && pip install rich'", "pip install").folder == "src"


@pytest.mark.parametrize(
    ("given", "plain", "folder"),
    [
        ("kubectl -n shop delete pod web", "kubectl delete pod web", ""),
        ("terraform -chdir=src destroy", "terraform destroy", "src"),
        ("gh -R acme/shop pr create --fill", "gh pr create --fill", ""),
        ("gh pr -R acme/shop merge 1", "gh pr merge 1", ""),
        ("pip -q install rich", "pip install rich", ""),
        ("docker --context a compose -f b.yml down -v", "docker compose down -v", ""),
        ("git --git-dir .git -c a=b -C src --no-pager commit", "git commit", "src"),
        ("cargo +nightly publish", "cargo publish", ""),
        ("make -s -C docs lint", "make lint", "docs"),
        ("npm --prefix web run -s lint", "npm run lint", "web"),
        ("uv run --directory src pytest", "pytest", "src"),
    ],
)
def test_a_subcommand_is_found_behind_options(given, plain, folder):
    (command,) = commands(given)
    assert tuple(plain.split()) in command.spellings
    assert command.folder == folder


@pytest.mark.parametrize("given", ["make -n lint", "make --help lint", "command -v make lint"])
def test_a_trial_is_not_spelled_as_the_real_thing(given):
    assert ("make", "lint") not in commands(given)[0].spellings


@pytest.mark.parametrize(
    ("given", "has_flag"),
    [
        ("git commit -m 'Drop --no-verify from it'", False),
        ("git commit -am '--no-verify is gone'", False),
        ("git commit --message='Drop --no-verify'", False),
        ("git commit -m \"$(cat <<'EOF'\nDrop\n--no-verify\nEOF\n)\"", False),
        ("gh pr create --body 'Never use --no-verify'", False),
        ("git commit -m 'Drop it' --no-verify", True),
        ("git commit -m fix '--no-verify'", True),
        ("git rebase --exec 'git commit --no-verify'", True),
    ],
)
def test_a_flag_in_a_message_is_no_flag(given, has_flag):
    lines = [" ".join(words) for words in commands(given)[-1].patterns_see]
    assert any("--no-verify" in line for line in lines) == has_flag


@pytest.mark.parametrize(
    ("script", "checkout", "folder"),
    [
        ("cd ../feat/src && git commit", FEAT, "src"),
        ("git -C ../feat commit", FEAT, ""),
        ("cd .claude/worktrees/tax && git commit", NESTED, ""),
        ('cd ../feat/src; cd "$(git rev-parse --show-toplevel)"; git commit', FEAT, ""),
        ("git worktree add -b x ../new main && cd ../new && git commit", "/home/dev/new", ""),
        ("git worktree add .w/w && git -C .w/w/src commit", f"{ROOT}/.w/w", "src"),
        ('cd src; cd "$(git rev-parse --show-toplevel)" && git commit', "", ""),
        ('cd "$SOMEWHERE" && git commit', "", ""),
        ("cd ../feature && git commit", "", None),
        ('cd "$(mktemp -d)" && git init -q && git commit', "", None),
        ("d=`mktemp -d -t x.XXX`; git -C $d/repo commit", "", None),
        ("cd /tmp/a && git worktree add ../b && cd ../b && git commit", "", None),
    ],
)
def test_a_command_says_where_it_runs(script, checkout, folder):
    commit = named(script, "git commit", reader=finder(frame=WITH_WORKTREES))
    assert (commit.checkout, commit.folder, commit.rules_folder) == (checkout, folder, folder)


def test_the_roots_rules_follow_a_command_out_of_the_project():
    install = named("cd /tmp && pip install x", "pip")
    assert (install.folder, install.rules_folder) == (None, "")


@pytest.mark.parametrize(
    ("frame", "there"),
    [
        (WITH_WORKTREES, FEAT),
        (WITH_WORKTREES, NESTED),
        (Frame(NESTED, NESTED, worktrees=lambda: [ROOT, FEAT]), ROOT),
        (Frame(FEAT, FEAT, worktrees=lambda: [ROOT, NESTED]), NESTED),
    ],
)
def test_a_write_in_another_worktree_is_a_change_and_a_reference(frame, there):
    reader, script = finder(frame=frame), f"sed -i d {there}/src/api/h.py"
    assert FileChange("src/api/h.py", checkout=there) in actions(script, reader=reader)
    (written,) = marked(reader.in_call("Bash", json.dumps({"command": script})))
    assert written in ("!src/api/h.py", "!.claude/worktrees/tax/src/api/h.py")


def test_removing_a_whole_worktree_changes_none_of_the_projects_files():
    found = actions("rm -rf ../feat", reader=finder(frame=WITH_WORKTREES))
    assert not any(isinstance(each, FileChange) for each in found)


@pytest.mark.parametrize(
    ("agent", "first", "path"),
    [
        ("claude", "cd src/api && ls", "src/api/x.py"),
        ("claude", "(cd src/api && ls)", "x.py"),
        ("claude", "cd /usr", "x.py"),
        ("opencode", "cd src/api && ls", "x.py"),
    ],
)
def test_a_cd_carries_to_the_next_call_if_the_shell_keeps_it(agent, first, path):
    reader = finder(agent).after("Bash", json.dumps({"command": first}))
    assert FileChange(path) in actions("date > x.py", reader=reader)


def test_a_new_worktree_is_known_to_the_next_call():
    reader = finder("opencode").after("bash", json.dumps({"command": "git worktree add ../feat"}))
    assert FileChange("x.py", checkout=FEAT) in actions("date > ../feat/x.py", reader=reader)


@pytest.mark.parametrize(
    "script",
    [
        "echo a b;\n" * 5000 + "rm README.md",
        "eval " * 6 + "rm README.md",
        "python -c '" + "f(x)\n" * 60_000 + "'",
        "Get-Item a;" * 6000,
    ],
    ids=["long", "deep", "inline code", "PowerShell"],
)
def test_what_was_not_read_is_said_once(script):
    assert actions(script).count(Unread()) == 1


def test_an_ordinary_script_is_read_whole():
    assert Unread() not in actions("echo a;\n" * 500 + "python -c 'print(1)'; node x.js")


def test_a_script_of_many_cds_is_read():
    assert len(commands("cd src && ls\n" * 80)) == 160
