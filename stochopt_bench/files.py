"""Atomic writes, and checksums of the files that we wrote, so that no others are ever replaced.

The checksums must survive a copy of their folder. So they are in no hidden file, they ignore the
style of line endings, and each list has a name of its own, which another folder's cannot replace.
"""

import hashlib
import json
import logging
import os
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from stochopt_bench.errors import InputError

REPORT_PAGE = "report.html"
_SUBFOLDERS = ("figures", "tables")
_OUR_TITLE = " · stochopt-bench</title>"

# A file's name within its folder, and the digests of the contents that we may have given it.
Checksums = Mapping[str, list[str]]

_log = logging.getLogger(__name__)


def write_atomically(path: Path, data: bytes) -> None:
    """Write `path` whole or not at all, making its folder if needed."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    with explained("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def publish(folder: Path, files: Mapping[str, bytes], owner: str = "report") -> None:
    """Write a command's outputs, and delete its earlier ones.

    A foreign or edited file in the way is refused before anything changes.

    Args:
        folder: Where they go.
        files: The content of each, by its path within the folder.
        owner: The command, such as "report" or "claims".
    """
    lists = _checksum_lists(folder, owner)
    earlier, unlisted = _joined(lists.values()), _unlisted_report(folder)
    _refuse_foreign(folder, files.keys() - unlisted, earlier)
    _set_aside(folder, unlisted)
    if files:  # listed first, so that an interruption disowns nothing
        lists.pop(_write_checksums(folder, owner, files), None)
    for name, data in files.items():
        write_atomically(folder / name, data)
    outdated = [name for name in earlier.keys() - files.keys() if _is_ours(folder, name, earlier)]
    for path in [*(folder / name for name in outdated), *lists]:
        with explained("remove", path):
            path.unlink(missing_ok=True)


def check_report_folder(folder: Path, page: str = REPORT_PAGE, owner: str = "report") -> None:
    """Refuse, before any work, a folder that cannot be written or has a foreign file in the way."""
    for wanted in (folder, *(folder / name for name in (*_SUBFOLDERS, "checksums"))):
        with explained("write to", wanted):
            nearest = next(path for path in (wanted, *wanted.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, not a folder. Choose another output folder.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write to {nearest}: it is read-only. Choose another folder.")
    checksums = _joined(_checksum_lists(folder, owner).values())
    _refuse_foreign(folder, {page, *checksums} - _unlisted_report(folder), checksums)


def discard_report(folder: Path) -> None:
    """Delete a report that no longer describes the folder's results. Edited files stay."""
    publish(folder, {})


@contextmanager
def explained(action: str, path: Path) -> Iterator[None]:
    """Turns a failure of the file system into the message "Cannot ACTION PATH: why"."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot {action} {path}: {error.strerror or error}.") from error


def digest(data: bytes) -> str:
    """A checksum that is the same with Windows and Unix line endings."""
    # A pattern that begins with a plain character is found many times faster than "\r+\n".
    return hashlib.sha256(re.sub(rb"\r\r*\n", b"\n", data)).hexdigest()


def _refuse_foreign(folder: Path, names: Iterable[str], checksums: Checksums) -> None:
    for name in sorted(names):
        if os.path.lexists(folder / name) and not _is_ours(folder, name, checksums):
            cause = "has been edited" if name in checksums else "was not written by stochopt-bench"
            raise InputError(
                f"{folder / name} {cause}, so it will not be overwritten. "
                "Move it away or choose another output folder."
            )


def _is_ours(folder: Path, name: str, checksums: Checksums) -> bool:
    path = folder / name
    with explained("read", path):
        if name not in checksums or not path.is_file():
            return False
        content = path.read_bytes()
    # Format 1 listed the checksum of the exact bytes.
    return any(
        each in checksums[name] for each in (digest(content), hashlib.sha256(content).hexdigest())
    )


def _checksum_lists(folder: Path, owner: str) -> dict[Path, Checksums]:
    """A damaged list owns nothing, and no list reaches outside its folder."""
    lists: dict[Path, Checksums] = {}
    current = folder.glob(f"checksums/{owner}-{'[0-9a-f]' * 16}.json")
    for path in (*current, *folder.glob(f".stochopt-bench-{owner}.json")):  # that of format 1
        with suppress(OSError, ValueError, AttributeError):
            lists[path] = {
                name: digests
                for name, digests in json.loads(path.read_bytes()).items()
                if isinstance(digests, list) and _stays_inside(Path(name))
            }
    return lists


def _stays_inside(path: Path) -> bool:
    return not path.anchor and ".." not in path.parts


def _joined(lists: Iterable[Checksums]) -> Checksums:
    joined: dict[str, list[str]] = defaultdict(list)
    for each in lists:
        for name, digests in each.items():
            joined[name] += digests
    return dict(joined)


def _write_checksums(folder: Path, owner: str, files: Mapping[str, bytes]) -> Path:
    content = json.dumps({name: [digest(data)] for name, data in files.items()}).encode()
    path = folder / "checksums" / f"{owner}-{digest(content)[:16]}.json"
    write_atomically(path, content)
    return path


def _unlisted_report(folder: Path) -> set[str]:
    """Our page and the files that it names, if they were copied here without their checksums."""
    if not (folder / REPORT_PAGE).is_file():
        return set()
    if REPORT_PAGE in _joined(_checksum_lists(folder, "*").values()):
        return set()
    with explained("read", folder / REPORT_PAGE):
        page = (folder / REPORT_PAGE).read_text("utf-8", errors="replace")
    if _OUR_TITLE not in page:
        return set()
    exports = (path for name in _SUBFOLDERS for path in folder.glob(f"{name}/*.*"))
    # A page about one problem does not name its summary table.
    named = [path for path in exports if f"{path.stem}." in page or path.stem == "summary"]
    return {REPORT_PAGE, *(path.relative_to(folder).as_posix() for path in named)}


def _set_aside(folder: Path, names: set[str]) -> None:
    """Nothing shows whether these files were edited, so they are neither trusted nor lost."""
    if not names:
        return
    aside = folder / f"earlier-report-{uuid.uuid4().hex[:6]}"
    for name in sorted(names, key=lambda each: each == REPORT_PAGE):  # the page goes last
        with explained("move", folder / name):
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).rename(aside / name)
    _log.warning("The earlier report came without its checksums, so it is kept in %s.", aside)
