"""Sampling schemes and the paper's Algorithm 1, for any model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from drivegen.generation.controls import Plan, make_plan
from drivegen.generation.diagram import diagram_svg, save_diagram
from drivegen.generation.schemes import SCHEMES, Schedule, Stage, make_schedule
from drivegen.generation.settings import Settings

__all__ = [
    "SCHEMES",
    "Plan",
    "Schedule",
    "Settings",
    "Stage",
    "Stream",
    "diagram_svg",
    "generate",
    "make_plan",
    "make_schedule",
    "predict",
    "save_diagram",
]

if TYPE_CHECKING:
    from drivegen.generation.outputs import generate
    from drivegen.generation.prediction import predict
    from drivegen.generation.stream import Stream
else:

    def __getattr__(name: str) -> Any:
        """Import torch only for the names that need it, so that schedules stay quick."""
        module = {"generate": "outputs", "predict": "prediction", "Stream": "stream"}.get(name)
        if module is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{module}"), name)
