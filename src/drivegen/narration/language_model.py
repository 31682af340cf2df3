"""A local language model, other than the VLM, as the advisor."""

from collections.abc import Sequence

from transformers import AutoModelForCausalLM, AutoTokenizer

from drivegen.device import best_device, fast_dtype
from drivegen.narration.context import Context, Tokens
from drivegen.narration.pretrained import load_pretrained

ADVICE_TOKENS = 48


class LanguageModel:
    batch = 8

    def __init__(self, name: str) -> None:
        model, self.tokenizer, _ = load_pretrained(
            name, AutoModelForCausalLM, AutoTokenizer, fast_dtype(best_device())
        )
        self.start = Context.empty(model, self.tokenizer)

    def reply(self, prompts: Sequence[tuple[str, str]]) -> list[str]:
        encoded = [self._encode(*prompt) for prompt in prompts]
        written = self.start.repeat(len(prompts)).write(encoded, max_new_tokens=ADVICE_TOKENS)
        endings = self.tokenizer.batch_decode(written, skip_special_tokens=True)
        return [opening + ending for (_, opening), ending in zip(prompts, endings, strict=True)]

    def _encode(self, question: str, opening: str) -> Tokens:
        if not self.tokenizer.chat_template:
            return tuple(self.tokenizer.encode(f"{question}\n{opening}"))
        chat = [{"role": "user", "content": question}, {"role": "assistant", "content": opening}]
        return tuple(
            self.tokenizer.apply_chat_template(chat, continue_final_message=True, return_dict=False)
        )
