import json

import pytest

from briefgate.workspace.paths.collector import MOST_LOOKUPS, Budget
from briefgate.workspace.paths.finder import Finder
from briefgate.workspace.paths.frame import Frame
from tests.support.provider import Call
from tests.workspace.paths.project import AGENTS, ROOT, TREE, marked

MANY = [f"src/api/f{number}.py" for number in range(100_000)]


def finder(budget):
    return Finder(TREE, Frame(ROOT, ROOT), AGENTS.general, budget)


@pytest.mark.parametrize(
    "read",
    [
        lambda finder: finder.in_prompt(" ".join(MANY)),
        lambda finder: finder.in_call("Bash", json.dumps({"command": f"cat {' '.join(MANY)}"})),
        lambda finder: finder.in_call("read_files", json.dumps({"paths": MANY[:50_000]})),
    ],
    ids=["prose", "shell", "arguments"],
)
def test_the_search_ends_at_the_budget_and_says_so(read):
    budget = Budget()
    assert 1000 < len(read(finder(budget))) <= MOST_LOOKUPS
    assert budget.reached


def test_the_words_around_a_vast_paste_are_read():
    budget = Budget()
    text = f"Why does docs/a.md fail?\n{'lorem ipsum ' * 1_000_000}\nSee go/main.go."
    assert marked(finder(budget).in_prompt(text)) == ["docs/a.md", "go/main.go"]
    assert budget.reached


def test_ordinary_work_is_far_within_it():
    budget = Budget()
    write = json.dumps({"file_path": "docs/big.md", "content": "src/api/h.py\n" * 50_000})
    assert marked(finder(budget).in_call("Write", write)) == ["!docs/big.md"]
    assert len(finder(budget).in_prompt(" ".join(MANY[:1000]))) == 1000
    assert not budget.reached


def test_the_search_stops_when_nobody_waits_for_it():
    asked = iter(range(10**9))
    budget = Budget(is_abandoned=lambda: next(asked) > 100)
    assert len(finder(budget).in_prompt(" ".join(MANY[:1000]))) < 100


def test_the_trace_says_when_it_was_reached_and_a_write_is_still_held(site):
    site.provider.script(Call("Write", {"file_path": "docs/new.md", "content": "x"}), "Done.")
    turn = site.talk("chat").say(" ".join(MANY))
    trace = site.trace(turn)
    assert any("budget for finding paths" in skip["why"] for skip in trace["skipped"])
    assert trace["held"] == ["docs/new.md"]
