"""Downloads, conversion and the cache, against a server of our own on loopback."""

import hashlib
import json
import os
import pickle
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub import close_session, constants, get_session
from support.checkpoints import write_release

from lipread.cli import parallel
from lipread.cli.reading import TranscriptionRequest
from lipread.errors import LipreadError, ModelError
from lipread.models.importers import convert
from lipread.zoo import releases
from lipread.zoo.downloads import Download, fetch
from lipread.zoo.loading import load, load_model
from lipread.zoo.locating import find_model

COMMIT = "c0ffee" * 6 + "abcd"


class Hub(BaseHTTPRequestHandler):
    """As much of the Hugging Face Hub as downloading takes."""

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body = self.answer()
        if self.server.cut_after is not None and self.path.endswith(".pth"):
            body, self.server.cut_after = body[: self.server.cut_after], None
        self.wfile.write(body)

    def answer(self):
        path, files = self.path.partition("?")[0], self.server.files
        self.server.requests.append((path, self.headers["Range"]))
        self.server.logins.append(self.headers["Authorization"])
        status, headers, body = 200, {"X-Repo-Commit": COMMIT}, b""
        if "/us/model" not in path:
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        elif "/tree/" in path:
            listing = [
                {"type": "file", "path": name, "size": len(files[name]), "oid": name} for name in files
            ]
            body = json.dumps(listing).encode()
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "us/model", "sha": COMMIT, "siblings": siblings}).encode()
        elif (name := path.rpartition("/")[2]) in files:
            body = files[name]
            headers["ETag"] = hashlib.sha256(body).hexdigest()
            if self.headers["Range"] and self.server.resumes:
                status, body = 206, body[int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) :]
        else:
            status, headers["X-Error-Code"] = 404, "EntryNotFound"
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(autouse=True)
def server(files, tmp_path, monkeypatch):
    """Every name and pin leads here, and the caches are empty."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files = {path.name: path.read_bytes() for path in files.iterdir()}
    server.requests, server.cut_after, server.resumes = [], None, True
    server.logins = []
    url = server.url = f"http://127.0.0.1:{server.server_port}"

    def pin(name, served=None):
        body = server.files[served or name]
        return Download(
            name, f"/us/model/resolve/{COMMIT}/{served or name}", len(body), hashlib.sha256(body).hexdigest()
        )

    model, lm = (releases.releases_of(kind)["auto-avsr"] for kind in ("model", "lm"))
    pinned = [
        replace(model, downloads=(pin("tokens.txt"), pin("model.json"), pin("model.pth"))),
        replace(lm, downloads=(pin("tokens.txt"), pin("model.pth", "lm.pth"))),
    ]
    monkeypatch.setattr(releases, "RELEASES", pinned)
    # The library reads HF_ENDPOINT once, into these two. The hook stops a request that goes elsewhere.
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)

    def stay_here(request):
        if not str(request.url).startswith(url + "/"):
            pytest.fail(f"a request for {request.url}")

    monkeypatch.setenv("LIPREAD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_ENDPOINT", url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    close_session()
    get_session().event_hooks["request"].append(stay_here)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    close_session()
    server.shutdown()
    server.server_close()


def cached(tmp_path):
    return [path for path in (tmp_path / "cache").iterdir() if path.suffix != ".lock"]


def test_a_release_is_announced_downloaded_converted_and_cached(server, cli, tmp_path, monkeypatch):
    assert cli("models").out.count("not cached") == 2
    told = []
    monkeypatch.setattr(
        releases.logger, "info", lambda text, *rest: told.append((text % rest, len(server.requests)))
    )
    assert load_model("auto-avsr", lm_weight=0).info.name == "auto-avsr"
    notice, requests_so_far = told[0]
    assert requests_so_far == 1 and "downloading" not in told[1][0]
    assert all(words in notice for words in (" MB", "third party", "non-commercial"))
    assert len(server.requests) == 3
    assert cached(tmp_path) == [releases.RELEASES[0].folder]

    listing = " ".join(cli("models").out.split())
    assert "--model auto-avsr cached" in listing
    assert "--lm auto-avsr not cached" in listing
    assert all(words in listing for words in ("not yet on the released files", "authors'", "not calibrated"))

    assert load_model("auto-avsr").options.lm == "auto-avsr"
    assert len(server.requests) == 5
    monkeypatch.setitem(sys.modules, convert.__name__, None)
    load_model("auto-avsr", lm="auto-avsr")
    assert len(server.requests) == 5


def test_a_missing_extra_is_reported_before_any_download(server, monkeypatch):
    monkeypatch.setitem(sys.modules, convert.__name__, None)
    with pytest.raises(LipreadError, match=r"converting auto-avsr.*\[train\]"):
        find_model("auto-avsr")
    assert not server.requests


@pytest.mark.parametrize(
    "change", [lambda body: body[:-1] + b"?", lambda body: body * 2, lambda body: b"Log in"]
)
def test_other_bytes_than_the_pinned_ones_are_discarded(server, tmp_path, change):
    body, download = server.files["model.pth"], releases.RELEASES[0].downloads[-1]
    server.files["model.pth"] = change(body)
    with pytest.raises(ModelError, match="pinned SHA-256"):
        find_model("auto-avsr")
    assert not list((tmp_path / "cache").rglob("model.pth"))
    server.files["model.pth"] = body
    assert fetch(download, cached(tmp_path)[0]).read_bytes() == body


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_is_resumed(server, tmp_path, resumes):
    server.cut_after, server.resumes, download = 1000, resumes, releases.RELEASES[0].downloads[-1]
    with pytest.raises(ModelError, match="again to resume"):
        fetch(download, tmp_path)
    assert fetch(download, tmp_path).read_bytes() == server.files["model.pth"]
    assert server.requests[-1][1] == "bytes=1000-"


def test_a_file_that_has_gone_is_named(server):
    del server.files["model.json"]
    with pytest.raises(ModelError, match=r"model\.json: the server answered 404.*lipread import"):
        find_model("auto-avsr")


def test_the_token_goes_to_the_mirror_and_not_to_other_addresses(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", False)
    download = releases.RELEASES[0].downloads[0]
    fetch(download, tmp_path / "mirror")
    fetch(replace(download, url=server.url + download.url), tmp_path / "other")
    assert server.logins == ["Bearer hf_made_up", None]


@pytest.mark.parametrize("name", ["auto-avsr", "hf:us/model"])
@pytest.mark.parametrize(("scheme", "cause"), [("socks5", "pip install socksio"), ("gopher", "proxy")])
def test_a_proxy_that_cannot_be_used_gets_one_line(server, monkeypatch, name, scheme, cause):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("all_proxy", server.url.replace("http", scheme))
    close_session()
    with pytest.raises(ModelError, match=cause):
        load(name)


def test_offline_mode_is_respected(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="offline mode"):
        find_model("auto-avsr")
    assert not server.requests


INSTALL = """
import os, pickle, sys
from lipread.zoo import releases
from lipread.models.export import folder as export
if sys.argv[1] == "die":
    export.save_weights = lambda *_, **options: os._exit(9)
print(releases.install(pickle.load(sys.stdin.buffer)))
"""


def test_two_processes_at_once_recover_from_one_that_died_while_converting(server, tmp_path):
    release = releases.RELEASES[0]
    (tmp_path / "release").write_bytes(pickle.dumps(release))

    def start(mode):
        with (tmp_path / "release").open("rb") as pins:
            return subprocess.Popen(
                [sys.executable, "-c", INSTALL, mode],
                stdin=pins,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | {"HF_HUB_OFFLINE": "0"},
            )

    with start("die") as process:
        assert process.wait() == 9
    assert not release.folder.exists()
    assert [each.communicate()[0].strip() for each in [start("live"), start("live")]] == [
        str(release.folder)
    ] * 2
    assert len(server.requests) == 3
    assert cached(tmp_path) == [release.folder]
    assert load_model("auto-avsr", lm_weight=0).info.head == "attention"


def test_our_folders_load_from_a_repository(server, files, tmp_path, monkeypatch):
    with pytest.raises(ModelError, match="not a lipread folder"):
        find_model("hf:us/model")
    assert not any(path.endswith(".pth") for path, _ in server.requests)
    with pytest.raises(ModelError, match="not on Hugging Face"):
        find_model("hf:them/model")

    convert.import_checkpoint(files / "model.pth", tmp_path / "ours", tokens=files / "tokens.txt")
    server.files = {path.name: path.read_bytes() for path in (tmp_path / "ours").iterdir()}
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "fresh"))
    assert load("hf:us/model").recogniser.spec.name == "ours"
    assert not any(path.endswith(".safetensors") for path, _ in server.requests)
    assert (find_model("hf:us/model@v1") / "model.safetensors").is_file()

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load("hf:us/model").recogniser.spec.name == "ours"
    with pytest.raises(ModelError, match="cannot be reached"):
        load("hf:us/other")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"name": "auto_avsr"}, r"did you mean auto-avsr\?"),
        ({"name": "us/model"}, "written hf:us/model"),
        ({"name": "./runs/missing"}, "the names are .*auto-avsr"),
        ({"name": ""}, "no such model"),
        ({"name": __file__}, "lipread import"),
        ({"name": "hf:a/b/c"}, "owner/name"),
        ({"name": "auto-avsr", "lm": "auto-avrs"}, r"no such language model.*did you mean auto-avsr\?"),
        ({"name": "auto-avsr", "device": "gpu"}, "use cpu, cuda"),
        ({"name": "auto-avsr", "threads": 0}, "at least 1"),
        ({"name": "auto-avsr", "beam_size": 0}, "beam size"),
    ],
)
def test_a_mistake_gets_advice_and_never_reaches_the_network(server, options, advice):
    with pytest.raises(LipreadError, match=advice):
        load(**options)
    assert not server.requests


def test_a_download_can_be_watched_and_stopped():
    release, seen = releases.releases_of("model")["auto-avsr"], []

    def watch(name, done, size):
        seen.append((name, done, size))
        if done == size:
            raise InterruptedError

    with releases.watching_downloads(watch), pytest.raises(InterruptedError):
        releases.install(release)
    assert len(seen) >= len(release.downloads)
    assert seen == sorted(seen)
    assert (seen[-1], release.folder.exists()) == (("auto-avsr", release.size, release.size), False)


def test_ctrl_c_stops_a_download_that_began_in_a_reading_thread(server):
    meter = parallel._Meter(1, lambda done, total: None)
    meter.cancelled = True
    with pytest.raises(parallel._Cancelled):
        parallel._read_metered(
            TranscriptionRequest("auto-avsr"),
            lambda *_: find_model("auto-avsr"),
            None,
            meter,
            (0, Path(__file__)),
        )
    assert len(server.requests) == 1
