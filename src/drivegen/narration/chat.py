"""Any decoder-only chat VLM that transformers loads, through its own processor and template."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from transformers import AutoModelForImageTextToText, AutoProcessor

from drivegen.device import best_device, fast_dtype
from drivegen.errors import DrivegenError
from drivegen.frames import Frames, stretch
from drivegen.narration.context import Context, Tokens
from drivegen.narration.pretrained import load_pretrained
from drivegen.narration.vlm import Vlm

SIZE = 512
MARK = "\0"  # stands for the question while a template is cut in two


class ChatVlm(Vlm):
    question = "Describe this driving scene in one sentence."

    def __init__(self, name: str) -> None:
        self.model, self.processor, _ = load_pretrained(
            name, AutoModelForImageTextToText, AutoProcessor, fast_dtype(best_device())
        )
        if self.model.config.is_encoder_decoder or not self.processor.chat_template:
            raise DrivegenError(f"{name} is not a chat model; give --vlm one with a chat template.")
        super().__init__(name, self.model, self.processor.tokenizer)
        # Cutting a small frame into tiles multiplies the work and shows the model nothing more.
        images = self.processor.image_processor
        tiling = ("do_image_splitting", "crop_to_patches")
        self.picture_options: dict[str, Any] = {
            key: False for key in tiling if hasattr(images, key)
        }
        if hasattr(images, "max_image_size"):
            self.picture_options["size"] = images.max_image_size

    def glimpse(self, frames: Frames) -> Frames:
        return stretch(frames[len(frames) // 2][None], SIZE, SIZE)

    def study(self, examples: Sequence[tuple[Frames, str]]) -> None:
        blank = self.glimpse(np.zeros((1, 1, 1, 3), np.uint8))
        self.pictures = [picture for glimpse, _ in examples for picture in glimpse]
        turns = [turn for _, text in examples for turn in (self.question, self._plain(text))]
        self.head = self._template([*turns, MARK, ""], len(blank)).rpartition(MARK)[0]
        self.bare_head = self._template([MARK, ""], len(blank)).partition(MARK)[0]
        whole = self._process(self.head, [[*self.pictures, *blank]])
        self._make_room(whole["input_ids"].shape[1])
        self.prefix = None
        # Models that type their tokens (Qwen-VL, Gemma 3) place and mask a picture by the whole
        # prompt, which a cache would hide from them; they read the examples with every clip.
        if examples and not any("token_type" in key for key in whole):
            shown = self._process(self._template(turns, len(blank), False), [self.pictures])
            ids = shown.pop("input_ids")
            shared = int((ids == whole["input_ids"][:, : ids.shape[1]]).cumprod(1).sum())
            self.prefix = self.start.read(ids[:, :shared], **shown)
            self.clip_ids = whole["input_ids"][:, shared:]  # the same for every glimpse

    def watch(self, glimpses: Sequence[Frames]) -> Context:
        if self.prefix is None:
            inputs = self._process(self.head, [[*self.pictures, *each] for each in glimpses])
            return self.start.read(inputs.pop("input_ids"), **inputs)
        inputs = self._process(self.bare_head, [list(each) for each in glimpses])
        del inputs["input_ids"]
        return self.prefix.read(self.clip_ids.expand(len(glimpses), -1), **inputs)

    def watch_for_fields(self, glimpses: Sequence[Frames]) -> Context | None:
        if not self.pictures:
            return None
        # Small chat models answer from their examples' facts rather than from the picture.
        inputs = self._process(self.bare_head, [list(each) for each in glimpses])
        return self.start.read(inputs.pop("input_ids"), **inputs)

    def encode(self, question: str, answer: str = "") -> Tokens:
        # Tokenised behind its head, because some tokenizers treat the start of a text specially.
        head, _, tail = self._template([MARK, answer], 1).partition(MARK)
        return self._tokens(head + question + tail)[len(self._tokens(head)) :]

    def encode_alone(self, question: str, answer: str) -> Tokens:
        return self._tokens(self._template([question, answer], 0))

    def _template(self, turns: Sequence[str], pictures: int, unfinished: bool = True) -> str:
        """Questions, each after `pictures` pictures, and answers by turns."""
        messages = [
            {
                "role": "assistant" if index % 2 else "user",
                "content": [{"type": "image"}] * (0 if index % 2 else pictures)
                + [{"type": "text", "text": text}],
            }
            for index, text in enumerate(turns)
            if text
        ]
        return self.processor.apply_chat_template(
            messages,
            add_generation_prompt=not turns[-1],
            continue_final_message=unfinished and bool(turns[-1]),
            processor_kwargs={"padding": False},  # with none, transformers 5.17 warns at each call
        )

    def _process(self, text: str, rows: list[list[Frames]]) -> dict[str, Any]:
        inputs = self.processor(
            text=[text] * len(rows),
            images=rows,
            add_special_tokens=self._lacks_start(text),
            return_tensors="pt",
            **self.picture_options,
        )
        inputs.pop("attention_mask", None)  # rows are equally long
        return dict(inputs.to(self.model.device, self.model.dtype))

    def _tokens(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(text, add_special_tokens=self._lacks_start(text)))

    def _lacks_start(self, text: str) -> bool:
        return not (self.tokenizer.bos_token and text.startswith(self.tokenizer.bos_token))
