"""The `briefgate notes` commands that work on the files of this checkout."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from briefgate.cli.api import Target, target_options
from briefgate.cli.terminal import count, say
from briefgate.config.formats import load_formats
from briefgate.config.loader import load_settings
from briefgate.core.errors import Forbidden, InvalidInput
from briefgate.core.git import git_root
from briefgate.core.values import check_workflow_name
from briefgate.features.notes.committed import key_in
from briefgate.features.notes.files import SHARED, is_ours
from briefgate.features.notes.format.document import merge as merge_texts
from briefgate.features.notes.storage.backup import backups_in
from briefgate.features.notes.storage.folder import IGNORE, FolderStorage, pull, restore
from briefgate.workspace.projects import Projects
from briefgate.workspace.projects.git import ask_git, run_git

_VERSION = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("pull")
@target_options
def pull_notes(target: Target) -> None:
    """Write a gateway's notes into this checkout. What you wrote there is kept."""
    root, notes_folder = checkout(target), load_settings(target.flags).notes.folder
    folder = within(root, root / notes_folder / check_workflow_name(target.workflow))
    theirs = target.api.json("GET", f"{target.api.workflow_path}/notes/files")["files"]
    changed = pull(folder, theirs)
    click.echo("\n".join(f"Updated {folder / name}" for name in changed) or "Nothing new.")


def restore_vanished(target: Target, *, discard: bool) -> None:
    settings = load_settings(target.flags)
    with closing(Projects(settings, load_formats(settings.rules_dir), watch=False)) as projects:
        project = projects.holding(target.folder)
        if target.project:
            project = projects.named(target.project)
    root = project.root if project and project.root else checkout(target)
    backups = backups_in(root / settings.notes.folder)
    for backup in backups:
        # Reading finds what has been overwritten.
        FolderStorage(within(root, backup.folder)).view()
    vanished = [backup for backup in backups if backup.problem]
    for backup in vanished:
        files = count(len(restore(backup, discard=discard)), "file")
        click.echo(f"{'Discarded' if discard else 'Restored'} {files} of {backup.folder}.")
    if not vanished:
        click.echo("No notes have vanished.")


@click.command(hidden=True)
@click.argument("base", type=_VERSION)
@click.argument("ours", type=_VERSION)
@click.argument("theirs", type=_VERSION)
def merge(base: Path, ours: Path, theirs: Path) -> None:
    """Merge live files that were committed. An earlier release named this in .git/config."""
    merged = merge_texts("A version.md", base.read_bytes(), ours.read_bytes(), theirs.read_bytes())
    ours.write_bytes(merged or b"")


def checkout(target: Target) -> Path:
    if target.flags.root:
        return target.folder
    root = git_root(target.folder)
    if not (root / ".git").exists():
        raise click.UsageError("Run this in a checkout of the project, or name one with --root.")
    return root


def within(root: Path, folder: Path) -> Path:
    if not folder.resolve().is_relative_to(root):
        raise Forbidden(f"{folder} is a link out of the checkout. Remove the link.")
    return folder


def share_notes(target: Target, ids: Sequence[str]) -> None:
    api = target.api
    root, notes_folder = checkout(target), load_settings(target.flags).notes.folder
    folder = within(root, root / notes_folder / SHARED)
    if ask_git("-C", str(root), "check-ignore", f"{notes_folder}/{SHARED}/note.md"):
        raise InvalidInput(f"git ignores {notes_folder}/{SHARED}. Take it out of .gitignore first.")
    # An earlier release had people commit the live files of each workflow.
    tracked: dict[str, list[str]] = {}
    for path in ask_git("-C", str(root / notes_folder), "ls-files", "-z").split("\0"):
        workflow, _, name = path.partition("/")
        if workflow != SHARED and is_ours(name):
            tracked.setdefault(workflow, []).append(name)
    # All the notes of those files stay in git, whichever were named.
    wanted = {target.workflow: ids} | dict.fromkeys(tracked, ())
    written = deleted = 0
    for workflow, chosen in wanted.items():
        route = f"{api.project_path}/workflows/{workflow}/notes/shared"
        plan = api.json("GET", route, params={**api.whereabouts(), "id": chosen})
        # A gateway does not see the files that are not pushed.
        present = {key_in(file.name) for file in folder.glob("*.md")}
        for path, text in plan["write"].items():
            if key_in(path) not in present:
                folder.mkdir(parents=True, exist_ok=True)
                with (folder / Path(path).name).open("xb") as file:
                    file.write(text.encode())
                written += 1
        for path in plan["delete"]:
            (folder / Path(path).name).unlink(missing_ok=True)
            deleted += 1
    for workflow, names in tracked.items():
        _stop_tracking(within(root, root / notes_folder / workflow), names)
        say(f"git no longer tracks the live files in {notes_folder}/{workflow}.")
    if written or deleted or tracked:
        say(f"Wrote {count(written, 'file')} in {notes_folder}/{SHARED}, and deleted {deleted}.")
        say(f"To share them, commit {notes_folder}.")
    else:
        click.echo("Nothing new to share.")


def _stop_tracking(folder: Path, names: list[str]) -> None:
    """The files stay on disk. The merge driver stays in .git/config, for older branches."""
    options = ("--cached", "--force", "--quiet", "--ignore-unmatch")
    run_git("-C", str(folder), "--literal-pathspecs", "rm", *options, "--", ".gitignore", *names)
    attributes = folder / ".gitattributes"
    if attributes.is_file():
        lines = attributes.read_bytes().splitlines(keepends=True)
        kept = b"".join(line for line in lines if b"merge=briefgate-notes" not in line)
        attributes.unlink()
        if kept:
            attributes.write_bytes(kept)
    with within(folder, folder / ".gitignore").open("ab") as ignore:
        ignore.write(b"\n" + IGNORE.encode())
