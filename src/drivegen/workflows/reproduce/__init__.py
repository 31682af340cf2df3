"""The DriveGenVLM paper from end to end: prepare, train, sample, score, narrate, report."""

from drivegen.workflows.reproduce.forecast import forecast
from drivegen.workflows.reproduce.plan import Plan, Settings, make_plan
from drivegen.workflows.reproduce.stages import reproduce

__all__ = ["Plan", "Settings", "forecast", "make_plan", "reproduce"]
