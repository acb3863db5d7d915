"""One incident is one firing with one outcome, however often the model is sent back.

An open incident is kept in `facts`, with the outcome that it gets if nothing more happens, or
the commit or push whose passing mends it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import msgspec

from briefgate.core.trace import Outcome, Trace, TracedFiring
from briefgate.features.checks import wording
from briefgate.features.checks.check import Check, Firing, Mark
from briefgate.governor.events import ToolCall

_LONGEST_TEXT = 500


@dataclass(frozen=True, slots=True)
class Incidents:
    trace: Trace
    facts: dict[str, str]

    def open(self, firings: Sequence[Firing], calls: Sequence[ToolCall], *, found: bool) -> None:
        """With `found`, the breach is in the files, so it is mended once it is gone."""
        for firing in firings:
            check, key = firing.check, Mark.OPEN.key(firing.check)
            entry = self._open().get(key)
            if entry is None:
                name, say = check.name[:_LONGEST_TEXT], check.say[:_LONGEST_TEXT]
                entry = TracedFiring(name, check.file, check.line, check.kind, firing.level, say)
                entry.path, entry.fired_in = firing.path, self.trace.id
                entry.text = wording.masked(firing.text, firings)[:_LONGEST_TEXT]
                entry.call = wording.calls(calls, firings)[:_LONGEST_TEXT]
                self.trace.firings.append(entry)
            is_in_files = found or (firing.moment and entry.outcome == "mended")
            if is_in_files and check.kind != "run":
                self._keep(key, entry, "mended")
            else:
                self._keep(key, entry, firing.moment or "dropped")

    def close(self, checks: Collection[Check], outcome: Outcome) -> None:
        for check in checks:
            self._close(Mark.OPEN.key(check), outcome)

    def went_on(self, kinds: Collection[str], moments: Collection[str | None]) -> None:
        """A call passed. The `kinds` are those whose rule we would see being broken."""
        for key, entry in self._open().items():
            if entry.outcome in moments and entry.kind != "run":
                self._close(key, "mended")
            elif entry.kind in kinds and entry.outcome == "dropped":
                self._keep(key, entry, "mended")

    def settle(self, standing: Sequence[Firing]) -> list[TracedFiring]:
        """Give every incident its outcome. Return those that need the person's leave."""
        self.close([each.check for each in standing], "overridden")
        entries = self._open()
        for key, entry in entries.items():
            if entry.level == "ask":
                self._close(key, "stopped")
            self._close(key, "mended" if entry.outcome == "mended" else "dropped")
        return [each for each in entries.values() if each.level == "ask"]

    def _close(self, key: str, outcome: Outcome) -> None:
        if key in self.facts:
            entry = msgspec.json.decode(self.facts.pop(key), type=TracedFiring)
            first = replace(entry, outcome="")
            if first in self.trace.firings:
                self.trace.firings[self.trace.firings.index(first)].outcome = outcome
            else:
                self.trace.firings.append(replace(first, outcome=outcome, earlier=True))

    def _keep(self, key: str, entry: TracedFiring, outcome: str) -> None:
        self.facts[key] = msgspec.json.encode(replace(entry, outcome=outcome)).decode()

    def _open(self) -> dict[str, TracedFiring]:
        keys = Mark.OPEN.keys(self.facts)
        return {key: msgspec.json.decode(self.facts[key], type=TracedFiring) for key in keys}
