"""Stand-ins for VLMs: small random models of real architectures, and one with known answers."""

import numpy as np
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

TEXT = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 263,
    "max_position_embeddings": 2048,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
    "initializer_range": 0.3,
}
SPECIAL = [
    "<pad>",
    "<s>",
    "</s>",
    "<image>",
    "<fake_token_around_image>",
    "<global-img>",
    "<video>",
]
TEMPLATE = (
    "<s>{% for m in messages %}{{ m.role }}:{% for part in m.content %}"
    "{{ 'PICTURE' if part.type == 'image' else ' ' + part.text }}{% endfor %}</s>{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}"
)


def tokenizer(**named):
    """One token a byte, so that answers have several tokens and unequal lengths."""
    vocabulary = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    bytewise = Tokenizer(models.BPE({token: i for i, token in enumerate(vocabulary)}, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.add_special_tokens(SPECIAL)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=bytewise,
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
        extra_special_tokens=named,
    )


def smolvlm():
    config = hf.SmolVLMConfig(
        text_config=TEXT, vision_config=VISION, image_token_id=3, scale_factor=2, pad_token_id=0
    )
    processor = hf.SmolVLMProcessor(
        hf.SmolVLMImageProcessor(max_image_size={"longest_edge": 32}),
        tokenizer(),
        hf.SmolVLMVideoProcessor(),
        image_seq_len=4,
        chat_template=TEMPLATE.replace("PICTURE", "<image>"),
    )
    return config, processor


def qwen():
    """Places pictures by three-dimensional positions."""
    rope = {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 100.0}
    config = hf.Qwen2VLConfig(
        text_config=TEXT | {"rope_parameters": rope},
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2},
        image_token_id=3,
        video_token_id=6,
        vision_start_token_id=4,
        vision_end_token_id=5,
    )
    processor = hf.Qwen2VLProcessor(
        hf.Qwen2VLImageProcessor(size={"shortest_edge": 56**2, "longest_edge": 84**2}),
        tokenizer(image_token="<image>", video_token="<video>"),
        hf.Qwen2VLVideoProcessor(),
        chat_template=TEMPLATE.replace("PICTURE", SPECIAL[4] + "<image>" + SPECIAL[5]),
    )
    return config, processor


def gemma():
    """Lets a picture's tokens see each other, and slides a window over the rest."""
    layers = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 48}
    config = hf.Gemma3Config(
        text_config=TEXT | layers | {"head_dim": 16},
        tie_word_embeddings=False,
        vision_config=VISION,
        mm_tokens_per_image=4,
        image_token_index=3,
        boi_token_index=4,
        eoi_token_index=5,
    )
    processor = hf.Gemma3Processor(
        hf.Gemma3ImageProcessor(size={"height": 32, "width": 32}),
        tokenizer(image_token="<image>", boi_token=SPECIAL[4], eoi_token=SPECIAL[5]),
        chat_template=TEMPLATE.replace("PICTURE", SPECIAL[4]),
        image_seq_length=4,
    )
    return config, processor


def save(kind, folder):
    config, processor = {"smolvlm": smolvlm, "qwen": qwen, "gemma": gemma}[kind]()
    torch.manual_seed(0)
    model = hf.AutoModelForImageTextToText.from_config(config)
    for weight in model.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.3)  # large enough for pictures to matter
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


COLOURS = {"highway": (255, 0, 0), "city": (0, 255, 0), "residential": (0, 0, 255)}


def painted(*environments, frames=9):
    """Still frames: for each environment, a moment at 2 fps."""
    colours = np.array([COLOURS[name] for name in environments], np.uint8).repeat(frames, 0)
    return np.tile(colours[:, None, None], (1, 16, 16, 1))


class ColourVlm:
    """Takes red, green and blue for each question's first three answers, and grey for its last."""

    name, batch = "colours", 4

    def __init__(self):
        self.lessons, self.watched = [], 0

    def fingerprint(self):
        return self.name

    def glimpse(self, frames):
        return frames[len(frames) // 2][None]

    def study(self, examples):
        self.lessons.append([sentence for _, sentence in examples])

    def watch(self, glimpses):
        self.watched += len(glimpses)
        return np.array([glimpse[0, 0, 0] for glimpse in glimpses]) / 255

    def watch_for_fields(self, glimpses):
        return None

    def score(self, seen, question):
        return 10 * np.pad(seen, ((0, 0), (0, 2)), constant_values=0.6)[:, : len(question.answers)]

    def describe(self, seen, openings):
        return [f" {('red', 'green', 'blue')[row.argmax()]} paint." for row in seen]

    def reply(self, prompts):
        return [f"{opening} take care." for _, opening in prompts]
