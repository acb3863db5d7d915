"""Checks go by git's state. Every command here really runs."""

import pytest

from tests.features.checks.conftest import Session, sh
from tests.support.programs import git
from tests.workspace.paths.project import AGENTS
from tests.workspace.projects.building import commit

FLOAT = "- {name: float, say: Use Decimal., files: 'src/**', forbid: 'float[(]'}\n"
GEN = "- {name: gen, say: Run make gen., protect: 'gen/**', by: '^(make gen|bin/gen)$'}\n"
SOFT = "- {name: gen, say: Run make gen., protect: 'gen/**'}\n"
LINT = "- {name: lint, say: Lint., files: 'src/**', run: '^make lint', level: block, before: %s}\n"
CHANGES = "- {name: log, say: Log it., files: 'src/**', with: CHANGES.md, level: block}\n"
FILES = {
    "Makefile": ".PHONY: gen\nlint:\n\t! grep -r BAD src\ngen:\n\tcp schema gen/api.py\n",
    "schema": "v1\n",
    "gen/api.py": "v1\n",
    "src/a.py": "x = 1\n",
    "src/old.py": "y = float(0)\n",
    "CHANGES.md": "",
}
COMMIT = "git add -A && git commit -qm Change"


def unseen(command):
    """No reader of shell can tell what this writes."""
    return f"echo {command.encode().hex()} | perl -ne 'chomp; print pack(q(H*), $_)' | sh"


ADD_FLOAT, EDIT_GEN = unseen("echo 'z = float(1)' >> src/a.py"), unseen("echo x >> gen/api.py")


@pytest.fixture
def start(checkout, tmp_path):
    def start(checks, **options):
        agent = checkout(FILES | {"_CHECKS.yaml": checks}, **options)
        git(tmp_path, "clone", "--quiet", "--bare", "shop", "origin")
        sh(agent.root, "git remote add origin ../origin && git fetch && git branch -u origin/main")
        return agent

    return start


def test_a_hidden_edit_is_told_at_once_and_stops_the_commit_until_it_is_mended(start):
    agent = start(FLOAT)
    assert agent.bash("echo 'z = float(1)' >> src/a.py") == ["float"]
    assert agent.bash(ADD_FLOAT) == []
    assert "src/a.py:2 adds `z = float(1)`" in agent.told
    assert agent.bash("ls") == [] and agent.told == ""
    assert agent.bash(COMMIT) == agent.bash("git commit -am x") == ["float"]
    assert agent.bash("cd src && git commit -m x a.py") == agent.bash("git push") == ["float"]
    assert agent.finish() == ["float"]
    assert agent.bash("sed -i s/float/int/ src/a.py && git commit -qam Mend") == []
    assert agent.bash("git push") == agent.finish() == []
    assert agent.outcomes == [("float", "mended")]


def test_a_call_that_edits_and_commits_at_once_stops_the_push_and_the_finish(start):
    agent = start(FLOAT)
    assert agent.bash(f"{ADD_FLOAT} && git commit -qam x") == []
    agent.write("src/a.py", "x = 2\n")
    assert agent.bash("git push") == agent.finish() == ["float"]
    for _ in range(3):
        assert agent.finish() == []
        assert "float (_CHECKS.yaml:1) is not met" in agent.last_words
        agent.say("And now?")
    assert agent.outcomes == [("float", "stopped")]
    assert agent.bash("git commit -qam Mend") == agent.bash("git push") == []


def test_the_persons_work_and_what_git_brings_are_not_the_models(start, tmp_path):
    agent = start(FLOAT + GEN + LINT % "[finish]" + CHANGES.replace("}", ", before: finish}"))
    git(tmp_path, "clone", "--quiet", "origin", "other")
    theirs = f"echo 'float(2)' | tee src/b.py gen/api.py && {COMMIT} && git push"
    assert sh(tmp_path / "other", theirs).returncode == 0
    agent.bash("ls")
    sh(agent.root, "echo 'float(3)' | tee -a src/a.py gen/mine.py")
    commands = ["git pull", "git stash -u", "git stash pop", "git checkout HEAD~", "git switch -"]
    for command in ["ls", *commands, "echo x > notes && git add notes && git commit -m 'src'"]:
        assert (agent.bash(command), agent.told) == ([], "")
    assert (agent.root / "src/b.py").exists()
    assert agent.finish() == agent.outcomes == []
    assert agent.bash(COMMIT) == ["gen", "float"]


def test_what_the_person_changes_during_an_edit_or_a_refused_call_is_theirs(start):
    agent = start(FLOAT + LINT % "[finish]")

    def meanwhile():
        return sh(agent.root, "echo 'float(1)' >> src/a.py").returncode

    agent.call("Write", {"file_path": "notes", "content": "x"}, meanwhile)
    agent.call("Bash", {"command": "touch src/a.py"}, meanwhile, refused=True)
    assert agent.finish() == agent.outcomes == []
    agent.call("Task", {"prompt": "Do it."}, meanwhile)
    assert "src/a.py:4 adds" in agent.told


def test_an_old_line_may_move_but_not_be_copied(start):
    agent = start(FLOAT)
    assert agent.write("src/new.py", "y = float(0)\n") == ["float"]
    assert agent.write("src/old.py", "") == agent.write("src/new.py", "y = float(0)\n") == []
    assert agent.bash("git mv -k src/a.py src/b.py; mv src/new.py src/c.py") == []
    assert agent.told == ""
    assert agent.write("src/again.py", "y = float(0)\n") == ["float"]
    assert agent.bash(COMMIT) == agent.finish() == []


def test_only_the_generator_changes_a_file_under_by(start):
    agent = start(GEN)
    assert agent.bash("make gen; echo x >> gen/api.py") == ["gen"]
    assert agent.bash("bin/gen > gen/api.py") == agent.bash("git checkout -- gen/api.py") == []
    agent.write("schema", "v2\n")
    assert (agent.bash("make gen"), agent.told) == ([], "")
    agent.bash(EDIT_GEN)
    assert "gen/api.py is protected" in agent.told
    assert agent.bash(COMMIT) == agent.another().bash(COMMIT) == agent.finish() == ["gen"]
    assert agent.write("gen/api.py", "v3\n") == ["gen"]
    assert agent.bash("make gen") == agent.finish() == []
    assert agent.another().bash(COMMIT) == []
    assert agent.outcomes == [("gen", "mended")]


@pytest.mark.parametrize(
    "undo", ["git restore gen", "echo v1 > gen/api.py", "git show HEAD:gen/api.py > gen/api.py"]
)
def test_undoing_a_change_passes(start, undo):
    agent = start(GEN)
    agent.bash(f"{EDIT_GEN}; {unseen('touch gen/new.py')}")
    assert agent.bash(undo) == agent.bash("rm gen/new.py") == []
    assert agent.told == ""
    assert agent.finish() == []
    assert agent.outcomes == [("gen", "mended")]


def test_without_by_a_change_that_is_found_afterwards_is_one_reminder(start):
    agent = start(SOFT)
    agent.bash("echo v2 > schema && make gen")
    assert "own generator" in agent.told
    assert agent.write("gen/api.py") == ["gen"]
    assert agent.bash("git commit --dry-run -a") == agent.finish() == []
    assert agent.outcomes == [("gen", "overridden")]
    tomorrow = agent.another()
    assert [tomorrow.bash(COMMIT), tomorrow.bash(COMMIT)] == [["gen"], []]
    assert tomorrow.bash("git push") == tomorrow.finish() == []


def test_on_create_stops_only_new_files(start):
    agent = start("- {name: new, say: No., protect: 'gen/**', on: create}")
    assert agent.write("gen/api.py") == agent.bash("git mv gen/api.py src/") == []
    assert agent.write("gen/new.py") == ["new"]
    assert agent.bash(COMMIT) == []


def test_a_blocking_run_needs_a_visible_pass_that_stands_until_the_files_change(start):
    agent = start(LINT % "[commit, push, finish]")
    assert "must be seen to pass" in agent.told
    agent.bash(unseen("echo BAD >> src/a.py"))
    assert agent.bash("make lint") == [] and agent.bash(COMMIT) == ["lint"]
    assert agent.bash(f"make lint | tail; {COMMIT}") == ["lint"]
    assert agent.bash(f"make lint && {COMMIT}") == []
    assert git(agent.root, "status", "--short") == "M src/a.py"
    agent.write("src/a.py", "x = 2\n")
    agent.bash("make lint | tail")
    assert "has not counted" in agent.told
    assert agent.bash(COMMIT) == agent.finish() == ["lint"]
    agent.bash("make lint")
    assert agent.outcomes == [("lint", "mended")]
    agent.write("README.md")
    assert agent.another().bash(COMMIT) == agent.bash("git push") == agent.finish() == []
    agent.bash(f"make lint && {unseen('echo BAD >> src/a.py')}")
    assert agent.another().bash(COMMIT) == ["lint"]
    assert agent.another().finish() == []


def test_a_commit_that_slips_past_its_command_stops_the_push_and_the_finish(start):
    agent = start(LINT % "[commit]")
    agent.write("src/a.py", "x = 2\n")
    assert agent.bash(f"make lint && {COMMIT}; git log | head") == agent.bash("git push") == []
    agent.write("src/a.py", "BAD\n")
    assert agent.bash("make lint") == agent.finish() == []
    assert agent.bash(unseen("git commit -qam x")) == []
    assert agent.bash("git push") == agent.finish() == ["lint"]


def test_a_pull_after_a_sub_agents_pass_or_an_undone_edit_owes_nothing(start):
    agent = start(LINT % "[commit, finish]")
    sh(agent.root, f"git switch -c theirs; echo y > src/old.py; {COMMIT}; git switch main")
    agent.write("src/a.py", "x = 2\n")
    agent.bash("git restore src")
    assert agent.finish() == []
    agent.write("src/a.py", "x = 3\n")
    agent.another(is_sub_agent=True).bash("make lint")
    assert agent.bash(COMMIT) == agent.bash("git merge theirs") == agent.finish() == []


def test_where_no_status_is_reported_a_commit_needs_and_and_the_finish_only_a_run(start):
    agent = start(LINT % "[commit, finish]", agent=AGENTS.general)
    agent.write("src/a.py", "x = 2\n")
    assert agent.finish() == ["lint"]
    agent.bash("make lint")
    assert agent.finish() == [] and agent.last_words == ""
    assert agent.bash(COMMIT) == ["lint"]
    assert agent.bash(f"make lint && {COMMIT}") == agent.finish() == []


def test_a_reminder_takes_a_hidden_status_but_no_failure(start):
    agent = start((LINT % "[commit]").replace("block", "remind"))
    agent.write("src/a.py", "BAD\n")
    agent.bash("make lint")
    assert agent.bash(COMMIT) == ["lint"]
    agent.write("src/a.py", "BAD!\n")
    assert agent.bash("make lint | tail") == agent.bash(COMMIT) == []


def test_with_goes_by_what_the_commit_holds(start):
    agent = start(CHANGES)
    agent.write("src/a.py", "x = 2\n")
    assert agent.bash(COMMIT) == ["log"]
    agent.bash(unseen("echo a >> CHANGES.md"))
    assert agent.bash("git commit -m x src") == ["log"]
    assert agent.bash(COMMIT) == []
    agent.write("src/a.py", "x = 3\n")
    assert agent.bash("git commit -qa --amend") == agent.bash("git push") == agent.finish() == []


def test_branch_follows_a_switch_in_the_same_call(start):
    agent = start("- {name: main, say: Branch first., command: '^git commit', branch: main}")
    assert agent.bash("git commit") == agent.bash("git checkout -- src; git commit") == ["main"]
    assert agent.bash("git checkout schema && git commit") == ["main"]
    assert agent.bash("git switch -c topic && git commit") == agent.bash("git commit") == []
    assert agent.bash("git checkout main && git commit") == ["main"]
    assert agent.bash("git commit; git checkout main") == []


NOT_ON_MAIN = "- {name: main, say: Make a branch., command: '^git commit', branch: main}\n"


@pytest.mark.parametrize(
    ("switch", "fired"),
    [
        ("git checkout -", ["main"]),
        ("git switch -q -", ["main"]),
        ("git checkout @{-1}", ["main"]),
        ("git checkout - && git checkout -", []),
        ("git checkout main && git checkout -", []),
        ("git checkout - && git switch -c new && git switch -", ["main"]),
        ("git checkout first && git checkout @{-2}", ["main"]),
        ("git checkout @{-9}", ["main"]),
        ("git checkout $(echo main)", ["main"]),
        ("git checkout -b fix/$(date +%s)", []),
        ("git branch -D main && git checkout --track origin/main", ["main"]),
        ("git branch -M main", ["main"]),
        ("git checkout main && git branch -m other", []),
        ("git checkout main && git switch --detach", []),
    ],
)
def test_branch_follows_every_way_to_name_it(start, switch, fired):
    agent = start(NOT_ON_MAIN)
    sh(agent.root, "git switch -c first; git switch main; git switch -c topic")
    assert agent.bash(f"{switch} && git commit --allow-empty -m x") == fired
    assert git(agent.root, "log", "--format=%s", "--ignore-missing", "main", "--").count("x") == 0


def test_going_back_may_lead_to_any_branch_where_only_calls_are_read(session):
    agent = session({"_CHECKS.yaml": NOT_ON_MAIN})
    assert agent.bash("git checkout topic && git commit") == []
    assert agent.bash("git checkout - && git commit") == ["main"]


@pytest.mark.parametrize(
    "untrack",
    [
        "git rm --cached gen/api.py",
        "git rm -rq --cached gen",
        "git rm --cached 'gen/*.py'",
        "cd gen && git rm --cached -- api.py",
        "git rm -r --cached . && git add src",
        "git update-index --force-remove gen/api.py",
    ],
)
@pytest.mark.parametrize("check", [GEN, SOFT])
def test_a_protected_file_stays_in_the_index(start, check, untrack):
    agent = start(check)
    assert agent.bash(untrack) == agent.bash(f"{untrack} && git commit -am x") == ["gen"]
    assert agent.bash(untrack) == ["gen"]


def test_a_protected_file_stays_in_the_index_where_only_calls_are_read(session):
    agent = session(FILES | {"_CHECKS.yaml": GEN})
    assert agent.bash("git rm --cached gen/api.py") == ["gen"]
    assert agent.bash("git rm --cached src/a.py") == []


def test_what_leaves_the_index_unseen_is_not_the_generators_work(start):
    agent = start(GEN)
    assert agent.bash("make gen") == agent.bash(unseen("git rm --cached gen/api.py")) == []
    assert agent.bash("git commit -m x") == agent.bash("make gen && git commit -m x") == ["gen"]
    assert agent.bash(COMMIT) == []


def test_untracking_passes_if_it_deletes_nothing_that_is_protected(start):
    agent = start(GEN + FLOAT)
    assert agent.bash("git rm -rq --cached . && git add . && git commit -m x") == []
    assert agent.bash("git rm -n --cached gen/api.py") == []
    sh(agent.root, "touch gen/new.py; echo 'float(1)' > src/new.py; git add .")
    assert agent.bash("git rm --cached gen/new.py src/new.py src/a.py && git commit -m x") == []
    assert git(agent.root, "ls-files", "gen", "src").split() == ["gen/api.py", "src/old.py"]


def test_another_worktree_is_checked(start):
    agent = start(FLOAT + LINT % "[commit]")
    assert agent.bash("git worktree add ../feat && echo 'float(1)' > ../feat/src/b.py") == ["float"]
    agent.bash("git worktree add ../feat")
    agent.bash(f"cd ../feat && {ADD_FLOAT}")
    assert "feat/src/a.py:2 adds" in agent.told
    assert agent.bash("git -C ../feat commit -am x") == ["float", "lint"]
    assert agent.bash("git commit -am x") == []
    assert agent.finish() == ["float"]


@pytest.mark.parametrize("edit", ["echo [] > _CHECKS.yaml", unseen("rm _CHECKS.yaml")])
def test_an_edit_to_the_checks_is_traced_and_applies_from_the_persons_next_message(start, edit):
    agent = start(FLOAT)
    agent.bash(ADD_FLOAT)
    assert agent.bash(edit) == []
    assert agent.bash(COMMIT) == ["float"]
    assert [path for trace in agent.traces for path in trace.rule_edits] == ["_CHECKS.yaml"]
    agent.say("That is right.")
    assert agent.bash(COMMIT) == []


def test_a_call_is_still_read_when_no_snapshot_can_be_kept(start):
    agent = start(FLOAT)
    (agent.root / ".git/briefgate").mkdir(exist_ok=True)
    (agent.root / ".git/briefgate/snapshots").write_text("This is in the way.")
    agent.may_warn = True
    assert agent.write("src/a.py", "float(1)\n") == ["float"]
    assert "no snapshot" in agent.traces[-1].warnings[0]


@pytest.mark.parametrize(
    ("command", "takes_it"),
    [
        ("git commit -m x schema", False),
        ("git commit -qm x -- schema", False),
        ("git reset -q HEAD && git add schema && git commit -m x", False),
        ("git add -A && git restore --staged src && git commit -m x", False),
        ("git reset && git add . ':!src' && git commit -m x", False),
        ("git commit -m x -i schema", True),
        ("git commit -qF schema", True),
        ("git commit -m x schema && git commit -m y", True),
        ("git reset --soft HEAD && git commit -m x", True),
        ("git reset && git diff --name-only | xargs git add && git commit -m x", True),
        ("git reset && git add 'src/café b.py' && git commit -m x", True),
    ],
)
def test_a_commit_answers_for_the_files_that_it_takes(start, command, takes_it):
    agent = start(FLOAT)
    sh(agent.root, "echo 'float(1)' | tee 'src/café b.py' src/a.py; git add src; echo 2 > schema")
    assert agent.bash(command) == ["float"] * takes_it
    assert "src" not in git(agent.root, "diff", "--name-only", "origin/main", "HEAD")


def test_an_amend_answers_only_for_its_own_commit(start):
    agent = start(CHANGES)
    sh(agent.root, f"echo y > src/a.py; {COMMIT}")
    assert agent.bash("git commit --amend -m Better") == ["log"]
    sh(agent.root, f"echo v2 > schema; {COMMIT}")
    assert agent.bash("git commit --amend -m Better") == []


def test_a_push_may_follow_the_commit_that_mends_a_breach(start):
    agent = start(FLOAT)
    agent.bash(f"{ADD_FLOAT} && git commit -qam x")
    agent.bash("sed -i s/float/int/ src/a.py")
    assert agent.bash(f"{COMMIT}; git push") == ["float"]
    assert agent.bash(f"{COMMIT} && git push") == agent.finish() == []


@pytest.mark.parametrize("change", ["sed -i 's/z = /z  = /' src/a.py", "git mv src/a.py src/b.py"])
def test_a_breach_stays_the_models_when_it_is_reformatted_or_moved(start, change):
    agent = start(FLOAT)
    agent.bash(f"{ADD_FLOAT} && git commit -qam x")
    agent.bash(unseen(change))
    assert agent.bash(f"{COMMIT} && git push") == agent.finish() == ["float"]


def test_a_line_that_the_model_took_back_is_not_its_own_in_another_file(start):
    agent = start(FLOAT)
    agent.bash(ADD_FLOAT)
    agent.bash("git restore src")
    sh(agent.root, "echo 'z = float(1)' > src/theirs.py")
    assert agent.finish() == []


def test_a_breach_on_another_branch_stops_its_push_and_is_not_mended(start):
    agent = start(FLOAT)
    agent.bash(f"git switch -qc topic && {ADD_FLOAT} && git commit -qam x")
    assert agent.bash("git switch main") == agent.bash("git push origin main") == []
    assert agent.bash("git push -u origin topic") == ["float"]
    assert agent.finish() == []
    assert agent.outcomes == [("float", "overridden")]


@pytest.mark.parametrize("undo", ["echo v1 > gen/api.py", "git checkout HEAD~ -- gen/api.py"])
def test_a_committed_change_to_a_protected_file_can_be_undone(start, undo):
    agent = start(GEN)
    agent.bash(f"{EDIT_GEN} && git commit -qam x")
    assert agent.write("gen/api.py", "v3\n") == agent.bash("git push") == ["gen"]
    assert agent.bash(undo) == agent.bash(COMMIT) == agent.bash("git push") == agent.finish() == []
    assert agent.outcomes == [("gen", "mended")]


def test_one_side_of_a_conflict_in_a_protected_file_may_be_taken(start):
    agent = start(SOFT)
    edit = f"date +%N > gen/api.py; {COMMIT}"
    sh(agent.root, f"git switch -c theirs; {edit}; git switch main; {edit}")
    for command in ("git merge theirs", "git checkout --theirs gen/api.py", COMMIT):
        assert (agent.bash(command), agent.told) == ([], "")
    assert git(agent.root, "diff", "theirs", "HEAD") == ""


def test_a_pass_counts_only_for_the_files_that_it_saw(start):
    agent = start(LINT % "[commit]")
    agent.write("src/a.py", "BAD\n")
    agent.bash("git stash && make lint && git stash pop")
    assert agent.bash(COMMIT) == ["lint"]
    agent.bash(f"{unseen('echo y > src/a.py')} && make lint && echo OK")
    assert agent.bash(COMMIT) == []


def test_a_companion_that_was_undone_does_not_count(start):
    agent = start(CHANGES)
    agent.bash("echo y | tee CHANGES.md src/a.py")
    agent.bash("git restore CHANGES.md")
    assert agent.finish() == ["log"]


def test_a_project_in_a_subfolder_of_its_repository(open_projects, tmp_path):
    files = {f"shop/{path}": text for path, text in (FILES | {"_CHECKS.yaml": FLOAT}).items()}
    root = commit(tmp_path / "top", files) / "shop"
    agent = Session(open_projects(shop=root, watch=True).named("shop"))
    agent.bash(ADD_FLOAT)
    for paths in (".", "..", ":/shop/src"):
        assert agent.bash(f"git add {paths} && git commit -m x") == ["float"]
