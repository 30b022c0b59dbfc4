"""What the steps print when they are done."""

from collections import Counter
from collections.abc import Sequence

from dcase_asd.challenge.editions import PARTS
from dcase_asd.cli.console import console, number_column, say, table
from dcase_asd.data.dataset import SAMPLE_RATE, Dataset
from dcase_asd.detectors.records import DetectorRecord
from dcase_asd.pipeline.decisions import Decisions
from dcase_asd.workspace.run import Run


def print_dataset(dataset: Dataset) -> None:
    edition = dataset.edition
    counts = Counter(
        (clip.machine, clip.section, clip.part, clip.domain, "train" if clip.split == "train" else clip.anomalous)
        for clip in dataset.clips
    )
    title = f"{dataset.name}: {len(dataset.clips):,} clips" + (" of synthetic audio" if dataset.synthetic else "")
    headers = map(number_column, ("Train", "Test normal", "Test faulty", "Unlabelled"))
    found = table(title, "Machine", edition.section_word.title(), "Part", "Domain", *headers)
    for row in sorted({key[:4] for key in counts}, key=lambda row: (*row[:3], row[3] or "unknown")):
        machine, section, part, domain = row
        numbers = (str(counts[*row, kind] or "-") for kind in ("train", False, True, None))
        found.add_row(machine, f"{section:02d}", part, domain or "-", *numbers)
    console().print(found)
    for (rate, channels), count in Counter((clip.rate, clip.channels) for clip in dataset.clips).most_common():
        seconds = [clip.samples / rate for clip in dataset.clips if (clip.rate, clip.channels) == (rate, channels)]
        lengths = " to ".join(dict.fromkeys(f"{value:.3g}" for value in (min(seconds), max(seconds))))
        resampled = ", resampled to 16 kHz when read" if rate != SAMPLE_RATE else ""
        picked = f", {channels} channels, of which a recipe's features.channel picks one" if channels > 1 else ", mono"
        say(f"{count:,} clips of {lengths} s at {rate / 1000:g} kHz{resampled}{picked}.")
    print_left_out(dataset)


def print_left_out(dataset: Dataset) -> None:
    for reason, count in dataset.left_out.items():
        say(f"Left out, {count:,} file(s): {reason}.")


def print_models(run: Run) -> None:
    headers = map(number_column, ("Clips", "Held out", "Values", "Epochs", "Best held-out loss"))
    models = table(f"{run.name} on {run.dataset.name}", "Model", *headers)
    for scope, record in run.models().items():
        losses = [epoch.validation_loss for epoch in record.history] if isinstance(record, DetectorRecord) else []
        clips = len(run.dataset.training_clips(scope))
        training = (str(len(losses)), f"{min(losses):.4g}") if losses else ("-", "-")
        models.add_row(scope.name, str(clips), str(len(record.held_out)), f"{record.parameters:,}", *training)
    console().print(models)
    say(f"Models: {run.folder / 'models'}")


def print_files(run: Run, *, decisions: bool) -> None:
    for part in PARTS:
        files = run.files(part)
        if files.scores:
            both = f" and {len(files.decisions)} decision" if decisions else ""
            say(f"{run.name}: {len(files.scores)} score{both} files in {run.folder / part}")


def print_decisions(run: Run, sections: Sequence[Decisions]) -> None:
    headers = map(number_column, ("Quantile", "Threshold", "Held out", "Flagged"))
    title = f"Thresholds of {run.name}, from held-out normal clips"
    rows = table(title, "Machine", run.dataset.edition.section_word.title(), "Rule", *headers)
    remarks: dict[str, int] = {}
    for machine, section, threshold, flagged, test_clips in sections:
        mark = "*" * remarks.setdefault(threshold.remark, len(remarks) + 1) if threshold.remark else ""
        numbers = (f"{threshold.quantile:g}", f"{threshold.value:.6g}", str(threshold.clips), f"{flagged}/{test_clips}")
        rows.add_row(machine, f"{section:02d}", threshold.rule + mark, *numbers)
    if sections:
        console().print(rows)
    for remark, stars in remarks.items():
        say(f"{'*' * stars} {remark[0].upper()}{remark[1:]}.")
    print_files(run, decisions=True)
