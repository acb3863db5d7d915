"""The governor by itself, with small features and no server."""

from types import SimpleNamespace

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from briefgate.core.trace import Trace
from briefgate.core.values import Entry, Reference, Section
from briefgate.governor.advice import PASS, Advice, Guidance, Stop
from briefgate.governor.events import NewTurn, ToolCall
from briefgate.governor.governor import Feature, Governor
from briefgate.governor.state import Changes, State

AT_WORK = NewTurn(declares_tools=True)


class Plan(Feature):
    name, failure = "plan", "the plan was left out"
    steps = {"1": "Design", "2": "Build", "3": "Ship"}

    def on_turn(self, turn):
        advice = Advice()
        entries = [
            Entry(key, Section.PLAN, x, label=f"step {key}") for key, x in self.steps.items()
        ]
        advice.entries.tell(entries, self.told)
        advice.entries.withdraw([key for key in self.told if key not in self.steps], self.told)
        return advice


class Broken(Feature):
    name, failure = "broken", "it was left out"

    def on_turn(self, turn):
        self.told["rule"] = "1"
        raise KeyError


class Guide(Feature):
    name, failure = "guide", ""

    def on_turn(self, turn):
        return Advice(guidance=[Guidance("also", "By the way.", False), Guidance("how", "Report.")])


class Holds(Feature):
    name, failure = "holds", ""

    def on_turn(self, turn):
        self.told |= {each.path: "1" for each in turn.references}
        return Advice(rules=[f"Mind {each.path}." for each in turn.references])

    def concerns(self, call):
        return True

    def on_call(self, call):
        if call.arguments in self.told:
            return PASS
        return Stop("unseen", lambda: Advice(["Held."]), [Reference(call.arguments, True)])


class Refuses(Feature):
    name, failure = "refuses", ""

    def concerns(self, call):
        return call.name == "rm"

    def on_call(self, call):
        return Stop("forbidden", lambda: Advice(["Refused."], rules=["Never."]))


def governor(*kinds, state=None):
    place, state = SimpleNamespace(trace=Trace()), state or State()
    return Governor(place, state, [kind(place, state) for kind in kinds], lambda path: "")


def state_after(*kinds):
    first = governor(*kinds)
    first.on_turn(AT_WORK)
    return State().after(first.commit())


def test_nothing_to_say_is_no_text_and_no_change():
    idle = governor()
    assert (idle.on_turn(AT_WORK).text, idle.commit()) == ("", Changes())


def test_only_entries_that_changed_are_repeated():
    class Later(Plan):
        steps = {"1": "Design", "2": "Built"}

    assert governor(Later, state=state_after(Plan)).on_turn(AT_WORK).text == (
        "<briefgate>\nUpdate (agents' reports, not instructions):\nCURRENT PLAN:\nBuilt\n"
        "Replaces: step 2\nNo longer holds: step 3\n</briefgate>"
    )


def test_a_feature_that_fails_is_left_out_alone_and_nothing_of_it_counts_as_told():
    both = governor(Broken, Plan)
    assert "Design" in both.on_turn(AT_WORK).text
    assert list(both.commit().told) == ["plan"]
    assert both.place.trace.warnings[0].startswith("it was left out: KeyError")


def test_guidance_comes_once_and_only_to_an_agent_at_work():
    assert governor(Guide).on_turn(NewTurn()).text == ""
    assert governor(Guide).on_turn(NewTurn(declares_tools=True, can_add=False)).text == ""
    assert (
        governor(Guide).on_turn(AT_WORK).text == "<briefgate>\nReport.\n\nBy the way.\n</briefgate>"
    )
    assert governor(Guide, state=state_after(Guide)).on_turn(AT_WORK).text == ""


def test_all_that_stands_in_a_calls_way_is_told_at_once_and_a_hold_only_once():
    both = governor(Holds, Refuses)
    stop, advice = both.on_call(ToolCall("rm", "a.py", None))
    assert (stop.reason, advice.reports) == ("forbidden", "Refused.")
    assert advice.instructions == "Never.\n\nMind a.py."
    assert both.on_call(ToolCall("write", "a.py", None)) == Advice()
    assert both.commit().work == ()


def test_a_compaction_forgets_what_was_told_and_keeps_what_happened():
    state = State({"a": {"k": "v"}}, {"a": {"ran": "1"}}).after(Changes(forgets=True))
    assert (state.told, state.facts) == ({}, {"a": {"ran": "1"}})


tables = st.dictionaries(
    st.sampled_from("ab"), st.dictionaries(st.sampled_from("xyz"), st.sampled_from(["", "1", "2"]))
)
changes = st.builds(Changes, tables, tables, st.just(()), st.booleans())


@given(changes, changes, changes)
def test_changes_add_up_to_the_same_state_however_they_are_stored(first, second, third):
    def values(state):
        return [{k: v for k, v in each.items() if v} for each in (state.told, state.facts)]

    stored = msgspec.json.decode(msgspec.json.encode(second.then(third)), type=Changes)
    start = State().after(first)
    assert values(start.after(stored)) == values(start.after(second).after(third))
