"""The manual's commands work, and its links lead somewhere."""

import inspect
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import dcase_asd
from dcase_asd import generate
from dcase_asd.cli.app import app
from dcase_asd.detection.recipe.loading import builtin_recipes
from tests.helpers import ROOT, own_recordings, slow, tone, write_audio

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    """Each fenced block's language, the file that it is to be saved as, and its text."""
    return re.findall(r"^```(\w*)(?: title=(\S+))?\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.name == "python.md" else slow)
        for page in PAGES
        if "```bash" in page.read_text()
    ],
)
def test_the_documented_commands_run(page):
    generate(Path("dcase-demo/audio"), machines=["fan", "valve"], training_clips=8, test_clips=4, seconds=0.5)
    own_recordings()
    for seed, name in enumerate(("yesterday.wav", "today.wav")):
        write_audio(name, tone(200, 130, seed=seed))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, file, text in blocks(page):
        if file:
            Path(file).write_text(text)
        elif language == "bash":
            done = subprocess.run(
                ["bash", "-e", "-c", text], env=environment, capture_output=True, text=True, check=False
            )
            assert done.returncode == 0, f"{text}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_options_and_links_exist(page):
    commands = typer.main.get_command(app).commands
    code = "".join(text for _, _, text in blocks(page)).replace("\\\n", "")
    for line in re.findall(r"^(?:\$ )?(dcase-asd .*)", code, re.M):
        _, name, *words = shlex.split(line, comments=True)
        known = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known, line
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_recipe_has_a_page():
    assert {page.stem for page in (ROOT / "docs/recipes").iterdir()} == set(builtin_recipes())


def test_every_command_is_a_function_with_its_options():
    only_printing = {"as_json", "windows", "fail_on_event"}
    for name, command in typer.main.get_command(app).commands.items():
        options = {option.name for option in command.params} - only_printing
        assert options <= set(inspect.signature(getattr(dcase_asd, name)).parameters), name
