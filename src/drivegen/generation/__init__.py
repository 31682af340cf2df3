"""Sampling schemes and the paper's Algorithm 1, for any model."""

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
else:

    def __getattr__(name: str) -> Any:
        """Import torch only for the names that need it, so that schedules stay quick."""
        if name not in ("generate", "predict"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from drivegen.generation import outputs, prediction

        return outputs.generate if name == "generate" else prediction.predict
