"""Mounts a directory like a macOS volume: names keep their case and Unicode form, and lookups ignore both.

Usage: mac-volume.py DIRECTORY as-stored|precomposed MOUNT_POINT
"""
import os
import sys
import unicodedata

from fusepy import FUSE, Operations

root_directory, listing, mount_point = sys.argv[1:]
STAT_FIELDS = ("st_ino", "st_mode", "st_nlink", "st_size", "st_uid", "st_gid")
TIME_FIELDS = ("st_atime", "st_mtime", "st_ctime")


def fold_name(name):
    return unicodedata.normalize("NFD", name.casefold())


def resolve_path(path):
    resolved = root_directory
    for name in filter(None, path.split("/")):
        if not os.path.lexists(f"{resolved}/{name}"):
            name = next((other for other in os.listdir(resolved) if fold_name(other) == fold_name(name)), name)
        resolved = f"{resolved}/{name}"
    return resolved


def with_resolved_path(function):
    return lambda _, path, *rest: function(resolve_path(path), *rest)


class MacVolume(Operations):
    use_ns = True
    chmod = with_resolved_path(os.chmod)
    mkdir = with_resolved_path(os.mkdir)
    open = with_resolved_path(os.open)
    readlink = with_resolved_path(os.readlink)
    rmdir = with_resolved_path(os.rmdir)
    unlink = with_resolved_path(os.unlink)

    def getattr(self, path, file=None):
        stat = os.lstat(resolve_path(path)) if file is None else os.fstat(file)
        times = {field: getattr(stat, f"{field}_ns") for field in TIME_FIELDS}
        return {field: getattr(stat, field) for field in STAT_FIELDS} | times

    def readdir(self, path, _):
        for entry in os.scandir(resolve_path(path)):
            name = unicodedata.normalize("NFC", entry.name) if listing == "precomposed" else entry.name
            stat = entry.stat(follow_symlinks=False)
            yield name, {"st_ino": stat.st_ino, "st_mode": stat.st_mode}, 0

    def create(self, path, mode):
        return os.open(resolve_path(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, _, size, offset, file):
        return os.pread(file, size, offset)

    def write(self, _, data, offset, file):
        return os.pwrite(file, data, offset)

    def release(self, _, file):
        os.close(file)

    def truncate(self, path, size, file=None):
        os.truncate(resolve_path(path), size)

    def utimens(self, path, times):
        os.utime(resolve_path(path), ns=times, follow_symlinks=False)

    def symlink(self, path, target):
        os.symlink(target, resolve_path(path))

    def link(self, path, target):
        os.link(resolve_path(target), resolve_path(path))

    def rename(self, old, new):
        parent, name = os.path.split(new)
        source, replaced = resolve_path(old), resolve_path(new)
        os.rename(source, replaced)
        os.rename(replaced, f"{resolve_path(parent)}/{name}")


FUSE(MacVolume(), mount_point, nothreads=True, use_ino=True, hard_remove=True, attr_timeout=0, entry_timeout=0)
