"""Every command on a small and on a large input, through the command line and from Python."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple

import typer

from benchmarks.bench import Bench
from benchmarks.measure import module
from dcase_asd.cli.app import app


class Call(NamedTuple):
    title: str
    command: str
    arguments: dict[str, object]  # by the names of the function's parameters


def small(bench: Bench) -> None:
    data = [bench.data(2023, ("fan", "valve"), 120, 40), bench.data(2023, ("Vacuum",), 120, 40, "eval")]
    _show_all(bench, data, minutes=10)


def large(bench: Bench) -> None:
    _show_all(bench, [bench.data(2023), bench.data(2023, ("Vacuum",), parts="eval")], minutes=120)


def _show_all(bench: Bench, data: list[Path], minutes: int) -> None:
    recordings = [
        bench.recording(f"{minutes}-minutes/{name}", minutes, seed)
        for seed, name in enumerate(("yesterday.wav", "today.wav", "today.flac"))
    ]
    shutil.rmtree(desk := bench.folder / "desk", ignore_errors=True)
    desk.mkdir()
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])  # the calls run in another folder
    print("\n| Work | Command line | Python | Peak memory |\n|---|---|---|---|")
    for call in (*_on_an_edition(data, bench.device), *_on_own_recordings(*recordings)):
        seconds = _from_python(call, desk)
        with chdir(desk):
            took = module("dcase_asd", call.command, *_as_words(call))
        print(f"| {call.title} | {took.seconds:.2f} s | {seconds:.2f} s | {took.peak_gb:.2f} GB |", flush=True)


def _call(title: str, command: str, **arguments: object) -> Call:
    return Call(title, command, arguments)


def _on_an_edition(data: list[Path], device: str) -> Iterator[Call]:
    run, clips = partial(_call, command="run", device=device), data[0] / "dev_data/fan/test"
    clip, systems = min(clips.glob("*.wav")), ["spectral-knn", "spectral-fusion", "twfr-gmm", "dense-ae"]
    yield _call("`prepare`", "prepare", year=2023, data=data)
    for recipe in systems[:3]:
        yield run(f"`run`, `{recipe}`", recipe=recipe)
    yield run("`run`, `dense-ae`, one epoch", recipe="dense-ae", epochs=1)
    yield run("`run` with nothing to do", recipe="spectral-fusion")
    yield _call("`evaluate`, four systems", "evaluate")
    yield _call("`evaluate`, with LaTeX tables", "evaluate", by_machine=True, exports=["results.tex"])
    yield _call("`report`, four systems", "report")
    yield _call("`package`, four systems", "package", rehearsal=True)
    yield _call("`package --report-material`", "package", report_material=True)
    archive = "submissions/rehearsal_PLACEHOLDER_PLACEHOLDER_task2_2023.zip"
    yield _call("`validate`", "validate", path=archive, rehearsal=True)
    yield _call("`predict`, one clip", "predict", clips=[clip], recipe="spectral-knn")
    yield _call("`predict`, one clip, `dense-ae`", "predict", clips=[clip], recipe="dense-ae")
    yield _call("`predict`, a test folder, `spectral-fusion`", "predict", clips=[clips], recipe="spectral-fusion")
    yield _call("`explain`", "explain", clip=clip, recipe="spectral-knn")
    yield _call("`fuse`, four systems", "fuse", members=systems, name="mixed")
    yield _call("`fuse --tune`", "fuse", members=systems, name="tuned", tune=True)
    yield _call("`embed`", "embed", recipe="spectral-knn", output="embeddings")
    for recipe in ("embedding-knn", "embedding-fusion"):
        yield run(f"`run`, `{recipe}`", recipe=recipe, settings=["features.folder=embeddings"])
    quantile = ["threshold.quantile=0.95"]
    yield _call("`threshold`, a new quantile", "threshold", recipe="spectral-knn", settings=quantile)
    neighbours = ["scorer.density_neighbours=2,8"]
    yield _call("`sweep`, two settings of a scorer", "sweep", recipes=["spectral-knn"], settings=neighbours)
    yield _call("`cache`", "cache")


def _on_own_recordings(training: Path, wav: Path, flac: Path) -> Iterator[Call]:
    yield _call("`run` on a long recording", "run", recipe="spectral-knn", year="hum", data=[training])
    yield _call("`predict`, a long WAV file", "predict", clips=[wav], year="hum")
    yield _call("The same with `--plot`", "predict", clips=[wav], year="hum", plot="today.png")
    yield _call("`predict`, a long FLAC file", "predict", clips=[flac], year="hum")


def _from_python(call: Call, desk: Path) -> float:
    """In a copy of the folder, so that the command line then has the same work to do."""
    shutil.rmtree(copy := desk.with_name("desk-copy"), ignore_errors=True)
    shutil.copytree(desk, copy, copy_function=_copy)
    with chdir(copy):
        took = module("benchmarks.python_call", call.command, json.dumps(call.arguments, default=str))
    shutil.rmtree(copy)
    return float(took.output)


def _copy(source: str, target: str) -> None:
    (os.link if source.endswith(".pack") else shutil.copy2)(source, target)  # packs are large, and never change


def _as_words(call: Call) -> Iterator[object]:
    command = typer.main.get_group(app).commands[call.command]
    spellings = {parameter.name: parameter.opts[0] for parameter in command.params}
    for name, given in call.arguments.items():
        for value in given if isinstance(given, list) else [given]:
            if spellings[name].startswith("--"):
                yield spellings[name]
            if value is not True:
                yield value
