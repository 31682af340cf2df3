"""How realistic a prediction is, and how close to what really happened."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from drivegen.metrics.baselines import BASELINES, Predictor
from drivegen.metrics.distances import frechet_distance, kernel_distance
from drivegen.metrics.dynamics import motion, motion_ratio, replayed
from drivegen.metrics.options import Options
from drivegen.metrics.pixels import psnr, ssim
from drivegen.metrics.records import Evaluation, ScoredRun, Scores

__all__ = [
    "BASELINES",
    "Evaluation",
    "FeatureExtractor",
    "Options",
    "Predictor",
    "ScoredRun",
    "Scores",
    "evaluate",
    "frechet_distance",
    "kernel_distance",
    "load_i3d",
    "motion",
    "motion_ratio",
    "psnr",
    "replayed",
    "ssim",
]

if TYPE_CHECKING:
    from drivegen.metrics.evaluation import evaluate
    from drivegen.metrics.features import FeatureExtractor
    from drivegen.metrics.i3d import load_i3d
else:

    def __getattr__(name: str) -> Any:
        """Import torch only for the names that need it."""
        modules = {"evaluate": "evaluation", "FeatureExtractor": "features", "load_i3d": "i3d"}
        if name not in modules:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{modules[name]}"), name)
