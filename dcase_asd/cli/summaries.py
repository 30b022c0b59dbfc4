"""What the steps print when they are done."""

from collections import Counter
from collections.abc import Sequence

from dcase_asd.challenge.editions import DOMAINS, PARTS, Section
from dcase_asd.cli.console import console, number_column, say, table
from dcase_asd.commands.runs.decisions import Decisions
from dcase_asd.data.dataset import SAMPLE_RATE, Dataset
from dcase_asd.data.own_layout import clip_role
from dcase_asd.detection.records import DetectorRecord
from dcase_asd.support.errors import bulleted, listing
from dcase_asd.workspace.run import Run

_MOST_SECTIONS_WITH_VALUES = 4


def print_dataset(dataset: Dataset) -> None:
    rules = dataset.rules
    counts = Counter(
        (clip.machine, clip.section, clip.part, clip.domain, "train" if clip.split == "train" else clip.anomalous)
        for clip in dataset.clips
    )
    title = f"{dataset.name}: {len(dataset.clips):,} clips" + (" of synthetic audio" if dataset.synthetic else "")
    headers = map(number_column, ("Train", "Test normal", "Test faulty", "Unlabelled"))
    found = table(title, "Machine", rules.section_word.title(), "Part", "Domain", *headers)
    for row in sorted({key[:4] for key in counts}, key=lambda row: (*row[:3], row[3] or "unknown")):
        machine, section, part, domain = row
        numbers = (str(counts[*row, kind] or "-") for kind in ("train", False, True, None))
        found.add_row(machine, f"{section:02d}", part, domain or "-", *numbers)
    console().print(found)
    if labelled := [clip.label for clip in dataset.clips if clip.label]:
        say(f"{len(labelled):,} training clips have one of {len(set(labelled))} labels from a table.")
    if dataset.label_file:
        say(f"Systems that learn from labels take those of {dataset.label_file}, unless you give --labels.")
    for kind, count in Counter(clip.split for clip in dataset.supplemental).items():
        say(f"{count:,} supplemental clips of {kind} sound, for recipes with 'supplemental: true'.")
    if dataset.has_audio:
        _print_audio_formats(dataset)
    else:
        for (rows, size, *_), count in Counter(clip.format for clip in dataset.clips).most_common(8):
            say(f"{count:,} stored embeddings of {rows} x {size} values.")
    print_own_folders(dataset)
    print_left_out(dataset)


def _print_audio_formats(dataset: Dataset) -> None:
    for (rate, channels), count in Counter(clip.audio[:2] for clip in dataset.clips).most_common():
        seconds = [clip.seconds for clip in dataset.clips if clip.audio[:2] == (rate, channels)]
        lengths = " to ".join(dict.fromkeys(f"{value:.3g}" for value in (min(seconds), max(seconds))))
        is_narrowed = not dataset.rules.hears_all
        resampled = ", resampled to 16 kHz when read" if is_narrowed and rate != SAMPLE_RATE else ""
        picked = f", {channels} channels" if channels > 1 else ", mono"
        picked += ", of which a recipe's features.channel picks one" if is_narrowed and channels > 1 else ""
        say(f"{count:,} clips of {lengths} s at {rate / 1000:g} kHz{resampled}{picked}.")


def print_clips_taken(dataset: Dataset) -> None:
    if dataset.rules.has_official_names:
        training = sum(clip.split == "train" for clip in dataset.clips)
        say(f"{dataset.name}: {training:,} training clips and {len(dataset.clips) - training:,} test clips.")
    print_own_folders(dataset)
    print_left_out(dataset)


def print_own_folders(dataset: Dataset) -> None:
    if dataset.rules.has_official_names:
        return
    titles = {
        "train": "Training",
        "test-normal": "Normal test",
        "test-faulty": "Faulty test",
        "test": "Unlabelled test",
    }
    for role, title in titles.items():
        if folders := Counter(dataset.file(clip).parent for clip in dataset.clips if clip_role(clip) == role):
            say(f"{title} clips: {listing((f'{count:,} in {folder}' for folder, count in folders.items()), 6)}.")
    if cut := [clip for clip in dataset.clips if clip.stop]:
        lengths = listing(dict.fromkeys(f"{clip.seconds:.3g} s" for clip in cut))
        say(f"{len(cut):,} of these clips are segments of {lengths}, from {len({*map(dataset.file, cut)}):,} file(s).")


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
    print_training_sound(run)
    thresholds = [one for threshold in run.thresholds().values() for one in (threshold, threshold.target) if one]
    for remark in dict.fromkeys(threshold.remark for threshold in thresholds if threshold.remark):
        say(f"Threshold: {remark}.")
    say(f"Models: {run.folder / 'models'}")


def print_training_sound(run: Run) -> None:
    """How the training clips were read, which were set aside, and the most unusual, unless they would be buried."""
    rules, detectors = run.dataset.rules, [one for model in run.models().values() for one in model.detectors]
    read = {(one.stored.shape, one.recipe["features"].get("pooling")) for one in detectors if one.stored}
    for rows in sorted({shape[0] for shape, pooling in read if shape[0] > 1 and not pooling}):
        say(f"Each embedding's {rows} rows are read as bands. If they are frames, add --set features.pooling=mean.")
    sounds = {Section.of(sound): sound for detector in reversed(detectors) for sound in detector.sounds}
    for section, sound in sorted(sounds.items()):
        where = f" of {rules.section_name(section)}" if len(run.dataset.sections) > 1 else ""
        if sound.silent:
            say(f"Not trained on, {len(sound.silent)} silent clip(s){where}: {listing(sound.silent)}.", "yellow")
        if sound.copies:
            say(f"Not trained on, {len(sound.copies)} copies of other clips{where}: {listing(sound.copies, 4)}.")
        if rules.is_editable or len(sounds) == 1:
            say(f"The most unusual training clips{where}, to listen to for faults: {listing(sound.most_unusual, 10)}.")


def print_files(run: Run, *, decisions: bool) -> None:
    for part in PARTS:
        files = run.files(part)
        if files.scores:
            both = f" and {len(files.decisions)} decision" if decisions else ""
            say(f"{run.name}: {len(files.scores)} score{both} files in {run.folder / part}")


def print_decisions(run: Run, sections: Sequence[Decisions]) -> None:
    has_domains = any(one.threshold.target for one in sections) or any(
        set(one.false_alarms) - {None} for one in sections
    )
    headers = ["Quantile", "Threshold", "Held out", "Flagged", "False alarms"]
    names = ["Machine", run.dataset.rules.section_word.title(), "Rule"]
    rows = table(f"Thresholds of {run.name}, from held-out normal clips", *names, *map(number_column, headers))
    if has_domains:
        rows.add_column("Domain")
    remarks: dict[str, int] = {}
    for one in sections:
        for domain in DOMAINS if has_domains else (None,):
            threshold, alarms = one.threshold.of_domain(domain), one.false_alarms.get(domain)
            mark = "*" * remarks.setdefault(threshold.remark, len(remarks) + 1) if threshold.remark else ""
            flagged = f"{one.flagged}/{one.test_clips}" if one.test_clips and domain != "target" else ""
            false_alarms = f"{alarms.flagged}/{alarms.clips} = {alarms.flagged / alarms.clips:.0%}" if alarms else ""
            numbers = (f"{threshold.quantile:g}", f"{threshold.value:.6g}", str(threshold.clips), flagged, false_alarms)
            rows.add_row(one.machine, f"{one.section:02d}", threshold.rule + mark, *numbers, *filter(None, [domain]))
    if sections:
        console().print(rows)
    for remark, stars in remarks.items():
        say(f"{'*' * stars} {remark[0].upper()}{remark[1:]}.")
    _print_not_judged(run, sections)
    print_files(run, decisions=True)


def print_other_values(run: Run, sections: Sequence[Decisions]) -> None:
    if not (labelled := [one for one in sections if one.other_values]):
        return
    headers = map(number_column, ("Value", "Faults found", "False alarms"))
    rows = table(
        "Other thresholds, on the labelled test clips", "Machine", run.dataset.rules.section_word.title(), *headers
    )
    for one in labelled[:_MOST_SECTIONS_WITH_VALUES]:
        for value, found, false_alarms in one.other_values:
            counts = (f"{own.flagged}/{own.clips}" for own in (found, false_alarms))
            rows.add_row(one.machine, f"{one.section:02d}", str(value), *counts)
    console().print(rows)
    rest = " --machine shows other sections." if len(labelled) > _MOST_SECTIONS_WITH_VALUES else ""
    say(f"Set one with --set threshold.value=VALUE. A value chosen on these clips does worse on new ones.{rest}")


def _print_not_judged(run: Run, sections: Sequence[Decisions]) -> None:
    clips = [f"{name} ({cause})" for one in sections for name, cause in one.not_judged.items()]
    if clips and run.dataset.rules.decides_every_clip:
        headline = f"{len(clips):,} test clip(s) are outside what the model can judge, and were decided all the same"
        say(f"{headline}: {listing(clips, 2)}.", "yellow")
    elif clips:
        say(bulleted(f"No verdict for {len(clips):,} test clip(s):", clips, 8), "yellow")
