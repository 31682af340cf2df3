"""A few-step conditional diffusion model that trains and runs on two CPU cores."""

from drivegen.models.fast.model import FastConfig, FastModel

__all__ = ["FastConfig", "FastModel"]
