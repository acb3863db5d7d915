"""Who is asking."""

from dataclasses import dataclass

from briefgate.core.errors import Forbidden


@dataclass(frozen=True, slots=True)
class Caller:
    user: str
    admin: bool
    projects: frozenset[str] | None = None
    """The projects that the key opens. None is all of them."""
    key_id: str = ""
    """Empty when there are no keys."""
    key_header: bytes = b""
    """The lower-case header that carried our key, which must not go upstream."""

    def may_use(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def require_project(self, project: str) -> None:
        if not self.may_use(project):
            raise Forbidden(f"This key does not open the project {project!r}.")

    def require_admin(self, action: str) -> None:
        if not self.admin:
            raise Forbidden(f"Only an admin key may {action}.")
