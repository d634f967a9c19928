"""Makes a batch of a chunk: stacks numbers, pads shapes, and fills in missing samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Chunk, Sample
from feedline.data.columns import Column, exact_array
from feedline.data.ownership import owned
from feedline.data.ragged import Ragged
from feedline.errors import DataError, UsageError
from feedline.images.forms import from_pillow
from feedline.plan.plan import Plan
from feedline.plan.steps import Batch

_NUMBERS = (np.ndarray, np.number, np.bool_, int, float, complex)


def collate(chunk: Chunk, batch: Batch, plan: Plan) -> Sample:
    """The chunk's rows as one batch."""
    ragged = plan.ragged
    if "boxes" in chunk.columns:
        ragged |= plan.points | ({"label"} - plan.free if _labels_boxes(chunk) else set())
    keys = chunk.columns["key"]
    paddings = batch.pad_value
    if isinstance(paddings, dict) and (unknown := paddings.keys() - chunk.columns):
        raise UsageError(f"pad_value names {sorted(unknown)}; the fields are {[*chunk.columns]}.")
    if unknown := set(batch.ragged) - chunk.columns.keys():
        raise UsageError(f"ragged names {sorted(unknown)}; the fields are {[*chunk.columns]}.")
    result: Sample = {}
    for name, column in chunk.columns.items():
        padding = paddings.get(name) if isinstance(paddings, dict) else paddings
        if name in batch.ragged or (name in ragged and padding is None):
            result[name] = [owned(value) for value in column]
        elif isinstance(column, np.ndarray):
            result[name] = owned(column)
        else:
            result[name] = column if name == "key" else _stack(name, column, keys, padding)
    return result


def _labels_boxes(chunk: Chunk) -> bool:
    """Whether `label` has a row for each box. A vector of floats may be the whole image's."""
    labels = chunk.columns.get("label", [0])
    return isinstance(labels, Ragged) or all(
        _length(label) == _length(boxes) >= 0
        and (np.ndim(label) > 1 or not len(label) or np.asarray(label).dtype.kind != "f")
        for label, boxes in zip(labels, chunk.columns["boxes"], strict=False)
    )


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list | tuple) or np.ndim(value) else -1


def _stack(name: str, column: Column, keys: Sequence[str] | Column, padding: Any) -> Column:
    values = list(column)
    if isinstance(values[0], str | bytes):
        return values
    arrays = [_as_numbers(from_pillow(value, name)) for value in values]
    if any(array is None for array in arrays):
        return [owned(value) for value in values]
    numbers = [array for array in arrays if array is not None]
    # An empty Python list has no dtype of its own.
    dtypes = {array.dtype for array in numbers if array.size} or {numbers[0].dtype}
    if (dtype := np.result_type(*dtypes)).kind == "f" and all(t.kind != "f" for t in dtypes):
        # NumPy makes float64 of int64 and uint64.
        dtype = exact_array([int(f(a)) for a in numbers if a.size for f in (np.min, np.max)]).dtype
    if dtype.hasobject:
        return [owned(value) for value in values]
    return _stack_arrays(name, numbers, dtype, keys, padding)


def _as_numbers(value: Any) -> np.ndarray | None:
    if not isinstance(value, (*_NUMBERS, list, tuple)) and not hasattr(
        value, "__array_interface__"
    ):
        return np.asarray(value) if hasattr(value, "__array__") else None
    try:
        array = exact_array(value)
    except ValueError:  # Nested lists of unequal length.
        return None
    return array if array.dtype.kind in "biufc" else None


def _stack_arrays(
    name: str, arrays: list[np.ndarray], dtype: np.dtype, keys: Any, padding: Any
) -> np.ndarray:
    first = arrays[0].shape
    odd = next((row for row, array in enumerate(arrays) if array.shape != first), None)
    if odd is None:
        out = buffers.for_batch((len(arrays), *first), dtype)
        if not first:
            out[:] = [array.item() for array in arrays] if dtype.kind == "u" else arrays
            return out
        return np.stack(arrays, out=out, casting="unsafe")
    filled = [array for array in arrays if array.shape != (0,)]
    if padding is None or len({array.ndim for array in filled}) > 1:
        fix = f'Pass pad_value= to batch(), or ragged=["{name}"] for a list.'
        if len(first) > 1:
            fix = f"Bring them to one size with Resize or CropOrPad. Or p{fix[1:]}"
        raise DataError(
            f'Cannot batch "{name}": {keys[0]} has the shape {first}, but {keys[odd]} has '
            f"{arrays[odd].shape}. {fix if padding is None else 'They differ in dimensions.'}"
        )
    if dtype.kind in "biu" and not _fits(padding, dtype):
        raise UsageError(
            f'pad_value {padding} does not fit "{name}", which is {dtype}. '
            'Give a value per field, as in pad_value={"image": 0, "boxes": -1}.'
        )
    out = buffers.for_batch(
        (len(arrays), *np.max([a.shape for a in filled], axis=0).tolist()), dtype
    )
    out.fill(padding)
    for row, array in zip(out, arrays, strict=True):
        if array.size:
            row[tuple(map(slice, array.shape))] = array
    return out


def _fits(value: float, dtype: np.dtype) -> bool:
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low <= value <= high and value == int(value)


def with_valid(batch: Sample, chunk: Chunk, size: int) -> Sample:
    """A batch of `size` in which each good sample of the chunk has its own slot."""
    if "valid" in batch:
        raise UsageError('last="pad" adds the field "valid", but the samples already have one.')
    if chunk.rows == size:
        return batch | {"valid": np.ones(size, bool)}
    slots = chunk.good_slots()
    return spread(batch, slots, size) | {"valid": np.isin(np.arange(size), slots)}


def spread(batch: Sample, slots: np.ndarray, size: int) -> Sample:
    """A batch of `size` with the first rows of `batch` at `slots`, and blanks elsewhere."""
    result: Sample = {}
    for name, column in batch.items():
        if isinstance(column, np.ndarray):
            result[name] = buffers.for_batch((size, *column.shape[1:]), column.dtype)
            result[name][...] = np.zeros((), column.dtype)
            result[name][slots] = column[: len(slots)]
        else:
            result[name] = [_blank(column[0]) for _ in range(size)]
            for slot, value in zip(slots.tolist(), column, strict=False):
                result[name][slot] = value
    return result


def _blank(like: Any) -> Any:
    if isinstance(like, np.ndarray):
        return np.zeros((0, *like.shape[1:]), like.dtype)
    return type(like)() if isinstance(like, str | bytes | list | tuple | dict) else None
