"""What a model of a user's recordings hears and can promise, said when it is saved."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from dcase_asd.challenge.editions import Section
from dcase_asd.commands.listening import Listener
from dcase_asd.commands.runs.work import Work
from dcase_asd.data.dataset import SAMPLE_RATE, Scope
from dcase_asd.features.base import Features
from dcase_asd.features.sound_views import SoundViews
from dcase_asd.monitoring.alarm_rule import AlarmRule, rate_in_words
from dcase_asd.support.errors import UserError, listing
from dcase_asd.workspace.model_file import load_model
from dcase_asd.workspace.run import Run

_MOST_SECTIONS = 4  # more would bury the rest


class Promise(NamedTuple):
    rule: AlarmRule
    features: list[Features]


def promises(run: Run, sections: Sequence[Section]) -> dict[Section, Promise]:
    found = {}
    if run.dataset.rules.hears_all and run.dataset.has_audio:
        for section, saved in run.saved_models().items():
            if section in sections:
                with suppress(UserError):  # it cannot score new sound, and so promises nothing
                    model = load_model(saved.path, "cpu")
                    features = [detector.features for detector in model.detectors_for(section)]
                    found[section] = Promise(Listener(model, section, "cpu").rule, features)
    return found


def tell_promises(work: Work, before: Mapping[Section, Promise], sections: Sequence[Section]) -> None:
    dataset, note = work.run.dataset, work.request.progress.note
    for section, (rule, features) in promises(work.run, sections).items():
        name = dataset.rules.section_name(section)
        if section == dataset.sections[0] or len(dataset.sections) <= _MOST_SECTIONS:
            formats = [clip.audio for clip in dataset.training_clips(Scope(*section))]
            if limits := _limits(features, max(one.channels for one in formats), max(one.rate for one in formats)):
                note(f"{work.run.name} hears only {' and only '.join(limits)} of {name}. {_remedy(features)}")
        if len(dataset.sections) <= _MOST_SECTIONS:
            earlier = f" Before this training: {_in_words(before[section].rule)}." if section in before else ""
            note(f"For {name}, {_in_words(rule)}.{earlier}")


def _limits(features: Sequence[Features], channels: int, rate: int) -> list[str]:
    heard = sorted({number for one in features for number in one.channel_numbers})
    highest = max(one.heard.rate for one in features)
    limits = [f"channel {listing(heard)} (of {channels})"] if len(heard) < channels else []
    return limits + ([f"up to {highest / 2000:g} kHz (of {rate / 2000:g})"] if rate > max(highest, SAMPLE_RATE) else [])


def _remedy(features: Sequence[Features]) -> str:
    if isinstance(features[0], SoundViews):
        return "It takes what every training clip holds, up to 96 kHz sampling, without silent or doubled channels."
    return "spectral-knn hears every channel and the whole band."


def _in_words(rule: AlarmRule) -> str:
    return (
        f"one window above {rule.score_for(1):.4g} is an event, as is a minute above {rule.for_a_minute:.4g}; "
        f"a healthy machine should raise {rate_in_words(rule.alarms_per_day)}"
    )
