import numpy as np
import pytest

from dcase_asd import UserError, predict, prepare, run
from dcase_asd.data.audio import inspect_audio, read_audio
from dcase_asd.data.dataset import Segment
from dcase_asd.features.channels import read_signal
from dcase_asd.features.log_mel import LogMel
from tests.helpers import own_recordings, tone, write_audio


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        ("a.wav", "PCM_16", 16000),
        ("a.wav", "PCM_24", 16000),
        ("a.wav", "FLOAT", 16000),
        ("a.WAV", "PCM_32", 48000),
        ("a.flac", "PCM_16", 44100),
        ("a.wav", "PCM_16", 8000),
    ],
)
def test_every_format_gives_the_same_sound_at_16_khz(name, subtype, rate):
    samples = read_audio(write_audio(name, tone(440, rate=rate, noise=0), rate, subtype=subtype))
    assert samples.shape == (1, 8000)
    assert samples[0, 500:-500] == pytest.approx(tone(440, noise=0)[500:-500], abs=2e-4)


@pytest.mark.parametrize("channels", [1, 2, 8])
def test_one_channel_is_picked_and_nothing_is_mixed_down(channels):
    tones = np.column_stack([tone(300 * (number + 1), noise=0) for number in range(channels)])
    path = write_audio("a.wav", tones)
    assert read_signal(Segment(path), LogMel()) == pytest.approx(tones[:, 0], abs=1e-4)
    assert read_signal(Segment(path), LogMel(channel=channels - 1)) == pytest.approx(tones[:, -1], abs=1e-4)
    with pytest.raises(UserError, match=f"a.wav has {channels} channel"):
        read_signal(Segment(path), LogMel(channel=channels))


def test_prepare_names_every_unusable_clip_with_its_cause():
    folder = own_recordings()
    write_audio(folder / "empty.wav", np.zeros(0))
    write_audio(folder / "brief.wav", np.zeros(100))
    write_audio(folder / "nan.wav", np.r_[tone(200), np.nan], subtype="FLOAT")
    (folder / "text.wav").write_text("<html>Not found</html>")
    for name in ("cut.wav", "cut.flac"):
        whole = write_audio(folder / name, tone(200, 2)).read_bytes()
        (folder / name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(UserError) as refusal:
        prepare("pump", folder)
    for expected in (
        "empty.wav: too short",
        "brief.wav: too short",
        "nan.wav: holds samples that are NaN",
        "text.wav: not readable",
        "cut.wav: cut short",
        "cut.flac: ",
    ):
        assert expected in str(refusal.value)


def test_a_wav_file_that_a_recorder_streamed_is_read_whole():
    path = write_audio("a.wav", tone(200))
    content = bytearray(path.read_bytes())
    content[4:8] = content[40:44] = b"\xff" * 4
    path.write_bytes(content)
    assert inspect_audio(path).samples == 8000


def test_a_clip_past_the_limit_is_refused():
    with pytest.raises(UserError, match=r"long\.wav: past the limit of one hour"):
        inspect_audio(write_audio("long.wav", np.zeros(3601 * 100), 100))


def test_other_sound_formats_do_not_drop_out_unnoticed():
    (own_recordings() / "phone.m4a").write_bytes(b"sound")
    with pytest.raises(UserError, match=r"Only WAV and FLAC.*phone\.m4a"):
        prepare("pump", "recordings")


@pytest.mark.parametrize("recipe", ["spectral-knn", "twfr-gmm", "dense-ae", "protopnet"])
def test_silent_short_and_long_clips_get_finite_scores(recipe):
    run(recipe, "pump", own_recordings(), epochs=1)
    clips = [
        write_audio("silence.wav", np.zeros(8000)),
        write_audio("short.wav", tone(200, 0.1)),
        write_audio("long.wav", tone(200, 70)),
    ]
    assert np.isfinite([one.score for one in predict(clips)]).tolist() == [True] * 3
