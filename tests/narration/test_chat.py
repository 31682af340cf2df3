"""The chat back end against transformers' own forward pass and `generate`."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from benchmarks.narration import stock_sentence
from drivegen.errors import DrivegenError, UnavailableError
from drivegen.narration import load_narrator, pretrained
from drivegen.narration.chat import ChatVlm
from drivegen.narration.questions import QUESTIONS
from tests.narration import tiny


@pytest.fixture(scope="module", params=["smolvlm", "qwen", "gemma"])
def vlm(request, tmp_path_factory):
    return ChatVlm(str(tiny.save(request.param, tmp_path_factory.mktemp(request.param))))


@pytest.fixture
def glimpses(vlm, make_clip):
    return [vlm.glimpse(make_clip(length).frames) for length in (1, 7, 20, 33)]


@pytest.mark.parametrize("shots", [0, 2])
def test_batched_sentences_after_cached_examples_are_stock_generates(vlm, glimpses, shots):
    examples = [(glimpses[0], "A road."), (glimpses[1], "A town\0 at night.")][:shots]
    vlm.study(examples)
    ours = vlm.describe(vlm.watch(glimpses[2:]), ["", ""])
    assert ours == [stock_sentence(vlm, examples, glimpse) for glimpse in glimpses[2:]]
    assert shots or ours[0] != ours[1]  # the pictures matter


def test_openings_and_prompts_of_unequal_length_batch_as_they_run_alone(vlm, glimpses):
    vlm.study([])
    openings = ["It is", "The front camera shows"]
    together = vlm.describe(vlm.watch(glimpses[:2]), openings)
    assert together == [
        vlm.describe(vlm.watch([glimpse]), [opening])[0]
        for glimpse, opening in zip(glimpses, openings, strict=False)
    ]
    prompts = [("Why?", "Well"), ("What should the driver do?", "They should")]
    assert vlm.reply(prompts) == [vlm.reply([prompt])[0] for prompt in prompts]


def test_scores_are_the_likelihoods_of_one_uncached_pass(vlm, glimpses):
    question = QUESTIONS["time_of_day"]
    vlm.study([(glimpses[0], "A road.")])
    scores = vlm.score(vlm.watch(glimpses[1:3]), question)
    for row, glimpse in enumerate(glimpses[1:3]):
        for column, answer in enumerate(question.answers.values()):
            turns = [vlm.question, "A road.", question.text, f"{question.opening} {answer}"]
            inputs = vlm._process(vlm._template(turns, 1), [[*glimpses[0], *glimpse]])
            with torch.no_grad():
                log_p = vlm.model(**inputs).logits[0, :-1].log_softmax(-1)
            by_token = log_p.gather(1, inputs["input_ids"][0, 1:, None])
            expected = by_token[-len(f" {answer}") :].sum().item()
            assert scores[row, column] == pytest.approx(expected, abs=2e-3)


def test_examples_are_encoded_once(tiny_folder, make_clip):
    vlm = ChatVlm(str(tiny_folder))
    encoded = []
    vlm.model.model.connector.register_forward_hook(lambda _, __, out: encoded.append(len(out)))
    glimpse = vlm.glimpse(make_clip(3).frames)
    vlm.study([(glimpse, "A sentence that holds <image> and </s>.")] * 3)
    for _ in range(2):
        vlm.watch([glimpse])
    assert encoded == [3, 1, 1]


def test_examples_that_overflow_the_model_are_refused(tiny_folder):
    vlm = ChatVlm(str(tiny_folder))
    with pytest.raises(DrivegenError, match="at most 2048; lower --shots"):
        vlm.study([(vlm.glimpse(np.zeros((1, 8, 8, 3), np.uint8)), "word " * 400)])


def test_memory_is_checked_before_weights_are_fetched(tiny_folder, monkeypatch):
    monkeypatch.setattr(pretrained, "free_memory", lambda device: 1000)
    monkeypatch.setattr(pretrained, "fetch_model", pytest.fail)
    with pytest.raises(UnavailableError, match=r"needs .* GB of \w+ memory"):
        load_narrator(tiny_folder)


def test_broken_folders_are_refused_and_their_code_never_runs(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    weights = folder / "model.safetensors"
    save_file(
        {k: v.clone() for k, v in load_file(weights).items() if "connector" not in k}, weights
    )
    with pytest.raises(DrivegenError, match=r"lacks the weight .*connector"):
        load_narrator(folder)
    weights.write_bytes(b"cut off")
    with pytest.raises(DrivegenError, match="Cannot load"):
        load_narrator(folder)

    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.C"}}'
    )
    with pytest.raises(DrivegenError, match="custom code"):
        load_narrator(folder)
    assert not (tmp_path / "ran").exists()

    with pytest.raises(DrivegenError, match=r"no config\.json"):
        load_narrator(tmp_path)
    with pytest.raises(DrivegenError, match="neither a folder nor a hub name"):
        load_narrator(tmp_path / "absent")
