"""Usage over time: a stacked chart by user, model or project, and the same figures as tables."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from briefgate.server.api import admin
from briefgate.server.api.handling import Call
from briefgate.store.usage import COUNTS, DAY, HOUR

Row = dict[str, Any]

# How many bars each range has, and the seconds in one.
RANGES = {"24 hours": (24, HOUR), "7 days": (7, DAY), "30 days": (30, DAY), "90 days": (90, DAY)}
GROUPS = ("user", "model", "project")
MEASURES = ("tokens", "requests")

_COLOURS = 6
_GRID_LINES = 4


@dataclass(frozen=True)
class Segment:
    """Part of a bar. Lengths are percentages of the chart's height."""

    name: str
    colour: int
    amount: int
    top: float
    height: float


def overview(call: Call) -> dict[str, Any]:
    def choice(name: str, options: Iterable[str], default: str) -> str:
        return given if (given := call.request.query_params.get(name, "")) in options else default

    span, group = choice("range", RANGES, "7 days"), choice("by", GROUPS, "model")
    measure = choice("show", MEASURES, "tokens")
    bars, step = RANGES[span]
    start = (int(time.time()) // step - bars + 1) * step
    rows = of_project(call, admin.usage_since(call, start, step))
    tables = {name: _ranked(rows, name, measure) for name in GROUPS}
    return {
        "chosen": {"range": span, "by": group, "show": measure},
        "options": {"show": MEASURES, "by": GROUPS, "range": RANGES},
        "hourly": step == HOUR,
        "totals": add_up(rows),
        "tables": tables,
        **_chart(rows, range(start, start + bars * step, step), group, measure, [*tables[group]]),
    }


def of_project(call: Call, rows: list[Row]) -> list[Row]:
    project = call.request.query_params.get("project")
    return [row for row in rows if not project or row["project"] == project]


def add_up(rows: Sequence[Row]) -> dict[str, int]:
    totals = {name: sum(row[name] for row in rows) for name in COUNTS}
    return totals | {"tokens": totals["input_tokens"] + totals["output_tokens"]}


def _ranked(rows: list[Row], group: str, measure: str) -> dict[str, dict[str, int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[group]].append(row)
    totals = {name: add_up(members) for name, members in groups.items()}
    return dict(sorted(totals.items(), key=lambda item: (-item[1][measure], item[0])))


def _chart(
    rows: list[Row], times: range, group: str, measure: str, ranked: list[str]
) -> dict[str, Any]:
    """The largest get a colour each, and the rest share the last."""
    legend = ranked if len(ranked) <= _COLOURS else [*ranked[: _COLOURS - 1], "all others"]
    colours = {name: min(rank, _COLOURS - 1) for rank, name in enumerate(ranked)}
    amounts: dict[int, Counter[int]] = {moment: Counter() for moment in times}
    for row in rows:
        if row["time"] in amounts:  # another replica's clock may be ahead
            amounts[row["time"]][colours[row[group]]] += add_up([row])[measure]
    tick = _round_step(max(bar.total() for bar in amounts.values()) / _GRID_LINES)
    bars = {}
    for moment, bar in amounts.items():
        top, segments = 100.0, []
        for colour, amount in sorted(bar.items()):
            height = 100 * amount / (tick * _GRID_LINES)
            top -= height
            segments.append(Segment(legend[colour], colour, amount, top, height))
        bars[moment] = segments
    return {"legend": legend, "bars": bars, "ticks": [tick * n for n in range(_GRID_LINES, -1, -1)]}


def _round_step(least: float) -> int:
    """The smallest round number that is not less than `least`."""
    power: int = 10 ** int(math.log10(max(least, 1)))
    steps = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
    return next(int(power * step) for step in steps if int(power * step) >= least)
