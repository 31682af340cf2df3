"""EILEV (Yu et al. 2024), the paper's VLM: BLIP-2 whose Q-Former sees all frames of a clip at once.

transformers' BLIP-2 holds its weights but cannot generate from video, so its parts are called here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoTokenizer

from drivegen.errors import DrivegenError
from drivegen.files import read_json
from drivegen.frames import Frames, stretch
from drivegen.narration.context import Context, Tokens
from drivegen.narration.pretrained import load_config, load_pretrained
from drivegen.narration.vlm import Vlm

FRAMES = 8


@dataclass(frozen=True)
class Normalisation:
    image_mean: tuple[float, float, float]
    image_std: tuple[float, float, float]


class Eilev(Vlm):
    question = "What is the camera wearer doing?"

    def __init__(self, name: str) -> None:
        if load_config(name).text_config.is_encoder_decoder:
            raise DrivegenError(f"{name} is built on T5; use an EILEV checkpoint built on OPT.")
        # fp32 as in the original: nobody has checked these weights in half precision.
        self.model, tokenizer, folder = load_pretrained(
            name, AutoModelForImageTextToText, AutoTokenizer, torch.float32
        )
        super().__init__(name, self.model.language_model, tokenizer)
        self.normalisation = read_json(folder / "preprocessor_config.json", Normalisation)
        (self.newline,) = self._tokens("\n")
        self.decoding = {"num_beams": 5, "length_penalty": -1.0, "eos_token_id": self.newline}

    def glimpse(self, frames: Frames) -> Frames:
        size = self.model.config.vision_config.image_size
        return stretch(frames[np.linspace(0, len(frames) - 1, FRAMES).astype(int)], size, size)

    def study(self, examples: Sequence[tuple[Frames, str]]) -> None:
        ids, mask = [self.tokenizer.bos_token_id], [False]
        clip_ids, clip_mask = self._clip_layout()
        for _, sentence in examples:
            text = self._tokens(_turn(self.question, self._plain(sentence)) + "\n")
            ids += [*clip_ids, *text]
            mask += clip_mask + [False] * len(text)
        self._make_room(len(ids) + len(clip_ids))
        self.prefix = self._read(self.start, [ids], [mask], [glimpse for glimpse, _ in examples])

    def watch(self, glimpses: Sequence[Frames]) -> Context:
        ids, mask = self._clip_layout()
        return self._read(self.prefix, [ids] * len(glimpses), [mask] * len(glimpses), glimpses)

    def encode(self, question: str, answer: str = "") -> Tokens:
        return self._tokens(_turn(question, answer))

    def encode_alone(self, question: str, answer: str) -> Tokens:
        return (self.tokenizer.bos_token_id, *self.encode(question, answer))

    @torch.inference_mode()
    def features(self, glimpse: Frames) -> Tensor:
        """A clip as `(queries, width)` embeddings for the language model."""
        mean, std = self.normalisation.image_mean, self.normalisation.image_std
        pixels = torch.from_numpy((glimpse / 255 - mean) / std).float().permute(0, 3, 1, 2)
        patches = self.model.vision_model(pixels.to(self.model.device)).last_hidden_state
        queries = self.model.qformer(
            query_embeds=self.model.query_tokens, encoder_hidden_states=patches.flatten(0, 1)[None]
        )
        return self.model.language_projection(queries.last_hidden_state[0])

    @torch.inference_mode()
    def embed(self, ids: Tensor, mask: Tensor, glimpses: Sequence[Frames]) -> Tensor:
        """The embeddings of `ids`, with `glimpses` in order at the positions that `mask` marks."""
        embeddings = self.model.language_model.get_input_embeddings()(ids.to(self.model.device))
        if glimpses:
            embeddings[mask] = torch.cat([self.features(glimpse) for glimpse in glimpses])
        return embeddings

    def _read(
        self, after: Context, ids: list[list[int]], mask: list[list[bool]], clips: Sequence[Frames]
    ) -> Context:
        rows = torch.tensor(ids)
        return after.read(rows, inputs_embeds=self.embed(rows, torch.tensor(mask), clips))

    def _clip_layout(self) -> tuple[list[int], list[bool]]:
        queries = self.model.config.num_query_tokens
        return [self.start.pad] * queries + [self.newline], [True] * queries + [False]

    def _tokens(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))


def _turn(question: str, answer: str) -> str:
    return f"Question: {question} Answer: {answer}".rstrip()
