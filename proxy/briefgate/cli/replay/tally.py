"""Adds up what the proxy would have done."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from briefgate.cli.replay.logs import Logs
from briefgate.cli.replay.readers import LoggedCall, LoggedReply, LogPlace
from briefgate.core.text import one_line
from briefgate.core.trace import Trace, TracedFiring
from briefgate.core.values import Cost, Usage
from briefgate.features.briefs.audit import wants_brief
from briefgate.features.briefs.feature import LOADED_BY_AGENT
from briefgate.features.checks import wording
from briefgate.features.checks.check import Firing
from briefgate.features.checks.loader import ProjectChecks
from briefgate.governor.events import ToolCall
from briefgate.services import Services
from briefgate.workspace.projects.folder_project import FolderProject
from briefgate.workspace.projects.tree import parent

_LONGEST_TEXT = 300


@dataclass(slots=True)
class PlayedTurn:
    trace: Trace
    calls: list[ToolCall] = field(default_factory=list)
    held_for: list[str] = field(default_factory=list)
    """Writes waited for these briefs."""
    corrections: list[str] = field(default_factory=list)
    """These of the trace's answers are about a broken check."""
    firings: list[tuple[TracedFiring, LoggedCall | None]] = field(default_factory=list)


@dataclass(slots=True)
class Addition:
    dollars: float = 0.0
    hidden_rounds: int = 0
    share: float = 0.0
    """This is `dollars`, as a part of the logged bill."""


@dataclass(slots=True)
class Bill:
    dollars: float = 0.0
    estimated: bool = False
    replies: int = 0
    """So many replies state their usage. The others are left out."""
    added: Addition = field(default_factory=Addition)
    firings: Addition = field(default_factory=Addition)
    """The rounds in which a check fired are counted here, and not in `added`."""


@dataclass(slots=True)
class Meter:
    """Prices our additions to one history. Each is sent again with every later request."""

    price: Callable[[str, Usage], Cost]
    tokens: int = 0
    last_input: int = 0

    def request(self, reply: LoggedReply, preface: str, answers: Sequence[str]) -> float:
        """Return the dollars that we add to a turn. Each answer costs a hidden round."""
        logged = reply.usage
        # The cache holds as much of our earlier text as of the rest of the previous request.
        cached = round(self.tokens * min(1, logged.cached / max(1, self.last_input)))
        self.tokens += len(preface) // 4
        self.last_input = logged.input
        if not (logged.input and (self.tokens or answers)):
            return 0.0
        whole = logged + _input_like(logged, self.tokens, cached)
        dollars = self.price(reply.model, whole).dollars - self.price(reply.model, logged).dollars
        # Claude Code may log a count from before the reply's end.
        said = [*reply.texts, *(call.arguments for call in reply.calls.values())]
        output = max(logged.output, sum(map(len, said)) // 4)
        for answer in answers:
            cached = 0
            if logged.cached or logged.cache_write:
                cached = logged.input + self.tokens
            self.tokens += output + len(answer) // 4
            again = _input_like(logged, logged.input + self.tokens, cached) + Usage(output=output)
            dollars += self.price(reply.model, again).dollars
        return dollars


def _input_like(logged: Usage, tokens: int, cached: int) -> Usage:
    """The rest is written to the cache, if the logged request wrote to it, and for as long."""
    usage = Usage(tokens, cached)
    if logged.cache_write:
        usage += Usage(cache_write=tokens - cached)
    if logged.long_cache_write:
        usage += Usage(long_cache_write=tokens - cached)
    return usage


@dataclass(slots=True)
class BriefUse:
    path: str
    deliveries: int = 0
    tokens: int = 0
    """Over all its deliveries, at four characters a token."""
    held_writes: int = 0
    loaded_by_agent: int = 0
    """The histories in which the agent would have sent it by itself."""


@dataclass(frozen=True, slots=True)
class FiringExample:
    log: str
    line: int
    """In the log."""
    time: str
    tool: str
    """Empty where the model ended its turn."""
    path: str
    text: str
    offence: str


@dataclass(slots=True)
class CheckUse:
    name: str
    file: str
    kind: str
    level: str
    say: str
    firings: int = 0
    conversations: int = 0
    examples: list[FiringExample] = field(default_factory=list)


@dataclass(slots=True)
class FolderWork:
    folder: str
    calls: int = 0
    """That used a file directly in it."""
    writes: int = 0
    conversations: int = 0


@dataclass(slots=True)
class ReplayReport:
    logs: int = 0
    conversations: int = 0
    replies: int = 0
    calls: int = 0
    broken_lines: int = 0
    tokens: int = 0
    """All that would have been added but notes and director context, each text counted once."""
    bill: Bill = field(default_factory=Bill)
    briefs: list[BriefUse] = field(default_factory=list)
    checks: list[CheckUse] = field(default_factory=list)
    unbriefed: list[FolderWork] = field(default_factory=list)
    """The busiest first."""
    warnings: list[str] = field(default_factory=list)


class Tally:
    def __init__(
        self, project: FolderProject, services: Services, examples: int, priced: bool
    ) -> None:
        """Briefs and checks that never come up are reported too."""
        self._project, self._services, self._examples = project, services, examples
        self._priced = priced
        found = services.briefs.all(project.tree(), project.settings.briefs).briefs
        files = ProjectChecks(project.tree()).all()
        problems = [str(each) for file in files for each in file.problems]
        self._totals = ReplayReport(warnings=[*project.faults, *problems])
        self._briefs = {brief.path: BriefUse(brief.path) for brief in found}
        self._checks = {(x.file, x.name): x for file in files for x in file.checks}
        self._uses = {
            key: CheckUse(x.name, x.file, x.kind, x.level, x.say) for key, x in self._checks.items()
        }
        self._folders: dict[str, FolderWork] = {}
        self._sessions: defaultdict[object, set[str]] = defaultdict(set)
        self._price = lru_cache(16)(self._cost_of)
        self._meters: dict[tuple[str, str], tuple[Meter, Meter]] = {}

    def begin_history(self, place: LogPlace) -> None:
        self._meters[place.log, place.thread] = Meter(self._price), Meter(self._price)

    def add(self, reply: LoggedReply, turn: PlayedTurn) -> None:
        if self._priced:
            self._charge(reply, turn)
        if reply.is_copy:
            return
        self.request(turn)
        self._totals.replies += 1
        self._totals.conversations = self._sessions_with(None, reply.place)
        for call in turn.calls:
            self._call(call, reply.place)
        for path in turn.held_for:
            self._brief(path).held_writes += 1
        for firing, logged in turn.firings:
            if (firing.file, firing.name) in self._checks and not firing.earlier:
                self._firing(firing, reply.place, logged)

    def request(self, turn: PlayedTurn) -> None:
        trace = turn.trace
        self._totals.tokens += trace.tokens_added
        self._totals.warnings += trace.warnings
        for path in trace.briefs:
            self._brief(path).deliveries += 1
            self._brief(path).tokens += (len(trace.passages[path]) + 3) // 4
        for skip in trace.skipped:
            if skip.why == LOADED_BY_AGENT:
                self._brief(skip.what).loaded_by_agent += 1

    def report(self, logs: Logs) -> ReplayReport:
        report, project = self._totals, self._project
        report.logs, report.broken_lines = logs.opened, logs.broken_lines
        report.warnings = list(dict.fromkeys(report.warnings + logs.warnings))
        report.briefs = sorted(self._briefs.values(), key=lambda each: (-each.tokens, each.path))
        report.checks = sorted(self._uses.values(), key=lambda each: -each.firings)
        for work in sorted(self._folders.values(), key=lambda x: (-x.calls, x.folder)):
            if wants_brief(self._services.briefs, project.tree(), work.folder, project.settings):
                report.unbriefed.append(work)
        if report.bill.dollars:
            for part in (report.bill.added, report.bill.firings):
                part.share = part.dollars / report.bill.dollars
        return report

    def _cost_of(self, model: str, usage: Usage) -> Cost:
        from briefgate.gateway.cost.prices import cost_of  # It is slow to load.

        return cost_of(model, usage, self._project.settings.prices)

    def _charge(self, reply: LoggedReply, turn: PlayedTurn) -> None:
        """The meters see copied turns too, since a fork carries what was added before it."""
        place, bill = reply.place, self._totals.bill
        if (place.log, place.thread) not in self._meters:
            self.begin_history(place)
        ordinary, for_checks = self._meters[place.log, place.thread]
        holds = [each for each in turn.trace.answers if each not in turn.corrections]
        added = ordinary.request(reply, turn.trace.preface, holds)
        fired = for_checks.request(reply, "", turn.corrections)
        if reply.is_copy or not reply.usage.input:
            return
        logged = self._price(reply.model, reply.usage)
        bill.replies += 1
        bill.dollars += logged.dollars
        bill.estimated |= logged.estimated
        bill.added.dollars += added
        bill.added.hidden_rounds += len(holds)
        bill.firings.dollars += fired
        bill.firings.hidden_rounds += len(turn.corrections)

    def _call(self, call: ToolCall, place: LogPlace) -> None:
        self._totals.calls += 1
        tree = self._project.tree()
        files = [x for x in call.references if x.reach == "use" and tree.kind(x.path) != "dir"]
        written = {parent(each.path) for each in files if each.write}
        for folder in {parent(each.path) for each in files}:
            work = self._folders.setdefault(folder, FolderWork(folder))
            work.calls += 1
            work.writes += folder in written
            work.conversations = self._sessions_with(folder, place)

    def _firing(self, traced: TracedFiring, place: LogPlace, call: LoggedCall | None) -> None:
        key = (traced.file, traced.name)
        use, call = self._uses[key], call or LoggedCall("", "", place.line)
        # The line's number is left out, since it is that of an older file.
        offence = wording.offence(Firing(self._checks[key], traced.path, text=traced.text), str)
        redacted = map(self._services.redactor.text, (traced.text, offence))
        words = [one_line(text)[:_LONGEST_TEXT] for text in redacted]
        example = FiringExample(place.log, call.line, place.time, call.name, traced.path, *words)
        use.firings += 1
        known = use.conversations
        use.conversations = self._sessions_with(key, place)
        # Examples from several conversations say more than a run of them from one.
        if use.conversations > known:
            use.examples.insert(known, example)
        else:
            use.examples.append(example)
        del use.examples[self._examples :]

    def _brief(self, path: str) -> BriefUse:
        return self._briefs.setdefault(path, BriefUse(path))

    def _sessions_with(self, subject: object, place: LogPlace) -> int:
        self._sessions[subject].add(place.session)
        return len(self._sessions[subject])
