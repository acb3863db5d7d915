"""Which project a request belongs to, and that project's files."""

from briefgate.projects.git_project import GitProject
from briefgate.projects.mapping import Hints
from briefgate.projects.project import Place, Project
from briefgate.projects.registry import Projects
from briefgate.projects.tree import ProjectTree, Unreadable

__all__ = ["GitProject", "Hints", "Place", "Project", "ProjectTree", "Projects", "Unreadable"]
