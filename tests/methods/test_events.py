import numpy as np
import pytest
from scipy.signal import lfilter

from dcase_asd import UserError
from dcase_asd.monitoring.events import alarm_rule, find_events
from dcase_asd.support.times import clock_time, parse_time

WINDOWS_PER_DAY = 8640


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
@pytest.mark.parametrize("wanted", [2, 20])
def test_a_healthy_machine_raises_no_more_events_than_stated_and_not_far_fewer(correlation, wanted):
    stated, raised = [], []
    for seed in range(12):
        noise = np.random.default_rng(seed).standard_normal(6 * WINDOWS_PER_DAY)
        held_out, later = np.split(np.exp(lfilter([0.3], [1, -correlation], noise)), [WINDOWS_PER_DAY])
        window_threshold = np.quantile(held_out, 0.9)
        rule = alarm_rule(held_out, window_threshold, 10, wanted)
        stated.append(rule.alarms_per_day)
        raised.append(len(find_events((later > window_threshold).tolist(), (later > rule.threshold).tolist())) / 5)
    assert max(stated) <= wanted
    assert np.mean(stated) / 4 < np.mean(raised) < 1.2 * np.mean(stated)


@pytest.mark.parametrize(
    ("windows", "events"),
    [("..H..", []), ("HaH", []), (".aHHa.", [(2, 4)]), ("HHaHHH", [(0, 6)]), ("HH.HH", [(0, 2), (3, 5)])],
)
def test_an_event_needs_two_high_windows_and_bridges_merely_anomalous_ones(windows, events):
    found = find_events([letter != "." for letter in windows], [letter == "H" for letter in windows])
    assert [(event.start, event.stop) for event in found] == events


def test_a_printed_time_reads_back():
    for tenths in np.random.default_rng(0).integers(10**7, size=200):
        assert parse_time(clock_time(tenths / 10)) == pytest.approx(tenths / 10)


@pytest.mark.parametrize("text", ["", "-3", "1:2:3:4", "noon", "nan"])
def test_other_text_is_no_time(text):
    with pytest.raises(UserError, match="not a moment"):
        parse_time(text)
