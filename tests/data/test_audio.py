import io
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from dcase_asd import UserError, predict, prepare, run
from dcase_asd.data import streamed_audio
from dcase_asd.data.audio import check_audio, read_audio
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
    samples = read_audio(Segment(write_audio(name, tone(440, rate=rate, noise=0), rate, subtype=subtype)))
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
    assert check_audio(path).samples == 8000


def test_a_clip_past_the_limit_is_refused():
    with pytest.raises(UserError, match=r"long\.wav: past the limit of 31 days"):
        check_audio(write_audio("long.wav", np.zeros(31 * 86_400 + 1), 1))


def test_other_sound_formats_do_not_drop_out_unnoticed():
    (own_recordings() / "take.xyz").write_bytes(b"sound")
    assert prepare("pump", "recordings").left_out == {"not in a format that is read (take.xyz)": 1}


class Pipe(io.RawIOBase):
    """An encoder cannot go back to write the length into it."""

    def __init__(self):
        self.content = bytearray()

    def writable(self):
        return True

    def write(self, data):
        self.content += data
        return len(data)


def encoded(name, samples, container, codec, rate=16000, piped=False):
    target = Pipe() if piped else name
    with av.open(target, "w", container) as media:
        track = media.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = rate
        media.mux([*track.encode(frame), *track.encode(None)])
    if piped:
        Path(name).write_bytes(target.content)
    return Path(name)


@pytest.mark.parametrize(
    ("name", "container", "codec", "rate", "piped"),
    [
        ("a.m4a", "ipod", "aac", 44100, False),
        ("a.MP4", "mp4", "aac", 48000, False),
        ("a.mp3", "mp3", "mp3", 44100, False),
        ("a.mp3", "mp3", "mp3", 16000, True),
        ("a.flac", "flac", "flac", 16000, True),
        ("a.opus", "ogg", "libopus", 48000, False),
        ("a.caf", "caf", "pcm_s16le", 16000, False),
        ("a.aiff", "aiff", "pcm_s16be", 22050, False),
    ],
)
def test_what_phones_and_recorders_write_is_read_whole(name, container, codec, rate, piped):
    path = encoded(name, tone(440, 5, rate, noise=0), container, codec, rate, piped)
    (samples,) = read_audio(Segment(path))
    assert (
        check_audio(path).samples / rate == pytest.approx(len(samples) / 16000, abs=1e-4) == pytest.approx(5, abs=0.1)
    )
    assert samples.std() == pytest.approx(0.2 / 2**0.5, rel=0.1)
    assert np.abs(np.fft.rfft(samples[8000:24000])).argmax() == 440


def test_a_tag_in_an_old_encoding_does_not_matter():
    with soundfile.SoundFile("a.flac", "w", 16000, 1) as sound:
        sound.title = "L-fter"
        sound.write(tone(200, 1))
    path = Path("a.flac")
    path.write_bytes(path.read_bytes().replace(b"L-fter", "Lüfter".encode("latin-1")))
    assert check_audio(path).samples == 16000
    assert streamed_audio.check(path).samples == 16000


@pytest.mark.parametrize("share", [0.1, 0.5, 0.95])
def test_damage_anywhere_in_a_long_flac_file_is_found(share):
    path = write_audio("a.flac", tone(200, 200))
    assert check_audio(path).samples == 200 * 16000
    content, place = path.read_bytes(), int(share * path.stat().st_size)
    path.write_bytes(content[:place] + bytes(5000) + content[place + 5000 :])
    with pytest.raises(UserError, match=r"a.flac: cut short or damaged"):
        check_audio(path)


@pytest.mark.parametrize("content", [b"", b"ID3"])
@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.m4a", "a.ogg"])
def test_a_file_with_next_to_nothing_gets_one_error_and_no_other_output(name, content, capfd):
    Path(name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}: not readable"):
        check_audio(Path(name))
    assert "PyAV" not in capfd.readouterr().err


def test_a_flac_file_gives_the_bits_of_the_wav_file():
    sound = (np.column_stack([tone(200, 5), tone(300, 5)]) * 2**15).astype(np.int16)
    np.testing.assert_equal(
        read_audio(Segment(write_audio("a.flac", sound))), read_audio(Segment(write_audio("a.wav", sound)))
    )


@pytest.mark.parametrize(
    ("name", "kind"), [("a.wav", "RF64"), ("a.w64", "W64"), ("a.aiff", "AIFF"), ("a.flac", "FLAC"), ("a.mp3", "MP3")]
)
def test_a_copy_that_broke_off_is_never_read_in_part(name, kind):
    path = write_audio(name, tone(200, 4), format=kind)
    assert check_audio(path).samples == 64000
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(UserError, match=rf"{name}: (cut short|not readable)"):
        check_audio(path)


@pytest.mark.parametrize("stated", [0, 4096, 100_000])
@pytest.mark.parametrize("updates_riff", [False, True])
@pytest.mark.parametrize("tail", [tone(200, 2), np.zeros(32000)], ids=["sound", "silence"])
def test_a_header_that_the_recorder_never_finished_hides_no_sound(stated, updates_riff, tail):
    content = bytearray(write_audio("a.wav", np.r_[tone(200, 3), tail]).read_bytes())
    content[40:44] = stated.to_bytes(4, "little")
    if updates_riff:
        content[4:8] = (stated + 36).to_bytes(4, "little")
    Path("a.wav").write_bytes(content)
    with pytest.raises(UserError, match=r"a\.wav: (its header covers only|too short)"):
        check_audio(Path("a.wav"))


def test_a_large_tag_behind_the_sound_is_no_damage():
    content = bytearray(write_audio("a.wav", tone(200)).read_bytes() + b"id3 " + (50_000).to_bytes(4, "little"))
    content += bytes(50_000)
    content[4:8] = (len(content) - 8).to_bytes(4, "little")
    Path("a.wav").write_bytes(content)
    assert check_audio(Path("a.wav")).samples == 8000


def test_a_playlist_cannot_make_the_decoder_open_another_file():
    write_audio("other.wav", tone(200))
    Path("a.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(UserError, match="not readable"):
        check_audio(Path("a.mp3"))


@pytest.mark.parametrize("recipe", ["spectral-knn", "twfr-gmm", "dense-ae", "protopnet"])
def test_silent_short_and_long_clips_get_finite_scores(recipe):
    run(recipe, "pump", own_recordings(), epochs=1)
    clips = [
        write_audio("silence.wav", np.zeros(8000)),
        write_audio("short.wav", tone(200, 0.1)),
        write_audio("long.wav", tone(200, 70)),
    ]
    assert np.isfinite([one.score for one in predict(clips)]).tolist() == [True] * 3
