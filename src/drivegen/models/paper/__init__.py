"""The paper's model: the U-Net and DDPM of Flexible Diffusion Modeling (Harvey et al. 2022)."""

from drivegen.models.paper.checkpoint import read_checkpoint
from drivegen.models.paper.config import PaperConfig
from drivegen.models.paper.model import PaperModel

__all__ = ["PaperConfig", "PaperModel", "read_checkpoint"]
