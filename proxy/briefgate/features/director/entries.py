"""Turn a workflow into the entries of a conversation's view, which a model reads well.

An entry's key does not depend on its neighbours, and a status never shares an entry with a long
text. So a small change to a document is a small addition to a conversation.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from briefgate.core.lru import LRU
from briefgate.core.text import clip, one_line, storable
from briefgate.core.trace import Skip
from briefgate.core.values import Entry, Section, fingerprint
from briefgate.features.director.reading import RECENT, Reading, is_finished, todo_phase
from briefgate.features.director.shapes import CAPTURED, Description, Kind
from briefgate.features.director.wording import Reports, is_empty, plain
from briefgate.store.workflows import Capture

_UNDER_WAY = {"in_progress", "running", "executing", "active", "failed", "error", "blocked"}
# When a description must be cut, these stay longest, in this order.
_ESSENTIAL = ("workflow_name", "goal", "business_rules", "edge_case_policies", "success_criteria")
_RANKS = {field: rank for rank, field in enumerate(_ESSENTIAL)}
_SHORT, _TEXT = 80, 600


class FittedSection(NamedTuple):
    """A section, or a piece of one, cut to its budget."""

    shown: tuple[Entry, ...]
    left_out: dict[str, Entry]


class SectionBuilder:
    """A section's entries, in the order they are shown. The lowest ranks are cut last."""

    def __init__(self, section: Section, prefix: str) -> None:
        self._section, self._prefix = section, prefix
        self._ranked: list[tuple[float, Entry]] = []
        self._uses: dict[str, int] = {}

    def add(
        self, key: str, text: str, *, rank: float = 0, group: str = "", label: str = ""
    ) -> None:
        self._uses[key] = uses = self._uses.get(key, 0) + 1
        unique = f"{self._prefix}/{key}" if uses == 1 else f"{self._prefix}#{uses}/{key}"
        unique, text, group, label = map(storable, (unique, text, group, label))
        self._ranked.append((rank, Entry(unique, self._section, text, group, label)))

    def fit(self, budget: int, advice: str, *, most: int | None = None) -> FittedSection:
        """Keep at most `budget` bytes and `most` entries. Add `advice` if any is left out."""
        kept, groups = set[str](), set[str]()
        for _, entry in sorted(self._ranked, key=lambda pair: pair[0]):
            heading = "" if entry.group in groups else entry.group
            size = len(f"{heading}\n{entry.text}".encode())
            if size <= budget and len(kept) != most:
                budget -= size
                kept.add(entry.key)
                groups.add(entry.group)
        shown = [entry for _, entry in self._ranked if entry.key in kept]
        left_out = {entry.key: entry for _, entry in self._ranked if entry.key not in kept}
        if left_out:
            shown.append(Entry(f"{self._prefix}+more", self._section, f"({advice})"))
        return FittedSection(tuple(shown), left_out)


def description_part(description: dict[str, Any], _: Reports) -> FittedSection:
    """People wrote the description, so it is shown as they wrote it."""
    section = SectionBuilder(Section.DESCRIPTION, "description")
    for field in dict.fromkeys([*Description.__struct_fields__, *description]):
        value, title = description.get(field), _title(field)
        rank = _RANKS.get(field, len(_RANKS))
        if is_empty(value):
            continue
        if not isinstance(value, dict | list):
            section.add(field, _indented(f"{title}: {plain(value)}"), rank=rank, label=title)
            continue
        for index, (key, text) in enumerate(_members(value)):
            label = f"{title}: {clip(one_line(text), _SHORT)}"
            if field == "happy_path_steps":  # A step that moves has changed.
                key = str(index)
                if not text[:1].isdecimal():
                    text = f"{index + 1}. {text}"
            else:
                text = f"- {text}"
            text = _indented(text)
            section.add(f"{field}/{key}", text, rank=rank, group=f"{title}:", label=label)
    return section.fit(
        24_000, "Part of the description is left out: get_workflow_description has it."
    )


def plan_part(plan: dict[str, Any], reports: Reports) -> FittedSection:
    section = SectionBuilder(Section.PLAN, "plan")
    for field in dict.fromkeys(["overall_goal", "current_phase", "phases", *plan]):
        value: Any = plan.get(field)
        title = _title(reports.line(field, _SHORT))
        rank = 0 if field in ("overall_goal", "current_phase", "blockers", "next_actions") else 2
        if is_empty(value):
            continue
        if field == "phases":
            ids = [str(task.get("task_id")) for phase in value for task in phase.get("tasks") or ()]
            ids_repeat = len(set(ids)) < len(ids)
            for phase in value:
                current = phase.get("phase_name") == plan.get("current_phase")
                _add_phase(section, phase, reports, 1 if current else 3, ids_repeat)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                if index == RECENT:
                    rank = 5
                text = reports.line(item, _TEXT, field)
                key, label = fingerprint(field + text), f"{title}: {clip(text, _SHORT)}"
                section.add(key, f"- {text}", rank=rank, group=f"{title}:", label=label)
        else:
            text = f"{title}: {reports.line(value, 2 * _TEXT, field)}"
            section.add(fingerprint(field), text, rank=rank, label=title)
    return section.fit(10_000, "Part of the plan is left out: get_current_plan has it all.")


def todos_part(lists: Sequence[Capture], reports: Reports) -> FittedSection:
    section = SectionBuilder(Section.PLAN, "todos")
    for age, capture in enumerate(lists):
        phase = todo_phase(capture)
        if phase["status"] == "completed":
            continue
        name = reports.line(phase["phase_name"], 2 * _SHORT)
        for task in capture.data:
            text = reports.line(task.get("description"), 2 * _SHORT)
            key, line = f"{capture.key}/{fingerprint(text)}", f"- [{_status(task, reports)}] {text}"
            rank = age + len(lists) * is_finished(task)
            label = f"another agent's todo {clip(text, _SHORT)!r}"
            section.add(key, line, rank=rank, group=f"{name}:", label=label)
    return section.fit(3_000, "Some of the other agents' todos are left out.")


def nodes_part(nodes: list[dict[str, Any]], reports: Reports) -> FittedSection:
    if not nodes:
        return FittedSection((), {})
    section = SectionBuilder(Section.SNAPSHOT, "nodes")
    counts = Counter(_status(node, reports) for node in nodes)
    tally = ", ".join(f"{count} {status}" for status, count in sorted(counts.most_common(8)))
    total = f"{_count(len(nodes), 'node')}: {tally}"
    section.add("count", total, rank=-1, label="the list of nodes")
    for index, node in enumerate(nodes):
        position, age = node["position"], len(nodes) - index
        rank = 1 + age
        if age <= RECENT:
            rank = 0
        elif _is_under_way(node):
            rank = 1
        words = [f"- {position}. [{_status(node, reports)}]"]
        words.append(reports.line(node.get("description") or "", 2 * _SHORT))
        names = ", ".join(reports.line(node[f], _SHORT) for f in ("type", "alias") if node.get(f))
        if names:
            words.append(f"({names})")
        if node.get("result") is not None:
            words.append("has a result")
        line = " ".join(filter(None, words))
        section.add(str(position), line, rank=rank, label=f"node {position}")
    wanted = RECENT + min(sum(map(_is_under_way, nodes[:-RECENT])), 2 * RECENT)
    return section.fit(
        6_000,
        'Only the nodes under way and the last ten are shown: get_workflow_nodes with range "all" '
        'or "a-b" has the rest.',
        most=1 + wanted if len(nodes) > 2 * RECENT else None,
    )


def variables_part(variables: dict[str, Any], reports: Reports) -> FittedSection:
    section = SectionBuilder(Section.VARIABLES, "variables")
    for key, value in variables.items():
        name, text = reports.line(key, _SHORT), reports.line(value, 2 * _SHORT, key)
        if text.endswith("…") and isinstance(value, str | list | dict):
            unit = {str: "character", list: "item", dict: "key"}[type(value)]
            text += f" ({_count(len(value), unit)})"
        section.add(fingerprint(key), f"- {name} = {text}", label=f"variable {name}")
    return section.fit(4_000, "Some variables are left out: `briefgate workflow show variables`.")


def browser_part(browser: dict[str, Any], reports: Reports, budget: int = 3_000) -> FittedSection:
    section, tabs = SectionBuilder(Section.BROWSER, "browser"), browser["tabs"]
    count = f"{_count(len(tabs), 'tab')} open:" if tabs else "No tabs open."
    section.add("count", count, label="the browser session")
    for tab in tabs:
        name = reports.line(tab["name"], _SHORT)
        title, rank = name, 1
        if tab["name"] == browser["active_tab_name"]:
            title, rank = f"{name} (Active)", 0
        key, url = fingerprint(plain(tab.get(CAPTURED, name))), reports.line(tab["url"], _TEXT)
        section.add(key, f"- {title} = {url}", rank=rank, label=f"tab {name}")
    return section.fit(budget, "Some tabs are left out: get_browser_state has more.")


def _add_phase(
    section: SectionBuilder, phase: dict[str, Any], reports: Reports, rank: int, ids_repeat: bool
) -> None:
    name = reports.line(phase.get("phase_name") or "(unnamed)", _SHORT)
    group, prefix = f"Phase: {name}", f"phase/{fingerprint(name)}"

    def add(key: str, text: str, rank: float, label: str) -> None:
        section.add(f"{prefix}/{key}", text, rank=rank, group=group, label=label)

    status = f"Status: {_status(phase, reports)}" if phase.get("status") else "Tasks:"
    add("status", status, rank + 2 * is_finished(phase), f"phase {name}")
    for field, text in _extras(phase, ("phase_name", "status", "tasks"), reports):
        add(fingerprint(field), f"{_title(field)}: {text}", 4, f"{field} of phase {name}")
    for task in phase.get("tasks") or ():
        text = reports.line(task.get("description") or "", _TEXT)
        number = "" if task.get("task_id") is None else reports.line(task["task_id"], _SHORT)
        key, called = fingerprint(number or text), f"task {number or repr(clip(text, 30))}"
        urgency = rank + 1
        if _is_under_way(task):
            urgency = 1
        elif is_finished(task):
            urgency = 6
        short = text if len(text) <= _SHORT else clip(text, _SHORT // 2)
        line = f"- [{_status(task, reports)}] {number and f'{number}. '}{short}".rstrip()
        add(key, line, urgency, f"{called} of phase {name}" if ids_repeat else called)
        if short != text:
            add(f"{key}/text", f"  In full, {called}: {text}", urgency + 0.5, "")
        for field, extra in _extras(task, ("task_id", "description", "status"), reports):
            detail = f"{_title(field)} of {called}"
            add(f"{key}/{fingerprint(field)}", f"  {detail}: {extra}", urgency + 0.5, detail)


def _extras(
    item: dict[str, Any], shown: tuple[str, ...], reports: Reports
) -> Iterator[tuple[str, str]]:
    for field, value in item.items():
        if field not in shown and not is_empty(value):
            yield reports.line(field, _SHORT), reports.line(value, _TEXT, field)


def _members(value: dict[str, Any] | list[Any]) -> Iterator[tuple[str, str]]:
    """Give each item's key and text. An item of a list is known by its text, so it may move."""
    if isinstance(value, dict):
        return ((key, f"{key}: {plain(item)}") for key, item in value.items())
    # In YAML, `- Note: mind the limit` is a mapping.
    texts = (plain(item)[1:-1] if isinstance(item, dict) else plain(item) for item in value)
    return ((fingerprint(text), text) for text in texts)


def _status(item: dict[str, Any], reports: Reports) -> str:
    return reports.line(item.get("status") or "pending", 30)


def _is_under_way(item: dict[str, Any]) -> bool:
    return str(item.get("status")).lower().replace(" ", "_").replace("-", "_") in _UNDER_WAY


def _title(field: str) -> str:
    words = field.replace("_", " ").strip()
    return words[:1].upper() + words[1:]


def _indented(text: str) -> str:
    return text.strip().replace("\n", "\n  ")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


_RENDER: dict[Kind, Callable[[Any, Reports], FittedSection]] = {
    Kind.DESCRIPTION: description_part,
    Kind.PLAN: plan_part,
    Kind.NODES: nodes_part,
    Kind.VARIABLES: variables_part,
}


class View(NamedTuple):
    """What one conversation should know of a workflow now."""

    entries: tuple[Entry, ...]
    plan_version: int
    has_data: bool
    warning: str
    left_out: Mapping[str, Entry]
    """These entries, by key, still hold but did not fit."""
    skipped: tuple[Skip, ...] = ()


class Views:
    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        self._parts: LRU[object, FittedSection] = LRU(2 * len(_RENDER))
        self._views: LRU[object, View] = LRU(64)

    def of(self, reading: Reading) -> View:
        visible = tuple(capture.key for capture in reading.captures)
        rules = self._reports.redactor.secrets  # These change on a reload.
        key = (reading.state.revision, visible, reading.problems, reading.warning, rules)
        return self._views.get(key) or self._views.put(key, self._build(reading))

    def _build(self, reading: Reading) -> View:
        parts = {str(kind): self._part(kind, reading) for kind in _RENDER}
        parts["todo lists"] = todos_part(reading.todo_lists, self._reports)
        if browser := reading.browser():
            parts["browser"] = browser_part(browser, self._reports)
        shown = tuple(entry for part in parts.values() for entry in part.shown)
        cuts = [
            Skip(f"{len(part.left_out)} entries of the {name}", "over that section's size limit")
            for name, part in parts.items()
            if part.left_out
        ]
        return View(
            entries=shown,
            plan_version=reading.version(Kind.PLAN),
            # Todo lists alone are not worth five more tools.
            has_data=bool(browser) or any(reading.data(kind) is not None for kind in Kind),
            warning=reading.warning,
            left_out={key: x for part in parts.values() for key, x in part.left_out.items()},
            skipped=(*cuts, *(Skip("a workflow document", text) for text in reading.problems)),
        )

    def _part(self, kind: Kind, reading: Reading) -> FittedSection:
        if reading.data(kind) is None:
            return FittedSection((), {})
        key = (kind, reading.version(kind), self._reports.redactor.secrets)
        return self._parts.setdefault(key, lambda: _RENDER[kind](reading.data(kind), self._reports))
