"""How often the intervals hold the truth, for systems whose scores are normally distributed.

`python -m tests.evaluation.simulation` prints the tables in docs/evaluation.md.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dcase_asd.challenge.editions import Group, OwnRules, Section
from dcase_asd.challenge.metrics import harmonic_mean
from dcase_asd.evaluation import records
from dcase_asd.evaluation.main_table import main_table
from dcase_asd.evaluation.official import section_result
from dcase_asd.evaluation.ranking import rank_systems

_NORMAL = NormalDist()
_CORRELATION = 0.7  # between two systems' scores for a clip


class Coverage(NamedTuple):
    score: float
    lead: float
    width: float  # the median one of the score's interval


def true_score(skill):
    """`skill` is how many standard deviations faults score above normal clips."""
    recall = np.mean([_NORMAL.cdf(skill + _NORMAL.inv_cdf(rate)) for rate in (np.arange(500) + 0.5) / 5000])
    return float(harmonic_mean([_NORMAL.cdf(skill / 2**0.5), (1 + (0.1 * recall - 0.005) / 0.095) / 2]))


def leaderboard(scores):
    """Each system's scores are shaped ([seeds,] files, clips). The second half of the clips are faults."""
    files, clips = np.shape(next(iter(scores.values())))[-2:]
    groups = tuple(Group("fan", number) for number in range(files))
    test_set = records.TestSet("made-up", OwnRules.of("made-up", map(Section.of, groups)), "dev", groups, "nowhere")
    names, anomalous, domains = (
        list(map(str, range(clips))),
        np.arange(clips) >= clips / 2,
        {None: np.full(clips, True)},
    )

    def run(seed, rows):
        own = zip(groups, np.array(rows, float), strict=True)
        labelled = (records.LabelledScores(group, names, anomalous, domains, row, None) for group, row in own)
        return records.RunResult(seed, tuple(map(section_result, labelled)))

    runs = {name: [run(*one) for one in enumerate(np.reshape(own, (-1, files, clips)))] for name, own in scores.items()}
    return rank_systems(test_set, runs, [], intervals=True)


def coverage(files, clips_of_a_label, skill, trials):
    """Of one system's score, and of its lead over a system with two thirds of its skill."""
    random, skills = np.random.default_rng([files, clips_of_a_label]), {"ours": skill, "rival": skill * 2 / 3}
    truth = {name: true_score(own) for name, own in skills.items()}
    anomalous = np.arange(2 * clips_of_a_label) >= clips_of_a_label
    outcomes = []
    for _ in range(trials):
        shared, *own = random.normal(size=(3, files, len(anomalous)))
        noise = _CORRELATION**0.5 * shared + (1 - _CORRELATION) ** 0.5 * np.array(own)
        first, second = leaderboard(
            {name: noise[i] + skills[name] * anomalous for i, name in enumerate(skills)}
        ).systems
        low, high = (first if first.name == "ours" else second).interval
        holds_lead = first.lead.interval.low <= truth[first.name] - truth[second.name] <= first.lead.interval.high
        outcomes.append((low <= truth["ours"] <= high, holds_lead, high - low))
    scores, leads, widths = np.array(outcomes).T
    return Coverage(scores.mean(), leads.mean(), np.median(widths))


def clear_leads(trials, *, systems=5, seeds=3, luck=0.1, gain=0.0, editions=2, files=2, clips=100):
    """How often any system is called clearly ahead of or behind the first: on one edition, and over all of them.

    `luck` is the spread of a seed's skill. All systems but the first have `gain` more skill.
    """
    random, anomalous = np.random.default_rng([systems, seeds, round(100 * luck)]), np.arange(clips) >= clips / 2
    columns, outcomes = [records.Column(str(number), "dev") for number in range(editions)], []
    for _ in range(trials):
        boards, of_seed = {}, random.normal(0, luck / 2**0.5, (systems, seeds))  # half of it holds in every edition
        for column in columns:
            # A clip is hard for all systems, for all seeds of one, or for one seed.
            shapes = [(files, clips), (systems, 1, files, clips), (systems, seeds, files, clips)]
            noise = sum(
                random.normal(0, share**0.5, shape) for share, shape in zip((0.6, 0.2, 0.2), shapes, strict=True)
            )
            skills = random.normal(1.2 + of_seed, luck / 2**0.5) + gain * (np.arange(systems) > 0)[:, None]
            boards[column] = leaderboard(
                dict(zip("abcdefghij", noise + skills[..., None, None] * anomalous, strict=False))
            )
        table = main_table(columns, boards, [], against="a")
        others = [row for row in table.systems if row.name != "a"]
        outcomes.append([any(row.cells[table.columns[at]].lead.significant for row in others) for at in (0, -1)])
    return np.mean(outcomes, axis=0)


if __name__ == "__main__":
    for seeds, luck in [(1, 0), (1, 0.3), (2, 0.3), (3, 0), (3, 0.1), (3, 0.3), (5, 0.3)]:
        rates = (f"{100 * rate:.1f}" for rate in clear_leads(500, seeds=seeds, luck=luck))
        print(f"| {seeds} | {luck} | {' | '.join(rates)} |", flush=True)
    for files, clips in [(1, 4), (12, 4), (1, 10), (12, 10), (1, 100), (7, 100)]:
        results = 100 * np.array([coverage(files, clips, skill, 200) for skill in (0.5, 1.2, 2.5)])
        ranges = (f"{column.min():.0f} to {column.max():.0f}" for column in results.T)
        print(f"| {files} | {clips} | {' | '.join(ranges)} |", flush=True)
