"""The real presets, at their smallest."""

import json

import pytest

from drivegen.errors import UnavailableError
from drivegen.models import identify, load_model
from drivegen.training import Settings, train
from tests.training.conftest import make_dataset
from tests.training.test_train import interrupt, weights

SHAPES = {"fast": {"width": 8, "depth": 1}, "paper": {"width": 32, "window": 3, "dropout": 0.1}}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("presets") / "footage", size=32)


@pytest.mark.parametrize("preset", SHAPES)
def test_a_resumed_run_is_bit_identical(dataset, tmp_path, missing, preset):
    settings = Settings(preset=preset, config=SHAPES[preset], steps=6, batch_size=2)
    try:
        train(dataset, tmp_path / "unbroken", settings)
    except UnavailableError as error:
        missing(str(error))
    interrupt(dataset, tmp_path / "resumed", 3, settings)
    halfway = weights(tmp_path / "resumed")
    train(dataset, tmp_path / "resumed", settings)
    assert weights(tmp_path / "resumed") == weights(tmp_path / "unbroken") != halfway


def test_init_hands_on_its_preset_shape_and_weights(cli, dataset, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    cli("train", dataset, "--out", first, "--steps", 0, "--preset", "paper", "--width", 32)
    cli("train", dataset, "--out", second, "--steps", 0, "--init", first, "--seed", 1)
    assert json.loads((second / "config.json").read_text())["config"]["channels"] == 32
    assert identify(load_model(second))["weights"] == identify(load_model(first))["weights"]

    for options, named in [
        (["--init", first, "--preset", "fast"], "has preset paper, not fast"),
        (["--init", first, "--width", 64], "has channels 32, not 64"),
        (["--init", "starter"], "prepare the dataset with --size 128"),
    ]:
        result = cli("train", dataset, "--out", tmp_path / "third", *options)
        assert result.returncode == 1 and named in result.stderr


def test_an_fdm_checkpoint_is_trained_further(shared, tmp_path):
    checkpoint = shared / "reference/fdm/tiny_checkpoint.pt"
    original = load_model(checkpoint)
    dataset = make_dataset(tmp_path / "footage", size=original.config.size)
    train(dataset, tmp_path / "model", Settings(init=checkpoint, steps=1))
    pairs = zip(load_model(tmp_path / "model").parameters(), original.parameters(), strict=True)
    assert 0 < max((new - old).abs().max() for new, old in pairs) < 1e-3
