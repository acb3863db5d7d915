import pytest

from tests.agents.harness import AGENTS


@pytest.fixture
def agent(request, shop, tmp_path_factory):
    """Parametrise indirectly with names from AGENTS."""
    return AGENTS[request.param](tmp_path_factory.mktemp("agent"), shop)
