"""Which briefs apply to a path."""

from briefgate.briefs.brief import Brief, Found, banner
from briefgate.briefs.search import Briefs

__all__ = ["Brief", "Briefs", "Found", "banner"]
