"""SHA-256 digests of files and settings."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def hash_file(path: Path) -> str:
    """Hash a file's content.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    str
        The hexadecimal digest, as `sha256sum` prints it.
    """
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    """Hash a value's JSON form, independently of the order of its keys.

    Parameters
    ----------
    value
        Anything that `json.dumps` accepts.

    Returns
    -------
    str
        The hexadecimal digest.
    """
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def hash_files(paths: Iterable[Path]) -> str:
    """Hash the contents of several files, ignoring their names.

    Parameters
    ----------
    paths
        The files. Their order affects the digest.

    Returns
    -------
    str
        The hexadecimal digest. For one file it equals `hash_file`'s.
    """
    digests = [hash_file(path) for path in paths]
    return digests[0] if len(digests) == 1 else hash_json(digests)


def hash_directory(directory: Path) -> str:
    """Hash the relative paths and contents of all files in a directory tree, except bytecode caches.

    Parameters
    ----------
    directory
        The root of the tree.

    Returns
    -------
    str
        The hexadecimal digest.
    """
    files = (path for path in directory.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return hash_json({path.relative_to(directory).as_posix(): hash_file(path) for path in files})
