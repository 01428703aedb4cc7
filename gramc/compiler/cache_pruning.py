"""Keeping the cache within its limit. Only a process that writes to it does any of this.

Any file may go at any time: a running process keeps what it has loaded, and makes the rest again.
"""

import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from gramc.compiler.cache_folder import is_private
from gramc.errors import ToolchainError

_DAY = 24 * 60 * 60
_UNUSED_DAYS = 90
_DEFAULT_MEGABYTES = 4000
_TALLY_UNIT = 4096
# $GRAMC_CACHE may name a folder that has other things in it.
_FOLDER = re.compile(r"kernels-[0-9a-f]{24}")
_FILE = re.compile(r"\w+\.(c|pickle|py|so)")


def size_limit() -> float:
    """Return the limit in bytes."""
    text = os.environ.get("GRAMC_CACHE_MB") or _DEFAULT_MEGABYTES
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e6
    raise ToolchainError(f"$GRAMC_CACHE_MB must be a number of megabytes above 0, not {text!r}")


def note_growth(folder: Path, size: int, limit: float) -> None:
    """Prune if the folder is new, was last pruned a day ago, or has grown by a tenth of the limit.

    All processes append to a tally, whose length stands for the growth.
    """
    tally, stamp = folder / "growth", folder / "pruned"
    with suppress(OSError):
        with open(tally, "ab") as file:
            file.write(b"." * -(-size // _TALLY_UNIT))
            grown = file.tell() * _TALLY_UNIT
        if grown > limit / 10 or not stamp.exists() or stamp.stat().st_mtime < time.time() - _DAY:
            stamp.touch()
            tally.unlink()
            prune(folder, limit * 0.9)


def prune(current: Path, size: float) -> None:
    """Cut down a folder, and those of other versions beside it, the least recently used first."""
    now, files = time.time(), []
    folders = [x for x in current.parent.iterdir() if _FOLDER.fullmatch(x.name)]
    for folder in folders:
        with suppress(OSError):
            files += _tidy(folder, now)
    for used, length, path in sorted(files, reverse=True):
        size -= length
        # Libraries are small, and one that is in use over NFS must not lose its file.
        spared = path.endswith(".so") and used > now - 2 * _DAY
        if (size < 0 and not spared) or used < now - _UNUSED_DAYS * _DAY:
            with suppress(OSError):
                os.unlink(path)
    for folder in set(folders) - {current}:
        with suppress(OSError):
            _remove_if_empty(folder, now)


def _tidy(folder: Path, now: float) -> list[tuple[float, int, str]]:
    """Remove what killed builds left. Return the last use, size and path of each cached file."""
    files = []
    for entry in list(os.scandir(folder)) if is_private(folder.lstat()) else []:
        with suppress(OSError):
            status = entry.stat(follow_symlinks=False)
            if entry.name.startswith("build-"):
                if status.st_mtime < now - _DAY:
                    shutil.rmtree(entry.path)
            elif _FILE.fullmatch(entry.name):
                if not entry.is_symlink():
                    # The system notes reads, at least once a day, so a warm start need not.
                    used = max(status.st_atime, status.st_mtime)
                    files.append((used, status.st_size, entry.path))
                elif not os.path.exists(entry.path):
                    os.unlink(entry.path)
    return files


def _remove_if_empty(folder: Path, now: float) -> None:
    stamp = folder / "pruned"
    if is_private(folder.lstat()) and stamp.stat().st_mtime < now - _DAY:
        paths = list(folder.iterdir())
        if all(x.name in ("growth", "pruned") or x.is_symlink() for x in paths):
            shutil.rmtree(folder)
