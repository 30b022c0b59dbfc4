"""Generate data, time whole commands on it, and print Markdown tables."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import commands, scale, training
from benchmarks.bench import Bench

WORKS: dict[str, Callable[[Bench], None]] = {
    "features": scale.features,
    "first-run": scale.first_run,
    "memory": scale.memory,
    "fusion": scale.fusion,
    "long": scale.long,
    "dense-ae": training.dense_ae,
    **{recipe: partial(training.network, recipe=recipe) for recipe in training.NETWORKS},
}
TABLES = {"small": commands.small, "large": commands.large}  # each prints a table of its own


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"some of {', '.join(WORKS | TABLES)}; by default all")
    parser.add_argument("--folder", type=Path, default=Path("dcase-benchmarks"), help="for the data, which is kept")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--baseline", type=Path, help="a checkout of the official autoencoder baseline")
    parser.add_argument("--baseline-python", default=sys.executable, help="a Python with its requirements")
    options = parser.parse_args()
    if unknown := set(options.works) - set(WORKS | TABLES):
        parser.error(f"unknown work: {', '.join(unknown)}")
    bench = Bench(options.folder.resolve(), options.device, options.baseline, options.baseline_python)
    chosen = [name for name in WORKS | TABLES if name in options.works or not options.works]
    if chosen[0] in WORKS:
        print("| Work | dcase-asd | Peak memory | Compared with |\n|---|---|---|---|")
    for name in chosen:
        (WORKS | TABLES)[name](bench)


main()
