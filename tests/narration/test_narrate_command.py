import json

import huggingface_hub
import numpy as np
import pytest

from drivegen import hub, narration
from drivegen.narration import FIELDS, NOTICE
from tests.narration.tiny import painted


@pytest.fixture
def clip(tmp_path):
    np.save(tmp_path / "[red]drive.npy", painted("city", frames=5))
    return tmp_path / "[red]drive.npy"


def test_json_holds_every_field_of_the_contract(cli, clip, tiny_folder):
    np.save(clip.with_name("other.npy"), painted("highway", frames=3))
    table = clip.with_name("examples.csv")
    table.write_text(f"clip,sentence\nother.npy,A highway.\n{clip.name},A giveaway.\n")
    done = cli("narrate", clip, "--vlm", tiny_folder, "--examples", table, "--json")
    document = json.loads(done.stdout)
    (told,) = document["clips"]
    assert (told["name"], document["notice"]) == ("[red]drive", NOTICE)
    assert all(told[name] in values for name, values in FIELDS.items())
    assert all(0 < told["confidence"][name] <= 1 for name in FIELDS)
    assert told["narration"] and told["advice"]
    assert "examples from its own drive are left out; 1 remain" in done.stderr


def test_text_keeps_names_as_they_are(cli, clip, painter, monkeypatch):
    monkeypatch.setattr(narration, "load_narrator", lambda *_, **__: painter)
    lines = [" ".join(line.split()) for line in cli("narrate", clip).stdout.splitlines()]
    assert lines[0] == "[red]drive"
    assert {"motion stopped (100%, measured)", NOTICE} <= set(lines)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shots", 2], "--shots needs --examples"),
        (["--validate"], "--validate needs a folder that `drivegen generate` wrote"),
        (["--examples", "absent.csv"], "Cannot read absent.csv"),
        (["--advisor", "http://localhost/v1"], "--advisor-model"),
        (["--advisor-model", "m"], "needs the server's URL"),
        (["--vlm", "./absent"], "neither a folder nor a hub name"),
        (["--vlm", "owner/absent"], "run `hf download owner/absent`"),
    ],
)
def test_mistakes_get_one_sentence(cli, clip, options, message, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    done = cli("narrate", clip, *options)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize("suffix", ["model{}.safetensors", "pytorch_model{}.bin"])
def test_an_interrupted_download_is_finished_with_one_copy_of_the_weights(
    tmp_path, monkeypatch, suffix
):
    shards = [suffix.format(f"-0000{number}-of-00002") for number in (1, 2)]
    wanted = {"config.json", "tokenizer_config.json", *shards}
    offered = {*wanted, "modeling.py", "onnx/model.onnx", "onnx/config.json", "pytorch_model.bin"}
    offered -= {"pytorch_model.bin"} if suffix.endswith(".bin") else set()
    for name in ("config.json", "tokenizer_config.json", shards[0]):
        (tmp_path / name).touch()

    def download(repo, **patterns):
        for name in huggingface_hub.utils.filter_repo_objects(offered, **patterns):
            (tmp_path / name).touch()
        return tmp_path

    monkeypatch.setattr(hub, "fetch_file", lambda repo, name: tmp_path / name)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert {file.name for file in hub.fetch_model("owner/model").iterdir()} == wanted
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)  # complete, so never asked
    assert hub.fetch_model("owner/model") == tmp_path
