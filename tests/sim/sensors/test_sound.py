import io
import os
import struct
import threading

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from neurotile.errors import FileError, NeurotileWarning, ParameterError
from neurotile.sim import Sound

pytestmark = pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")

TONE = np.rint(16_000 * np.sin(np.arange(40_000) * 0.3)) / 32_768  # exact in 16 bits


def encoded(samples, container="WAV", **options):
    stream = io.BytesIO()
    soundfile.write(stream, samples, 16_000, "PCM_16", format=container, **options)
    return bytearray(stream.getvalue())


@pytest.fixture
def load(tmp_path):
    def load(data, **options):
        (tmp_path / "sound.raw").write_bytes(data)  # the name must not decide the format
        return Sound.load(tmp_path / "sound.raw", **options).samples

    return load


@given(st.integers(1, 12), st.integers(13, 20_000))
def test_time_runs_along_either_axis(channels, frames):
    samples = np.random.default_rng(frames).normal(0, 0.1, (frames, channels)) + TONE[:frames, None]
    for given_as in (samples, samples.T):
        np.testing.assert_allclose(Sound(given_as, 8000).samples, samples.mean(axis=1), atol=1e-15)


def test_a_file_with_more_channels_than_frames(load):
    assert load(encoded(np.full((2, 16), 0.5))).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("gain", [-1, -0.9, -0.6])
@pytest.mark.parametrize("offset", [0, 0.25])
def test_of_channels_that_cancel_the_loudest_is_heard(load, gain, offset):
    stereo = np.c_[TONE, gain * TONE] + offset
    for hear in (lambda: Sound(stereo, 16_000).samples, lambda: load(encoded(stereo))):
        with pytest.warns(NeurotileWarning, match="channels cancel.*only channel 0"):
            np.testing.assert_array_equal(hear(), stereo[:, 0])


def test_a_passage_that_cancels_is_reported_with_its_time():
    stereo = np.c_[np.r_[TONE, TONE], np.r_[TONE, -TONE]]
    with pytest.warns(NeurotileWarning, match=r"cancel.*about 2.56 s, first at 2.6 s"):
        Sound(stereo, 16_000)


@pytest.mark.parametrize("other", [0 * TONE, TONE[::-1], np.cos(np.arange(40_000) * 0.3) / 2])
def test_ordinary_stereo_is_averaged_without_a_word(other):
    np.testing.assert_array_equal(Sound(np.c_[TONE, other], 8000).samples, (TONE + other) / 2)


def test_choosing_a_channel(load):
    data = encoded(np.c_[TONE, -TONE])
    np.testing.assert_array_equal(load(data, channel=1), -TONE)
    with pytest.raises(ParameterError, match="from 0 to 1"):
        load(data, channel=2)


def declaring(size, container="WAV", endian="FILE"):
    """A file whose header is from when it held `size` bytes of samples."""
    data = encoded(np.c_[TONE, TONE], container, endian=endian)
    if container == "RF64":
        data[20:44] = struct.pack("<3Q", size + 96, size, size // 4)
        return data
    form = ">I" if container == "AIFF" or endian == "BIG" else "<I"
    at = data.index(b"SSND" if container == "AIFF" else b"data") + 4
    if container == "AIFF":
        data[22:26], size = struct.pack(form, size // 4), size + 8
    data[4:8], data[at : at + 4] = (
        struct.pack(form, (size + at - 4) % 2**32),
        struct.pack(form, size),
    )
    return data


@pytest.mark.parametrize("size", [0, 4000, 159_000])
@pytest.mark.parametrize("kind", [("WAV",), ("WAV", "BIG"), ("WAVEX",), ("RF64",), ("AIFF",)])
def test_a_stale_header_loses_nothing(load, size, kind):
    with pytest.warns(NeurotileWarning, match="header is stale"):
        np.testing.assert_array_equal(load(declaring(size, *kind)), TONE)


@pytest.mark.parametrize("size", [0xFFFF_FFFF, 0x7FFF_F000])
def test_a_wav_file_as_written_to_a_pipe(load, size):
    np.testing.assert_array_equal(load(declaring(size)), TONE)


@pytest.mark.parametrize("tail", [b"cue \4\0\0\0\0\0\0\0", b"TAG" + b"x" * 125, bytes(500)])
def test_what_follows_the_samples_is_not_sound(load, tail):
    np.testing.assert_array_equal(load(encoded(TONE) + tail), TONE)


def test_files_that_were_cut_short(load):
    with pytest.warns(NeurotileWarning, match="80,000 bytes.*holds 79,000: it was cut short"):
        np.testing.assert_array_equal(load(encoded(TONE)[:-1000]), TONE[:-500])
    with pytest.raises(FileError, match="cannot read it as sound"):
        load(encoded(TONE, "FLAC")[:-1000])


def test_a_flac_file_of_unknown_length(load):
    data = encoded(TONE, "FLAC")
    data[22:42] = bytes(20)  # STREAMINFO's count of samples, and their checksum
    np.testing.assert_array_equal(load(data), TONE)


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[encoded(TONE)], daemon=True).start()
    np.testing.assert_array_equal(Sound.load(pipe).samples, TONE)


@pytest.mark.parametrize("tail", [b"TAG" + b"x" * 125, bytes(500)])
def test_a_flac_file_may_end_in_a_tag(load, tail):
    np.testing.assert_array_equal(load(encoded(TONE, "FLAC") + tail), TONE)


@pytest.mark.parametrize("container", ["W64", "AU", "OGG", "MP3", "CAF", "FLAC"])
def test_other_formats_that_do_not_end_with_their_sound(load, container):
    noise, stream = np.random.default_rng(0).uniform(-0.5, 0.5, 80_000), io.BytesIO()
    soundfile.write(stream, noise, 16_000, format=container)
    data = stream.getvalue()
    assert len(load(data)) == len(noise)
    if container not in ("CAF", "FLAC"):  # which are refused
        with pytest.warns(NeurotileWarning, match="before its stated end"):
            assert len(load(data[: 3 * len(data) // 4])) < len(noise)
    if container != "W64":  # whose stated length is never used
        with pytest.warns(NeurotileWarning, match="stops at 5 s, but .* more bytes follow"):
            load(data + data)


def test_pcm_of_either_byte_order_and_channels_of_two_lengths():
    np.testing.assert_array_equal(Sound((TONE * 32_768).astype(">i2"), 16_000).samples, TONE)
    with pytest.raises(ParameterError, match="differ in length"):
        Sound([TONE, TONE[1:]], 16_000)
