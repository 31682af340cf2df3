"""What a language model has read, kept so that many questions can continue from it."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import Cache, DynamicCache

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Context:
    """Rows of equal length and their key-value cache. No method changes either."""

    model: Any  # a decoder-only model of transformers
    pad: int
    ids: Tensor  # (rows, tokens)
    cache: Cache

    @classmethod
    def empty(cls, model: Any, tokenizer: Any) -> "Context":
        pad = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        ids = torch.zeros((1, 0), dtype=torch.long, device=model.device)
        return cls(model, pad, ids, DynamicCache(config=model.config))

    @torch.inference_mode()
    def read(self, ids: Tensor, **inputs: Any) -> "Context":
        """Continue this one row with each row of `ids`, whose pictures are in `inputs`."""
        ids = ids.to(self.ids.device)
        if "inputs_embeds" not in inputs:
            inputs["input_ids"] = ids
        fork = self.repeat(len(ids))
        self.model(**inputs, **fork._resume(), logits_to_keep=1)
        return Context(self.model, self.pad, torch.cat([fork.ids, ids], 1), fork.cache)

    @torch.inference_mode()
    def log_likelihoods(self, prompt: Tokens, answers: Sequence[Tokens]) -> Tensor:
        """log p(answer | row, prompt) as `(rows, answers)`, in one pass.

        An answer's last token is predicted but never read, so one-token answers share a branch.
        """
        branches = list(dict.fromkeys(answer[:-1] for answer in answers))
        ids = self._padded([prompt + branch for branch in branches], "right")
        logits = self.model(
            input_ids=ids.repeat(len(self.ids), 1),
            logits_to_keep=max(map(len, answers)),
            **self.repeat(len(branches))._resume(),
        ).logits
        log_p = logits.float().log_softmax(-1).unflatten(0, (len(self.ids), len(branches)))
        picked = [
            log_p[:, branches.index(answer[:-1]), range(len(answer)), answer] for answer in answers
        ]
        return torch.stack([tokens.sum(-1) for tokens in picked], 1).cpu()

    @torch.inference_mode()
    def write(self, prompts: Sequence[Tokens], num_beams: int = 1, **settings: Any) -> Tensor:
        """The tokens that follow each row and its own prompt, padded, without sampling."""
        ids = torch.cat([self.ids, self._padded(prompts, "left")], 1)
        mask = torch.ones_like(ids)  # never from the ids: EILEV's placeholders are pad tokens
        for row, prompt in enumerate(prompts):
            mask[row, self.ids.shape[1] : -len(prompt)] = 0
        written = self.model.generate(
            input_ids=ids,
            attention_mask=mask,
            do_sample=False,
            num_beams=num_beams,
            pad_token_id=self.pad,
            **self.repeat(num_beams)._resume(),
            **settings,
        )
        return written[:, ids.shape[1] :]

    def repeat(self, copies: int) -> "Context":
        """Each row `copies` times over, in a cache that the caller may extend."""
        rows = torch.arange(len(self.ids), device=self.ids.device).repeat_interleave(copies)
        cache = copy.deepcopy(self.cache)
        if self.ids.shape[1]:
            cache.reorder_cache(rows)  # type: ignore[arg-type]
        return Context(self.model, self.pad, self.ids[rows], cache)

    def _resume(self) -> dict[str, Any]:
        # transformers renamed this argument within the range of versions that we support.
        renamed = "cache" in inspect.signature(self.model.forward).parameters
        return {"cache" if renamed else "past_key_values": self.cache, "use_cache": True}

    def _padded(self, rows: Sequence[Tokens], side: str) -> Tensor:
        tensors = [torch.tensor(row, device=self.ids.device) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=self.pad, padding_side=side)
