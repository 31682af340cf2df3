"""Loading a transformers model from a folder or the hub: no remote code, no surprise in memory."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch
from safetensors import SafetensorError, safe_open
from transformers import AutoConfig, GenerationConfig
from transformers.utils import logging

from drivegen.device import best_device
from drivegen.errors import DrivegenError, UnavailableError
from drivegen.hub import SAFETENSORS, fetch_model, find_config

HEADROOM = 1.1  # memory needed over the weights alone


def load_config(name: str) -> Any:
    """The configuration alone, so that a model can be refused before its weights are fetched."""
    folder = find_config(name).parent
    with _loading(name):
        return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_pretrained(name: str, kind: Any, reader: Any, dtype: torch.dtype) -> tuple[Any, Any, Path]:
    """A model of the auto class `kind`, its tokenizer or processor `reader`, and its folder."""
    config, device = load_config(name), best_device()
    with _loading(name), torch.device("meta"):
        outline = kind.from_config(config, trust_remote_code=False)
    needed, free = HEADROOM * outline.num_parameters() * dtype.itemsize, free_memory(device)
    if needed > free:
        raise UnavailableError(
            f"{name} needs {needed / 1e9:.1f} GB of {device.type} memory and {free / 1e9:.1f} GB "
            "is free; close other programs or choose a smaller model."
        )
    folder = fetch_model(name)
    with _loading(name):
        processor = reader.from_pretrained(folder, trust_remote_code=False)
        # Older checkpoints ask for a clean-up that transformers ignores, with a warning each time.
        getattr(processor, "tokenizer", processor).clean_up_tokenization_spaces = False
        model, report = _read_weights(outline, folder, dtype)
    if report["missing_keys"]:  # transformers would fill them with random numbers
        raise DrivegenError(
            f"{name} lacks the weight {min(report['missing_keys'])}; fetch it anew."
        )
    return model.to(device).eval(), processor, folder


def _read_weights(outline: Any, folder: Path, dtype: torch.dtype) -> tuple[Any, dict[str, Any]]:
    """Mapped fp32 weights are used in place. Mapped and converted, both copies would be held."""
    backend = "mmap" if dtype == torch.float32 else "pread"
    with ExitStack() as files:
        weights: dict[str, Any] = {}
        for path in folder.glob(SAFETENSORS):
            file = files.enter_context(safe_open(path, "pt", backend=backend))
            weights |= {key: file.get_slice(key) for key in file.offset_keys()}
        decoding = (folder / "generation_config.json").exists()
        return type(outline).from_pretrained(
            None if weights else folder,  # older checkpoints are pickled
            state_dict=weights or None,
            config=outline.config,
            generation_config=GenerationConfig.from_pretrained(folder) if decoding else None,
            dtype=dtype,
            trust_remote_code=False,
            output_loading_info=True,
        )


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Keep transformers' chatter off the terminal, and turn its refusals into one sentence."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise DrivegenError(
            f"Cannot load {name} ({reason}); name a complete model of a kind that transformers "
            "knows."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
