import pytest

from tests.fuzz.inputs import INPUTS
from tests.fuzz.targets import run


@pytest.mark.parametrize(
    ("name", "data"),
    [
        pytest.param(name, data, id=f"{name}-{n}")
        for name in INPUTS
        for n, data in enumerate(INPUTS[name])
    ],
)
def test_the_targets_assertions_hold(name, data):
    run(name, data)
