"""A workflow's notes. Any key reads, adds and corrects; a curator's also reviews and promotes."""

import posixpath
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec

from briefgate.core.errors import InvalidInput, Refusal
from briefgate.features.notes import listing
from briefgate.features.notes.anchors.attach import choose_component
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.curation import Curation, plan_sharing
from briefgate.features.notes.delivery.candidates import Recipient
from briefgate.features.notes.editing.promotion import Promotion, promote
from briefgate.features.notes.editing.recording import Writer
from briefgate.features.notes.format.manifest import Manifest, check_component
from briefgate.features.notes.index import StoredNote
from briefgate.features.notes.listing import NoteFilter, Words, search_for_model
from briefgate.features.notes.notebook import Notebook
from briefgate.features.notes.update import ContextUpdate, parse_update
from briefgate.governor.entries import assemble
from briefgate.governor.state import Work
from briefgate.store import traces
from briefgate.web.api import promotion
from briefgate.web.api.handling import WORKFLOW, Call, Operation, about
from briefgate.workspace.projects import Workspace
from briefgate.workspace.projects.tree import join

_NOTES = f"{WORKFLOW}/notes"
_NOTE = _NOTES + "/{note}"
_MOST_FILES = 500

Paths = Annotated[tuple[str, ...], about("A file or folder of the project.")]
Across = Annotated[bool, about("true includes the notes of other workflows.")]
Ids = Annotated[tuple[str, ...], about("A note to share. The default is all.")]
Folder = Annotated[str | None, about("The folder whose brief takes the note.")]


def list_notes(call: Call, query: NoteFilter) -> dict[str, Any]:
    """The state of the work, and the notes: oldest first or, with `q`, best match first."""
    component = query.component and check_component(query.component)
    wanted = msgspec.structs.replace(query, component=component, words=query.words.strip())
    return listing.overview(_notebook(call), wanted, Codebase(call.workspace))


def add_notes(call: Call, *, path: Paths = (), across: Across = False) -> dict[str, Any]:
    """Record a context update."""
    actor, work = replace(call.actor, agent=_agent(call)), _work(call, path)
    code, notebook = Codebase(call.workspace), _notebook(call)
    writer = Writer(actor, work, code, across=across, reviewed=_is_reviewer(call))
    recorded = notebook.record(parse_update(call.json()), writer)
    if recorded.notes:
        counts = f"{recorded.kept} kept, {recorded.held} held"
        call.audit("notes.add", " ".join([f"{call.workflow}: {counts}", *recorded.ids]))
    keys = ("kept", "held", "ids", "component", "ended", "unmatched", "refused")
    return {key: getattr(recorded, key) for key in keys} | {"warnings": notebook.losses()}


def get_context(call: Call, *, path: Paths = (), across: Across = False) -> dict[str, Any]:
    """The notes that a new conversation about the given paths is told."""
    notebook, workspace = _notebook(call), call.workspace
    work, tree, manifest = _work(call, path), workspace.tree, notebook.read().manifest
    planned = {listed.file for listed in manifest.components}
    paths = [
        {
            "path": item.path,
            "component": choose_component([item], manifest),
            "known": item.path in planned or tree.kind(item.path) is not None,
            "folder_exists": tree.kind(posixpath.dirname(item.path)) == "dir",
        }
        for item in work
    ]
    referred = [item.path for item in work]
    for item in work:  # Whoever asks for a folder wants the notes on its files.
        names = islice(tree.children(item.path), _MOST_FILES)
        referred += [join(item.path, name) for name in names]
    recipient = Recipient(call.actor, work, referred, code=Codebase(workspace), across=across)
    return {"text": assemble(notebook.deliver(recipient).entries), "paths": paths}


def search_context(call: Call, *, q: Words = "", across: Across = False) -> dict[str, str]:
    """The notes that match `q` and hold, in the words that a model is given."""
    code, words = Codebase(call.workspace), q.strip()
    return {"text": search_for_model(_notebook(call), words, code, across=across)}


def explain_notes(call: Call, *, path: Paths = ()) -> dict[str, Any]:
    """The notes that would arrive for `path`, from every workflow, and why others would not."""
    workspace, work = call.workspace, _work(call, path)
    if len(work) != 1:
        raise InvalidInput("Give one `path`.")
    actor = replace(call.actor, branch=workspace.branch)
    return listing.explain(_notebook(call), actor, work[0], Codebase(workspace))


def get_files(call: Call) -> dict[str, Any]:
    """The text of each notes file, with the archive."""
    return {"files": listing.texts(_notebook(call).read())}


def get_sharing(call: Call, *, id: Ids = ()) -> dict[str, Any]:
    """The files to write and delete in a checkout, so that git holds the notes."""
    return plan_sharing(_notebook(call), Codebase(call.workspace), id)._asdict()


def initialize(call: Call) -> dict[str, Any]:
    """Create the missing files, for the manifest in the body or else for manifest.json."""
    notebook = _notebook(call)
    manifest = None
    if call.body.strip() and call.json() is not None:
        manifest = Manifest.from_dict(call.json())
    notebook.initialize(manifest)
    call.audit("notes.initialize", call.workflow)
    return listing.overview(notebook)


def resolve_note(call: Call) -> dict[str, Any]:
    """Clear an open blocker. Under review, that waits unless a curator does it."""
    return _changed(call, "resolve", _note(call).resolve(reviewed=_is_reviewer(call)))


def retract_note(call: Call) -> dict[str, Any]:
    """Move a note that is wrong to the archive."""
    return _changed(call, "retract", _note(call).retract(reviewed=_is_reviewer(call)))


def restore_note(call: Call) -> dict[str, Any]:
    """Bring back a replaced, retracted or resolved note. Under review, only a curator may."""
    found = _note(call)
    if found.needs_review:
        call.caller.require_curator("restore notes while `notes.review` is on")
    return _changed(call, "restore", found.restore())


def accept_note(call: Call) -> dict[str, Any]:
    """Accept a note that waits for review. Needs a curator's key."""
    call.caller.require_curator("accept notes")
    return _changed(call, "accept", _note(call).accept())


def unaccept_note(call: Call) -> dict[str, Any]:
    """Make an accepted note wait for review again. Needs a curator's key."""
    call.caller.require_curator("take back the acceptance of notes")
    return _changed(call, "unaccept", _note(call).unaccept())


def delete_note(call: Call) -> dict[str, Any]:
    """Delete a note, from the archive and traces too. Another person's needs a curator's key."""
    found = _note(call)
    if not call.caller.curator:
        stored = found.waiting or found.stored
        if stored.note.author != found.user or stored.by_hand or _agent(call):
            call.caller.require_curator("delete other people's notes")
        if found.needs_review and stored.in_force:
            return retract_note(call)
    _refuse_if_committed_elsewhere(call.workspace, found)
    deleted = _changed(call, "delete", _remove(call.workspace, found))
    if not found.waiting:
        traces.forget_note(call.services.store, call.project.id, found.stored.note.as_told.id)
    return deleted


def plan_promotion(call: Call, *, folder: Folder = None) -> dict[str, Any]:
    """What promoting a note would write, and where. Needs a curator's key."""
    planned = _promotion(call, folder)[1]
    first, writable = planned.briefs[0], call.project.root is not None
    place = {"path": first, "folder": posixpath.dirname(first), "writable": writable}
    return place | planned._asdict()


def promote_note(call: Call, *, folder: Folder = None) -> dict[str, Any]:
    """Move a note into the brief that covers its files. Needs a curator's key."""
    (found, planned), workspace = _promotion(call, folder), call.workspace
    if not workspace.tree.location:
        raise Refusal(
            409,
            "The gateway cannot write to this project's repository. "
            f"Run `briefgate notes promote {found.id}` in a checkout, and commit the brief.",
        )
    # Worktrees share their notes, but a brief belongs to the branch that is checked out.
    promote(Path(workspace.tree.location), planned)
    _remove(workspace, found)
    call.audit("notes.promote", f"{call.workflow}: {found.id} to {', '.join(planned.briefs)}")
    return {"path": planned.briefs[0], "briefs": planned.briefs}


def _promotion(call: Call, folder: str | None) -> tuple[Curation, Promotion]:
    call.caller.require_curator("promote notes")
    found = _note(call)
    _refuse_if_committed_elsewhere(call.workspace, found)
    return found, promotion.plan(call, found, folder)


def _refuse_if_committed_elsewhere(workspace: Workspace, found: Curation) -> None:
    if found.committed_files and not found.waiting and not workspace.is_clients_own:
        raise Refusal(
            409, f"{found.id} is committed. Delete {found.committed_files[0]}, and push that first."
        )


def _remove(workspace: Workspace, found: Curation) -> StoredNote:
    if not found.waiting:
        for path in found.committed_files:
            Path(workspace.tree.location, path).unlink(missing_ok=True)
    return found.remove()


def _note(call: Call) -> Curation:
    note_id = str(call.request.path_params["note"])
    return Curation(_notebook(call), note_id, Codebase(call.workspace))


def _changed(call: Call, action: str, stored: StoredNote) -> dict[str, Any]:
    call.audit(f"notes.{action}", f"{call.workflow}: {stored.note.kind} {stored.note.id}")
    return listing.describe(stored)


def _notebook(call: Call) -> Notebook:
    return call.services.notebooks.get(call.project, call.workflow, call.caller.user)


def _agent(call: Call) -> str:
    return unquote(call.request.headers.get("x-briefgate-agent", ""))


def _is_reviewer(call: Call) -> bool:
    """Agents hold ordinary keys too, so only a curator's word is known to be a person's."""
    return call.caller.curator and not _agent(call)


def _work(call: Call, paths: tuple[str, ...]) -> list[Work]:
    work, workspace, settings = [], call.workspace, call.project.settings.briefs
    for given in paths:
        path = workspace.frame.inside(given, workspace.frame.top)
        if path is None:
            raise InvalidInput(f"`path` is wrong. Give {given!r:.100} from the project's root.")
        work.append(Work(path, call.services.briefs.folder_of(workspace.tree, path, settings)))
    return work


routes = [
    Operation("GET", _NOTES, list_notes),
    Operation("POST", _NOTES, add_notes, ("X-Briefgate-Agent",), ContextUpdate),
    Operation("GET", f"{_NOTES}/context", get_context),
    Operation("GET", f"{_NOTES}/explain", explain_notes),
    Operation("GET", f"{_NOTES}/search", search_context),
    Operation("GET", f"{_NOTES}/shared", get_sharing),
    Operation("GET", f"{_NOTES}/files", get_files),
    Operation("POST", f"{_NOTES}/initialize", initialize, body=dict),
    Operation("DELETE", _NOTE, delete_note),
    Operation("POST", f"{_NOTE}/resolve", resolve_note),
    Operation("POST", f"{_NOTE}/retract", retract_note),
    Operation("POST", f"{_NOTE}/restore", restore_note),
    Operation("POST", f"{_NOTE}/accept", accept_note),
    Operation("POST", f"{_NOTE}/unaccept", unaccept_note),
    Operation("POST", f"{_NOTE}/promote", promote_note),
    Operation("GET", f"{_NOTE}/promote", plan_promotion),
]
