"""A codec that misbehaves costs one frame."""

import os
import signal
import struct
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest

from app.errors import Unreadable
from app.imaging import decoders
from tests.imaging.reading import pixels, refusal, saved, tissue

STREAM = imagecodecs.jpegls_encode(tissue())
FAULTY_PROCESS = f"""
import os, runpy, imagecodecs, PIL.JpegImagePlugin
def hang(data):
    while True:
        pass
imagecodecs.abort_decode = lambda data: os.abort()
imagecodecs.hang_decode = hang
PIL.JpegImagePlugin.JpegImageFile.load = lambda image: os.abort()
runpy.run_path({str(Path(decoders.__file__).with_name("decoder_process.py"))!r})["main"]()
"""


def decode(codec="jpegls", stream=STREAM):
    return decoders.frame(codec, stream, tissue().shape, 1)


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    own = decoders._Pool()
    monkeypatch.setattr(decoders, "_pool", own)
    yield own
    own.close()


@pytest.mark.parametrize("fault", ["abort", "hang"])
def test_the_next_frame_decodes(monkeypatch, fault):
    monkeypatch.setattr(decoders, "_COMMAND", [sys.executable, "-c", FAULTY_PROCESS])
    np.testing.assert_array_equal(decode(), tissue())
    with pytest.raises(Unreadable):
        decode(fault)
    np.testing.assert_array_equal(decode(), tissue())


def test_a_picture_that_aborts_its_decoder_costs_only_itself(monkeypatch):
    monkeypatch.setattr(decoders, "_COMMAND", [sys.executable, "-c", FAULTY_PROCESS])
    assert refusal(saved(tissue(), "JPEG")).code == "unreadable"
    np.testing.assert_array_equal(pixels(saved(tissue())), tissue())


def test_one_process_serves_frame_after_frame_and_is_replaced_if_killed(pool):
    decode()
    (process,) = pool._idle
    with pytest.raises(Unreadable):
        decode(stream=b"not a stream")
    decode()
    assert pool._idle == [process]
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    np.testing.assert_array_equal(decode(), tissue())


def test_a_process_ends_when_its_parent_has_gone(pool):
    decode()
    pool._idle[0].stdin.close()
    assert pool._idle[0].wait(60) == 0


def test_a_stream_that_claims_gigabytes():
    size_at = STREAM.index(b"\xff\xf7") + 5
    claim = STREAM[:size_at] + struct.pack(">HH", 60_000, 60_000) + STREAM[size_at + 4 :]
    with pytest.raises(Unreadable):
        decode(stream=claim)
