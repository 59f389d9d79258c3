"""Contacts the publishers, so it is off by default. Run it with `pytest -m network`."""

import httpx
import pytest

from rpmgen.sources import open_source
from rpmgen.sources.catalog import load_catalog

pytestmark = pytest.mark.network


@pytest.mark.parametrize(("url", "size"), [(url, e.bytes) for e in load_catalog().values() for url in e.urls])
def test_each_url_serves_a_file_of_the_right_kind_and_size(url, size):
    headers = {"User-Agent": "rpmgen", "Accept-Encoding": "identity"}
    with httpx.stream("GET", url, headers=headers, timeout=60, follow_redirects=True) as response:
        assert size in (None, int(response.headers["Content-Length"]))
        assert next(response.iter_raw(4)) == (b"\x89HDF" if url.endswith(".h5") else b"PK\x03\x04")


@pytest.mark.parametrize("name", ["dsprites", "shapes3d"])
def test_the_small_files_download_and_open(name):
    assert open_source(name).provenance.status == "verified"
