import time

import pytest

from briefgate.config.secrets import load_redactor
from briefgate.core.errors import Unavailable
from briefgate.core.trace import Skip, Trace
from briefgate.core.values import Reference, Usage
from briefgate.store import audit, traces, usage
from briefgate.store.schema import Audience
from briefgate.telemetry import recorder
from briefgate.telemetry.recorder import Recorder

EVERYONE = Audience("", others=True)
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def dropped():
    return []


@pytest.fixture
def record(store, tmp_path, dropped):
    kept = Recorder(store, load_redactor(str(tmp_path)), dropped.append)

    def record(**fields):
        trace = Trace(**{"user": "dev", "model": "m", "status": 200} | fields)
        kept.add(trace, "")
        kept.flush()
        return trace.id

    return record


@pytest.mark.parametrize(
    "text", [SECRET, "nul \0 and half a pair \ud83d", "'; DROP TABLE usage; --"]
)
def test_whatever_a_trace_holds_is_stored_without_secrets(store, record, dropped, text):
    trace_id = record(
        **dict.fromkeys(("path", "model", "branch", "run", "conversation", "preface"), text),
        **{name: [text] for name in ("answers", "warnings", "held", "unbriefed", "briefs")},
        remarks=[text],
        passages={text: text},
        references=[Reference(text)],
        skipped=[Skip(text, text)],
    )
    stored = traces.get(store, EVERYONE, trace_id)
    assert stored["preface"] and not dropped
    assert SECRET not in str([stored, usage.since(store, EVERYONE, 0, usage.DAY)])


def test_usage_is_summed_by_period_user_project_and_model(store, record):
    day, guess = 20_000 * usage.DAY, {"cost": 1, "added_cost": 0.25, "cost_estimated": True}
    record(started=day + 10, project="shop", usage=Usage(100, 40, 7, 5), preface="x" * 40)
    record(started=day + 20, project="shop", usage_reported=False)
    record(started=day + 7200, project="shop", usage=Usage(2**30, 0, 1), cost=2, added_cost=0.25)
    record(started=day + 7201, project="shop", usage=Usage(2**30, 0, 1), **guess)
    record(started=day + 10, project="shop", model="misspelt", status=404)
    assert usage.since(store, EVERYONE, 0, usage.DAY) == [
        {"time": day, "user": "dev", "project": "shop", "model": "m", "requests": 4}
        | {"input_tokens": 2**31 + 100, "cached_tokens": 40, "output_tokens": 9, "added_tokens": 10}
        | {"cache_write_tokens": 5, "unreported_requests": 1, "unpriced_requests": 0}
        | {"cost": 3, "added_cost": 0.5, "estimated_cost": 1}
    ]
    hours = usage.since(store, EVERYONE, 0, usage.HOUR)
    assert [(row["requests"], row["cost"]) for row in hours] == [(2, None), (2, 3)]


def test_what_the_model_changed_is_audited(store, record):
    record()
    record(notes_kept=1, plan_saved=True, project="shop")
    changes = audit.newest(store, EVERYONE, limit=9)
    assert [change["action"] for change in changes] == ["plan.save", "notes.add"]


@pytest.mark.parametrize("flaw", [{"notes_kept": 1 << 70}, {"briefs": [object()]}])
def test_a_trace_that_cannot_be_stored_takes_nothing_with_it(store, dropped, flaw):
    kept = Recorder(store, load_redactor(), dropped.append)
    for name, fields in (("before", {}), ("flawed", flaw), ("after", {})):
        kept.add(Trace(id=name, user="dev", model="m", status=200, plan_saved=True, **fields), "")
    kept.flush()
    assert {trace["id"] for trace in traces.newest(store, EVERYONE, limit=9)} == {"before", "after"}
    assert dropped == [1]
    assert [row["requests"] for row in usage.since(store, EVERYONE, 0, usage.DAY)] == [3]
    actions = [change["action"] for change in audit.newest(store, EVERYONE, limit=9)]
    assert actions.count("plan.save") == 3


def test_an_outage_keeps_the_newest_traces_and_all_usage(store, record, dropped, monkeypatch):
    def refuse(**options):
        raise Unavailable("down")

    with monkeypatch.context() as outage:
        outage.setattr(recorder, "_MAX_BYTES", 350_000)
        outage.setattr(store, "write", refuse)
        for number in range(10):
            with pytest.raises(Unavailable):
                record(run=str(number), preface="x" * 100_000)
    record(run="10")
    assert [trace["run"] for trace in traces.newest(store, EVERYONE, limit=99)] == [
        *("10", "9", "8", "7")
    ]
    assert sum(dropped) == 7
    assert sum(row["requests"] for row in usage.since(store, EVERYONE, 0, usage.DAY)) == 11


def test_only_old_traces_expire(store, record, monkeypatch):
    monkeypatch.setattr(traces, "_AT_ONCE", 2)
    for age in range(5):
        record(started=time.time() - 1000 - age)
    recent = record()
    traces.expire(store, time.time() - 500)
    assert [trace["id"] for trace in traces.newest(store, EVERYONE, limit=9)] == [recent]


def test_a_backlog_is_stored_in_short_transactions_and_counted_once(store, dropped, monkeypatch):
    kept, sizes, add = Recorder(store, load_redactor(), dropped.append), [], traces.add

    def fail_once(connection, rows):
        sizes.append(len(rows))
        if len(sizes) == 2:
            raise Unavailable("down")
        add(connection, rows)

    monkeypatch.setattr(traces, "add", fail_once)
    for _ in range(120):
        kept.add(Trace(user="dev", model="m", status=200), "")
    with pytest.raises(Unavailable):
        kept.flush()
    kept.flush()
    assert sizes == [50, 50, 50, 20]
    assert len(traces.newest(store, EVERYONE, limit=999)) == 120
    assert sum(row["requests"] for row in usage.since(store, EVERYONE, 0, usage.DAY)) == 120
