"""A damaged recording loses the damaged stretch alone, and later events keep their true times."""

import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from dcase_asd import predict
from dcase_asd.data.audio import read_blocks
from tests.helpers import event_times, hum, slow, write_audio

SOUND = hum(60, faults=[(50, 53)])


def encoded(name, codec, sound=SOUND, rate=16000, gap=(0, 0)):
    """The time stamps run on through the gap."""
    with av.open(name, "w") as media:
        track = media.add_stream(codec, rate, layout="mono")
        track.cctx.bit_rate = 96_000
        step = {"libopus": 320, "aac": 1024}.get(codec, 1152)
        for first in range(0, len(sound), step):
            if not gap[0] <= first / rate < gap[1]:
                frame = av.AudioFrame.from_ndarray(sound[None, first : first + step].astype(np.float32), "flt", "mono")
                frame.sample_rate, frame.pts = rate, first
                media.mux(track.encode(frame))
        media.mux(track.encode(None))
    return Path(name).read_bytes()


def changed(content, place, new):
    return content[:place] + new + content[place + len(new) :]


def plain(name):
    return write_audio(name, SOUND).read_bytes()


def appended(factor):
    second = resample_poly(SOUND[320_000:], factor, 1)
    return encoded("a.mp3", "libmp3lame", SOUND[:320_000]) + encoded("b.mp3", "libmp3lame", second, 16000 * factor)


CASES = {  # the content, and the seconds that it loses
    "lost packets.webm": (lambda: encoded("a.webm", "libopus", gap=(10, 30)), 20),
    "lost packets.mp4": (lambda: encoded("a.mp4", "aac", gap=(10, 10.5)), 0.5),
    "600 zeros.mp3": (lambda: changed(encoded("a.mp3", "libmp3lame"), 200_000, bytes(600)), 0),
    "many zeros.mp3": (lambda: changed(encoded("a.mp3", "libmp3lame"), 200_000, bytes(120_000)), 10),
    "appended.mp3": (lambda: appended(1), 0),
    "another rate.mp3": (lambda: appended(3), 0),
    "size with header.wav": (lambda: changed(plain("a.wav"), 40, struct.pack("<I", 2 * len(SOUND) + 44)), 0),
    "no size.wav": (lambda: changed(plain("a.wav"), 40, bytes(4)), 0),
    "cut.wav": (lambda: plain("a.wav")[: -5 * 32_000], 5),
    "twice the length.flac": (lambda: changed(plain("a.flac"), 22, struct.pack(">I", 2 * len(SOUND))), 60),
    "zeros.flac": (lambda: changed(plain("a.flac"), 400_000, bytes(43_000)), 2),
}


@pytest.mark.parametrize("name", CASES)
def test_the_fault_is_found_at_its_time_and_the_lost_stretch_has_no_verdict(model, name):
    content, lost = CASES[name]
    Path(name).write_bytes(content())
    (clip,) = predict(name, model=model)
    judged = sorted((one for one in clip.windows if one.score), key=lambda one: one.score)
    assert {round(one.start) for one in judged[-3:]} <= {49, 50, 51, 52, 53}  # a codec moves it a little
    assert (clip.events[-1].start <= 50, clip.events[-1].end) == (True, pytest.approx(53, abs=1))
    assert sum(one.end - one.start for one in clip.windows if one.anomalous is None) == pytest.approx(lost, abs=0.6)


@pytest.mark.parametrize(("silence", "verdict"), [(0.03, False), (1, False), (10, None)])
def test_a_dropout_is_no_event_and_a_long_one_withholds_the_verdict(model, silence, verdict):
    sound = hum(60)
    sound[170_001 : 170_001 + int(silence * 16000)] = 0
    (clip,) = predict(write_audio("today.wav", sound), model=model)
    assert (clip.anomalous, "no signal" in (clip.note or clip.cause)) == (verdict, True)


def test_a_fault_right_beside_a_dropout_or_at_the_very_end_is_heard(model):
    sound = hum(30.1, faults=[(10.0, 10.2), (30.0, 30.1)])
    sound[166_400:176_000] = 0
    first, last = event_times(predict(write_audio("today.wav", sound), model=model)[0])
    assert (first[0] <= 10 < 10.2 <= first[1] < 11, last[1]) == (True, 30.1)


@slow
def test_a_wav_file_past_4_gb_is_read_whole():
    soundfile.write("huge.wav", np.zeros((192_000, 8)), 192_000, "DOUBLE")
    size = Path("huge.wav").stat().st_size
    with Path("huge.wav").open("r+b") as file:
        file.truncate(size + 2**32)  # which takes no room on the disk. The sizes in the header have wrapped around
    assert max(block.end for block in read_blocks(Path("huge.wav"))) == pytest.approx(1 + 2**32 / 64 / 192_000)
