"""Where an encoder's files are. A `model` is a BEATs checkpoint file, a folder, or a name on the Hugging Face hub."""

import json
from pathlib import Path
from typing import Any, Literal

from dcase_asd.support.errors import UserError

Tune = Literal["lora", "all", "none"]

INSTALL_EXTRA = 'Pre-trained encoders are an extra. In the checkout, run: pip install ".[pretrained]"'
CONFIG, WEIGHTS = "config.json", "model.safetensors"

# What to do about an encoder that does not load.
CHECK_NAME = "Check the name and the network, or give a folder as the setting 'model'."
DOWNLOAD_AGAIN = "The weights file is damaged or is really an error page; download it again."
WRONG_WEIGHTS = "These weights are of another model, or were saved under other names."

_BEATS_PAGE = "https://github.com/microsoft/unilm/tree/master/beats"


def is_checkpoint_file(model: str) -> bool:
    return Path(model).suffix in (".pt", ".pth") or Path(model).is_file()


def require_checkpoint(model: str) -> None:
    """Checkpoint files are never downloaded, so say where to get one that is missing."""
    if is_checkpoint_file(model) and not Path(model).is_file():
        raise UserError(
            f"The checkpoint {Path(model).absolute()} does not exist. Download BEATs from {_BEATS_PAGE}. Put the file "
            "there, or name it with --set features.model=FILE (for a network, network.model=FILE)."
        )


def local_files(model: str) -> list[Path]:
    """All that loading may read. There are none for a name on the hub, or for a checkpoint that is missing."""
    if Path(model).is_file():
        return [Path(model)]
    return sorted(path for path in Path(model).glob("*") if path.suffix in (".json", ".safetensors", ".py"))


def public_name(model: str) -> str:
    """For meta.yaml, where a path on the user's computer does not belong."""
    return Path(model).absolute().name if Path(model).is_dir() or is_checkpoint_file(model) else model


def read_config(path: Path) -> dict[str, Any]:
    """Empty if it cannot be read; `transformers` then explains what is wrong."""
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return config if isinstance(config, dict) else {}


def own_architecture(config: dict[str, Any]) -> str | None:
    """'eat' or 'ced', which this package implements, or None for a model that is left to `transformers`."""
    model_type = str(config.get("model_type")).lower()
    return model_type if model_type in ("eat", "ced") else None


def cannot_load(model: str, reason: object, step: str) -> UserError:
    first_line = str(reason).strip().partition("\n")[0].rstrip(".")
    return UserError(f"Cannot load the encoder {model}: {first_line}. {step}")
