"""Small features for driving a reply without a project."""

import json
from types import SimpleNamespace

from briefgate.core.trace import Trace
from briefgate.governor.advice import PASS, WAIT, Advice, Stop
from briefgate.governor.governor import Feature, Governor, Interest
from briefgate.governor.state import State
from briefgate.relay.reply.events import ReplyEvents, SentRequest


class NoSecrets(Feature):
    """It stops a write of `secret`, and so has to see all of each write."""

    name = "secrets"

    def interest(self):
        return Interest.CALLS

    def concerns(self, call):
        return call.name == "write"

    def on_call(self, call):
        if not call.complete:
            return WAIT
        if json.loads(call.arguments)["text"] == "secret":
            return Stop("it is secret", lambda: Advice(["No."]))
        return PASS


class Saver(Feature):
    name, works, updates = "saver", True, []

    def interest(self):
        return Interest.REPORTS

    def on_report(self, report, work):
        self.updates.append(report)
        return Advice() if self.works else None


def reply_events(conversation, *kinds):
    workspace = SimpleNamespace(project=SimpleNamespace(name="shop"))
    place = SimpleNamespace(
        trace=Trace(), finder=None, finder_after=lambda call: None, workspace=workspace
    )
    governor = Governor(place, State(), [kind(place, State()) for kind in kinds], str)
    return ReplyEvents(governor, governor.interest(), SentRequest(conversation))
