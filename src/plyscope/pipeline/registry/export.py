"""The copy of the champion in ``models/<kind>``, which the service loads."""

import shutil
import tempfile
from pathlib import Path

from plyscope.core.errors import InputError
from plyscope.core.ml.bundle import MANIFEST_FILENAME, WEIGHTS_FILENAME, copy_bundle, read_manifest
from plyscope.pipeline.paths import get_export_directory
from plyscope.pipeline.registry.store import ModelRegistry


def require_replaceable_export(kind: str) -> None:
    """Check that replacing the export directory would delete none of the user's files.

    Parameters
    ----------
    kind
        The model kind: ``"ct"`` or ``"tape"``.

    Raises
    ------
    InputError
        Unless the directory is absent, is empty, or holds only an exported bundle.
    """
    directory = get_export_directory(kind)
    if not _is_replaceable(directory):
        hint = "Move it elsewhere, and try again"
        raise InputError("contains files that the registry did not export", directory, hint)


def _is_replaceable(directory: Path) -> bool:
    if directory.is_symlink() or directory.is_file():
        return False
    filenames = {path.name for path in directory.glob("*")}
    if not filenames:
        return True
    if MANIFEST_FILENAME not in filenames or filenames - {MANIFEST_FILENAME, WEIGHTS_FILENAME}:
        return False
    # An exported bundle's version is its number in the registry; a trained bundle's is a timestamp.
    return str(read_manifest(directory).get("version")).isdecimal()


def register_existing_export(registry: ModelRegistry) -> None:
    """Register the exported bundle if it is valid, and make it the champion if there is none.

    If the MLflow store was lost, the export may be the only copy of the champion.

    Parameters
    ----------
    registry
        The registry of the export's model kind.
    """
    directory = get_export_directory(registry.kind)
    if registry.is_valid_bundle(directory):
        number = registry.register_bundle(directory)
        if registry.get_champion() is None:
            registry.set_champion(number, manual=False)


def export_version(registry: ModelRegistry, number: int) -> None:
    """Replace the export with a registered version, unless it is already a valid copy of that version.

    Parameters
    ----------
    registry
        The registry of the export's model kind.
    number
        The version number, which also becomes the exported manifest's `version`.

    Raises
    ------
    InputError
        If the version's stored bundle is missing or damaged. The export is then unchanged.
    """
    directory = get_export_directory(registry.kind)
    expected_fields = {"version": str(number), "hash": registry.get_versions()[number].tags["hash"]}
    if registry.is_valid_bundle(directory) and expected_fields.items() <= read_manifest(directory).items():
        return
    bundle = registry.get_bundle_directory(number)
    registry.verify_bundle(bundle)
    directory.parent.mkdir(exist_ok=True)
    staging_directory = Path(tempfile.mkdtemp(prefix=f".{registry.kind}.", dir=directory.parent))
    try:
        copy_bundle(bundle, staging_directory / "new", str(number))
        if directory.exists():
            directory.rename(staging_directory / "old")
        (staging_directory / "new").rename(directory)
    finally:
        shutil.rmtree(staging_directory)
