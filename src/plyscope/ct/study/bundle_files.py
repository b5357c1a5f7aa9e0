"""Model bundles in memory, for transfer to and from workers that have no common file system."""

from pathlib import Path

type BundleFiles = dict[str, bytes]


def read_bundle_files(directory: Path) -> BundleFiles:
    """Read a bundle into memory.

    Parameters
    ----------
    directory
        The bundle.

    Returns
    -------
    dict
        The content of each file, by its name.
    """
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def write_bundle_files(directory: Path, files: BundleFiles) -> None:
    """Write a bundle that `read_bundle_files` returned.

    Parameters
    ----------
    directory
        An existing directory.
    files
        The content of each file, by its name.
    """
    for name, content in files.items():
        (directory / name).write_bytes(content)
