"""How realistic a prediction is, and how close to what really happened."""

from drivegen.metrics.baselines import BASELINES, Predictor
from drivegen.metrics.distances import frechet_distance, kernel_distance
from drivegen.metrics.dynamics import motion, replayed
from drivegen.metrics.features import FeatureExtractor
from drivegen.metrics.i3d import load_i3d
from drivegen.metrics.pixels import psnr, ssim

__all__ = [
    "BASELINES",
    "FeatureExtractor",
    "Predictor",
    "frechet_distance",
    "kernel_distance",
    "load_i3d",
    "motion",
    "psnr",
    "replayed",
    "ssim",
]
