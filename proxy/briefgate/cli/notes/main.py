"""`briefgate notes`: read, add and curate notes, here or on a gateway."""

import re
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import click

from briefgate.cli.api import Api, Target, target_options
from briefgate.cli.notes import local_files
from briefgate.cli.terminal import json_option, printable, say, say_json, warn
from briefgate.core.errors import InvalidInput
from briefgate.core.text import one_line
from briefgate.features.notes import listing
from briefgate.features.notes.anchors.codebase import Codebase
from briefgate.features.notes.editing import promotion
from briefgate.features.notes.format.manifest import check_component, parse_manifest, progress
from briefgate.features.notes.format.note import words

# The key of a context update that carries each kind, and its heading in a listing.
_KINDS = {
    "blocker": ("blockers", "Open blockers"),
    "handoff": ("for_next_agent", "Hand-offs"),
    "decision": ("decisions", "Decisions"),
    "discovery": ("discoveries", "Discoveries"),
    "summary": ("summary", "Done"),
}
_STATES = {"pending": "Waiting for review (`briefgate notes accept ID`)", "archived": "Archive"}

_component = click.option("--component", "-c", help="A component's id, or a folder of the project.")
_some_notes = click.argument("notes", metavar="NOTE...", nargs=-1, required=True)
_any_notes = click.argument("notes", metavar="[NOTE]...", nargs=-1)
_kind = click.Choice(list(_KINDS))


@click.group()
def command() -> None:
    """Read and curate what agents have learned.

    NOTE is an id from `show`, or enough of a note's text to tell it from the others.
    """


@command.command()
@_component
@click.option("--kind", "-k", type=_kind)
@click.option("--archived", is_flag=True, help="Include the archive.")
@click.option("--stale", is_flag=True, help="Only notes whose files or identifiers are gone.")
@json_option
@target_options
def show(
    target: Target, component: str, kind: str, archived: bool, stale: bool, as_json: bool
) -> None:
    """List the notes, with their ids."""
    if component:
        component = check_component(component)
    overview = _list(target, component=component, kind=kind, archived=archived, stale=stale)
    if as_json:
        say_json(overview)
        return
    if not stale and any(progress(listed["status"]) for listed in overview["components"]):
        click.echo(f"{_state(overview)}\n")
    groups: dict[str, list[str]] = {title: [] for _, title in _KINDS.values()}
    for note in overview["notes"]:
        title = _STATES.get(note["state"]) or _KINDS.get(note["kind"], ("", "Other"))[1]
        groups.setdefault(title, []).append(_in_full(note, with_kind=note["state"] in _STATES))
    blocks = [[click.style(title, bold=True), *lines] for title, lines in groups.items() if lines]
    if blocks:
        click.echo("\n\n".join("\n  ".join(block) for block in blocks))
    elif stale:
        click.echo("No stale notes.")
    else:
        click.echo('No notes. Add one with `briefgate notes add "…"`.')


@command.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--kind", "-k", type=_kind)
@click.option("--archived", is_flag=True, help="Include replaced, retracted and resolved notes.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True)
@json_option
@target_options
def search(
    target: Target, words: tuple[str, ...], kind: str, archived: bool, limit: int, as_json: bool
) -> None:
    """Find the notes that hold all of WORDS, in their text, files or author."""
    found = _list(target, q=" ".join(words), kind=kind, archived=archived, limit=limit)
    if as_json:
        say_json(found)
        return
    click.echo("\n".join(_in_full(x, with_kind=True) for x in found["notes"]) or "No notes match.")
    if found["matched"] > limit:
        click.echo(f"{found['matched'] - limit:,} more match. Add words, or raise --limit.")


@command.command()
@click.argument("text", nargs=-1, required=True)
@click.option("--kind", "-k", type=_kind, default="discovery", show_default=True)
@_component
@click.option("--path", "paths", multiple=True, help="A file or folder that it is about.")
@click.option("--replaces", metavar="NOTE", help="The note that it corrects.")
@click.option("--branch", default="", help="Keep a blocker or hand-off to this branch.")
@click.option("--personal", is_flag=True, help="Tell it only to your own agents.")
@target_options
def add(
    target: Target,
    text: tuple[str, ...],
    kind: str,
    component: str,
    paths: tuple[str, ...],
    replaces: str,
    branch: str,
    personal: bool,
) -> None:
    """Add a note. It is about --path, or the files that its text names, or else for everyone."""
    api = target.api
    files = [_locate(api, path) for path in paths]
    if replaces:
        replaces = _find(api, (replaces,), "note")[0]["id"]
    update = update_of(" ".join(text), kind, files, replaces, personal, component)
    query, headers = {**api.whereabouts(), "path": files}, {"x-briefgate-ref": quote(branch)}
    recorded = api.json("POST", _notes(api), update, params=query, headers=headers)
    warn(*recorded["warnings"], *recorded["refused"])
    if not recorded["ids"]:
        click.echo("Nothing added: that is already noted, or says nothing.")
        return
    message = f"Added {kind} {recorded['ids'][0]}"
    if recorded["component"]:
        message += f" to {recorded['component']}"
    if recorded["ended"]:
        message += f". It replaces {', '.join(recorded['ended'])}"
    if recorded["held"]:
        message += ". It waits for review"
    click.echo(f"{message}.")


def update_of(
    text: str, kind: str, files: list[str], replaces: str, personal: bool, component: str
) -> dict[str, Any]:
    """Return the context update that `add` stands for."""
    if kind in ("handoff", "summary"):
        if replaces or personal:
            raise click.UsageError(f"--replaces and --personal are not for a {kind}.")
        return {_KINDS[kind][0]: text, "component": component}
    entry: dict[str, Any] = {"text": text, "replaces": replaces}
    if files:
        entry["files"] = [path for path in files if path]
    if personal:  # An older gateway does not know this key.
        entry["personal"] = True
    return {_KINDS[kind][0]: [entry], "component": component}


@command.command()
@_any_notes
@target_options
def share(target: Target, notes: tuple[str, ...]) -> None:
    """Write discoveries and decisions, all or those named, as one file each to commit."""
    ids = [found["id"] for found in _find(target.api, notes, "note that holds", ended="") if notes]
    local_files.share_notes(target, ids)


@command.command()
@_some_notes
@target_options
def retract(target: Target, notes: tuple[str, ...]) -> None:
    """Withdraw notes that are wrong. They move to the archive, and can be restored."""
    _change(target.api, _find(target.api, notes, "note that holds", ended=""), "retract")


@command.command()
@_any_notes
@click.option("--discard", is_flag=True, help="Delete the copy of the vanished notes instead.")
@target_options
def restore(target: Target, notes: tuple[str, ...], discard: bool) -> None:
    """Bring back notes that were replaced, retracted or resolved.

    Without NOTE, bring back the files that vanished, as after `git clean -fdx`. That covers every
    workflow, and keeps the notes that were written since.
    """
    if not notes:
        local_files.restore_vanished(target, discard=discard)
        return
    if discard:
        raise click.UsageError("--discard is for vanished files. To delete a note, use `rm`.")
    listed = _overview(target.api, state="archived")["notes"]
    ended = [note for note in listed if note["ended"] or note["kind"] == "resolved"]
    _change(target.api, _named(notes, ended, "replaced, retracted or resolved note"), "restore")


@command.command()
@_some_notes
@target_options
def resolve(target: Target, notes: tuple[str, ...]) -> None:
    """Clear blockers. They move to the archive."""
    blockers = _find(target.api, notes, "open blocker", kind="blocker", state="current")
    _change(target.api, blockers, "resolve")


@command.command()
@_any_notes
@click.option("--all", "everything", is_flag=True, help="Accept every note that waits.")
@target_options
def accept(target: Target, notes: tuple[str, ...], everything: bool) -> None:
    """Accept notes that wait for review. To reject one, use `rm`."""
    if bool(notes) == everything:
        raise click.UsageError("Name the notes to accept, or give --all.")
    chosen = _find(target.api, notes, "waiting note", state="pending")
    _change(target.api, chosen, "accept")
    if not chosen:
        click.echo("No notes wait for review.")


@command.command()
@_some_notes
@target_options
def rm(target: Target, notes: tuple[str, ...]) -> None:
    """Delete notes for good, from the archive too. Without a curator's key, only your own."""
    _change(target.api, _find(target.api, notes, "note"), "delete")


@command.command()
@click.argument("note")
@click.option("--folder", help="Use the brief that covers this folder, from the project's root.")
@target_options
def promote(target: Target, note: str, folder: str | None) -> None:
    """Move a note into the brief that covers its files.

    If the notes are on a gateway, the brief is written in this checkout, for you to commit.
    """
    api = target.api
    query = api.whereabouts()
    if folder is not None:
        query["folder"] = folder
    url = f"{_notes(api)}/{_find(api, (note,), 'note')[0]['id']}"
    plan = api.json("GET", f"{url}/promote", params=query)
    say(f"Writing to {', '.join(plan['briefs'])}.")
    if plan["writable"] and api.local:
        api.request("POST", f"{url}/promote", params=query)
    else:
        planned = promotion.Promotion(*(plan[name] for name in promotion.Promotion._fields))
        promotion.promote(local_files.checkout(target), planned)
        api.request("DELETE", url, params=api.whereabouts())
    click.echo("Moved. Commit the brief to share it.")


@command.command()
@click.argument("manifest", type=click.File("rb"), required=False)
@target_options
def init(target: Target, manifest: IO[bytes] | None) -> None:
    """Create the missing files for a manifest's components.

    MANIFEST is by default the workflow's own manifest.json. Nothing is overwritten.
    """
    body = parse_manifest(manifest.read()).to_dict() if manifest else None
    click.echo(_state(target.api.json("POST", f"{_notes(target.api)}/initialize", body)))


@command.command()
@click.argument("component")
@click.argument("status")
@click.option("--summary", "-m", help="What was done.")
@target_options
def status(target: Target, component: str, status: str, summary: str | None) -> None:
    """Set a component's status, such as IMPLEMENTING or COMPLETE."""
    if not (component and status):
        raise click.UsageError("COMPONENT and STATUS cannot be empty.")
    update = {"component": component, "status": status, "summary": summary}
    if target.api.json("POST", _notes(target.api), update)["held"]:
        click.echo("The change waits for review.")
    else:
        click.echo(_state(target.api.json("GET", _notes(target.api))))


command.add_command(local_files.pull_notes)
command.add_command(local_files.merge)


def _notes(api: Api) -> str:
    return f"{api.workflow_path}/notes"


def _change(api: Api, notes: list[dict[str, Any]], action: str) -> None:
    for note in notes:
        method, route = "POST", f"{_notes(api)}/{note['id']}/{action}"
        if action == "delete":
            method, route = "DELETE", f"{_notes(api)}/{note['id']}"
        result = api.json(method, route, params=api.whereabouts())
        if result["state"] == "pending" and result["id"] != note["id"]:
            click.echo(f"That waits for review: {_describe(note)}")
        else:
            done = f"{action.capitalize().removesuffix('e')}ed"
            click.echo(f"{done} {_describe(result if action == 'restore' else note)}")


def _overview(api: Api, **query: Any) -> Any:
    given = {name: value for name, value in query.items() if value}
    if not api.local:
        return api.json("GET", _notes(api), params=api.whereabouts() | given)
    wanted = listing.NoteFilter(words=given.pop("q", "").strip(), **given)
    return listing.overview(api.notebook, wanted, Codebase(api.workspace))


def _list(target: Target, **query: object) -> Any:
    overview = _overview(target.api, **query)
    warn(*overview["problems"])
    return overview


def _locate(api: Api, typed: str) -> str:
    """Read a --path from the current folder or else the root, and give it from the root."""
    where = api.whereabouts()
    paths = [api.json("GET", f"{api.project_path}/briefs", params=where | {"path": typed})["path"]]
    if not Path(typed).anchor and not {".", "..", "~"} & set(typed.replace("\\", "/").split("/")):
        paths.append(typed)
    route = f"{api.workflow_path}/notes/context"
    readings: list[dict[str, Any]] = api.json("GET", route, params={"path": paths})["paths"]
    # A gateway does not know of a file that is not pushed.
    readings[0]["known"] |= Path(where["cwd"], typed).exists()
    for each in readings:
        if each["known"]:
            if not each["path"]:
                warn("The note is for everyone.")
            return str(each["path"])
    for each in readings:
        if each["folder_exists"] and (each["component"] or Path(each["path"]).suffix):
            warn(f"{each['path']} does not exist yet.")
            return str(each["path"])
    raise InvalidInput(
        f"--path {typed} matches nothing, from this folder or from the project's root, "
        "so nothing was added. Correct it, or leave it out."
    )


def _find(api: Api, names: tuple[str, ...], what: str, **only: str) -> list[dict[str, Any]]:
    """Return the note that each name means, among those that match `only`, or all of those."""
    listed = _overview(api, archived="state" not in only)["notes"]
    notes = [note for note in listed if only.items() <= note.items()]
    if not names:
        return notes
    return _named(names, notes, what)


def _named(names: tuple[str, ...], notes: list[dict[str, Any]], what: str) -> list[dict[str, Any]]:
    chosen = {}
    for name in names:
        wanted = words(name)
        # A short part must be a whole word, such as DST.
        part = re.escape(wanted) if len(wanted) >= 4 else rf"\b{re.escape(wanted)}\b"
        by_id = [note for note in notes if note["id"].startswith(wanted) and len(wanted) >= 4]
        by_text = [note for note in notes if words(note["text"]) == wanted]
        found = by_id or by_text or [x for x in notes if re.search(part, words(x["text"]))]
        if not found or not wanted:
            raise click.ClickException(f"No {what} matches {name!r}. See `briefgate notes show`.")
        if len({note["id"] for note in found}) > 1:
            choices = "".join(f"\n  {_describe(note, with_kind=True)}" for note in found[:10])
            raise click.ClickException(f"{name!r} matches {len(found)} notes. Give an id:{choices}")
        chosen[found[0]["id"]] = found[0]
    return list(chosen.values())


def _describe(note: dict[str, Any], *, with_kind: bool = False) -> str:
    about = [note["time"][:10], note["author"], note["agent"]]
    about += [f"{scope} {note[scope]}" for scope in ("branch", "component") if note[scope]]
    credit = printable(one_line(", ".join(filter(None, about))))
    text = printable(one_line(note["text"]))
    if with_kind:
        text = f"{note['kind']}: {text}"
    if credit:
        text += click.style(f"  ({credit})", dim=True)
    return f"{click.style(note['id'], fg='yellow')}  {text}"


def _in_full(note: dict[str, Any], *, with_kind: bool) -> str:
    below = list(note["details"])
    if note["files"]:
        below.append(f"About {', '.join(note['files'])}")
    if note["personal"]:
        below.append("Personal")
    below += [f"Shared in {path}" for path in note["shared"]]
    if note["stale"]:
        below.append(f"Stale: {note['stale']}")
    if note["only_on"]:
        below.append(f"Stays on the branch {note['only_on']} until that is merged")
    if note["state"] == "pending" and note["about"] not in ("", note["text"]):
        below.append(f"Would end: {note['about']}")
    if note["ended_at"] or note["ended"]:
        ending = (note["ended"] or "resolved").capitalize()
        if note["ended_by"]:
            ending += f" by {note['ended_by']}"
        if note["ended_at"]:
            ending += f" on {note['ended_at'][:10]}"
        if note["replaced_by"]:
            ending += f", with {note['replaced_by']}"
        below.append(ending)
    lines = [" " * 12 + printable(one_line(line)) for line in below]
    return "\n".join([_describe(note, with_kind=with_kind), *lines])


def _state(overview: dict[str, Any]) -> str:
    lines = [f"{overview['complete']}/{overview['total']} components complete"]
    lines += [one_line(f"{c['id']}: {c['status']}") for c in overview["components"]]
    return "\n  ".join(lines)
