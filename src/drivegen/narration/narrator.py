"""Clips in, narrations out: flow measures what it can, and a VLM says the rest."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from drivegen.errors import DrivegenError
from drivegen.files import read_json
from drivegen.frames import Frames
from drivegen.hub import find_config
from drivegen.narration.advice import Advisor, advise
from drivegen.narration.examples import Example
from drivegen.narration.measured import measure, spans
from drivegen.narration.prose import first_sentences
from drivegen.narration.questions import QUESTIONS, load_corrections, opening
from drivegen.narration.records import DEFAULT_VLM, Moment, Narration
from drivegen.progress import progress_bar, say
from drivegen.sources import Clip

if TYPE_CHECKING:
    from drivegen.narration.vlm import Vlm

BLANK = 4  # grey levels between the darkest and brightest pixel of a clip that shows nothing

M = TypeVar("M", bound=Moment)
Odds = dict[str, NDArray[np.float64]]  # by field, the probability of each of its question's answers


@dataclass
class _Look:
    """One moment on its way through the model."""

    frames: Frames
    moment: Moment
    odds: Odds = field(default_factory=dict)
    words: str | None = None  # the part of its sentence that the model wrote

    def unknown(self) -> list[str]:
        return [name for name in QUESTIONS if name not in self.moment.values()]


class Narrator:
    """A loaded VLM. `shots` is how many of `examples` it is shown, by default all."""

    def __init__(
        self,
        vlm: "Vlm",
        examples: Sequence[Example] = (),
        shots: int | None = None,
        advisor: Advisor | None = None,
    ) -> None:
        self.vlm, self.examples, self.shots = vlm, examples, shots
        self.advisor = advisor or vlm
        self.corrections = load_corrections(vlm.fingerprint())
        self._shown: tuple[int, ...] | None = None
        self._said: set[str] = set()
        # By examples and glimpse, so that validating what was just narrated costs no second look.
        self._remembered: dict[tuple[Any, bytes], Odds] = {}

    def narrate(
        self, clips: Iterable[Clip], *, sentences: bool = True, advice: bool = True
    ) -> list[Narration]:
        """One narration for each clip, in order. Only a batch of clips is held at a time."""
        narrations: list[Narration] = []
        with progress_bar() as bar:
            task = bar.add_task("Narrating", total=None)
            for group in self._groups(clips):
                for clip in group:
                    if sentences and np.ptp(clip.frames) <= BLANK:
                        say(f"{clip.name}: The picture is blank, so its narration is invented.")
                measured = measure(group)
                looks = [*map(_looks, group, measured)]
                queue = [look for each in looks for look in each]
                bar.update(task, total=bar.tasks[0].completed + len(queue))
                for first in range(0, len(queue), self.vlm.batch):
                    batch = queue[first : first + self.vlm.batch]
                    self._look_at(batch, sentences)
                    bar.advance(task, len(batch))
                narrations += map(self._sum_up, measured, looks)
        return advise(narrations, self.advisor) if advice else narrations

    def _groups(self, clips: Iterable[Clip]) -> Iterator[list[Clip]]:
        """Runs of clips that fill a batch and share their examples, which the VLM has just read."""
        for shown, run in groupby(clips, self._choose_examples):
            if shown != self._shown:
                chosen = [self.examples[index] for index in shown]
                self.vlm.study([(self.vlm.glimpse(e.clip.frames), e.sentence) for e in chosen])
                self._shown = shown
            group, moments = [], 0
            for clip in run:
                group.append(clip)
                if (moments := moments + len(spans(clip))) >= self.vlm.batch:
                    yield group
                    group, moments = [], 0
            if group:
                yield group

    def _choose_examples(self, clip: Clip) -> tuple[int, ...]:
        allowed = [i for i, example in enumerate(self.examples) if not example.gives_away(clip)]
        if len(allowed) < min(self.shots or len(self.examples), len(self.examples)):
            note = f"{clip.name}: examples from its own drive are left out; {len(allowed)} remain."
            if note not in self._said:
                self._said.add(note)
                say(note)
        return tuple(allowed[: self.shots])

    def _look_at(self, looks: Sequence[_Look], sentences: bool) -> None:
        """Fill in each look. All the questions continue from one reading of it."""
        pending, glimpses = [], []
        for look in looks:
            glimpse = self.vlm.glimpse(look.frames)
            key = (self._shown, hashlib.blake2b(glimpse.tobytes(), digest_size=16).digest())
            look.odds = self._remembered.setdefault(key, {})
            if sentences or not look.odds.keys() >= set(look.unknown()):
                pending.append(look)
                glimpses.append(glimpse)
        if not pending:
            return
        unbiased = self.vlm.watch_for_fields(glimpses)
        seen = unbiased or self.vlm.watch(glimpses)
        for name in dict.fromkeys(name for look in pending for name in look.unknown()):
            odds = self.corrections[name].probabilities(self.vlm.score(seen, QUESTIONS[name]))
            for look, row in zip(pending, odds, strict=True):
                look.odds.setdefault(name, row)
        if sentences:
            seen = self.vlm.watch(glimpses) if unbiased else seen
            openings = [self._opening(_decide(look.moment, [look])) for look in pending]
            for look, words in zip(pending, self.vlm.describe(seen, openings), strict=True):
                look.words = words

    def _opening(self, moment: Moment) -> str:
        """Examples set a sentence's style; without any, it starts from the closed fields."""
        return "" if self._shown else f"{opening(moment.values())}, with"

    def _sum_up(self, measured: Narration, looks: Sequence[_Look]) -> Narration:
        """A clip's fields average its moments', and its words are the most typical moment's."""
        whole = _decide(measured, looks)
        timeline = [self._worded(_decide(look.moment, [look]), look.words) for look in looks]
        shared = [len(each.values().items() & whole.values().items()) for each in timeline]
        whole = self._worded(whole, looks[int(np.argmax(shared))].words)
        return replace(whole, timeline=timeline if len(timeline) > 1 else [])

    def _worded(self, moment: M, words: str | None) -> M:
        if words is None:
            return moment
        return replace(moment, narration=first_sentences(self._opening(moment) + words, 1))


def _looks(clip: Clip, measured: Narration) -> list[_Look]:
    moments = measured.timeline or [measured]
    return [_Look(clip.frames[span], each) for span, each in zip(spans(clip), moments, strict=True)]


def _decide(moment: M, looks: Sequence[_Look]) -> M:
    """`moment` with each field that it lacks set to the likeliest answer over `looks`."""
    values: dict[str, Any] = {}
    confidence, basis = dict(moment.confidence), dict(moment.basis)
    for name in looks[0].unknown():
        odds = np.mean([look.odds[name] for look in looks], axis=0)
        values[name] = list(QUESTIONS[name].answers)[odds.argmax()]
        confidence[name], basis[name] = round(float(odds.max()), 3), "model"
    return replace(moment, **values, confidence=confidence, basis=basis)


def load_narrator(
    vlm: str | Path = DEFAULT_VLM,
    *,
    examples: Sequence[Example] = (),
    shots: int | None = None,
    advisor: Advisor | None = None,
) -> Narrator:
    """Load a VLM by hub name or folder. Raises `UnavailableError` if it cannot be had.

    The VLM also gives the advice, unless an `advisor` is named.
    """
    if shots is not None and shots < 1:
        raise DrivegenError(f"--shots must be at least 1, not {shots}.")
    kind = read_json(find_config(str(vlm)), dict[str, Any]).get("model_type")
    # transformers takes seconds to import, so it waits until the model is known to be there.
    from drivegen.narration.chat import ChatVlm
    from drivegen.narration.eilev import Eilev

    return Narrator((Eilev if kind == "blip-2" else ChatVlm)(str(vlm)), examples, shots, advisor)
