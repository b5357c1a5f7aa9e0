"""Model bundles: a directory with safetensors weights and a JSON manifest, which suffices for prediction."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.core.io.atomic import create_directory_atomically
from plyscope.core.io.hashing import hash_json
from plyscope.core.schema import Fields, Record, VersionedRecord, decode_json_object

if TYPE_CHECKING:
    from torch import Tensor

MANIFEST_FILENAME = "manifest.json"
WEIGHTS_FILENAME = "weights.safetensors"
_DAMAGE_HINT = "Copy the model again, or retrain it"


class ModelIdentity(Record):
    """The fields by which a result identifies the model that produced it."""

    architecture: str
    version: str
    hash: str
    synthetic: bool


class Manifest(VersionedRecord):
    """The fields of every bundle. A subclass adds its own, and sets the default of `kind`."""

    kind: str
    architecture: str
    version: str = Field(default_factory=lambda: datetime.now(UTC).strftime("%Y%m%d-%H%M%S"))
    synthetic: bool = Field(description="trained on the synthetic sample")
    data_hash: str
    settings: dict[str, Any]
    scores: dict[str, float] = Field(default_factory=dict)
    hash: str = Field("", description="of the weights and of all fields but `version`; set on saving")

    @property
    def identity(self) -> ModelIdentity:
        """The model's identity, for results."""
        return ModelIdentity(**self.model_dump(include=set(ModelIdentity.model_fields)))


def _hash_bundle(fields: Fields, serialized_weights: bytes) -> str:
    content = {key: value for key, value in fields.items() if key not in ("hash", "version")}
    return hash_json([content, hashlib.sha256(serialized_weights).hexdigest()])


def _write_manifest(directory: Path, fields: Fields) -> None:
    (directory / MANIFEST_FILENAME).write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")


def save_bundle[ManifestT: Manifest](
    directory: Path, manifest: ManifestT, weights: Mapping[str, "Tensor"]
) -> ManifestT:
    """Write a new bundle atomically.

    Parameters
    ----------
    directory
        The output path: absent, or an empty directory.
    manifest
        The manifest. Its `hash` is ignored.
    weights
        The network's state dict, on any device.

    Returns
    -------
    Manifest
        A copy of `manifest` with the bundle's hash.
    """
    from safetensors.torch import save

    serialized = save({name: tensor.detach().cpu().contiguous().clone() for name, tensor in weights.items()})
    fields = json.loads(manifest.model_dump_json())
    fields["hash"] = _hash_bundle(fields, serialized)
    with create_directory_atomically(directory) as temporary_directory:
        (temporary_directory / WEIGHTS_FILENAME).write_bytes(serialized)
        _write_manifest(temporary_directory, fields)
    return manifest.model_copy(update={"hash": fields["hash"]})


def read_manifest(directory: Path) -> Fields:
    """Read the manifest of a bundle of any kind, without migrating it or verifying its hash.

    Parameters
    ----------
    directory
        The bundle.

    Returns
    -------
    dict
        The stored fields.

    Raises
    ------
    InputError
        If the manifest is missing or is not a JSON object.
    """
    path = directory / MANIFEST_FILENAME
    if not path.is_file():
        hint = "Give the directory that `plyscope ct train` or `plyscope tape train` wrote"
        raise InputError(f"is not a model bundle: there is no {MANIFEST_FILENAME}", directory, hint)
    with wrap_read_errors(path, "a manifest", _DAMAGE_HINT):
        content = path.read_bytes()
    return decode_json_object(content, path, _DAMAGE_HINT)


def load_bundle[ManifestT: Manifest](
    directory: Path, schema: type[ManifestT]
) -> tuple[ManifestT, dict[str, "Tensor"]]:
    """Read a bundle, and verify its hash.

    Parameters
    ----------
    directory
        The bundle.
    schema
        The manifest class of the expected kind.

    Returns
    -------
    manifest
        The manifest, migrated to the current format version.
    weights
        The network's state dict, on the CPU.

    Raises
    ------
    InputError
        If the bundle is of another kind, has an unknown format version, or is damaged or edited.
    """
    from safetensors import SafetensorError
    from safetensors.torch import load

    fields = read_manifest(directory)
    expected_kind = schema.model_fields["kind"].default
    if fields.get("kind") != expected_kind:
        raise InputError(f"is a {fields.get('kind')} model", directory, f"Give a {expected_kind} model")
    manifest = schema.load_fields(fields, directory / MANIFEST_FILENAME)
    with wrap_read_errors(directory / WEIGHTS_FILENAME, "weights", _DAMAGE_HINT, errors=(SafetensorError,)):
        serialized = (directory / WEIGHTS_FILENAME).read_bytes()
        if _hash_bundle(fields, serialized) != manifest.hash:
            raise InputError(
                "is damaged or edited: its content does not match its hash", directory, _DAMAGE_HINT
            )
        return manifest, load(serialized)


def copy_bundle(source: Path, target: Path, version: str) -> None:
    """Copy a bundle under another version. The hash does not change.

    Parameters
    ----------
    source
        The bundle.
    target
        The output path: absent, or an empty directory.
    version
        The copy's version, such as its number in the registry.
    """
    fields = read_manifest(source)
    with create_directory_atomically(target) as temporary_directory:
        shutil.copyfile(source / WEIGHTS_FILENAME, temporary_directory / WEIGHTS_FILENAME)
        _write_manifest(temporary_directory, {**fields, "version": version})
