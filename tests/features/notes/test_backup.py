"""Notes and everyday git commands."""

import shutil

import pytest
from filelock import FileLock

from briefgate.core.errors import Unavailable
from briefgate.core.values import Actor
from briefgate.core.writers import LockTimeout
from briefgate.features.notes.delivery.candidates import Recipient
from briefgate.features.notes.notebook import Notebook
from briefgate.features.notes.storage import folder as folder_module
from briefgate.features.notes.storage.folder import FolderStorage
from briefgate.features.notes.update import parse_update
from tests.cli.running import briefgate
from tests.features.notes.conftest import REDACTOR, all_notes, record
from tests.support.programs import git


def notebook(root, workflow="default"):
    return Notebook(FolderStorage(root / ".briefgate" / workflow, root), REDACTOR)


def add(book, *texts, **more):
    record(book, parse_update({"discoveries": list(texts), **more}), Actor("dev"))


def texts(book):
    return {note["text"] for note in all_notes(book)}


def restore(root, *options):
    result = briefgate("notes", "restore", "--root", root, *options)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("command", [("clean", "-fdx"), ("clean", "-fdX"), ("stash", "-a")])
def test_one_command_brings_back_every_workflow_with_its_archive(shop, command):
    facts = {f"Shelf {number} holds {number * 7} crates." for number in range(130)}
    add(notebook(shop), *facts, component="src/api")
    add(notebook(shop, "refunds"), "Refunds take a day.")
    before = {file: file.read_bytes() for file in shop.glob(".briefgate/**/*.md")}
    git(shop, *command)
    assert not texts(notebook(shop))
    assert "briefgate notes restore" in notebook(shop).storage.loss
    assert not (shop / ".briefgate/default").exists()

    assert restore(shop).count("Restored") == 2
    assert {file: file.read_bytes() for file in shop.glob(".briefgate/**/*.md")} == before
    assert not notebook(shop).storage.loss
    assert git(shop, "status", "--porcelain") == ""
    assert "No notes have vanished" in restore(shop)


def test_notes_written_between_two_losses_are_kept_with_the_older_ones(shop):
    book = notebook(shop)
    for text in ("Prices are in cents.", "Labels are paged."):
        add(book, text)
        git(shop, "clean", "-fdx")
    add(book, "Totals are cached.")
    assert book.storage.loss
    restore(shop)
    assert texts(book) == {"Prices are in cents.", "Labels are paged.", "Totals are cached."}


def test_the_copy_takes_in_older_notes_and_what_people_edit_or_delete(shop):
    add(notebook(shop), "Prices are in cents.", decisions=["Sessions last an hour."])
    shutil.rmtree(shop / ".git/briefgate")  # as the last release left it
    notebook(shop).read()
    context = shop / ".briefgate/default/CONTEXT.md"
    context.write_text(context.read_text().replace("cents", "pence"))
    (shop / ".briefgate/default/DECISIONS.md").unlink()
    notebook(shop).read()
    git(shop, "clean", "-fdx")
    restore(shop)
    assert texts(notebook(shop)) == {"Prices are in pence.", "Sessions last an hour."}


def test_the_warning_ends_when_the_notes_return_or_are_let_go(shop):
    book = notebook(shop)
    add(book, "Prices are in cents.")
    git(shop, "stash", "-a")
    assert book.storage.loss
    git(shop, "stash", "pop")
    assert not book.storage.loss
    shutil.rmtree(shop / ".briefgate")
    assert "Discarded" in restore(shop, "--discard")
    assert not book.storage.loss and not texts(book)
    assert not any(b"cents" in file.read_bytes() for file in shop.glob(".git/briefgate/**/*.md"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_in_conflict_is_neither_read_nor_written(shop, encoding):
    book = notebook(shop)
    add(book, "Prices are in cents.")
    context = shop / ".briefgate/default/CONTEXT.md"
    clean = context.read_text()
    sides = "<<<<<<< HEAD\r\n- Ours\r\n=======\r\n- Theirs\r\n>>>>>>> topic\r\n"
    context.write_bytes((sides + clean).encode(encoding))
    cause = "CONTEXT.md has git's conflict markers at line 1"
    with pytest.raises(Unavailable, match=cause):
        add(book, "Labels are paged.")
    delivery = book.deliver(Recipient(Actor("dev")))
    assert (delivery.entries, cause in delivery.problems[0]) == ([], True)
    assert context.read_bytes() == (sides + clean).encode(encoding)
    context.write_text(f"{clean}\n```\n{sides}```\n")
    add(book, "Labels are paged.")


def test_a_stuck_lock_is_waited_for_once(shop, monkeypatch):
    monkeypatch.setattr(folder_module, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr("briefgate.core.writers._GIVE_UP_SECONDS", 600)
    book = notebook(shop)
    add(book, "Prices are in cents.")
    with FileLock(shop / ".briefgate/default/.work/lock"):
        with pytest.raises(LockTimeout):
            add(book, "Labels are paged.")
        with pytest.raises(Unavailable, match="locked by another process") as second:
            add(book, "Labels are paged.")
        assert not isinstance(second.value, LockTimeout)
        assert texts(book) == {"Prices are in cents."}


def test_a_moved_root_is_not_made_again(shop):
    book = notebook(shop)
    shop.rename(shop.with_name("renamed"))
    with pytest.raises(Unavailable, match="moved"):
        add(book, "Prices are in cents.")
    assert not shop.exists()
