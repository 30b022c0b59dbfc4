"""Features of one clip, and then the largest inputs: ten times the clips, a whole edition, and a day of sound."""

from benchmarks.bench import Bench
from benchmarks.measure import Measurement, module, show, show_time


def features(bench: Bench) -> None:
    ours, theirs = map(float, module("benchmarks.features", bench.data(2023) / "dev_data/fan/train").output.split())
    against = f"librosa {theirs * 1e3:.2f} ms: {theirs / ours:.1f}x"
    show("Log-mel features from WAV files, per clip", f"{ours * 1e3:.2f} ms", against=against)


def first_run(bench: Bench) -> None:
    data = bench.data(2023)
    theirs = min(
        module("benchmarks.plain_script", data / "dev_data").seconds for _ in range(2)
    )  # librosa compiles once
    bench.empty_workspace()
    ours = bench.command("run", "--recipe", "spectral-knn", "--year", 2023, "--data", data / "dev_data")
    against = f"A plain script {theirs:.1f} s: {theirs / ours.seconds:.1f}x"
    show(
        "`spectral-knn`, seven machine types, from WAV files to the leaderboard",
        f"{ours.seconds:.1f} s",
        ours.peak_gb,
        against,
    )


def memory(bench: Bench) -> None:
    for clips in (1000, 10_000):
        bench.fresh_workspace(2023, bench.data(2023, ("fan",), clips, clips // 5))
        took = bench.command("run", "--recipe", "dense-ae", "--epochs", 1, "--device", bench.device)
        features = clips * 1.2 * 313 * 128 * 4 / 1e9
        show_time(f"`dense-ae`, one epoch, {clips:,} training clips ({features:.2f} GB of features)", took)
    show_time("`spectral-knn`, 10,000 training clips", bench.command("run", "--recipe", "spectral-knn"))


def fusion(bench: Bench) -> None:
    data = bench.data(2025, parts="dev,eval")
    bench.empty_workspace()
    ran = bench.command("run", "--recipe", "spectral-fusion", "--year", 2025, "--data", data, "--device", bench.device)
    packed = bench.command("package", "--recipe", "spectral-fusion", "--rehearsal", "--output", bench.workspace)
    both = Measurement(ran.seconds + packed.seconds, max(ran.peak_gb, packed.peak_gb), "")
    show_time("`spectral-fusion`, all 15 machines of 2025, WAV files to archive", both)


def long(bench: Bench) -> None:
    files = [bench.recording(f"long/{seed}.wav", 8 * 60, seed) for seed in range(3)]
    bench.empty_workspace()
    run = ("run", "--recipe", "spectral-knn", "--name", "hum", "--data")
    for hours, data in ((24, files[0].parent), (8, files[1])):
        show_time(f"`spectral-knn`, training on {hours} hours", bench.command(*run, data))
        show_time(f"`predict`, 8 hours, with the model of {hours}", bench.command("predict", files[0]))
