import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from torch import Tensor, nn

from drivegen.errors import DrivegenError, UnavailableError
from drivegen.metrics import cache, load_i3d
from drivegen.metrics.inception import _pool
from drivegen.metrics.vjepa import load_vjepa2
from drivegen.perceptual import BACKBONE, load_lpips
from drivegen.tensors import to_tensor
from tools.build_i3d import pool


class Unfamiliar(nn.Module):
    def forward(self, x: Tensor, rescale: bool, resize: bool, return_features: bool) -> Tensor:
        return x.mean([1, 2, 3, 4])[:, None].expand(-1, 400)


def save_script(module, path):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.script(module).save(path)
    return path


def test_i3d_matches_the_reference(i3d_file, reference, monkeypatch, capsys):
    clip = reference["clip"]
    fast = load_i3d(i3d_file)([clip[:16]])[0]
    assert np.linalg.norm(fast - reference["logits_T16"]) < 0.02 * np.linalg.norm(fast)

    monkeypatch.setenv("DRIVEGEN_FP32", "1")
    i3d = load_i3d(i3d_file)
    expected = np.stack([reference[f"logits_T{length}"] for length in (9, 16, 21)])
    assert i3d([clip[:9], clip[:16], clip]) == pytest.approx(expected, abs=2e-4)
    noise = torch.tensor(np.random.RandomState(1).rand(1, 16, 224, 224, 3)).float().movedim(-1, 2)
    with torch.inference_mode():
        logits = i3d.forward(noise.to(i3d.device))[0].cpu().numpy()
    assert logits == pytest.approx(reference["features_seed1"][0], abs=2e-4)
    assert "unfamiliar" not in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_pooling_is_tensorflows(dtype):
    shapes = [
        ((1, 3, 3), (1, 2, 2)),
        ((3,) * 3, (2,) * 3),
        ((2,) * 3, (2,) * 3),
        ((3,) * 3, (1,) * 3),
    ]
    for (kernel, stride), length in product(shapes, range(1, 7)):
        x = torch.randn(2, 3, length, 7, 6).relu().to(dtype)
        assert _pool(x, kernel, stride).equal(pool(kernel, stride)(x))


def test_a_script_with_other_layers_runs_as_it_is(tmp_path, capsys):
    i3d = load_i3d(save_script(Unfamiliar(), tmp_path / "other.pt"))
    assert i3d([np.full((9, 16, 16, 3), 255, np.uint8)]) == pytest.approx(np.ones((1, 400)))
    assert i3d.network.precision == "float32"
    assert "unfamiliar layout" in capsys.readouterr().err


def test_rearranged_weights_must_reproduce_the_files_own_logits(i3d_file, capsys):
    sha256 = load_i3d(i3d_file).network.sha256
    cache.keep(f"{sha256} probe", 1.1 * cache.recall(f"{sha256} probe"))
    assert "unfamiliar" not in capsys.readouterr().err
    load_i3d(i3d_file)
    assert "unfamiliar" in capsys.readouterr().err


def test_a_download_with_another_hash_is_never_loaded(i3d_file, monkeypatch):
    monkeypatch.setattr("drivegen.metrics.i3d.fetch_file", lambda *_: i3d_file)
    monkeypatch.delattr(torch.jit, "load")
    with pytest.raises(UnavailableError, match="hash differs"):
        load_i3d()


def test_files_that_are_not_an_i3d(tmp_path):
    (tmp_path / "text.pt").write_text("not weights")
    torch.save({"weight": torch.ones(3)}, tmp_path / "state.pt")
    save_script(nn.ReLU(), tmp_path / "relu.pt")
    for name in ("absent.pt", "text.pt", "state.pt", "relu.pt"):
        with pytest.raises(DrivegenError, match=f"{name} is not a"):
            load_i3d(tmp_path / name)


def test_features_are_cached_by_content(thumbnails, pan):
    first = thumbnails([pan(0, 9), pan(1, 12), pan(0, 9)])
    assert np.array_equal(thumbnails([pan(1, 12)])[0], first[1])
    assert thumbnails.forward.seen == [9, 12]
    replace(thumbnails, network=replace(thumbnails.network, sha256="other"))([pan(0, 9)])
    assert thumbnails.forward.seen == [9, 12, 9]


def test_a_damaged_or_unwritable_cache_costs_only_time(thumbnails, pan, tmp_path, monkeypatch):
    expected = thumbnails([pan(0, 9)])
    (entry,) = cache.cache_folder().rglob("*.npy")
    for length in (140, 0):
        entry.write_bytes(entry.read_bytes()[:length])
        assert np.array_equal(thumbnails([pan(0, 9)]), expected)
    monkeypatch.setenv("DRIVEGEN_CACHE", str(entry))  # a file, so nothing can be made in it
    assert np.array_equal(thumbnails([pan(0, 9)]), expected)


def test_vjepa2_averages_tokens_and_windows(tmp_path, monkeypatch, pan):
    from transformers import VJEPA2Config, VJEPA2Model

    sizes = {"hidden_size": 24, "num_attention_heads": 2, "num_hidden_layers": 1}
    sizes |= {f"pred_{name}": size for name, size in sizes.items()}
    model = VJEPA2Model(VJEPA2Config(crop_size=32, **sizes)).eval()
    model.save_pretrained(tmp_path)
    monkeypatch.setattr("drivegen.metrics.vjepa.fetch_file", lambda _, name: tmp_path / name)
    monkeypatch.setenv("DRIVEGEN_FP32", "1")
    clip = pan(0, 20)
    pixels = (clip / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    parts = torch.tensor(np.stack([pixels[:16], pixels[4:]])).float().movedim(-1, 2)
    expected = model.get_vision_features(parts).mean((0, 1)).detach().numpy()
    assert load_vjepa2()([clip])[0] == pytest.approx(expected, abs=1e-4)


def test_lpips_matches_its_authors_package(missing, monkeypatch, pan):
    import lpips
    import torchvision
    from safetensors import safe_open

    from drivegen.hub import fetch_file

    try:
        fast = load_lpips()
    except UnavailableError as error:
        missing(str(error))
    with torch.device("meta"):
        vgg = torchvision.models.vgg16()
    with safe_open(fetch_file(BACKBONE, "model.safetensors"), "pt") as file:
        weights = {key: file.get_tensor(f"features.{key}") for key in vgg.features.state_dict()}
    vgg.features.load_state_dict(weights, assign=True)
    monkeypatch.setattr(torchvision.models, "vgg16", lambda **_: vgg)
    first, second = to_tensor(pan(0, 3, size=50)), to_tensor(pan(0, 3, size=50, speed=2))
    with torch.no_grad():
        expected = lpips.LPIPS(net="vgg", verbose=False)(first, second).flatten().numpy()
    assert fast.distances(first, second) == pytest.approx(expected, rel=0.01)
    monkeypatch.setenv("DRIVEGEN_FP32", "1")
    assert load_lpips().distances(first, second) == pytest.approx(expected, rel=1e-4)
