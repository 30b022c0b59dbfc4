"""Generate data, time whole commands on it, and print a Markdown table."""

import argparse
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.measure import Measurement, module, show
from benchmarks.official_baseline import baseline_epoch

# The edition, the windows of one 10 s clip in an epoch, and for a CPU the machine types and clips per section.
# A step takes as long on few clips as on many, and a full-size epoch of these takes minutes on two cores.
_NETWORKS = {
    "lenet-mixup": (2021, 48, ("fan", "valve"), 31),
    "protopnet": (2020, 1, ("valve",), 355),
    "mobilenet-v2": (2021, 32, ("fan", "valve"), 30),
    "multibranch-adacos": (2022, 1, ("fan", "valve"), 36),
}
WORKS = ("features", "commands", "dense-ae", "memory", "fusion", "long", *_NETWORKS)


@dataclass
class Bench:
    """This process stays small and imports no torch, because its children's peak memory starts at its own."""

    folder: Path
    device: str
    baseline: Path | None
    baseline_python: str

    def data(
        self, year: int, machines: tuple[str, ...] = (), clips: int = 1000, test_clips: int = 200, parts: str = "dev"
    ) -> Path:
        folder = self.folder / "-".join([str(year), *machines, str(clips)])
        if not (folder / "complete").exists():
            module("benchmarks.generate", folder, year, parts, clips, test_clips, *machines)
            (folder / "complete").touch()
        return folder

    def command(self, *arguments: object) -> Measurement:
        return module("dcase_asd", *arguments, "--workspace", self.folder / "workspace")

    def fresh_workspace(self, year: int, data: Path) -> Measurement:
        shutil.rmtree(self.folder / "workspace", ignore_errors=True)
        return self.command("prepare", "--year", year, "--data", data)

    def epoch(self, recipe: str, extra_epochs: int, *options: object) -> Measurement:
        """The difference between two `train` commands with cached features, so validation counts but start-up not."""
        train = ("train", "--recipe", recipe, "--device", self.device, *options)
        first = self.command(*train, "--epochs", 1, "--seed", 1)
        short, long = self.command(*train, "--epochs", 1), self.command(*train, "--epochs", 1 + extra_epochs)
        return Measurement((long.seconds - short.seconds) / extra_epochs, max(first.peak_gb, long.peak_gb), "")

    def features(self) -> None:
        ours, theirs = map(float, module("benchmarks.features", self.data(2023) / "dev_data/fan/train").output.split())
        against = f"librosa {theirs * 1e3:.2f} ms: {theirs / ours:.1f}x"
        show("Log-mel features from WAV files, per clip", f"{ours * 1e3:.2f} ms", against=against)

    def commands(self) -> None:
        data = self.data(2023)
        run = ("run", "--recipe", "spectral-knn", "--year", 2023, "--data")
        clip = next((data / "dev_data/fan/test").glob("*.wav"))
        shutil.rmtree(self.folder / "workspace", ignore_errors=True)
        _show("`spectral-knn`, one machine, WAV files to leaderboard", self.command(*run, data / "dev_data/fan"))
        _show("`prepare`, 8,400 clips", self.fresh_workspace(2023, data))
        _show("`spectral-knn`, 7 machines, to leaderboard", self.command(*run, data))
        _show("The same `run` again, with nothing to do", self.command(*run, data))
        for recipe in ("twfr-gmm", "dense-ae", "dense-ae-mahalanobis"):
            self.command("run", "--recipe", recipe, "--epochs", 1, "--device", self.device)
        for recipe in ("spectral-knn", "dense-ae"):
            _show(f"`predict`, one clip, `{recipe}`", self.command("predict", clip, "--recipe", recipe))
        _show(
            "`explain`, `spectral-knn`",
            self.command("explain", clip, "--recipe", "spectral-knn", "--output", self.folder / "explain.png"),
        )
        _show("`evaluate`, 4 systems, with intervals", self.command("evaluate"))
        page = self.folder / "report.html"
        took = self.command("report", "--output", page)
        show(
            "`report`, 7 machines, 4 systems", f"{took.seconds:.1f} s, {page.stat().st_size / 1e6:.1f} MB", took.peak_gb
        )
        sweep = ("sweep", "--recipe", "spectral-knn", "--set", "scorer.density_neighbours=2,8")
        _show("`sweep`, two more settings of `spectral-knn`", self.command(*sweep))
        _show("`--help`", module("dcase_asd", "--help"))
        _show("`demo`", module("dcase_asd", "demo", "--output", self.folder / "workspace/demo"))

    def dense_ae(self) -> None:
        data, theirs = self.data(2023), None
        if self.baseline:
            theirs = baseline_epoch(
                self.baseline, self.baseline_python, data / "dev_data/fan", self.folder / "baseline"
            )
        for count, epochs, options in ((1, 5, ("--machine", "fan")), (7, 2, ())):
            self.fresh_workspace(2023, data)
            ours = self.epoch("dense-ae", epochs * (1 if self.device == "cpu" else 10), *options)
            against = ""
            if theirs:  # it trains one machine type after another
                seconds = count * theirs.seconds
                against = f"official baseline {seconds:.1f} s, {theirs.peak_gb:.1f} GB: {seconds / ours.seconds:.1f}x"
            show(f"`dense-ae`, {count} machine(s), per epoch", f"{ours.seconds:.2f} s", ours.peak_gb, against)
        if self.device != "cpu":
            shutil.rmtree(self.folder / "workspace")
            took = self.command("run", "--recipe", "dense-ae", "--year", 2023, "--data", data, "--device", self.device)
            _show("`dense-ae`, 7 machines, 100 epochs, WAV files to leaderboard", took)

    def memory(self) -> None:
        for clips in (1000, 10_000):
            self.fresh_workspace(2023, self.data(2023, ("fan",), clips, clips // 5))
            took = self.command("run", "--recipe", "dense-ae", "--epochs", 1, "--device", self.device)
            features = clips * 1.2 * 313 * 128 * 4 / 1e9
            _show(f"`dense-ae`, one epoch, {clips:,} training clips ({features:.2f} GB of features)", took)
        _show("`spectral-knn`, 10,000 training clips", self.command("run", "--recipe", "spectral-knn"))

    def fusion(self) -> None:
        data = self.data(2025, parts="dev,eval")
        shutil.rmtree(self.folder / "workspace", ignore_errors=True)
        ran = self.command(
            "run", "--recipe", "spectral-fusion", "--year", 2025, "--data", data, "--device", self.device
        )
        packed = self.command(
            "package", "--recipe", "spectral-fusion", "--rehearsal", "--output", self.folder / "workspace"
        )
        both = Measurement(ran.seconds + packed.seconds, max(ran.peak_gb, packed.peak_gb), "")
        _show("`spectral-fusion`, all 15 machines of 2025, WAV files to archive", both)

    def long(self) -> None:
        files = [self.folder / f"long/{number}.wav" for number in range(3)]
        for seed, file in enumerate(files):
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                module("benchmarks.long_recording", file, 8, seed)
        shutil.rmtree(self.folder / "workspace", ignore_errors=True)
        run = ("run", "--recipe", "spectral-knn", "--name", "hum", "--data")
        for hours, data in ((24, files[0].parent), (8, files[1])):
            _show(f"`spectral-knn`, training on {hours} hours", self.command(*run, data))
            _show(f"`predict`, 8 hours, with the model of {hours}", self.command("predict", files[0]))

    def network(self, recipe: str) -> None:
        from dcase_asd.detectors.records import DetectorRecord
        from dcase_asd.workspace.model_file import read_model_record

        year, windows, machines, clips = _NETWORKS[recipe]
        self.fresh_workspace(year, self.data(year, machines, clips, 2) if self.device == "cpu" else self.data(year))
        ours = self.epoch(recipe, 10 if recipe == "protopnet" else 1)
        files = sorted((self.folder / "workspace/runs" / str(year) / f"{recipe}+epochs=1/seed-0/models").iterdir())
        plain, all_steps = 0.0, 0.0
        by_network: dict[str, float] = {}
        for file in files:
            record = read_model_record(file)
            assert isinstance(record, DetectorRecord)
            if (network := str(record.recipe["network"])) not in by_network:
                by_network[network] = float(module("benchmarks.plain_loop", file, self.device).output)
            steps = (len(record.clips) - len(record.held_out)) * windows / record.recipe["training"]["batch_size"]
            plain, all_steps = plain + by_network[network] * steps, all_steps + steps
        against = f"plain loop {plain:.1f} s: {plain / ours.seconds:.1f}x"
        took = f"{ours.seconds:.2f} s, {ours.seconds / all_steps * 1e3:.1f} ms a step"
        show(f"`{recipe}`, {len(files)} model(s), per epoch", took, ours.peak_gb, against)


def _show(work: str, took: Measurement) -> None:
    show(work, f"{took.seconds:.2f} s", took.peak_gb)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"some of {', '.join(WORKS)}; by default all")
    parser.add_argument("--folder", type=Path, default=Path("dcase-benchmarks"), help="for the data, which is kept")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--baseline", type=Path, help="a checkout of the official autoencoder baseline")
    parser.add_argument("--baseline-python", default=sys.executable, help="a Python with its requirements")
    options = parser.parse_args()
    if unknown := set(options.works) - set(WORKS):
        parser.error(f"unknown work: {', '.join(unknown)}")
    bench = Bench(options.folder.resolve(), options.device, options.baseline, options.baseline_python)
    print("| Work | dcase-asd | Peak memory | Compared with |\n|---|---|---|---|")
    for work in options.works or WORKS:
        if work in _NETWORKS:
            bench.network(work)
        else:
            getattr(bench, work.replace("-", "_"))()


main()
