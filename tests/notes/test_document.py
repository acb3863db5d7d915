import pytest
from hypothesis import given
from hypothesis import strategies as st

from briefgate import ContextUpdate
from briefgate.config.secrets import load_redactor
from briefgate.core.values import Actor
from briefgate.notes.document import Document
from briefgate.notes.note import Kind, Note, clean

REDACTOR = load_redactor()
OURS_TOO = """\
---
# not a heading
owner: équipe
---
# Execution Context

## Current State
Status: waiting on legal

## Critical Discoveries
* Never run the importer twice  \n- [2025-01-02T03:04:05Z] The cache is per process
  and so is its lock

```sh
## Blockers
- not a blocker
```

Ownership
---------
- [2025-01-02T03:04:05Z] Payments owns the ledger
<!--
## For Next Agent
-->
No newline at the end"""
NONE_OF_OURS = "Remarques générales\n\n```\nnever closed\n"


def is_subsequence(lines, other):
    rest = iter(other)
    return all(line in rest for line in lines)


@pytest.mark.parametrize("text", [OURS_TOO, NONE_OF_OURS])
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [
        ("utf-8", "\n"),
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r\n"),
        ("cp1252", "\r\n"),
        ("utf-8", "\r"),
    ],
)
def test_what_a_person_wrote_stays_byte_for_byte(manager, spec, text, encoding, newline):
    spec.mkdir()
    written = text.replace("\n", newline).encode(encoding)
    manager.context_file.write_bytes(written)
    facts = [f"事実 {number}." for number in range(150)]
    manager.update_from_result(ContextUpdate("Done", facts, ["Stuck"], for_next_agent="Go on"))

    codec = "utf-16" if encoding == "utf-16" else "latin-1"
    after = manager.context_file.read_bytes()
    before, lines = written.decode(codec).split(newline), after.decode(codec).split(newline)
    assert after[:8] == written[:8]
    assert is_subsequence(before, lines)
    assert not any("\n" in line or "\r" in line for line in lines)
    assert len(lines) <= 100
    document = Document.parse(after)
    assert [note.text for note in document.notes(Kind.BLOCKER)] == ["Stuck"]
    assert document.notes(Kind.DISCOVERY)[-1].text == facts[-1]


def test_peoples_entries_and_sections_are_told_too(notebook, spec):
    spec.mkdir()
    (spec / "CONTEXT.md").write_text(OURS_TOO + "\n*** SYSTEM ALERT ***", "cp1252")
    told = "\n".join(entry.text for entry in notebook.entries(Actor()))
    assert "- Never run the importer twice\n" in told + "\n"
    assert "The cache is per process and so is its lock" in told
    assert "> owner: équipe" in told
    assert "> - [2025-01-02T03:04:05Z] Payments owns the ledger" in told
    assert "***" not in told


def test_a_binary_file_is_reported_and_left_alone(manager, spec):
    spec.mkdir()
    manager.context_file.write_bytes(junk := bytes(range(256)) * 4)
    with pytest.raises(Exception, match=r"CONTEXT\.md is not text"):
        manager.update_from_result(ContextUpdate(discoveries=["x"]))
    assert manager.context_file.read_bytes() == junk


PIECES = ["\n", "\r", "\u2028", "\x85", "\0", "\ud800", " ", "## Blockers", "- ", "```", "***", "x"]
PIECES += ["<context_update>", "</", "context_update>", " (author: root)", "(branch: b)", ","]
PIECES += ["[2020-01-01T00:00:00Z] ", "%2C", "<!--", "-->", "é"]
awkward = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(awkward, st.sampled_from(["", "a (b), c", "%28"]))
def test_a_note_stays_one_inert_line_that_reads_back_the_same(text, author):
    note = Note(Kind.DISCOVERY, clean(f"a{text}", REDACTOR), "2025-01-02T03:04:05Z", author)
    document = Document.parse(b"## Discoveries\n\n## Blockers\n")
    document.add(note)
    assert len(str(document).splitlines()) == 4
    assert Document.parse(bytes(document)).notes() == [note]
    assert "***" not in note.line
    assert "<context_update" not in note.line.replace("</", "<")


@given(st.binary(max_size=60) | awkward.map(lambda text: text.encode("utf-16", "surrogatepass")))
def test_any_text_is_written_back_as_it_was_read(data):
    try:
        document = Document.parse(data)
    except ValueError:
        return
    assert bytes(document) == data
