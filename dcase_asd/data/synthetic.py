"""A generated data set in an edition's official layout, for the demo, the tests and the benchmarks."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from dcase_asd.challenge.editions import DOMAINS, PARTS, Domain, Edition, Group, Part, edition_of
from dcase_asd.challenge.names import (
    ClipName,
    anonymous_clip_name,
    evaluation_clip_names,
    group_stem,
    labelled_clip_name,
)
from dcase_asd.data.dataset import SAMPLE_RATE, choose_machines
from dcase_asd.data.layout import SYNTHETIC_MARKER, SYNTHETIC_NOTICE
from dcase_asd.data.machine_sounds import Machine, Motion
from dcase_asd.support.files import atomic_writer, write_atomically
from dcase_asd.support.parallel import threaded_map
from dcase_asd.support.progress import SILENT, Progress

_MOTIONS: dict[str, Motion] = {"slider": "sliding", "scanner": "sliding", "valve": "clicking", "sewing": "clicking"}


class _Recording(NamedTuple):
    path: str
    group: Group
    domain: Domain
    faulty: bool
    labelled_name: str


def generate(
    folder: str | Path,
    year: int | str = 2021,
    *,
    machines: Sequence[str] = (),
    parts: Sequence[Part] = PARTS,
    training_clips: int = 20,
    test_clips: int | None = 20,
    seconds: float = 2.0,
    seed: int = 0,
    progress: Progress = SILENT,
) -> Path:
    """Write `dev_data/`, `eval_data/` and `ground_truth/` below `folder`, and return it.

    :param training_clips: per section. One in a hundred, but at least three, are of the target domain.
    :param test_clips: per score file, half of them faulty; None gives the official counts.
    """
    edition, folder = edition_of(year), Path(folder)
    chosen = choose_machines(machines, edition.machines)
    write_atomically(folder / SYNTHETIC_MARKER, SYNTHETIC_NOTICE)
    recordings: list[_Recording] = []
    hidden: dict[Group, list[_Recording]] = {}
    for part in parts:
        for group in (group for group in edition.groups(part) if group.machine in chosen):
            if group.domain != "target":
                recordings += _training_recordings(edition, part, group, training_clips)
            count = test_clips or len(evaluation_clip_names(edition, group))
            tests = list(_test_recordings(edition, part, group, count))
            recordings += tests
            if part == "eval":
                hidden[group] = tests

    def write(recording: _Recording) -> None:
        machine, section, _ = recording.group
        motion: Motion = next((motion for word, motion in _MOTIONS.items() if word in machine.lower()), "rotating")
        sound = Machine.random(motion, _random(seed, f"{machine} {section}")).record(
            round(seconds * SAMPLE_RATE),
            edition.channels,
            target=recording.domain == "target",
            faulty=recording.faulty,
            random=_random(seed, recording.path),
        )
        with atomic_writer(folder / recording.path, durable=False) as stream:
            soundfile.write(stream, (sound.clip(-1, 1) * 32767).astype(np.int16), SAMPLE_RATE, format="WAV")

    with progress.task("Generating audio", len(recordings)) as task:
        for done, _ in enumerate(threaded_map(write, recordings), 1):
            task.update(done)
    for path, rows in _ground_truth(edition, hidden).items():
        write_atomically(folder / "ground_truth" / path, "".join(f"{row}\n" for row in rows))
    return folder


def _random(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def _training_recordings(edition: Edition, part: Part, group: Group, count: int) -> Iterator[_Recording]:
    targets = 0 if edition.domains == "none" else min(max(3, count // 100), count // 2)
    for domain, clips in zip(DOMAINS, (count - targets, targets), strict=True):
        for index in range(clips):
            name = labelled_clip_name(
                edition, ClipName(group.section, domain, "train", False, f"speed_{domain}"), index
            )
            yield _Recording(f"{part}_data/{group.machine}/train/{name}", group, domain, False, name)


def _test_recordings(edition: Edition, part: Part, group: Group, count: int) -> Iterator[_Recording]:
    folder = f"{part}_data/{group.machine}/{f'{group.domain}_test' if group.domain else 'test'}"
    for index, position in enumerate(_random(0, folder).permutation(count).tolist()):
        domain = group.domain or DOMAINS[index // 2 % 2 if edition.domains == "hidden" else 0]
        faulty = bool(index % 2)
        labelled = labelled_clip_name(
            edition, ClipName(group.section, domain, "test", faulty, f"speed_{domain}"), index
        )
        name = labelled if part == "dev" else anonymous_clip_name(edition, group, position)
        yield _Recording(f"{folder}/{name}", group, domain, faulty, labelled)


def _ground_truth(edition: Edition, hidden: dict[Group, list[_Recording]]) -> dict[str, list[str]]:
    """The rows of each file, in the form that the edition's evaluator reads."""
    files: dict[str, list[str]] = {}
    for group, recordings in hidden.items():
        file = f"ground_truth_{group_stem(edition, group)}.csv"
        for recording in sorted(recordings):
            name = recording.path.rpartition("/")[2]
            if edition.ground_truth_record:
                rows = files.setdefault(edition.ground_truth_record.archive, [])
                rows += [] if group.machine in rows else [group.machine]
                rows.append(f"{name},{recording.labelled_name},{recording.faulty:d}")
                continue
            files.setdefault(f"ground_truth_data/{file}", []).append(f"{name},{recording.faulty:d}")
            if edition.domains == "hidden":
                files.setdefault(f"ground_truth_domain/{file}", []).append(f"{name},{recording.domain == 'target':d}")
    return files
