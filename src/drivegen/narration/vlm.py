"""What every vision-language back end does, given how it lays out clips and text."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from drivegen.errors import DrivegenError
from drivegen.frames import Frames
from drivegen.narration.context import Context, Tokens
from drivegen.narration.questions import Question

SENTENCE_TOKENS = 32  # the most that a model may write, as in EILEV's sample script
QUESTION_TOKENS = 64  # room for the longest question and the opening of its answer
CACHED_TOKENS = 4096  # over all rows and beams of a batch; bounds the cache's memory
MAX_BATCH = 8


class Vlm(ABC):
    """A model that reads example clips once, then watches clips and answers questions on them."""

    question: str  # asks for a narration, in the examples too
    decoding: dict[str, Any]  # arguments of `generate`

    def __init__(self, name: str, language_model: Any, tokenizer: Any) -> None:
        self.name, self.tokenizer = name, tokenizer
        self.start = Context.empty(language_model, tokenizer)
        self.batch = MAX_BATCH

    @abstractmethod
    def glimpse(self, frames: Frames) -> Frames:
        """The frames that the model looks at: the same number and size for any clip."""

    @abstractmethod
    def study(self, examples: Sequence[tuple[Frames, str]]) -> None:
        """Read glimpses and their sentences, as the prefix of all that is watched from now on."""

    @abstractmethod
    def watch(self, glimpses: Sequence[Frames]) -> Context:
        """One row for each glimpse: the examples, then the glimpse, up to its question."""

    @abstractmethod
    def encode(self, question: str, answer: str = "") -> Tokens:
        """What follows a glimpse: a question and the start of the model's answer."""

    @abstractmethod
    def encode_alone(self, question: str, answer: str) -> Tokens:
        """The same as a whole prompt, with no clip before it."""

    def score(self, seen: Context, question: Question) -> NDArray[np.float32]:
        """The log-likelihood of each of the question's answers, `(rows, answers)`."""
        prompt = self.encode(question.text, question.opening)
        answers = [
            self.encode(question.text, f"{question.opening} {answer}")[len(prompt) :]
            for answer in question.answers.values()
        ]
        return seen.log_likelihoods(prompt, answers).numpy()

    def describe(self, seen: Context, openings: Sequence[str]) -> list[str]:
        """The rest of each row's narration, after its opening."""
        return self._write(seen, [self.encode(self.question, opening) for opening in openings])

    def reply(self, prompts: Sequence[tuple[str, str]]) -> list[str]:
        """Answer each (question, opening) from its words alone, starting with the opening."""
        encoded = [self.encode_alone(*prompt) for prompt in prompts]
        endings = self._write(self.start.repeat(len(prompts)), encoded)
        return [opening + ending for (_, opening), ending in zip(prompts, endings, strict=True)]

    def fingerprint(self) -> str:
        """Tells these weights from others, whatever their folder's name, device or precision."""
        weights = [
            each.detach().flatten()[:64].bfloat16() for each in self.start.model.parameters()
        ]
        return hashlib.sha256(torch.cat(weights).float().cpu().numpy().tobytes()).hexdigest()[:16]

    def _write(self, context: Context, prompts: Sequence[Tokens]) -> list[str]:
        written = context.write(prompts, max_new_tokens=SENTENCE_TOKENS, **self.decoding)
        return self.tokenizer.batch_decode(written, skip_special_tokens=True)

    def _make_room(self, tokens: int) -> None:
        """Check that examples and one glimpse, `tokens` long, fit, and size batches to them."""
        tokens += QUESTION_TOKENS + SENTENCE_TOKENS
        config = self.start.model.config.get_text_config()
        if tokens > (limit := getattr(config, "max_position_embeddings", tokens)):
            raise DrivegenError(
                f"The examples make a prompt of {tokens} tokens and {self.name} reads at most "
                f"{limit}; lower --shots or shorten their sentences."
            )
        rows = CACHED_TOKENS // (tokens * self.decoding.get("num_beams", 1))
        self.batch = min(max(rows, 1), MAX_BATCH)

    def _plain(self, text: str) -> str:
        """`text` without anything that the model would take for a control token."""
        ids = self.tokenizer.encode(text, add_special_tokens=False)
        return self.tokenizer.decode(ids, skip_special_tokens=True)
