"""Choosing a device, and setting it up for speed."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from dcase_asd.support.errors import UserError, unknown

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")


def choose_device(name: str) -> torch.device:
    available = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name not in ("auto", *available):
        raise UserError(unknown("device", name, ["auto", *available]))
    if name in ("auto", "cuda") and available["cuda"] and (fault := _cuda_fault()):
        message = f"PyTorch {torch.__version__} cannot run on this GPU ({fault}). Install a build that supports it"
        if name == "cuda":
            raise UserError(f"{message}, or use --device cpu.")
        warnings.warn(f"{message}. The CPU is used.", stacklevel=1)
        return torch.device("cpu")
    if name in ("auto", "cuda") and not (torch.version.cuda or torch.version.hip) and shutil.which("nvidia-smi"):
        message = (
            f"This computer has an NVIDIA driver, but PyTorch {torch.__version__} is built without CUDA, as PyPI's is "
            "on Windows. To use the card, run 'pip uninstall torch', and then the command for CUDA from "
            "https://pytorch.org/get-started/locally/ for your system."
        )
        if name == "cuda":
            raise UserError(message)
        warnings.warn(f"{message} The CPU is used.", stacklevel=1)
    if name == "auto":
        return torch.device("cuda" if available["cuda"] else "cpu")
    if not available[name]:
        raise UserError(f"PyTorch {torch.__version__} finds no {name} device here. Use --device cpu.")
    return torch.device(name)


def _cuda_fault() -> str | None:
    """A wheel reports any card as available, even one that it has no kernels for."""
    try:
        torch.ones(1, device="cuda").sum().item()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return None


def gains_from_bf16(device: torch.device) -> bool:
    """Without instructions for it, bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu_flags = Path("/proc/cpuinfo")  # older releases of PyTorch have no public call for this
    return device.type == "cpu" and cpu_flags.exists() and _has_bf16(cpu_flags)


@cache
def _has_bf16(cpu_flags: Path) -> bool:
    return not {"avx512_bf16", "amx_bf16"}.isdisjoint(cpu_flags.read_text().split())


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    """Give each caller `threads` threads, and keep cuDNN repeatable and in true fp32. Out of memory is explained."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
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
