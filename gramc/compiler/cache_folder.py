"""Choosing the cache's folder. Whoever can write there can run code as this user."""

import atexit
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from gramc.errors import ToolchainError

OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


def choose_folder(root: Path, name: str) -> Path:
    """Return `name` in `root` if it can be used, or else a temporary folder, with a warning."""
    try:
        return private_folder(Path(os.path.realpath(root), name))
    except OSError as error:
        reason = error.strerror or str(error)
    if (folder := _stand_in(name)) is None:
        raise ToolchainError(
            f"cannot use the cache {root} ({reason}), nor a temporary folder; "
            "name a folder of your own in $GRAMC_CACHE"
        )
    import logging

    logging.getLogger("gramc").warning(
        "gramc: cannot use the cache %s (%s); using %s, until $GRAMC_CACHE names a better place",
        *(root, reason, folder.parent),
    )
    return folder


def private_folder(folder: Path, any_owner: bool = False) -> Path:
    """Make a folder that only this user can change, or raise OSError. It must hold no links.

    With `any_owner`, the folders above it may be another user's.
    """
    for each in (*reversed(folder.parents), folder):
        try:
            status = each.lstat()
        except FileNotFoundError:
            each.mkdir(0o700, exist_ok=True)
            status = each.lstat()
        if not stat.S_ISDIR(status.st_mode):
            raise OSError(f"{each} is not a folder")
        if not (is_private(status) if each == folder else _protects(each, status, any_owner)):
            raise OSError(f"other users can write to {each}")
    if not os.access(folder, os.W_OK):
        raise OSError("it is read-only")
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        raise OSError("its file system does not run programs")
    return folder


def is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & OTHERS_WRITE


def _protects(folder: Path, status: os.stat_result, any_owner: bool) -> bool:
    """Tell whether other users are unable to replace what this one has in a folder."""
    if not any_owner and status.st_uid not in (0, os.geteuid()):
        return False
    if not status.st_mode & OTHERS_WRITE or status.st_mode & stat.S_ISVTX:  # as /tmp has
        return True
    return not status.st_mode & stat.S_IWOTH and _is_own_group(folder, status.st_gid)


def _is_own_group(folder: Path, number: int) -> bool:
    """Many systems give each user a group of the same name, and let it write to all they make."""
    import grp
    import pwd

    with suppress(OSError):
        if "system.posix_acl_access" in os.listxattr(folder):  # The group's bits then cover users.
            return False
    with suppress(KeyError):
        user, group = pwd.getpwuid(os.geteuid()).pw_name, grp.getgrgid(number)
        return {group.gr_name, *group.gr_mem} == {user}
    return False


def _stand_in(name: str) -> Path | None:
    """Return a folder that later runs find too, or failing that one for this run alone."""
    places = [Path(os.path.realpath(os.environ.get("TMPDIR") or "/tmp")), Path("/tmp").resolve()]
    for place in places:
        with suppress(OSError):
            return private_folder(place / f"gramc-{os.geteuid()}" / name)
        with suppress(OSError):
            temporary = tempfile.mkdtemp(prefix="gramc-", dir=place)
            atexit.register(_remove, temporary, os.getpid())
            # In a container without root, even / has an unknown owner.
            return private_folder(Path(temporary, name), any_owner=True)
    return None


def _remove(folder: str, process: int) -> None:
    if os.getpid() == process:  # A forked child must leave its parent's folder alone.
        shutil.rmtree(folder, ignore_errors=True)
