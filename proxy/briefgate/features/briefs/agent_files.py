"""The rule files that an agent loads by itself, as `loads` in its rules describes them.

Those are left to it until a file is opened or written. Then its copy is either in the request,
or it is not coming. So a wrong `loads` delays a brief, and never loses one.

Agents drop comments and front matter, change line ends and number the lines of a file, so
texts are compared without those.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Literal

from msgspec.structs import replace

from briefgate.config.agent_rules import LoadRule
from briefgate.config.agents import Agent, pattern
from briefgate.config.settings import BriefSettings
from briefgate.core.markdown import COMMENT
from briefgate.features.briefs.brief import Brief, split_front_matter
from briefgate.features.briefs.rules import RootFiles
from briefgate.features.briefs.search import Briefs
from briefgate.governor.events import Place, Transcript
from briefgate.workspace.projects.tree import ProjectTree, join

Holder = Literal["system", "text", "result"]

_MOST_COPIES = 500
_OUR_BANNERS = re.compile(
    r"\*\*\* DYNAMIC MISSION BRIEF LOADED \*\*\*.*?\*\*\* END OF BRIEF \*\*\*", re.S
)
_LINE_NUMBERS = re.compile(r"(?m)^ *L?\d+(?:\t|\u2192|:| \|)")
_WORD_OR_COMMENT = re.compile(rf"({COMMENT})|(?:(?!<!--)\S)+")


def text_that_says(label: re.Match[str], brief_text: str) -> str:
    """Return what follows a label, if it is the brief. Only its words tell where a copy ends."""
    for wanted in (brief_text, split_front_matter(brief_text)[1]):
        words = [word[0] for word in _words(wanted, 0)]
        found = list(islice(_words(label.string, label.end()), len(words)))
        if words and words == [word[0] for word in found]:
            return label.string[label.end() : found[-1].end()]
    return ""


def labelled_copies(
    transcript: Transcript, agent: Agent, *, newest: bool = False
) -> Iterator[re.Match[str]]:
    """Yield the label of each copy in the whole request or, with `newest`, in its newest turn.

    A label names a `path`, or a `folder` if it heads all that the agent loads on starting there.
    """
    for rule in agent.labels:
        texts = [text for text, _ in transcript.blocks_with(rule.words, newest=newest)]
        if not newest:
            texts.insert(0, transcript.instructions)
        labels = (found for text in texts for found in pattern(rule.pattern).finditer(text))
        yield from islice(labels, _MOST_COPIES)


def holder_of(brief_text: str, framed: str, transcript: Transcript) -> Holder | None:
    """Return the kind of block that holds all of this brief's lines.

    Its own banner, `framed`, counts: a provider's compaction may hand it back. Another folder's
    does not.
    """
    bare = re.sub(COMMENT, "", split_front_matter(brief_text)[1]).strip() or brief_text
    # JSON escapes leave a run of plain letters alone, so most messages need no parsing.
    probe = max(re.findall(r"\w+", bare, re.ASCII), key=len, default="")
    if not transcript.mentions(probe):
        return None
    wanted = (_lines(brief_text), _lines(bare))
    if _holds(transcript.system, wanted):
        return "system"
    for block, is_result in transcript.blocks_with(probe):
        text = _OUR_BANNERS.sub("", block)
        if framed in block or _holds(text, wanted):
            return "result" if is_result else "text"
        if is_result and _holds(_LINE_NUMBERS.sub("", text), wanted):
            return "result"
    return None


def _holds(text: str, wanted: tuple[str, str]) -> bool:
    whole, bare = wanted
    lines = _lines(text)
    if whole in lines or bare in lines:
        return True
    return "<!--" in text and bare in _lines(re.sub(COMMENT, "", text))


def _lines(text: str) -> str:
    lines = (line.strip().lstrip("\ufeff") for line in text.splitlines())
    return "\n{}\n".format("\n".join(filter(None, lines)))


def _words(text: str, start: int) -> Iterator[re.Match[str]]:
    if text.startswith("\ufeff", start):
        start += 1
    return (found for found in _WORD_OR_COMMENT.finditer(text, start) if not found[1])


def others_root_files(
    briefs: Briefs, tree: ProjectTree, settings: BriefSettings, agent: Agent
) -> RootFiles:
    """Return the root files to keep from an agent that loads one of its own. They restate it."""
    present = [rule.source for rule in briefs.root_files(tree, settings.formats)]
    if not present:
        return ()
    own = []
    for load in agent.loads:
        for rule in briefs.root_files(tree, [load.format]):
            if any(_fits(tree, load, brief) for brief in rule.briefs):
                own.append(rule.source)
    return tuple(source for source in present if own and source not in own)


def _fits(tree: ProjectTree, rule: LoadRule, brief: Brief) -> bool:
    if rule.name and posixpath.basename(brief.rule_file) != rule.name:
        return False
    if not rule.imports and brief.path != tree.resolve(brief.rule_file):
        return False
    rivals = [*rule.unless_in_root, *(join(brief.folder, name) for name in rule.unless_beside)]
    return not any(tree.kind(path) for path in rivals)


class AgentFiles:
    def __init__(
        self, briefs: Briefs, place: Place, transcript: Callable[[], Transcript] | None
    ) -> None:
        self._briefs, self._agent, self._transcript = briefs, place.agent, transcript
        self._workspace, self._tree = place.workspace, place.workspace.tree

    def loaded_on_reading(self, path: str) -> set[str]:
        """Return the versions of the briefs that the agent would add to a read of `path`."""
        return {brief.version for brief in self._loaded(path, "read")}

    def loaded_on_starting(self, folder: str) -> set[str]:
        """Return the versions of those that it would send first, if it began in `folder`."""
        return {x.version for x in self._loaded(folder, "start")} | self.loaded_on_reading(folder)

    def has_own_version(self, brief: Brief) -> bool:
        """Whether it has sent this file from a checkout that we cannot see. Whatever that copy
        says, it is the one in force there."""
        if self._workspace.is_clients_own or not self._agent.labels:
            return False
        paths, versions = self._sent
        imported = brief.rule_file in paths and any(rule.imports for rule in self._agent.loads)
        return imported or brief.path in paths or brief.version in versions

    def brief_in(self, label: re.Match[str]) -> Brief | None:
        """Return our version of the file that a label names."""
        path = self._named(label, "path")
        if not path:
            return None
        return self._briefs.get(self._tree, path)

    def _named(self, label: re.Match[str], group: str) -> str | None:
        written = label.groupdict().get(group)
        return self._workspace.frame.inside(written) if written else None

    @cached_property
    def _sent(self) -> tuple[set[str], set[str]]:
        """The paths of the files that it has sent, and our versions of them."""
        briefs: list[Brief] = []
        if self._transcript is None:
            return set(), set()
        for label in labelled_copies(self._transcript(), self._agent):
            folder = self._named(label, "folder")
            if folder is not None:
                briefs += self._loaded(folder, "start")
            elif brief := self.brief_in(label):
                briefs.append(brief)
        return {brief.path for brief in briefs}, {brief.version for brief in briefs}

    def _loaded(self, path: str, when: str) -> Iterator[Brief]:
        for rule in self._agent.loads:
            if rule.when == when and rule.format in self._briefs.formats.formats:
                settings = replace(self._workspace.project.settings.briefs, formats=(rule.format,))
                found = self._briefs.for_path(self._tree, path, settings)
                yield from (brief for brief in found.briefs if _fits(self._tree, rule, brief))
