"""Notes in a conversation: those to tell, the writes that wait for them, and those to keep."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar

from briefgate.core.text import clip
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.delivery.candidates import Recipient
from briefgate.features.notes.delivery.selection import NO_ROOM, Delivery
from briefgate.features.notes.delivery.wording import KEY, Wording, told_ids
from briefgate.features.notes.editing.recording import Recorded, Writer
from briefgate.features.notes.format.note import CHANGES, NoteKind
from briefgate.features.notes.index import StoredNote
from briefgate.features.notes.notebook import Notebook
from briefgate.features.notes.registry import Notebooks
from briefgate.features.notes.update import salvage_update
from briefgate.governor.advice import PASS, WAIT, Advice, Guidance, Stop, Verdict
from briefgate.governor.entries import mark_told
from briefgate.governor.events import NewTurn, Place, ToolCall
from briefgate.governor.governor import Feature, Interest
from briefgate.governor.state import State, Work
from briefgate.workspace.projects.git import GitLate, hurried

T = TypeVar("T")

_HELD = (
    "Not run: nothing was changed. Earlier agents left notes on what this writes. Read them, then "
    "repeat the call, or revise it."
)
_NO_ROOM_FOR_MANY = "there is no room for them in this turn (notes.budget_kb)"
_MOST_SKIPS = 10
_QUOTED = 120
# The text is ASCII, because one "…" would double the memory of each preface that holds it.
_WHEN = (
    "This project keeps notes for every teammate's agent. A memory of your own does not reach "
    "them, so save here as well. When the person states a rule or a preference that should hold "
    "beyond this task, or you learn something durable that the code does not show, or a note is "
    "wrong, "
)
_WHAT = "One fact a note; nothing obvious, and nothing that a note or brief already says."
_BY_TAG = (
    "end that reply with <context_update>{JSON}</context_update>, outside any code block. "
    f'{_WHAT} Keys, all optional: "decisions" (rules too), "discoveries" and "blockers" are lists '
    'of {"text": "...", "files": ["path"]}. "files": [] means the whole project. Add "personal": '
    'true if it holds only for this person or this machine, and "replaces": "id" to correct a '
    'note. "retracted" and "resolved" list the ids of wrong notes and of blockers that are gone. '
    '"summary" and "for_next_agent" are text, for whoever continues this task.'
)
_OF_A_MANIFEST = ' "status" is that of your "component", such as COMPLETE.'
_BY_COMMAND = (
    "run `{notes} add --kind KIND 'TEXT'` as a call of its own, with TEXT in single quotes. {what} "
    "KIND is decision (rules too), discovery, blocker, or handoff for whoever continues this task. "
    "Add `--path PATH` for each file or folder that it is about, `--personal` if it holds only for "
    "this person or this machine, and `--replaces ID` to correct a note. `{notes} retract ID` "
    "withdraws a wrong note, and `{notes} resolve ID` a blocker that is gone."
)


class NotesFeature(Feature):
    """`told` has a version for each note. Without `notebooks`, it only gives its instruction."""

    name = "notes"
    failure = "the notes were left out"

    def __init__(
        self, place: Place, state: State, notebooks: Notebooks | None, briefs: Callable[[], str]
    ) -> None:
        """`briefs` gives the text of the briefs that the model has, which no note need repeat."""
        super().__init__(place, state)
        self._notebooks, self._briefs = notebooks, briefs
        self._may_hold = place.holds_writes

    @cached_property
    def _notebook(self) -> Notebook | None:
        place = self.place
        if self._notebooks is None or not place.settings.notes.enabled:
            return None
        return self._notebooks.get(place.workspace.project, place.workflow, place.actor.user)

    def interest(self) -> Interest:
        if self._notebook is None:
            return Interest.NONE
        if self._may_hold:
            return Interest.CALLS | Interest.REPORTS
        return Interest.REPORTS

    def on_turn(self, turn: NewTurn) -> Advice:
        advice, has_manifest = Advice(), False
        if turn.offline or not self.place.settings.notes.enabled:
            return advice
        if self._notebook:
            delivery = self._deliver(self._notebook, turn)
            self._tell(self._notebook, delivery, turn, advice)
            has_manifest = delivery.has_manifest
        if self.place.can.instruct and not turn.for_write:
            text = instruction(self.place, has_manifest=has_manifest)
            advice.guidance.append(Guidance("instruction", text))
        return advice

    def concerns(self, call: ToolCall) -> bool:
        # A hold in the last round would cost the task, so then the notes come with the result.
        return self._may_hold and call.may_write and not call.last_round

    def on_call(self, call: ToolCall) -> Verdict:
        if not (self._notebook and self._has_notes_on_files):
            self._may_hold = False
            return PASS
        if call.writes is None:
            return WAIT
        work = tuple(Work(each.path, "", True) for each in call.writes)
        turn = NewTurn(call.writes, for_write=True, work=work)
        if not work or not self._deliver(self._notebook, turn).chosen:
            return PASS
        path = call.writes[0].path[:200]
        notice = f"Held a write to {path} until the model had read the notes on it."
        hold = partial(Advice, outcomes=[_HELD], notices=[notice])
        return Stop("it writes a file whose notes were not seen", hold, call.writes)

    def on_report(self, report: Mapping[str, Any], work: Sequence[Work]) -> Advice | None:
        notebook, place = self._notebook, self.place
        if notebook is None:
            return None
        update, problems = salvage_update(report)
        if update is None:
            self._skip("a context update", problems)
            return None
        if place.is_sub_agent and not any(item.write for item in work):
            # It knows neither the task's state nor what was decided.
            given, update = update, update.only_discoveries()
            if update != given:
                problems.append("a sub-agent that only read may add discoveries and nothing else")

        def record(code: Codebase) -> Recorded:
            told = told_ids(self.told)
            writer = Writer(place.actor, work, code, self._briefs(), told, across=True)
            return notebook.record(update, writer)

        recorded = self._with_codebase(record)
        place.trace.notes_kept += len(recorded.notes)
        place.trace.notes_written += recorded.ids
        self._skip("part of a context update", problems + recorded.refused)
        if recorded.unmatched:
            self._skip("part of `resolved`, `retracted` or `replaces`", ["it names no single note"])
        return self._acknowledge(recorded, Wording(notebook.redactor))

    @cached_property
    def _has_notes_on_files(self) -> bool:
        assert self._notebook
        books = self._notebook.shelf(Codebase(self.place.workspace)).books
        return any(book.index.paths or book.index.bare_components for book in books)

    def _deliver(self, notebook: Notebook, turn: NewTurn) -> Delivery:
        actor, paths = self.place.actor, [each.path for each in turn.references]
        recipient = partial(Recipient, actor, turn.work, paths, turn.prompt or str, self.told)
        return self._with_codebase(
            lambda code: notebook.deliver(recipient(code, across=True, for_write=turn.for_write))
        )

    def _tell(self, notebook: Notebook, delivery: Delivery, turn: NewTurn, advice: Advice) -> None:
        trace, losses = self.place.trace, notebook.losses()
        if not turn.for_write:
            for problem in [*losses, *delivery.problems]:
                trace.warn(problem)
        elif delivery.left_out:
            # This reply has had its fill of notes. The rest follow with the call's result.
            self._may_hold = False
        if not turn.can_report:
            return
        self._trace(delivery, turn)
        advice.entries.tell(delivery.entries, self.told)
        if losses and not notebook.book().index.documents:
            return  # Notes that were swept away with their files are not wrong.
        for key, line in delivery.withdrawn.items():
            self.told.pop(key, "")
            if line:
                advice.entries.withdrawals.append(line)

    def _trace(self, delivery: Delivery, turn: NewTurn) -> None:
        trace, referred = self.place.trace, {each.path for each in turn.references}
        trace.notes_told += [each.stored.note.id for each in delivery.chosen]
        if delivery.left_out:
            trace.skip(f"up to {delivery.left_out} notes", _NO_ROOM_FOR_MANY)
        referred_to = [pair for pair in delivery.passed_over if pair[0].path in referred]
        for each, why in referred_to[:_MOST_SKIPS]:
            # The reason may quote a note, and admins read traces.
            if why != NO_ROOM and not each.book.is_personal:
                trace.skip(f"the note {each.stored.note.id}", why)

    def _acknowledge(self, recorded: Recorded, wording: Wording) -> Advice:
        """The person hears of each note. The model is not told its own again."""
        advice = Advice()
        for note in recorded.notes:
            kept = "Kept a note"
            if note in recorded.waiting:
                kept = "Kept a note for review"
            elif note.kind is NoteKind.STATUS:
                mark_told(self.told, wording.status(note.component, note.text))
            elif note.kind not in CHANGES:
                mark_told(self.told, wording.note(StoredNote(note)))
            if note.personal:
                kept = "Kept a personal note"
            advice.notices.append(f"{kept}: {clip(wording.safe(note.text), _QUOTED)}")
        for note_id in recorded.ended:
            self.told.pop(KEY + note_id, "")
        return advice

    def _skip(self, what: str, reasons: Sequence[str]) -> None:
        for why in reasons[:_MOST_SKIPS]:
            self.place.trace.skip(what, why)

    def _with_codebase(self, use: Callable[[Codebase], T]) -> T:
        """If git is late, call `use` again with a codebase that does without it."""
        place = self.place
        try:
            with hurried():
                return use(Codebase(place.workspace))
        except GitLate as error:
            place.trace.warn(f"notes were not checked against the history of their files: {error}")
        code = Codebase(place.workspace)
        code.history = None
        return use(code)


def instruction(place: Place, *, has_manifest: bool) -> str:
    if place.can.note_command:
        return _WHEN + _BY_COMMAND.format(notes=place.can.note_command, what=_WHAT)
    if has_manifest:
        return _WHEN + _BY_TAG + _OF_A_MANIFEST
    return _WHEN + _BY_TAG
