import pytest
from hypothesis import given
from hypothesis import strategies as st

from dcase_asd.challenge.editions import EDITIONS, Group
from dcase_asd.challenge.names import (
    ClipName,
    anonymous_clip_name,
    evaluation_clip_names,
    labelled_clip_name,
    parse_clip_name,
)

attributes = st.from_regex(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,30}", fullmatch=True) | st.sampled_from(["anomaly_target_1"])
clips = st.builds(
    ClipName,
    st.integers(0, 99),
    st.sampled_from(["source", "target"]),
    st.sampled_from(["train", "test"]),
    st.booleans(),
    attributes,
)


@given(clips, st.integers(0, 9999))
def test_a_labelled_name_is_read_back_whatever_its_attributes(clip, index):
    assert parse_clip_name(labelled_clip_name(EDITIONS["2024"], clip, index), EDITIONS["2024"]) == clip


@given(st.sampled_from(list(EDITIONS.values())), st.data())
def test_an_evaluation_name_tells_the_group_and_no_label(edition, data):
    group = data.draw(st.sampled_from(edition.groups("eval")))
    told = parse_clip_name(anonymous_clip_name(edition, group, data.draw(st.integers(0, 500))), edition)
    assert (told.section, told.domain, told.anomalous) == (group.section, group.domain, None)


@given(st.text(max_size=40), st.sampled_from(list(EDITIONS.values())))
def test_other_text_is_no_clip_name(text, edition):
    assert parse_clip_name(f"x{text}", edition) is None


def test_a_name_without_its_split_is_understood():
    told = parse_clip_name("section_00_source_normal_0035_weight15_BckgF.wav", EDITIONS["2024"])
    assert told == ClipName(0, "source", None, False, "weight15_BckgF")


@pytest.mark.parametrize(
    ("year", "total"),
    [("2020", 7103), ("2021", 8635), ("2022", 4200), ("2023", 1400), ("2024", 1800), ("2025", 1600), ("2026", 1000)],
)
def test_the_table_gives_each_editions_number_of_evaluation_clips(year, total):
    edition = EDITIONS[year]
    assert sum(len(evaluation_clip_names(edition, group)) for group in edition.groups("eval")) == total


def test_some_machines_of_2024_count_from_one():
    names = evaluation_clip_names(EDITIONS["2024"], Group("Scanner", 0))
    assert (names[0], names[-1]) == ("section_00_0001.wav", "section_00_0200.wav")
