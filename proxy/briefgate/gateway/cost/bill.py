"""The calls to a provider that one request made, and what they cost."""

import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from typing import Any

from briefgate.config.settings import ModelPrice
from briefgate.core.values import Cost, Usage
from briefgate.wire.charges import Charge

_BYTES_PER_TOKEN = 4


@cache
def load_prices() -> Future[Any]:
    """Start to load the price tables, which takes a third of a second."""
    return ThreadPoolExecutor(1).submit(import_module, "briefgate.gateway.cost.prices")


@dataclass(slots=True)
class ProviderCall:
    provider: str
    size: int
    """The body that was sent had this many bytes, uncompressed."""
    model: str
    prices: Mapping[str, ModelPrice]
    url: str
    deployment: Mapping[str, Any] = field(default_factory=dict)
    started: float = field(default_factory=time.time)
    status: int = 0
    """The status is 0 until the provider answers."""
    abandoned: bool = False
    """The client left before the provider answered."""
    reply_id: str = ""
    charges: list[Charge] = field(default_factory=list)
    """The provider reported these."""
    written: int = 0
    """The reply had this many characters."""
    interrupted: bool = False
    """The reply stopped before its end, so its counts may be those of its start."""
    failed: bool = False
    """The provider ended its stream with an error."""
    _costs: dict[Charge, Cost] = field(default_factory=dict)

    @property
    def served_by(self) -> str:
        """Return the `model` of the entry of `model_list` that answered."""
        return str(self.deployment.get("model", ""))

    def price(self, charge: Charge) -> Cost:
        from briefgate.gateway.cost.prices import Tariff

        if charge not in self._costs:
            tariff = Tariff(self.model, self.prices, self.url, self.deployment)
            self._costs[charge] = tariff.cost(charge)
        return self._costs[charge]

    @property
    def usage(self) -> Usage:
        return sum((charge.usage for charge in self.charges), Usage())

    @property
    def unreported(self) -> Usage:
        """Estimate the work that the model did and the provider did not count."""
        usage = self.usage
        if not (self.status == 200 or self.abandoned) or (self.failed and not self.written):
            return Usage()
        if not (usage.input or usage.output):
            return Usage(self.size // _BYTES_PER_TOKEN, 0, self.written // _BYTES_PER_TOKEN)
        if self.interrupted:
            return Usage(output=max(0, self.written // _BYTES_PER_TOKEN - usage.output))
        return Usage()

    @property
    def billed(self) -> list[Charge]:
        """Return the reported charges, with the unreported work added to the last."""
        *earlier, last = self.charges or [Charge(Usage())]
        last = replace(last, usage=last.usage + self.unreported)
        return [charge for charge in (*earlier, last) if charge.usage != Usage()]

    @property
    def cost(self) -> Cost:
        cost = sum(map(self.price, self.billed), Cost())
        is_estimate = cost.estimated or self.unreported != Usage()
        return Cost(cost.dollars, is_estimate and cost.dollars > 0)


@dataclass(slots=True)
class Bill:
    """A bill has one call for each round."""

    client_size: int = 0
    """The client's body had this many bytes, uncompressed."""
    preface_size: int = 0
    calls: list[ProviderCall] = field(default_factory=list)

    @property
    def usage(self) -> Usage:
        return sum((call.usage for call in self.calls), Usage())

    @property
    def unreported(self) -> Usage:
        return sum((call.unreported for call in self.calls), Usage())

    def costs(self) -> tuple[Cost, float] | None:
        """Return the cost, and the part that the client would not have paid without briefgate:
        every round but the last, and our text in that one. Return None if no model worked."""
        worked = [call for call in self.calls if call.billed]
        if not worked:
            return None
        *hidden, last = worked
        new = self.preface_size
        if hidden:
            new = last.size - hidden[-1].size
        ours = max(new, last.size - self.client_size, 0)
        text = _cost_of_text(last, ours // _BYTES_PER_TOKEN, new // _BYTES_PER_TOKEN)
        rounds = sum((call.cost for call in hidden), Cost())
        total = rounds + last.cost
        return total, min(total.dollars, rounds.dollars + text)


def _cost_of_text(call: ProviderCall, tokens: int, new: int) -> float:
    """Return what the call would have saved without these tokens, of which some were `new`."""
    if not tokens:
        return 0.0
    charge = replace(call.billed[-1], dollars=None)
    usage = charge.usage
    # What we added earlier lies in the prefix, which is the part that a cache holds.
    cached = min(max(0, tokens - new), usage.cached)
    kept = max(0, 1 - (tokens - cached) / max(1, usage.input - usage.cached))
    without = Usage(
        max(0, usage.input - tokens),
        usage.cached - cached,
        usage.output,
        int(usage.cache_write * kept),
        int(usage.long_cache_write * kept),
    )
    less = call.price(replace(charge, usage=without))
    return max(0, call.price(charge).dollars - less.dollars)
