"""Decides what each turn is told, records it, and runs hidden rounds."""

from briefgate.governor.governor import Governor

__all__ = ["Governor"]
