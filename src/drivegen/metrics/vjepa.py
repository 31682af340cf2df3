"""V-JEPA 2 features (Assran et al. 2025), which were learned from motion rather than labels."""

import torch
from torch import Tensor

from drivegen.device import best_device, fast_dtype
from drivegen.hub import fetch_file
from drivegen.metrics.dynamics import WINDOW
from drivegen.metrics.features import FeatureExtractor, file_sha256
from drivegen.metrics.records import Network

REPO = "facebook/vjepa2-vitl-fpc64-256"
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def load_vjepa2() -> FeatureExtractor:
    """The mean of the encoder's tokens. Raises `UnavailableError` if it cannot be downloaded."""
    from transformers import VJEPA2Model

    folder, weights = fetch_file(REPO, "config.json").parent, fetch_file(REPO, "model.safetensors")
    device = best_device()
    dtype = fast_dtype(device)
    model = VJEPA2Model.from_pretrained(folder, dtype=dtype).to(device)
    mean, deviation = (torch.tensor(v, device=device).view(3, 1, 1) for v in (MEAN, DEVIATION))

    def forward(videos: Tensor) -> Tensor:
        pixels = ((videos + 1) / 2 - mean) / deviation
        tokens = model(pixels.to(dtype), skip_predictor=True).last_hidden_state
        return tokens.float().mean(1)

    return FeatureExtractor(
        network=Network(
            name="vjepa2",
            weights=REPO,
            sha256=file_sha256(weights),
            precision=str(dtype).removeprefix("torch."),
        ),
        forward=forward,
        device=device,
        size=model.config.crop_size,
        shortest=model.config.tubelet_size,
        span=WINDOW,  # attention's cost grows with the square of the length
    )
