import random

import pytest

from briefgate import ContextUpdate
from briefgate.features.notes.curation import Curation
from briefgate.features.notes.index import By, NoteIndex
from briefgate.governor.state import Work
from tests.features.notes.conftest import record

PATHS = ["src/a.py", "src/b.py"]
KEYS = [(By.KIND, "discovery"), (By.COMPONENT, "src"), *((By.FILE, path) for path in PATHS)]


@pytest.mark.parametrize("seed", range(3))
def test_an_index_that_is_kept_up_to_date_finds_what_a_new_one_does(notebook, seed):
    chance = random.Random(seed)
    for step in range(25):
        earlier = notebook.book().index
        found_earlier = [earlier.find(*key) for key in KEYS]
        if (held := found_earlier[0]) and chance.random() < 0.4:
            Curation(notebook, chance.choice(held).note.id).retract(reviewed=True)
        else:
            facts = [f"Fact {step}x{number}" for number in range(chance.randint(1, 20))]
            work = [Work(chance.choice(PATHS), "src", True)]
            record(notebook, ContextUpdate(discoveries=facts), work=work)

        index, reader = notebook.book().index, notebook.read(fresh=True)
        new = NoteIndex().updated(reader.document, reader.files.versions)
        for key in KEYS:
            found = index.find(*key)
            assert found == [index.notes[each.note.id] for each in found]
            assert {each.note.id for each in found} == new.ids(*key)
            ages = [each.age for each in found]
            assert ages == sorted(set(ages), reverse=True)
        assert [earlier.find(*key) for key in KEYS] == found_earlier
    assert any(each.state == "archived" for each in index.find(*KEYS[0]))
    assert all(index.find(*key) for key in KEYS)
