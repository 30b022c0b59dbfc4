"""The time of an epoch, beside the official baseline or a plain loop."""

from benchmarks.bench import Bench
from benchmarks.measure import Measurement, module, show, show_time
from benchmarks.official_baseline import baseline_epoch

# The edition, the windows of one 10 s clip in an epoch, and for a CPU the machine types and clips per section.
# A step takes as long on few clips as on many, and a full-size epoch of these takes minutes on two cores.
NETWORKS = {
    "lenet-mixup": (2021, 48, ("fan", "valve"), 31),
    "protopnet": (2020, 1, ("valve",), 355),
    "mobilenet-v2": (2021, 32, ("fan", "valve"), 30),
    "multibranch-adacos": (2022, 1, ("fan", "valve"), 36),
}


def dense_ae(bench: Bench) -> None:
    data, theirs = bench.data(2023), None
    if bench.baseline:
        theirs = baseline_epoch(bench.baseline, bench.baseline_python, data / "dev_data/fan", bench.folder / "baseline")
    for count, epochs, options in ((1, 3, ("--machine", "fan")), (7, 2, ())):
        bench.fresh_workspace(2023, data)
        ours = _epoch(bench, "dense-ae", epochs * (1 if bench.device == "cpu" else 10), *options)
        against = ""
        if theirs:  # it trains one machine type after another
            seconds = count * theirs.seconds
            against = f"official baseline {seconds:.1f} s, {theirs.peak_gb:.1f} GB: {seconds / ours.seconds:.1f}x"
        show(f"`dense-ae`, {count} machine(s), per epoch", f"{ours.seconds:.2f} s", ours.peak_gb, against)
    if bench.device != "cpu":
        bench.empty_workspace()
        took = bench.command("run", "--recipe", "dense-ae", "--year", 2023, "--data", data, "--device", bench.device)
        show_time("`dense-ae`, 7 machines, 100 epochs, WAV files to leaderboard", took)


def network(bench: Bench, recipe: str) -> None:
    from dcase_asd.detection.records import DetectorRecord
    from dcase_asd.workspace.model_file import read_model_record

    year, windows, machines, clips = NETWORKS[recipe]
    bench.fresh_workspace(year, bench.data(year, machines, clips, 2) if bench.device == "cpu" else bench.data(year))
    ours = _epoch(bench, recipe, {"protopnet": 10, "multibranch-adacos": 2}.get(recipe, 1))
    files = sorted((bench.workspace / "runs" / str(year) / f"{recipe}+epochs=1/seed-1/models").iterdir())
    plain, all_steps = 0.0, 0.0
    by_network: dict[str, float] = {}
    for file in files:
        record = read_model_record(file)
        assert isinstance(record, DetectorRecord)
        if (network := str(record.recipe["network"])) not in by_network:
            by_network[network] = float(module("benchmarks.plain_loop", file, bench.device).output)
        steps = (len(record.clips) - len(record.held_out)) * windows / record.recipe["training"]["batch_size"]
        plain, all_steps = plain + by_network[network] * steps, all_steps + steps
    against = f"plain loop {plain:.1f} s: {plain / ours.seconds:.1f}x"
    took = f"{ours.seconds:.2f} s, {ours.seconds / all_steps * 1e3:.1f} ms a step"
    show(f"`{recipe}`, {len(files)} model(s), per epoch", took, ours.peak_gb, against)


def _epoch(bench: Bench, recipe: str, epochs: int, *options: object) -> Measurement:
    """The difference between two `train` commands with cached features, so validation counts but start-up not."""
    train = ("train", "--recipe", recipe, "--device", bench.device, *options)
    first = bench.command(*train, "--epochs", 1, "--seed", 1)
    short, long = bench.command(*train, "--epochs", epochs), bench.command(*train, "--epochs", 2 * epochs)
    return Measurement((long.seconds - short.seconds) / epochs, max(first.peak_gb, long.peak_gb), "")
