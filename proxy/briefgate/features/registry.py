"""The list of features. This is the one place that gives them to a governor."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from briefgate.features.briefs.feature import BriefsFeature
from briefgate.features.briefs.search import Briefs
from briefgate.features.checks.feature import ChecksFeature
from briefgate.features.notes.feature import NotesFeature
from briefgate.features.notes.registry import Notebooks
from briefgate.governor.events import Place
from briefgate.governor.governor import Feature, Governor
from briefgate.governor.state import State

if TYPE_CHECKING:
    from briefgate.features.director.workflow import Workflows


@dataclass(frozen=True, slots=True)
class Features:
    """The long-lived parts that the features use. The last two need the database."""

    briefs: Briefs
    workflows: "Workflows | None" = None
    notebooks: Notebooks | None = None

    def governor(self, place: Place, state: State, *more: Feature) -> Governor:
        """The model reads the features' rules in this order."""
        briefs = BriefsFeature(place, state, self.briefs)
        features: list[Feature] = []
        if self.workflows:
            from briefgate.features.director.feature import DirectorFeature  # It loads SQLAlchemy.

            features.append(DirectorFeature(place, state, self.workflows))
        features.append(briefs)
        features.append(ChecksFeature(place, state))
        features.append(NotesFeature(place, state, self.notebooks, briefs.told_text))
        return Governor(place, state, [*features, *more], briefs.folder_of)
