"""Fetch a file of the LIBSVM collection into the cache: locked, retried, verified and atomic."""

import logging
import re
import shutil
import ssl
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import filelock
import pooch
import requests
from tqdm import tqdm

from stochopt_bench import locations
from stochopt_bench.data.catalogue import RemoteFile
from stochopt_bench.errors import InputError

RETRIES = 2
TIMEOUT = 20  # seconds without a byte


def fetch(file: RemoteFile, verify: Callable[[Path], object]) -> Path:
    """Put the file in the cache. `verify` raises InputError for a bad copy."""
    try:
        file.cache_path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{file.cache_path}.lock"):
            if not _is_sound(file.cache_path, verify):  # another process may have just fetched it
                _download(file, verify)
    except OSError as error:
        raise InputError(
            f"{file.name} cannot be saved in {file.cache_path.parent}: {error.strerror}. "
            "Set STOCHOPT_BENCH_CACHE to a folder that is writable and has room."
        ) from None
    return file.cache_path


def _is_sound(path: Path, verify: Callable[[Path], object]) -> bool:
    try:
        verify(path)
    except InputError:
        return False
    return True


def _download(file: RemoteFile, verify: Callable[[Path], object]) -> None:
    def downloader(address: str, output: str, _: object) -> None:
        _transfer(address, output)
        # Inside the attempt, so that a bad reply is retried and never kept.
        verify(Path(output))

    pooch.get_logger().setLevel(logging.WARNING)  # its lines name our scratch folder
    with tempfile.TemporaryDirectory(dir=file.cache_path.parent) as scratch:
        source = pooch.create(
            scratch,
            "",
            registry={file.name: None},
            urls={file.name: file.address},
            retry_if_failed=RETRIES,
        )
        try:
            draft = Path(source.fetch(file.name, downloader=downloader))
        except (OSError, ValueError) as error:  # the errors of requests are OSErrors
            raise InputError(
                f"{file.name} could not be downloaded ({_cause(error)}). Fetch {file.address} "
                f"yourself and save it as {file.cache_path}, or in a folder that "
                "STOCHOPT_BENCH_DATA names. STOCHOPT_BENCH_MIRROR sets another address."
            ) from None
        seen = f"{pooch.file_hash(str(draft))}  {file.name}\n"
        Path(f"{file.cache_path}.sha256").write_text(seen, "utf-8")
        draft.replace(file.cache_path)


class _Adapter(requests.adapters.HTTPAdapter):
    """Verifies the chain and the host name, as Python did before 3.13.

    Since then it also insists on the letter of RFC 5280, and so rejects some trusted roots, such
    as TWCA's, for lacking a Subject Key Identifier.
    """

    def build_connection_pool_key_attributes(self, *arguments: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*arguments)
        pool["ssl_context"] = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # requests adds the roots
        return host, pool


def _transfer(address: str, output: str) -> None:
    if (parts := urlparse(address)).scheme == "file":
        shutil.copyfile(url2pathname(parts.path), output)
        return
    print(f"Downloading {address}", file=sys.stderr)
    with requests.Session() as session, Path(output).open("wb") as file:
        session.mount("https://", _Adapter())
        reply = session.get(address, stream=True, timeout=TIMEOUT)
        reply.raise_for_status()
        size = int(reply.headers.get("Content-Length", 0)) or None
        with tqdm(total=size, unit="B", unit_scale=True, disable=None) as progress:
            for block in reply.iter_content(1 << 16):
                progress.update(file.write(block))


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the reply was cut short"
    if isinstance(error, requests.exceptions.SSLError):
        reason = re.search(r"\[SSL[^]]*\] (.*?)\.? \(_ssl", str(error))  # OpenSSL's own words
        return f"the secure connection failed: {reason[1] if reason else error}"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return f"no connection to {urlparse(locations.base_address()).hostname}"
    return (getattr(error, "strerror", None) or str(error)).rstrip(".")
