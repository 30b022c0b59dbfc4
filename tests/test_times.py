"""Moments in a recording, as they are printed and read."""

import numpy as np
import pytest

from dcase_asd import UserError
from dcase_asd.support.times import clock_time, parse_time


def test_a_printed_time_reads_back():
    for tenths in np.random.default_rng(0).integers(10**7, size=200):
        assert parse_time(clock_time(tenths / 10)) == pytest.approx(tenths / 10)


@pytest.mark.parametrize("text", ["", "-3", "1:2:3:4", "noon", "nan"])
def test_other_text_is_no_time(text):
    with pytest.raises(UserError, match="not a moment"):
        parse_time(text)
