import os
import re
import socket
from collections import Counter
from pathlib import Path

import av
import numpy as np
import pytest
from support.videos import CROP, counting, encode, frames_of

import lipread
from lipread.errors import MediaError
from lipread.face.clip import read_clip
from lipread.media.decode import Media

SAMPLE = Path(lipread.__file__).parent / "bundled" / "sample.mp4"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", None, "No such file|cannot find"),
        ("empty.mp4", b"", "the file is empty"),
        ("page.mp4", b"<html>Not found</html>" * 99, "not a video"),
        ("notes.txt", b"Some notes\n" * 999, "not a video"),
        ("cues.srt", b"1\n00:00:01,000 --> 00:00:02,000\nhello\n", "no picture or sound"),
        ("cut.mp4", b"\0\0\0\x14ftypisom\0\0\0\0isom\0\0\x10\0mdat" + bytes(999), "index is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_video_is_named_with_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(MediaError, match=f"{name}: .*({cause})"):
        Media(tmp_path / name)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_or_a_folder_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(MediaError, match="not a regular file"):
        Media(tmp_path / "pipe")
    with pytest.raises(MediaError, match="a folder"):
        Media(tmp_path)


PLAYLISTS = {
    "a.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
    "a.ffconcat": "ffconcat version 1.0\nfile {}\n",
    "a.mpd": '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period><AdaptationSet>'
    '<Representation mimeType="video/mp4"><BaseURL>{}</BaseURL></Representation>'
    "</AdaptationSet></Period></MPD>",
}


@pytest.mark.parametrize("disguised", [False, True])
@pytest.mark.parametrize("name", PLAYLISTS)
def test_a_playlist_opens_neither_an_address_nor_another_file(tmp_path, name, disguised):
    encode(tmp_path / "other.ts", counting(5))
    path = tmp_path / ("a.mp4" if disguised else name)
    with socket.create_server(("127.0.0.1", 0)) as server:
        for target in ("other.ts", f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"):
            path.write_text(PLAYLISTS[name].format(target))
            with pytest.raises(MediaError, match="a playlist"):
                Media(path)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_oversized_frames_are_refused_from_the_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W9000 H9000 F25:1 C420\nFRAME\n")
    with pytest.raises(MediaError, match=r"a\.y4m: frames of 9000x9000 .* limit"):
        Media(tmp_path / "a.y4m")


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_cut_file_gives_its_start_and_says_where_it_ends(tmp_path, caplog, name, options):
    noise = np.random.default_rng(0).integers(0, 255, (100, 32, 48, 3), np.uint8)
    path = encode(tmp_path / name, noise, sound=np.zeros((1, 192000)), container_options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = frames_of(path)
    assert len(frames) == pytest.approx(50, abs=4)
    [seconds] = re.findall(rf"{name}: the file breaks off at ([\d.]+) s", caplog.text)
    assert float(seconds) == pytest.approx(len(frames) / 25, abs=0.15)


def test_reading_goes_on_past_damage_and_says_where_it_is(tmp_path, caplog):
    path = encode(tmp_path / "a.mp4", counting(100), options={"g": "10", "bf": "0"})
    with av.open(path) as container:
        packet = list(container.demux())[45]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    assert len(frames_of(path, threads=1)) == 100
    assert caplog.messages == [f"{path}: the file is damaged at 1.8 s; what can be decoded is read"]


def test_a_wild_timestamp_does_not_become_days_of_frames(tmp_path):
    path = encode(tmp_path / "a.mkv", counting(4), times=[0, 0.04, 1e6, 1e6 + 0.04])
    assert len(frames_of(path)) <= 5


def test_a_wild_time_of_showing_does_not_either(tmp_path):
    path = encode(tmp_path / "a.flv", counting(10))
    with av.open(path) as container:
        packet = list(container.demux())[5]
    with path.open("r+b") as file:
        # The three bytes that say how many milliseconds after decoding a frame is shown.
        file.seek(packet.pos + 13)
        file.write((800_000).to_bytes(3))
    assert len(frames_of(path, stop=60)) == 10


def spoil(data, rng):
    data = bytearray(data)
    # Headers and indexes lie at the ends, and are where damage does most.
    place = int(rng.beta(0.3, 0.3) * (len(data) - 1))
    match rng.integers(4):
        case 0:
            del data[place:]
        case 1:
            del data[place : place + rng.integers(1, 2000)]
        case 2:
            data[place : place + 64] = rng.bytes(64)
        case 3:
            for at in (place + rng.integers(-1000, 1000, 8)) % len(data):
                data[at] = rng.integers(256)
    return data


def test_500_spoilt_copies_of_the_sample_each_give_a_result_or_a_clear_error(tmp_path, capfd):
    outcomes, path, data = Counter(), tmp_path / "spoilt.mp4", SAMPLE.read_bytes()
    for seed in range(500):
        path.write_bytes(spoil(data, np.random.default_rng(seed)))
        try:
            # Damage reaches the face models only as odd pixels, so a tenth of the copies is enough for them.
            clip = read_clip(path, CROP, 25, cropped=seed % 10 > 0)
        except MediaError as error:
            assert re.fullmatch(rf"{re.escape(str(path))}: [a-z].+", str(error))
            outcomes["error"] += 1
        else:
            assert clip.audio is None or (
                len(clip.audio) == 640 * len(clip.video) and np.isfinite(clip.audio).all()
            )
            outcomes["result"] += 1
    assert outcomes["result"] > 100 and outcomes["error"] > 50
    assert "Traceback" not in capfd.readouterr().err
