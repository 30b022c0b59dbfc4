"""Choosing a device, and setting it up for speed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dcase_asd.allocator import reusing_memory
from dcase_asd.errors import UserError, unknown

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")


def choose_device(name: str) -> torch.device:
    available = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = "cuda" if available["cuda"] else "cpu"
    if name not in available:
        raise UserError(unknown("device", name, ["auto", *available]))
    if not available[name]:
        raise UserError(f"PyTorch {torch.__version__} finds no {name} device here. Use --device cpu.")
    return torch.device(name)


def gains_from_bf16(device: torch.device) -> bool:
    """Without instructions for it, bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    """Give each caller `threads` threads, and keep cuDNN repeatable and in true fp32. Out of memory is explained."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with (
            reusing_memory(),
            torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False),
        ):
            yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(words in str(error) for words in _OUT_OF_MEMORY):
            raise
        raise UserError(
            "Out of memory. Lower the batch size with --set training.batch_size=N, or take one machine type at a time "
            "with --machine. Finished models are kept."
        ) from error
    finally:
        torch.set_num_threads(before)
