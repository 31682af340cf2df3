import json
import sys
from pathlib import Path

import pytest
import torch

from drivegen.errors import DrivegenError
from drivegen.models import identify, load_model, new_model, save_model

CPU = torch.device("cpu")
SETTINGS = {"image_size": 32, "num_channels": 32, "num_res_blocks": 1, "max_frames": 4}


@pytest.fixture(scope="module")
def model():
    return new_model("paper", size=32, channels=32, window=4)


@pytest.fixture
def checkpoint(model, tmp_path):
    def write(weights=None, **settings):
        weights = model.unet.state_dict() if weights is None else weights
        torch.save({"state_dict": weights, "config": SETTINGS | settings}, tmp_path / "ema.pt")
        return tmp_path / "ema.pt"

    return write


def test_a_saved_model_loads_as_it_was(model, tmp_path):
    save_model(model, tmp_path)
    loaded = load_model(tmp_path, CPU)
    assert loaded.config == model.config
    assert identify(loaded) == identify(model) | {"model": str(tmp_path)}


def test_half_precision_weights_load_as_fp32(model, tmp_path):
    save_model(model, tmp_path, dtype=torch.float16)
    loaded = load_model(tmp_path, CPU)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), atol=1e-3, rtol=0)
    assert identify(loaded)["weights"] != identify(model)["weights"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade drivegen"),
        ({"preset": "slow"}, "no preset 'slow'"),
        ({"config": {"colour": 1}}, "no setting 'colour'"),
        ({"config": {"channels": "wide"}}, "channels is wrong"),
        ({"config": {"size": 48}}, "size must be 32, 64, 128 or 256"),
        ({"config": {"size": 32, "channels": 64}}, "of the wrong shape"),
    ],
)
def test_a_bad_config_is_refused(model, tmp_path, change, message):
    save_model(model, tmp_path)
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(DrivegenError, match=message):
        load_model(tmp_path)


def test_missing_and_cut_off_files_are_named(model, tmp_path, checkpoint):
    with pytest.raises(DrivegenError, match="is not a model"):
        load_model(tmp_path)
    save_model(model, tmp_path)
    for file, source in ((tmp_path / "model.safetensors", tmp_path), (checkpoint(),) * 2):
        file.write_bytes(file.read_bytes()[:100_000])
        with pytest.raises(DrivegenError, match=file.name):
            load_model(source)


def test_a_checkpoints_settings_carry_over(checkpoint):
    path = checkpoint(predict_xstart=True, sigma_small=True, noise_schedule="cosine", T=300)
    config = load_model(path).config
    assert (config.predicts, config.variance, config.noise_schedule) == ("clean", "small", "cosine")
    assert (config.window, config.span, config.attention_sizes) == (4, 300, (16, 8))
    with pytest.raises(DrivegenError, match="learn_sigma=True"):
        load_model(checkpoint(learn_sigma=True))


def test_missing_surplus_and_broken_tensors_are_named(model, checkpoint):
    weights = model.unet.state_dict()
    weights["extra.bias"] = weights.pop("out.2.bias")
    weights["out.0.bias"] = torch.full((32,), torch.nan)
    with pytest.raises(DrivegenError) as refusal:
        load_model(checkpoint(weights))
    for part in ("missing: unet.out.2.bias", "surplus: unet.extra.bias", "finite: unet.out.0.bias"):
        assert part in str(refusal.value)


def test_pickled_code_is_not_run(checkpoint, tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    with pytest.raises(DrivegenError, match="plain settings alone"):
        load_model(checkpoint(extra=Touch()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_folder_whose_name_is_not_utf8(model, tmp_path):
    save_model(model, folder := tmp_path / "mod\udce8le")
    assert identify(load_model(folder, CPU))["weights"] == identify(model)["weights"]
