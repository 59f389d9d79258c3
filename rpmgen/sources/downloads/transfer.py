"""Fetches one URL into a partial file, carrying on from what is already there."""

import json
import re
import shutil
import time
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, build_opener

from rpmgen.errors import UserError
from rpmgen.files import write_whole
from rpmgen.progress import progress

TIMEOUT_SECONDS = 30
# The waits between attempts that get no further. One that does get further starts them over.
RETRY_SECONDS = (0.5, 2)
BLOCK_BYTES = 2**20
SPARE_BYTES = 2**24
WORTH_RETRYING = (408, 429, 500, 502, 503, 504)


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
    waits, furthest = list(RETRY_SECONDS), partial.size
    while True:
        try:
            return _attempt(url, partial, size, hash_known)
        except ConnectionError as error:
            if partial.size > furthest:
                waits, furthest = [0, *RETRY_SECONDS], partial.size
            if not waits:
                raise MirrorFailed(error) from None
            time.sleep(waits.pop(0))


def _attempt(url: str, partial: Partial, size: int | None, hash_known: bool) -> None:
    # With no hash to catch a bad join, bytes are added only from the same URL and the same version of its file.
    before = partial.origin
    have = partial.size if hash_known or before.get("url") == url else 0
    if have and have == (size or before.get("size")):
        return
    if size:
        _check_room(partial, size - have)
    with _request(url, have, partial) as response:
        start, total = _span(response)
        block = _read(response)
        if start == 0 and block.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise MirrorFailed("it sent a web page, not the file")
        if size and total not in (None, size):
            raise MirrorFailed(f"its file has {total:,} bytes, not {size:,}")
        total = total or size
        origin = {"url": url, "size": total, "version": response.headers["ETag"] or response.headers["Last-Modified"]}
        if start == 0:
            partial.restart(origin)
        elif start != have or not (hash_known or origin == before):
            partial.discard()
            raise ConnectionError("its file changed during the download")
        _check_room(partial, (total or start) - start)
        with partial.path.open("ab") as file, progress(f"Downloading {partial.path.stem}", total, "B", start) as bar:
            while block:
                file.write(block)
                file.flush()
                bar.update(len(block))
                if total and file.tell() > total:
                    raise MirrorFailed(f"it sent more than {total:,} bytes")
                block = _read(response)
    if total and partial.size < total:
        raise ConnectionError(f"the connection closed after {partial.size:,} of {total:,} bytes")


def _request(url: str, start: int, partial: Partial) -> HTTPResponse:
    headers = {"User-Agent": "rpmgen"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        return build_opener().open(Request(url, headers=headers), timeout=TIMEOUT_SECONDS)
    except HTTPError as error:
        error.close()
        if error.code == 416:  # What we hold is no part of its file.
            partial.discard()
        failure = ConnectionError if error.code in (416, *WORTH_RETRYING) else MirrorFailed
        raise failure(f"HTTP {error.code} {str(error.reason).partition(chr(10))[0]}") from None
    except ValueError as error:
        raise MirrorFailed(error) from None
    except (OSError, HTTPException) as error:
        raise ConnectionError(str(getattr(error, "reason", error))) from None


def _read(response: HTTPResponse) -> bytes:
    """Keeps the network's failures, which are retried, apart from the disk's."""
    try:
        return response.read1(BLOCK_BYTES)
    except (OSError, HTTPException) as error:
        raise ConnectionError(str(error)) from None


def _span(response: HTTPResponse) -> tuple[int, int | None]:
    """Where the body starts in the file, and the file's size. A server may ignore Range and send it all."""
    if response.status != 206:
        return 0, response.length
    match = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
    if not match:
        raise MirrorFailed("it sent part of the file without saying which")
    return int(match[1]), None if match[2] == "*" else int(match[2])


def _check_room(partial: Partial, needed: int) -> None:
    free = shutil.disk_usage(partial.path.parent).free
    if free < needed + SPARE_BYTES:
        raise UserError(
            f"The download needs {(needed + SPARE_BYTES) / 1e6:,.0f} MB, and {partial.path.parent} has "
            f"{free / 1e6:,.0f} MB free. Free some space, or choose another --data-dir."
        )
