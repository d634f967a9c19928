"""Arrow's arrays as the engine's columns. What a row becomes never depends on its neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from feedline.data.columns import Blobs, Column
from feedline.data.ragged import Ragged
from feedline.errors import UsageError


def is_file(kind: Any) -> bool:
    """Whether this is how Hugging Face stores an image: its bytes, or else its path."""
    return types.is_struct(kind) and sorted(field.name for field in kind) == ["bytes", "path"]


def is_list(kind: Any) -> bool:
    return types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)


def is_text(kind: Any) -> bool:
    return widest(kind) == pa.large_string()


def without_views(batch: Any) -> Any:
    """pyarrow cannot take rows from these types."""
    if "_view" not in str(batch.schema.types):
        return batch
    return batch.cast(pa.schema(widest(pa.struct(batch.schema))))


def widest(kind: Any) -> Any:
    """One type for the several in which writers store the same values."""
    if types.is_dictionary(kind):
        return widest(kind.value_type)
    if types.is_struct(kind):
        return pa.struct([(field.name, widest(field.type)) for field in kind])
    if types.is_list(kind) or types.is_large_list(kind):
        return pa.large_list(widest(kind.value_type))
    if kind in (pa.string(), pa.string_view()):
        return pa.large_string()
    return pa.large_binary() if kind in (pa.binary(), pa.binary_view()) else kind


def joined(arrays: Sequence[Any], kind: Any) -> Any:
    """The arrays of several files end to end, as this type."""
    return pa.concat_arrays([each if each.type == kind else each.cast(kind) for each in arrays])


def child(array: Any, path: Sequence[str]) -> Any:
    """A field of a struct, or of each struct in a list. It is null where the struct is."""
    array = _plain(array)
    if not path:
        return array
    if not is_list(array.type):
        return child(pc.struct_field(array, [array.type.get_field_index(path[0])]), path[1:])
    return listed(array, child(array.flatten(), path))


def listed(array: Any, values: Any) -> Any:
    """These lists, with other values in them."""
    offsets = pa.array(np.append(0, lengths(array).cumsum()))
    return pa.LargeListArray.from_arrays(offsets, values, mask=array.is_null())


def lengths(array: Any) -> np.ndarray:
    return pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)


def nulls(array: Any) -> np.ndarray:
    """Which rows are null, or hold a null where an array needs a number."""
    array = _plain(array)
    if is_file(array.type):
        return nulls(child(array, ["bytes"])) & nulls(child(array, ["path"]))
    found = array.is_null().to_numpy(zero_copy_only=False).copy()
    if is_list(array.type):
        found[np.arange(len(array)).repeat(lengths(array))[nulls(array.flatten())]] = True
    return found


def filled(array: Any, field: str, default: Any) -> Any:
    array = _plain(array)
    try:
        if types.is_null(array.type):
            return pa.repeat(default, len(array))
        return pc.coalesce(array, pa.scalar(default, array.type))
    except (pa.ArrowException, TypeError, OverflowError):
        raise UsageError(f'The default {default!r} does not fit "{field}", {array.type}.') from None


def to_column(array: Any) -> Column:
    """An array without `nulls`."""
    if isinstance(array.type, pa.FixedShapeTensorType) and len(array):
        return array.to_numpy_ndarray().copy()
    kind = (array := _plain(array)).type
    if is_file(kind):
        if not (contents := child(array, ["bytes"])).null_count:
            return to_column(contents)
        pairs = zip(contents.to_pylist(), child(array, ["path"]).to_pylist(), strict=True)
        return [path if data is None else data for data, path in pairs]
    if types.is_binary(kind) or types.is_large_binary(kind):
        return _blobs(array)
    if is_list(kind):
        return _lists(array)
    if types.is_decimal(kind):
        return np.array(array.to_pylist(), np.float64)
    numbers = (types.is_integer, types.is_floating, types.is_boolean, types.is_timestamp)
    if any(test(kind) for test in (*numbers, types.is_date, types.is_duration)):
        return array.to_numpy(zero_copy_only=False, writable=True)
    return array.to_pylist()


def _plain(array: Any) -> Any:
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    return array.dictionary_decode() if types.is_dictionary(array.type) else array


def _blobs(array: Any) -> Blobs:
    _, offsets, data = array.buffers()
    width = np.int32 if types.is_binary(array.type) else np.int64
    bounds = np.frombuffer(offsets, width)[array.offset :][: len(array) + 1].astype(np.int64)
    return Blobs(np.frombuffer(data or b"", np.uint8), bounds[:-1], np.diff(bounds))


def _lists(array: Any) -> Column:
    values, counts = to_column(array.flatten()), lengths(array)
    if isinstance(values, np.ndarray):
        if types.is_fixed_size_list(array.type):
            return values.reshape(len(array), array.type.list_size, *values.shape[1:])
        return Ragged.counted(values, counts)
    items, ends = list(values), counts.cumsum().tolist()
    rows = [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    if not isinstance(values, Ragged):
        return [_stacked(row) if row and isinstance(row[0], np.ndarray) else row for row in rows]
    return [_stacked(row) if row else np.empty(0, values.values.dtype) for row in rows]


def _stacked(arrays: list[Any]) -> Any:
    return np.stack(arrays) if len({getattr(a, "shape", None) for a in arrays}) == 1 else arrays
