"""Fetches one URL into a partial file, carrying on from what is already there.

A `ConnectionError` is worth another attempt at the same URL; a `MirrorFailed` is not.
"""

import json
import re
import shutil
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path

import httpx
from httpx import codes

from rpmgen.errors import UserError
from rpmgen.files import write_whole
from rpmgen.progress import progress

TIMEOUT_SECONDS = 30
# The waits between attempts that get no further. One that does get further starts them over.
RETRY_SECONDS = (0.5, 2)
SPARE_BYTES = 2**24
WORTH_RETRYING = (
    codes.REQUEST_TIMEOUT,
    codes.TOO_MANY_REQUESTS,
    codes.INTERNAL_SERVER_ERROR,
    codes.BAD_GATEWAY,
    codes.SERVICE_UNAVAILABLE,
    codes.GATEWAY_TIMEOUT,
)
BYTE_ORDER_MARK_AND_SPACE = b"\xef\xbb\xbf \t\r\n"


class MirrorFailed(Exception):
    """This URL will not give the file; another may."""


class Partial:
    """An unfinished download, with a note of where its bytes came from."""

    def __init__(self, destination: Path) -> None:
        self.path = destination.with_name(destination.name + ".part")
        self._note = destination.with_name(destination.name + ".part.json")

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    @property
    def origin(self) -> dict[str, str | int | None]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads(self._note.read_bytes()))
        return {}

    def restart(self, origin: dict[str, str | int | None]) -> None:
        self.discard()
        write_whole(self._note, json.dumps(origin).encode())

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._note.unlink(missing_ok=True)


def transfer(url: str, partial: Partial, size: int | None, hash_known: bool) -> None:
    """Complete `partial`. A `size`, where known, is insisted on."""
    waits = list(RETRY_SECONDS)
    furthest = partial.size
    while True:
        try:
            return _attempt(url, partial, size, hash_known)
        except ConnectionError as error:
            if partial.size > furthest:
                furthest = partial.size
                waits = [0, *RETRY_SECONDS]
            if not waits:
                raise MirrorFailed(error) from None
            time.sleep(waits.pop(0))


def _attempt(url: str, partial: Partial, size: int | None, hash_known: bool) -> None:
    # With no hash to catch a bad join, bytes are added only from the same URL and the same version of its file.
    earlier_origin = partial.origin
    kept = partial.size if hash_known or earlier_origin.get("url") == url else 0
    if kept and kept == (size or earlier_origin.get("size")):
        return
    if size:
        _require_room(partial, size - kept)

    with _get(url, kept) as response:
        _require_success(response, partial)
        start, total = _span(response)
        blocks = response.iter_raw()
        first_block = next(blocks, b"")
        if start == 0 and first_block.lstrip(BYTE_ORDER_MARK_AND_SPACE).startswith(b"<"):
            raise MirrorFailed("it sent a web page, not the file")
        if size and total not in (None, size):
            raise MirrorFailed(f"its file has {total:,} bytes, not {size:,}")

        total = total or size
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        origin = {"url": url, "size": total, "version": version}
        if start == 0:
            partial.restart(origin)
        elif start != kept or not (hash_known or origin == earlier_origin):
            partial.discard()
            raise ConnectionError("its file changed during the download")
        _append(partial, chain([first_block], blocks), total)


@contextmanager
def _get(url: str, start: int) -> Iterator[httpx.Response]:
    """The response from byte `start` on. The network's failures, also while its body is read, are sorted here."""
    # A range counts the file's own bytes, so the server must not compress them.
    headers = {"User-Agent": "rpmgen", "Accept-Encoding": "identity"}
    if start:
        headers["Range"] = f"bytes={start}-"
    try:
        client = httpx.Client(verify=_trusted_certificates(), timeout=TIMEOUT_SECONDS, follow_redirects=True)
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        raise MirrorFailed(f"a proxy or certificate setting in the environment cannot be used: {error}") from None
    try:
        with client, client.stream("GET", url, headers=headers) as response:
            yield response
    except httpx.TransportError as error:
        raise ConnectionError(str(error)) from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise MirrorFailed(error) from None


@cache
def _trusted_certificates() -> ssl.SSLContext:
    """httpx's own bundle, and the system's, which is where an institution installs its proxy's certificate."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _require_success(response: httpx.Response, partial: Partial) -> None:
    if response.is_success:
        return
    status = f"HTTP {response.status_code} {response.reason_phrase}"
    if response.status_code == codes.REQUESTED_RANGE_NOT_SATISFIABLE:  # What we hold is no part of its file.
        partial.discard()
        raise ConnectionError(status)
    if response.status_code in WORTH_RETRYING:
        raise ConnectionError(status)
    raise MirrorFailed(status)


def _span(response: httpx.Response) -> tuple[int, int | None]:
    """Where the body starts in the file, and the file's size. A server may ignore Range and send it all."""
    if response.status_code != codes.PARTIAL_CONTENT:
        length = response.headers.get("Content-Length")
        return 0, int(length) if length else None
    match = re.fullmatch(r"bytes (?P<start>\d+)-\d+/(?:(?P<size>\d+)|\*)", response.headers.get("Content-Range", ""))
    if not match:
        raise MirrorFailed("it sent part of the file without saying which")
    return int(match["start"]), int(match["size"]) if match["size"] else None


def _append(partial: Partial, blocks: Iterable[bytes], total: int | None) -> None:
    start = partial.size
    _require_room(partial, total - start if total else 0)
    with partial.path.open("ab") as file, progress(f"Downloading {partial.path.stem}", total, "B", start) as bar:
        for block in blocks:
            file.write(block)
            file.flush()
            bar.update(len(block))
            if total and file.tell() > total:
                raise MirrorFailed(f"it sent more than {total:,} bytes")
    if total and partial.size < total:
        raise ConnectionError(f"the connection closed after {partial.size:,} of {total:,} bytes")


def _require_room(partial: Partial, needed: int) -> None:
    free = shutil.disk_usage(partial.path.parent).free
    if free < needed + SPARE_BYTES:
        raise UserError(
            f"The download needs {(needed + SPARE_BYTES) / 1e6:,.0f} MB, and {partial.path.parent} has "
            f"{free / 1e6:,.0f} MB free. Free some space, or choose another `data_dir=`."
        )
