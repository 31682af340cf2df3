"""A local language model: the advisor that a user may name, and the writing half of a VLM."""

from collections.abc import Sequence
from typing import Any

from transformers import AutoModelForCausalLM, AutoTokenizer

from drivegen.device import best_device, fast_dtype
from drivegen.narration.context import Context, Tokens
from drivegen.narration.pretrained import load_pretrained

SENTENCE_TOKENS = 32  # the most that a model may write, as in EILEV's sample script
MAX_BATCH = 8


class LanguageModel:
    def __init__(self, name: str, model: Any, tokenizer: Any) -> None:
        self.name, self.tokenizer = name, tokenizer
        self.start = Context.empty(model, tokenizer)
        self.positions = getattr(model.config.get_text_config(), "max_position_embeddings", 1 << 20)
        self.batch = MAX_BATCH
        self.decoding: dict[str, Any] = {}  # arguments of `generate`

    def encode_alone(self, question: str, answer: str) -> Tokens:
        """A whole prompt: a question and the start of the model's answer."""
        if not self.tokenizer.chat_template:
            return tuple(self.tokenizer.encode(f"{question}\n{answer}"))
        chat = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        return tuple(
            self.tokenizer.apply_chat_template(chat, continue_final_message=True, return_dict=False)
        )

    def reply(self, prompts: Sequence[tuple[str, str]]) -> list[str]:
        """Answer each (question, opening). A prompt too long for the model loses its beginning."""
        room = self.positions - SENTENCE_TOKENS
        encoded = [self.encode_alone(self._plain(text), start)[-room:] for text, start in prompts]
        endings = self._write(self.start.repeat(len(prompts)), encoded)
        return [opening + ending for (_, opening), ending in zip(prompts, endings, strict=True)]

    def _write(self, context: Context, prompts: Sequence[Tokens]) -> list[str]:
        written = context.write(prompts, max_new_tokens=SENTENCE_TOKENS, **self.decoding)
        return self.tokenizer.batch_decode(written, skip_special_tokens=True)

    def _plain(self, text: str) -> str:
        """`text` without anything that the model would take for a control token."""
        ids = self.tokenizer.encode(text, add_special_tokens=False)
        return self.tokenizer.decode(ids, skip_special_tokens=True)


def load_language_model(name: str) -> LanguageModel:
    dtype = fast_dtype(best_device())
    model, tokenizer, _ = load_pretrained(name, AutoModelForCausalLM, AutoTokenizer, dtype)
    return LanguageModel(name, model, tokenizer)
