"""The figures of docs/narration.md: `python -m benchmarks.narration COMMAND FOOTAGE`.

FOOTAGE is any folder of clips whose `manifest.csv` holds their labels. Likelihoods are kept in
`.cache/narration`, so a second run pays only for pictures and questions that are new.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import torch
import typer

from benchmarks.remembered import Remembered
from drivegen import generation
from drivegen.cli.narration_tables import print_validation
from drivegen.files import read_json, write_json
from drivegen.models import load_model
from drivegen.narration import DEFAULT_VLM, FIELDS, Example, Narrator, load_narrator, validate
from drivegen.narration.chat import ChatVlm
from drivegen.narration.futures import future_clip
from drivegen.narration.language_model import SENTENCE_TOKENS
from drivegen.narration.measured import spans
from drivegen.narration.questions import CALIBRATION, QUESTIONS, Correction, opening
from drivegen.narration.validation import balanced_accuracy
from drivegen.progress import track
from drivegen.results import Result
from drivegen.sources import Clip, read_clips
from drivegen.sources.rendered import CAMERAS, render_drive

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

CACHE = Path(".cache/narration")
MOMENT, PREDICTED, SHIFT = 45, 135, 10  # frames
CALIBRATION_SEED, TEST_SEED, EXAMPLE_SEED = 1000, 2000, 3000
# 1 weighs every class alike, and 0 keeps their frequencies, so that rare weather is rarely claimed.
BALANCE = {"environment": 1, "time_of_day": 1, "weather": 0}


def remembering(vlm: str, examples: Sequence[Example] = ()) -> Narrator:
    return Narrator(Remembered(load_narrator(vlm).vlm, CACHE), examples)


def rendered(seed: int, count: int, frames: int = MOMENT) -> list[Clip]:
    """Drives that take the environments, times of day and cameras in turn."""
    scenes = zip(*map(cycle, (FIELDS["environment"], FIELDS["time_of_day"], CAMERAS)), strict=False)
    return [
        render_drive(seed + i, frames=frames, environment=place, time_of_day=time, camera=lens).clip
        for i, (place, time, lens) in enumerate(islice(scenes, count))
    ]


def darkened(clips: Sequence[Clip], count: int = 6) -> list[Clip]:
    """A spread of the daytime clips at a quarter of the exposure, with deep shadows."""
    days = [clip for clip in clips if clip.labels.get("time_of_day") == "day"]
    curve = (255 * 0.25 * np.linspace(0, 1, 256) ** 2.2).astype(np.uint8)
    return [
        replace(clip, frames=curve[clip.frames[:MOMENT]], labels={"time_of_day": "night"})
        for clip in days[:: max(len(days) // count, 1)][:count]
    ]


def rendered_examples() -> list[Example]:
    return [Example(clip, opening(labels(clip)) + ".") for clip in rendered(EXAMPLE_SEED, 4)]


def labels(clip: Clip) -> dict[str, str]:
    return {"camera": clip.camera, "motion": clip.labels.get("ego_motion", "")} | clip.labels


@app.command()
def calibrate(footage: Path, vlm: str = DEFAULT_VLM) -> None:
    """Fit the VLM's corrections on FOOTAGE and rendered drives, and store them in the package."""
    real = []
    for clip in read_clips([footage]):
        moments = spans(clip)  # one in every four, and eight at most
        chosen = moments[:: max(4, len(moments) // 8)][:8]
        real += [replace(clip, frames=clip.frames[span]) for span in chosen]
    clips = [*real, *darkened(real), *rendered(CALIBRATION_SEED, 24, frames=1)]
    model = remembering(vlm).vlm
    model.study([])
    scores = {name: [] for name in BALANCE}
    for first in track(range(0, len(clips), model.batch), "Scoring"):
        seen = model.watch([model.glimpse(c.frames) for c in clips[first : first + model.batch]])
        for name in BALANCE:
            scores[name] += list(model.score(seen, QUESTIONS[name]))

    corrections = {}
    for name in BALANCE:
        values = list(QUESTIONS[name].answers)
        known = [i for i, clip in enumerate(clips) if labels(clip).get(name) in values]
        if name == "environment":
            # Rendered highways look less like highways to a VLM than real streets do, so they
            # would pull real answers that way. They stand in only for what the footage lacks.
            filmed = {clip.labels.get(name) for clip in real}
            known = [i for i in known if i < len(real) or clips[i].labels[name] not in filmed]
        truth = [values.index(labels(clips[i])[name]) for i in known]
        # Within a class, real and made-up clips weigh the same, however few the real ones are.
        cells = [(value, i < len(real)) for value, i in zip(truth, known, strict=True)]
        weights = [Counter(cells)[cell] ** -BALANCE[name] for cell in cells]
        corrections[name] = fit(np.array(scores[name])[known], truth, weights)
    stored = read_json(CALIBRATION, dict[str, dict[str, Correction]])
    write_json(CALIBRATION, stored | {model.fingerprint(): corrections})


def fit(scores: np.ndarray, truth: Sequence[int], weights: Sequence[float]) -> Correction:
    """Weighted logistic regression with one scale and a bias for each class."""
    x, y, w = torch.tensor(scores), torch.tensor(truth), torch.tensor(weights).float()
    scale, bias = torch.ones((), requires_grad=True), torch.zeros(x.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([scale, bias], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        errors = torch.nn.functional.cross_entropy(scale * x + bias, y, reduction="none")
        total = errors @ w / w.sum() + 0.01 * (scale - 1) ** 2
        total.backward()
        return total

    optimiser.step(loss)
    return Correction(round(scale.item(), 2), tuple(round(each, 2) for each in bias.tolist()))


@app.command()
def accuracy(
    footage: list[Path], vlm: str = DEFAULT_VLM, examples: bool = False, fill: bool = True
) -> None:
    """Balanced accuracy on each FOOTAGE, on all of it, and on darkened and rendered clips."""
    narrator = remembering(vlm, rendered_examples() if examples else ())
    sets = {str(folder): list(read_clips([folder], frames=PREDICTED)) for folder in footage}
    real = [clip for clips in sets.values() for clip in clips]
    if len(footage) > 1:
        sets["all real"] = real
    if fill:
        sets |= {"darkened": darkened(sets[str(footage[-1])]), "rendered": rendered(TEST_SEED, 30)}
    for title, clips in sets.items():
        told = narrator.narrate(clips, sentences=False, advice=False)
        asked = sum(each.basis["camera"] == "model" for each in told)
        print(f"{title}: {len(clips)} clips, the camera of {asked} said by the model")
        for name, values in FIELDS.items():
            pairs = [
                (labels(c).get(name), getattr(n, name)) for c, n in zip(clips, told, strict=True)
            ]
            if pairs := [(label, answer) for label, answer in pairs if label in values]:
                truth, answers = zip(*pairs, strict=True)
                recalls = [
                    f"{v} {pairs.count((v, v))}/{n}" for v in values if (n := truth.count(v))
                ]
                print(f"  {name:12} {balanced_accuracy(truth, answers):4.0%}  {', '.join(recalls)}")


@app.command()
def agreement(footage: Path, model: str = "starter", vlm: str = DEFAULT_VLM) -> None:
    """Predict every clip that outlasts its observed frames, and validate the narration."""
    settings = generation.Settings()
    clips = read_clips([footage], frames=settings.frames)
    with TemporaryDirectory() as folder:
        longer = [clip for clip in clips if len(clip.frames) > settings.observe]
        results = generation.generate(longer, Path(folder), load_model(model), settings)
        narrator = remembering(vlm)
        print_validation(validate(results, narrator))
        print_ceilings(results, narrator)


def print_ceilings(results: Sequence[Result], narrator: Narrator) -> None:
    """How often the VLM agrees with itself on real frames, which no prediction can much exceed."""
    futures = [future_clip(result, result.real()) for result in results]
    stand_ins = {
        "the same future, sampled a second earlier": [
            clip.frames[np.maximum(np.arange(len(clip.frames)) - SHIFT, 0)] for clip in futures
        ],
        "the last observed frame": [each.real()[each.meta.observed - 1][None] for each in results],
    }
    real = narrator.narrate(futures, sentences=False, advice=False)
    print("\nAgreement of real frames with the real future")
    for title, videos in stand_ins.items():
        clips = [replace(clip, frames=video) for clip, video in zip(futures, videos, strict=True)]
        pairs = list(zip(real, narrator.narrate(clips, sentences=False, advice=False), strict=True))
        shares = [
            f"{name} {np.mean([getattr(a, name) == getattr(b, name) for a, b in pairs]):.0%}"
            for name in BALANCE
        ]
        print(f"  {title}: {', '.join(shares)}")


@app.command()
def speed(footage: Path, vlm: str = DEFAULT_VLM) -> None:
    """Seconds a clip for all fields, the sentence and the advice, with the model loaded."""
    narrator = load_narrator(vlm)
    watched = list(islice(read_clips([footage], frames=MOMENT), 8))
    for title, some in (
        ("one clip of 4.5 s", watched[:1]),
        ("one clip of 13.5 s", rendered(TEST_SEED, 1, PREDICTED)),
        ("eight clips of 4.5 s", watched[:8]),
    ):
        started = perf_counter()
        narrator.narrate(some)
        print(
            f"all fields and advice, {title}: {(perf_counter() - started) / len(some):.1f} s a clip"
        )


@app.command()
def prefix(footage: Path, stock_clips: int = 20, vlm: str = DEFAULT_VLM) -> None:
    """Twenty sentences after four examples, against stock `generate` on the first `stock_clips`.

    Times are CPU seconds, which other work on the machine disturbs least.
    """
    model = load_narrator(vlm).vlm
    watched = islice(read_clips([footage], frames=MOMENT), 20)
    glimpses = [model.glimpse(clip.frames) for clip in watched]
    examples = [(model.glimpse(e.clip.frames), e.sentence) for e in rendered_examples()]

    started = process_time()
    model.study(examples)
    ours = []
    for first in range(0, len(glimpses), model.batch):
        batch = glimpses[first : first + model.batch]
        ours += model.describe(model.watch(batch), [""] * len(batch))
    our_time = (process_time() - started) / len(ours)
    print(f"drivegen: {our_time:.2f} s a clip")

    started = process_time()
    theirs = [stock_sentence(model, examples, glimpse) for glimpse in glimpses[:stock_clips]]
    their_time = (process_time() - started) / len(theirs)
    same = sum(a == b for a, b in zip(ours, theirs, strict=False))
    print(f"stock: {their_time:.2f} s a clip, {their_time / our_time:.1f} times as long")
    print(f"{same} of {len(theirs)} sentences are identical; the first is {ours[0].strip()!r}")


def stock_sentence(
    vlm: ChatVlm, examples: Sequence[tuple[np.ndarray, str]], glimpse: np.ndarray
) -> str:
    """The same prompt, pictures and precision through transformers' own `generate`."""
    chat = []
    for pictures, sentence in [*examples, (glimpse, None)]:
        shown = [{"type": "image", "image": picture} for picture in pictures]
        chat.append({"role": "user", "content": [*shown, {"type": "text", "text": vlm.question}]})
        if sentence:
            chat.append({"role": "assistant", "content": [{"type": "text", "text": sentence}]})
    inputs = vlm.processor.apply_chat_template(
        chat,
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        processor_kwargs=dict(vlm.picture_options),
    ).to(vlm.model.device, vlm.model.dtype)
    written = vlm.model.generate(
        **inputs, max_new_tokens=SENTENCE_TOKENS, do_sample=False, use_cache=True
    )
    return vlm.tokenizer.decode(
        written[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True
    )


if __name__ == "__main__":
    app()
