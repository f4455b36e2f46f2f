"""Data sets and sources as named arrays and JSON, for npz files that need no pickle."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from perceptron_lab.base.formatting import format_value
from perceptron_lab.datasets.columns import list_feature_names, pack_columns, unpack_columns
from perceptron_lab.datasets.dataset import Dataset, Samples
from perceptron_lab.datasets.generators import GeneratorSpec
from perceptron_lab.datasets.matrices import FeatureMatrix
from perceptron_lab.datasets.notes import Note, NoteKind
from perceptron_lab.datasets.source import DataSource, Origin
from perceptron_lab.datasets.splits import Split
from perceptron_lab.datasets.text import TextOptions

type NamedArrays = Mapping[str, NDArray[Any]]

JSON_ENTRY = "json"
_NARROW_DTYPES = ("u1", "i1", "u2", "i2", "i4", "f4")
_PROBE_SIZE = 1000


def pack_document(document: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
    """Convert nested dicts of JSON values and numeric arrays to named arrays.

    An array is stored under its dotted path, in the narrowest dtype that loses nothing. The rest
    is stored as UTF-8 JSON under JSON_ENTRY, with `{"array": path, "dtype": ...}` for each array.
    """
    arrays = {}

    def extract_arrays(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = narrow_array(value)
            return {"array": path, "dtype": value.dtype.name}
        if isinstance(value, Mapping):
            return {k: extract_arrays(v, f"{path}.{k}" if path else k) for k, v in value.items()}
        return value

    text = json.dumps(extract_arrays(document, ""))
    return {JSON_ENTRY: np.frombuffer(text.encode(), np.uint8), **arrays}


def unpack_document(arrays: NamedArrays) -> dict[str, Any]:
    """Invert `pack_document`."""

    def restore_array(value: dict[str, Any]) -> Any:
        if value.keys() != {"array", "dtype"}:
            return value
        return arrays[value["array"]].astype(value["dtype"], copy=False)

    return dict(json.loads(arrays[JSON_ENTRY].tobytes(), object_hook=restore_array))


def narrow_array(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` in the narrowest dtype from which it converts back to the same bits."""
    for dtype in map(np.dtype, _NARROW_DTYPES):
        if dtype.itemsize < array.itemsize and _is_lossless(array, dtype):
            return array.astype(dtype)
    return array


def _is_lossless(array: NDArray[Any], dtype: np.dtype[Any]) -> bool:
    """Test in chunks of doubling size, which bounds memory and rejects most dtypes at once."""
    values, start, size = array.reshape(-1), 0, _PROBE_SIZE
    with np.errstate(all="ignore"):
        while len(chunk := values[start : start + size]):
            if chunk.astype(dtype).astype(array.dtype).tobytes() != chunk.tobytes():
                return False
            start, size = start + size, min(2 * size, 1 << 16)
    return True


def _pack_matrix(features: FeatureMatrix) -> Any:
    if isinstance(features, np.ndarray):
        return features
    return {name: getattr(features, name) for name in ("data", "indices", "indptr", "shape")}


def _unpack_matrix(packed: Any) -> FeatureMatrix:
    if isinstance(packed, np.ndarray):
        return packed
    parts = packed["data"], packed["indices"], packed["indptr"]
    features = csr_array(parts, tuple(packed["shape"]))
    features.check_format()  # compiled code does not check indices
    return features


def pack_dataset(dataset: Dataset) -> dict[str, NDArray[Any]]:
    """Convert a source's `whole` to named arrays."""
    parts = {
        name: {
            "features": _pack_matrix(samples.features),
            "labels": samples.labels,
            "texts": None if samples.texts is None else samples.texts.tolist(),
        }
        for name, samples in dataset.parts.items()
    }
    return pack_document(
        {
            "parts": parts,
            "columns": pack_columns(dataset.columns),
            "label_name": dataset.label_name,
            "classes": dataset.classes,
            "notes": [[note.kind, note.text] for note in dataset.notes],
            "image_shape": dataset.image_shape,
        }
    )


def unpack_dataset(arrays: NamedArrays) -> Dataset:
    """Invert `pack_dataset`."""
    stored = unpack_document(arrays)
    parts = {
        name: Samples(
            _unpack_matrix(part["features"]),
            part["labels"],
            None if part["texts"] is None else np.array(part["texts"], object),
        )
        for name, part in stored["parts"].items()
    }
    columns = unpack_columns(stored["columns"])
    return Dataset(
        parts["train"],
        list_feature_names(columns),
        parts.get("test"),
        parts.get("validation"),
        label_name=stored["label_name"],
        classes=tuple(stored["classes"]),
        notes=tuple(Note(NoteKind(kind), text) for kind, text in stored["notes"]),
        columns=columns,
        image_shape=stored["image_shape"] and tuple(stored["image_shape"]),
    )


def pack_source(source: DataSource) -> dict[str, Any]:
    """Convert all of `source` but `whole`, which several sources can share, to JSON values."""
    fields = {
        "split": source.split and source.split._asdict(),
        "generator": source.generator and source.generator._asdict(),
        "text_options": source.text_options._asdict(),
        "is_known_separable": source.is_known_separable,
        "origin": source.origin._asdict(),
    }
    return dict(json.loads(json.dumps(fields, default=format_value)))


def unpack_source(packed: Mapping[str, Any], whole: Dataset) -> DataSource:
    """Invert `pack_source`. The result has the same digest and trials as the original."""
    return DataSource(
        whole,
        packed["split"] and Split(**packed["split"]),
        packed["generator"] and GeneratorSpec(**packed["generator"]),
        TextOptions(**packed["text_options"]),
        packed["is_known_separable"],
        Origin(**packed["origin"]),
    )
