"""Set dcase-asd up in ./.venv, then run its demo or its tests. It needs only Python 3.11 or later.

python3 quickstart.py demo
python3 quickstart.py test [pytest's arguments]
"""

import compileall
import hashlib
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
TESTED_TORCH = "torch==2.13.0"
SIDE_BY_SIDE = ("--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal")


def set_up(extras: str) -> None:
    """Does nothing while the dependencies are as they were last time."""
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    marker = ENVIRONMENT / f"installed{extras}"
    if marker.exists() and marker.read_text() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}; the first time takes a few minutes.", file=sys.stderr)
    if not any(PYTHON.parent.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True)
    install = [str(PYTHON), "-m", "pip", "install", "--quiet", "--quiet"]
    has_torch = subprocess.run([PYTHON, "-c", "import torch"], capture_output=True, check=False).returncode == 0
    for packages in ([] if has_torch else [[TESTED_TORCH]]) + [["--editable", f"{ROOT}{extras}"]]:
        if subprocess.run([*install, *packages], check=False).returncode:
            sys.exit("The installation failed; pip's message is above.")
    compileall.compile_dir(ROOT / "dcase_asd", quiet=1)  # pip does this only for an ordinary install
    marker.write_text(wanted)


def main() -> int:
    action, *arguments = sys.argv[1:] or [""]
    if action == "demo":
        set_up("")
        return subprocess.run([PYTHON, "-m", "dcase_asd", "demo", *arguments], check=False).returncode
    if action == "test":
        set_up("[dev]")
        return subprocess.run([PYTHON, "-m", "pytest", *SIDE_BY_SIDE, *arguments], cwd=ROOT, check=False).returncode
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
