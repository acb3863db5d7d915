"""The order of events, over all features."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Flag, auto
from typing import Any, ClassVar

from briefgate.governor.advice import PASS, Advice, Answer, Stop, Verdict
from briefgate.governor.events import CallResult, NewTurn, Place, ToolCall
from briefgate.governor.state import Changes, State, Work, difference, with_work

_OWN_TABLE = "governor"
_FAILED = Stop(
    "a check on it failed",
    lambda: Advice(
        ["Not run: briefgate failed to answer this call. Repeat it if it still applies."]
    ),
    for_person="A call was not run, because briefgate failed. Its log has the cause.",
)


class Interest(Flag):
    """What a feature needs to see of a reply. A way in spends nothing on the rest."""

    NONE = 0
    CALLS = auto()
    RELEASES = auto()
    FINISH = auto()
    REPORTS = auto()


class Feature:
    """One is made for each turn. It overrides the events that it has a use for.

    Every method but `concerns` may do blocking I/O.
    """

    name: ClassVar[str]
    """The name under which its state is stored."""
    failure: ClassVar[str]
    """How a warning says that its advice was left out."""

    def __init__(self, place: Place, state: State) -> None:
        self.place = place
        self.told = dict(state.told.get(self.name, {}))
        self.facts = dict(state.facts.get(self.name, {}))

    def interest(self) -> Interest:
        return Interest.NONE

    def on_turn(self, turn: NewTurn) -> Advice:
        """A turn begins. Whatever the advice holds counts as told."""
        return Advice()

    def concerns(self, call: ToolCall) -> bool:
        """Return false to let a call go at once, before its arguments have arrived."""
        return False

    def on_call(self, call: ToolCall) -> Verdict:
        """A call is about to run. This is asked again as its arguments grow."""
        return PASS

    def on_release(self, call: ToolCall) -> Advice:
        """Nothing stopped the call, and the agent has it."""
        return Advice()

    def on_results(self, results: Sequence[CallResult]) -> Advice:
        """Calls have run. The advice goes with the next turn's."""
        return Advice()

    def on_finish(self, *, last_round: bool) -> Advice:
        """The model ends its turn. Any rules in the advice send it back to work."""
        return Advice()

    def on_report(self, report: Mapping[str, Any], work: Sequence[Work]) -> Advice | None:
        """The model reports what it learned. Return None if that was not saved."""
        return None


class Governor:
    """Applies the features to one turn of a conversation, and to the model's reply.

    The four events are `on_turn`, `on_call`, `on_results` and `on_finish`. A way in that sees a
    call while it is being written takes `on_call` in its steps: `inspect`, `answer` and `release`.
    No method raises, and all but `concerns` may do blocking I/O.
    """

    def __init__(
        self,
        place: Place,
        state: State,
        features: Sequence[Feature],
        folder_of: Callable[[str], str],
    ) -> None:
        """`folder_of` gives the folder of a path's nearest brief."""
        self.place = place
        self._features = features
        self._folder_of = folder_of
        self._committed = state
        self._guided = dict(state.told.get(_OWN_TABLE, {}))
        self._work = state.work
        self._new_work: tuple[Work, ...] = ()
        self._hindsight = Advice()

    def on_turn(self, turn: NewTurn) -> Advice:
        """Return what the model is to be told before it reads a prompt or its calls' results."""
        first = not any(self._committed.told.values())
        self._new_work = with_work(self._new_work, self._add_work(turn))
        advice = self._advise(replace(turn, first=first))
        advice.add(self._hindsight)
        self._hindsight = Advice()
        advice.entries.first = first
        self._choose_guidance(advice, turn)
        return advice

    def on_call(self, call: ToolCall) -> Answer | Advice:
        """Return the answer that stops a complete call, or else the notices that go with it."""
        return self.answer(call) or self.release(call)

    def on_results(self, results: Sequence[CallResult]) -> None:
        """Learn from calls that have run. The model hears of it in the next `on_turn`."""
        failure = "earlier calls were not followed"
        self._hindsight.add(self._gather(lambda each: each.on_results(results), failure))

    def on_finish(self, *, last_round: bool = False) -> Advice:
        """Return what sends the model back to work, and what the person is to know."""
        failure = "checking the end of a reply"
        return self._gather(lambda each: each.on_finish(last_round=last_round), failure)

    def on_report(self, report: Mapping[str, Any]) -> Advice | None:
        """Save what the model reports as it finishes. Return None if it was not saved."""
        for feature in self._features:
            with self._shield(feature, "a context update was not saved"):
                advice = feature.on_report(report, self._work)
                if advice is not None:
                    return advice
        return None

    def interest(self) -> Interest:
        interest = Interest.NONE
        for feature in self._features:
            with self._shield(feature, f"the reply was not shown to the {feature.name}"):
                interest |= feature.interest()
        return interest

    def concerns(self, call: ToolCall) -> bool:
        return any(feature.concerns(call) for feature in self._features)

    def inspect(self, call: ToolCall) -> Verdict:
        """Return the first verdict that does not pass the call, which may be incomplete."""
        return next((verdict for _, verdict in self._verdicts(call, "checking a call")), PASS)

    def answer(self, call: ToolCall, *, was_stopped: bool = False) -> Answer | None:
        """Tell all that stands in a call's way at once, since each round costs the call again.

        With `was_stopped`, the agent cannot get the call any more, so our own failure is an answer.
        """
        warnings = len(self.place.trace.warnings)
        advice = Advice()
        given: list[Stop] = []
        for feature, stop in self._stops(call):
            with self._shield(feature, "answering a call"):
                said = stop.respond()
                if given and stop.held_writes:  # A refused call is not one to be repeated.
                    said.outcomes = []
                advice.add(said)
                given.append(stop)
                if stop.held_writes:
                    advice.add(self._advise_on_writes(stop, call))
                    break
        if not given and was_stopped and len(self.place.trace.warnings) > warnings:
            advice = _FAILED.respond()
            given.append(_FAILED)
        if not given:
            return None
        if given[0].holds_later_calls:
            for stop in given:
                self.place.trace.skip(f"a call of {call.name[:100]}", stop.reason)
        return Answer(given[0], advice)

    def release(self, call: ToolCall) -> Advice:
        """Say that the agent has got this call. Calls are released in their order."""
        return self._gather(lambda each: each.on_release(call), "following the reply's calls")

    def changes(self) -> Changes:
        """Return how the state has changed since the last `commit`."""
        told = {each.name: each.told for each in self._features} | {_OWN_TABLE: self._guided}
        facts = {each.name: each.facts for each in self._features}
        before = self._committed
        return Changes(
            difference(before.told, told), difference(before.facts, facts), self._new_work
        )

    def commit(self) -> Changes:
        changes = self.changes()
        self._committed = self._committed.after(changes)
        self._new_work = ()
        return changes

    def _verdicts(self, call: ToolCall, failure: str) -> Iterator[tuple[Feature, Verdict]]:
        """Yield the verdicts that do not pass the call."""
        for feature in self._features:
            verdict: Verdict = PASS
            with self._shield(feature, failure):
                if feature.concerns(call):
                    verdict = feature.on_call(call)
            if verdict is not PASS:
                yield feature, verdict

    def _stops(self, call: ToolCall) -> list[tuple[Feature, Stop]]:
        """Refusals come before holds, since they say more about what to do next."""
        stops = []
        for feature, verdict in self._verdicts(call, "answering a call"):
            if isinstance(verdict, Stop):
                if not verdict.holds_later_calls:
                    return [(feature, verdict)]
                stops.append((feature, verdict))
        return sorted(stops, key=lambda each: bool(each[1].held_writes))

    def _advise_on_writes(self, stop: Stop, call: ToolCall) -> Advice:
        turn = NewTurn(stop.held_writes, transcript=call.transcript, for_write=True)
        # This work is not stored, because the model may yet drop the write.
        self._add_work(turn)
        self.place.trace.held += [write.path for write in stop.held_writes]
        return self._advise(turn)

    def _advise(self, turn: NewTurn) -> Advice:
        turn = replace(turn, work=self._work)
        return self._gather(lambda each: each.on_turn(turn))

    def _gather(self, ask: Callable[[Feature], Advice], failure: str = "") -> Advice:
        advice = Advice()
        for feature in self._features:
            with self._shield(feature, failure or feature.failure):
                advice.add(ask(feature))
        return advice

    def _add_work(self, turn: NewTurn) -> list[Work]:
        work = []
        with self.place.trace.shield("the turn's files were not remembered"):
            for reference in turn.references:
                work.append(Work(reference.path, self._folder_of(reference.path), reference.write))
        self._work = with_work(self._work, work)
        return work

    def _choose_guidance(self, advice: Advice, turn: NewTurn) -> None:
        offered = [each for each in advice.guidance if each.name not in self._guided]
        advice.guidance = []
        # A chat that has no tools and names no file is not at work on the project.
        is_at_work = turn.declares_tools or turn.references or advice.text
        if turn.can_add and is_at_work:
            advice.guidance += [each for each in offered if each.alone]
        if turn.can_add and advice.text:
            advice.guidance += [each for each in offered if not each.alone]
        self._guided |= {each.name: "1" for each in advice.guidance}

    @contextmanager
    def _shield(self, feature: Feature, what: str) -> Iterator[None]:
        """The advice of a feature that fails is lost, so it must not count as told."""
        told = dict(feature.told)
        with self.place.trace.shield(what):
            yield
            return
        feature.told.clear()
        feature.told.update(told)
