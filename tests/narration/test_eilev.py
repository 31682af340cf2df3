"""The EILEV back end against what the original code made of a small random checkpoint."""

import json

import numpy as np
import pytest
import torch

from drivegen.narration import Example, Narrator, load_narrator
from drivegen.narration.questions import Question

EXAMPLES = [
    "The car drives on a highway in daylight, front camera.",
    "The car waits at a junction at night, left camera.",
]


@pytest.fixture(scope="module")
def reference(shared):
    folder = shared / "reference" / "eilev"
    arrays = {**np.load(folder / "inputs.npz"), **np.load(folder / "outputs.npz")}
    return arrays | json.loads((folder / "expected.json").read_bytes())


@pytest.fixture(scope="module")
def eilev(shared):
    return load_narrator(shared / "reference" / "eilev" / "checkpoint").vlm


@pytest.fixture(scope="module")
def glimpses(eilev, reference):
    return [eilev.glimpse(reference[f"clip{index}"]) for index in range(3)]


def test_features_of_clips_of_any_length(eilev, reference, glimpses):
    features = torch.stack([eilev.features(glimpse) for glimpse in glimpses])
    np.testing.assert_allclose(features.cpu(), reference["video_features"], atol=1e-4)


@pytest.mark.parametrize("case", ["zero_shot", "two_shot", "two_clips_one_text"])
def test_logits(eilev, reference, glimpses, case):
    ids, mask = (
        torch.tensor(reference[f"{case}.{key}"]) for key in ("input_ids", "video_input_mask")
    )
    clips = [glimpses[index] for index in reference["cases"][case]["clips"]]
    with torch.inference_mode():
        embeddings = eilev.embed(ids.view(1, -1), mask.view(1, -1).bool(), clips)
        logits = eilev.start.model(inputs_embeds=embeddings).logits
    np.testing.assert_allclose(logits[0].cpu(), reference[f"{case}.logits"].squeeze(), atol=1e-4)


@pytest.mark.parametrize(("case", "shots"), [("zero_shot", 0), ("two_shot", 2)])
@pytest.mark.parametrize("order", [[2], [0, 2, 1]], ids=["alone", "batched"])
def test_token_ids_and_greedy_and_beam_output(eilev, reference, glimpses, case, shots, order):
    eilev.study(list(zip(glimpses, EXAMPLES, strict=False))[:shots])
    seen, row = eilev.watch([glimpses[index] for index in order]), order.index(2)
    prompt = eilev.encode(eilev.question)
    assert [*seen.ids[row].tolist(), *prompt] == reference[f"{case}.input_ids"].ravel().tolist()

    for search in ("greedy", "beam"):
        settings = {k: v for k, v in reference[f"{search}_settings"].items() if k != "do_sample"}
        expected = reference["cases"][case][f"{search}_new_tokens"]
        written = seen.write([prompt] * len(order), **settings)
        assert written[row, : len(expected)].tolist() == expected
    sentence = eilev.describe(seen, [""] * len(order))[row]
    assert sentence.strip() == eilev.tokenizer.decode(expected, skip_special_tokens=True).strip()


def test_the_originals_left_padded_batch(eilev, reference, glimpses):
    ids, mask, attention = (
        torch.tensor(reference[f"batch.{key}"], device=eilev.model.device)
        for key in ("input_ids", "video_input_mask", "attention_mask")
    )
    embeddings = eilev.embed(ids, mask.bool(), [glimpses[i] for i in reference["batch"]["clips"]])
    written = eilev.start.model.generate(
        inputs_embeds=embeddings, attention_mask=attention, **reference["greedy_settings"]
    )
    assert written.tolist() == [row[1:] for row in reference["batch"]["greedy_raw"]]


def test_likelihoods_of_candidate_answers(eilev, reference, glimpses):
    expected = reference["classify"]
    eilev.study(list(zip(glimpses, EXAMPLES, strict=False)))
    question = Question(eilev.question, "", {text: text.strip() for text in expected["classes"]})
    lengths = (np.array(expected["class_input_ids"]) != reference["pad_token_id"]).sum(1)
    scores = eilev.score(eilev.watch([glimpses[2], glimpses[0]]), question)
    np.testing.assert_allclose(scores[0] / lengths, expected["mean_log_likelihood"], atol=1e-4)


def test_a_whole_narration_fits_the_checkpoints_256_positions(eilev, reference, make_clip):
    clips = [make_clip(reference[f"clip{index}"], f"clip{index}") for index in range(3)]
    (told,) = Narrator(eilev, [*map(Example, clips, EXAMPLES)]).narrate(clips[2:])
    assert len(told.values()) == 6
    assert told.advice.startswith("While ")
