import hashlib
import io
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rpmgen.errors import UserError
from rpmgen.sources import download, open_source
from rpmgen.sources.downloads import transfer
from tests.sources.helpers import IMAGES, panels, write_catalog
from tests.sources.server import Server


def as_npz(images):
    content = io.BytesIO()
    np.savez(content, images=images)
    return content.getvalue()


CONTENT = as_npz(IMAGES)
KNOWN = {"sha256": hashlib.sha256(CONTENT).hexdigest(), "bytes": len(CONTENT)}
known_or_not = pytest.mark.parametrize("facts", [KNOWN, {}], ids=["known", "unknown"])


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(transfer, "RETRY_SECONDS", (0, 0))
    with Server(CONTENT) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    def fetch(*mirrors, **facts):
        catalog = write_catalog(tmp_path, urls=[server.url(fault) for fault in mirrors or ["fine"]], **facts)
        return download("mine", catalog=catalog).read_bytes()

    return fetch


def break_off(server, fetch, facts):
    server.script = ["cut", "404"]
    with pytest.raises(UserError, match="The 600 bytes so far are kept"):
        fetch(**facts)
    server.starts.clear()


@pytest.mark.parametrize(("facts", "status"), [(KNOWN, "verified"), ({}, "unverified")])
def test_opening_downloads_once(server, tmp_path, facts, status):
    catalog = write_catalog(tmp_path, urls=[server.url()], **facts)
    for _ in range(2):
        source = open_source("mine", catalog=catalog)
        assert (source.provenance.status, source.provenance.sha256) == (status, KNOWN["sha256"])
        assert np.array_equal(panels(source), IMAGES)
    assert server.starts == [0]


@known_or_not
@pytest.mark.parametrize(
    ("script", "starts"),
    [
        (["redirect"], [0, 0]),
        (["503", "429"], [0, 0, 0]),
        (["cut"] * 4, [0, 600, 1200, 1800, 2400]),
        (["cut", "redirect"], [0, 600, 600]),
        (["cut", "rangeless"], [0, 600]),
        (["cut", "416"], [0, 600, 0]),
        (["stall"], [0, 600]),
        (["unsized"], [0]),
    ],
)
def test_a_bad_connection_still_gives_the_file(server, fetch, monkeypatch, facts, script, starts):
    if "stall" in script:
        monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.5)
    server.script = list(script)
    assert fetch(**facts) == CONTENT
    assert server.starts == starts


@known_or_not
@pytest.mark.parametrize("fault", ["404", "500", "html", "json", "loop", "cut+rangeless", "cut+rangeless+unsized"])
def test_the_next_mirror_is_tried(server, fetch, data_dir, facts, fault):
    with pytest.raises(UserError, match=r"(?s)http://127.*--file PATH"):
        fetch(fault, **facts)
    assert not list(data_dir.glob("*.npz"))
    assert fetch(fault, "fine", **facts) == CONTENT


def test_the_environments_proxy_is_used_or_its_fault_is_named(server, fetch, monkeypatch):
    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", f"gopher://127.0.0.1:{server.server_port}")
    with pytest.raises(UserError, match="proxy or certificate setting"):
        fetch()
    with Server(CONTENT) as proxy:
        proxy.script = ["fine"]
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        assert fetch() == CONTENT
    assert (server.starts, proxy.starts) == ([], [0])


def test_wrong_bytes_never_take_the_files_name(fetch, data_dir):
    with pytest.raises(UserError, match=f"not {KNOWN['sha256']}"):
        fetch("garbled", **KNOWN)
    assert not [*data_dir.glob("*.npz"), *data_dir.glob("*.part")]
    assert fetch("garbled", "fine", **KNOWN) == CONTENT


@known_or_not
def test_a_rerun_fetches_only_the_rest_even_after_an_error_page(server, fetch, facts):
    break_off(server, fetch, facts)
    server.script = ["html"]
    with pytest.raises(UserError, match="web page"):
        fetch(**facts)
    assert fetch(**facts) == CONTENT
    assert server.starts == [600, 600]


def test_a_spoilt_start_is_fetched_again(server, fetch):
    server.script = ["cut+garbled", "404"]
    with pytest.raises(UserError):
        fetch(**KNOWN)
    assert fetch(**KNOWN) == CONTENT
    assert server.starts == [0, 600, 600, 0]


def test_two_versions_of_a_file_are_never_joined(server, fetch):
    break_off(server, fetch, {})
    server.content, server.version = as_npz(~IMAGES), '"2"'
    assert fetch() == server.content


def test_a_damaged_download_is_noticed_later(fetch, data_dir):
    fetch(**KNOWN)
    (path,) = data_dir.glob("*.npz")
    path.write_bytes(CONTENT[:-1])
    with pytest.raises(UserError, match="Delete it"):
        fetch(**KNOWN)


@known_or_not
def test_free_space_is_checked_first(server, fetch, monkeypatch, data_dir, facts):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match="another `data_dir=`"):
        fetch(**facts)
    assert not list(data_dir.glob("*.part"))
    assert len(server.starts) == (0 if facts else 1)


def test_two_commands_share_one_download(server, tmp_path, caplog):
    caplog.set_level("INFO", "rpmgen")
    catalog, server.script = write_catalog(tmp_path, urls=[server.url()]), ["stall"]
    with ThreadPoolExecutor(2) as pool:
        paths = [pool.submit(download, "mine", catalog=catalog) for _ in range(2)]
        wait_until(lambda: "Waiting for another command" in caplog.text)
        server.release.set()
    assert [path.result().read_bytes() for path in paths] == [CONTENT, CONTENT]
    assert server.starts == [0]


def test_a_killed_download_carries_on(server, rpmgen, tmp_path):
    folder, server.script = tmp_path / "déjà vu", ["stall"]
    arguments = ["download", "mine", "--catalog", write_catalog(tmp_path, urls=[server.url()]), "--data-dir", folder]
    with subprocess.Popen([Path(sys.executable).with_name("rpmgen"), *arguments]) as process:
        try:
            wait_until(lambda: any(path.stat().st_size for path in folder.glob("*.part")))
        finally:
            process.kill()
    assert Path(rpmgen(*arguments).strip()).read_bytes() == CONTENT
    assert server.starts == [0, 600]


@pytest.mark.parametrize("name", ["sprites", "modified-sprites", "pgm-style"])
def test_drawn_datasets_have_no_download(rpmgen, name):
    assert "drawn locally" in rpmgen.fails("download", name)


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
