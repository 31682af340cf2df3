"""What every vision-language back end does, given how it lays out clips and text."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.narration.context import Context, Tokens
from drivegen.narration.language_model import MAX_BATCH, SENTENCE_TOKENS, LanguageModel
from drivegen.narration.questions import QUESTIONS, Question

CACHED_TOKENS = 4096  # over all rows and beams of a batch; bounds the cache's memory


class Vlm(LanguageModel, ABC):
    """A model that reads example clips once, then watches clips and answers questions on them."""

    question: str  # asks for a narration, in the examples too

    @abstractmethod
    def glimpse(self, frames: Frames) -> Frames:
        """The frames that the model looks at: the same number and size for any clip."""

    @abstractmethod
    def study(self, examples: Sequence[tuple[Frames, str]]) -> None:
        """Read glimpses and their sentences, as the prefix of all that is watched from now on."""

    @abstractmethod
    def watch(self, glimpses: Sequence[Frames]) -> Context:
        """One row for each glimpse: the examples, then the glimpse, up to its question."""

    def watch_for_fields(self, glimpses: Sequence[Frames]) -> Context | None:
        """Another reading to score the closed fields from, if the examples would mislead them."""
        return None

    @abstractmethod
    def encode(self, question: str, answer: str = "") -> Tokens:
        """What follows a glimpse: a question and the start of the model's answer."""

    def score(self, seen: Context, question: Question) -> NDArray[np.float32]:
        """The log-likelihood of each of the question's answers, `(rows, answers)`."""
        prompt = self.encode(question.text, question.opening)
        answers = [
            self.encode(question.text, f"{question.opening} {answer}".lstrip())[len(prompt) :]
            for answer in question.answers.values()
        ]
        return seen.log_likelihoods(prompt, answers).numpy()

    def describe(self, seen: Context, openings: Sequence[str]) -> list[str]:
        """The rest of each row's narration, after its opening."""
        return self._write(seen, [self.encode(self.question, opening) for opening in openings])

    def fingerprint(self) -> str:
        """Tells these weights from others, whatever their folder's name, device or precision."""
        weights = [
            each.detach().flatten()[:64].bfloat16() for each in self.start.model.parameters()
        ]
        return hashlib.sha256(torch.cat(weights).float().cpu().numpy().tobytes()).hexdigest()[:16]

    def _make_room(self, tokens: int) -> None:
        """Check that the examples and one glimpse, `tokens` long, fit, and size batches to them."""
        asked = [
            self.encode(question.text, f"{question.opening} {answer}")
            for question in QUESTIONS.values()
            for answer in question.answers.values()
        ]
        tokens += max(len(self.encode(self.question)) + SENTENCE_TOKENS, *map(len, asked))
        if tokens > self.positions:
            raise DrivegenError(
                f"The examples make a prompt of {tokens} tokens and {self.name} reads at most "
                f"{self.positions}; lower --shots or shorten their sentences."
            )
        rows = CACHED_TOKENS // (tokens * self.decoding.get("num_beams", 1))
        self.batch = min(max(rows, 1), MAX_BATCH)
