"""Lists a folder or an archive as one."""

import posixpath

from ...storage.archives import files_in
from ...storage.files import find_file
from .entries import Folder
from .names import archive_names, image_names
from .samples import METADATA


def open_folder(url: str) -> Folder | None:
    """Returns None for a file that is no archive."""
    files = files_in(url)
    if files is None:
        return None
    if find_file(url):
        return Folder(url, files, is_archive=True)
    if any(map(METADATA.search, files)) and not image_names(files):  # which then describes those in the archives
        for archive in archive_names(files):
            members = files_in(files.pop(archive).url) or {}
            files |= {posixpath.join(posixpath.dirname(archive), name): file for name, file in members.items()}
    return Folder(url, files)
