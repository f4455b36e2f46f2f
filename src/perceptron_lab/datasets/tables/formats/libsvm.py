"""The LIBSVM format: on each line a label, and then index:value pairs.

Arrow parses it block by block. scikit-learn's reader takes a second to import, rejects indices
above 2^31, and does not report which row is invalid.
"""

import os
import re
from array import array
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from perceptron_lab.base.arrays import Floats, Integers
from perceptron_lab.base.errors import LabError
from perceptron_lab.datasets.limits import check_sparse_size
from perceptron_lab.datasets.tables.messages import quote_text
from perceptron_lab.datasets.tables.sparse_block import FEATURE_PREFIX, build_numbered_block
from perceptron_lab.datasets.tables.table import Table, build_sparse_table
from perceptron_lab.datasets.tables.values import PLAIN_NUMBER

_BLOCK_LENGTH = 1 << 21
_THREAD_COUNT = min(4, os.process_cpu_count() or 1)
_PAIR = rf"\d{{1,18}}:{PLAIN_NUMBER}"
_VALID_ROW = rf"^(([^\s,;:|]+|{_PAIR})([ \t]+{_PAIR})*)?$"
_PROBABLE_ROW = re.compile(r"\s*([^\s,;|]+|\d+(,\d+)+)(\s+(qid|\d+):[^\s:]+)+\s*")
_NO_LABEL = "?"


class _Rows(NamedTuple):
    """The parsed rows of one block of lines."""

    line_numbers: Integers
    labels: pa.Array
    lengths: Integers  # the number of non-zeros in each row
    indices: Integers
    values: Floats
    index_range: tuple[int, int]  # inclusive; it counts explicit zeros too


def is_libsvm(head: list[str]) -> bool:
    lines = (line.partition("#")[0] for line in head)
    # A row of zeros is only a label, which could be any format.
    informative = [line for line in lines if re.search(r"\S[\s,;|]+\S", line)]
    return 2 * sum(bool(_PROBABLE_ROW.fullmatch(line)) for line in informative) > len(informative)


def read_libsvm(stream: TextIO) -> Table:
    """Read rows with or without labels. Memory is proportional to the non-zeros."""
    # These grow in place, where concatenating blocks would double the memory.
    values, indices = array("d"), array("q")
    labels, lengths, line_numbers = [], [], []
    min_index = max_index = 1
    for rows in _parse_blocks(stream):
        values.frombytes(rows.values.tobytes())
        indices.frombytes(rows.indices.tobytes())
        labels.append(rows.labels)
        lengths.append(rows.lengths)
        line_numbers.append(rows.line_numbers)
        min_index = min(min_index, rows.index_range[0])
        max_index = max(max_index, rows.index_range[1])
        check_sparse_size(sum(map(len, lengths)), 0, len(values))
    block = build_numbered_block(
        np.frombuffer(values),
        np.frombuffer(indices, np.int64),
        np.cumulative_sum(np.concatenate(lengths), include_initial=True),
        range(min_index, max_index + 1),
        FEATURE_PREFIX,
    )
    table = build_sparse_table(block, np.concatenate(line_numbers))
    label_cells = pa.concat_arrays(labels)
    if pc.any(pc.not_equal(label_cells, _NO_LABEL)).as_py():
        table.set_label_cells(label_cells)
    return table


def _parse_blocks(stream: TextIO) -> Iterator[_Rows]:
    """Parse a few blocks at a time in threads, as Arrow releases the GIL, and yield in order."""
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        yield from executor.map(
            lambda block: _parse_block(*block), _read_blocks(stream), buffersize=_THREAD_COUNT + 1
        )


def _read_blocks(stream: TextIO) -> Iterator[tuple[str, int]]:
    """Yield blocks of whole lines, each with the number of its first line."""
    line_number = 1
    while text := stream.read(_BLOCK_LENGTH) + stream.readline():
        yield text, line_number
        line_number += text.count("\n")


def _parse_block(text: str, first_line_number: int) -> _Rows:
    if "#" in text or "q" in text:
        text = re.sub(r"#.*|qid:\d+", "", text)
    lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").flatten())
    if len(invalid := np.flatnonzero(pc.invert(pc.match_substring_regex(lines, _VALID_ROW)))):
        raise _build_row_error(lines, invalid[0], first_line_number)
    line_indices = np.flatnonzero(pc.binary_length(lines))
    rows = lines.take(line_indices)
    if pc.any(pc.match_substring_regex(rows, r"^\d+:")).as_py():
        rows = pc.replace_substring_regex(rows, r"^(\d+:)", rf"{_NO_LABEL} \1")

    fields = pc.ascii_split_whitespace(pc.replace_substring(rows, ":", " "))
    tokens, offsets = fields.flatten(), fields.offsets.to_numpy()
    pair_positions = np.delete(np.arange(len(tokens), dtype=np.int32), offsets[:-1])
    indices = tokens.take(pair_positions[0::2]).cast(pa.int64()).to_numpy()
    values = tokens.take(pair_positions[1::2]).cast(pa.float64()).to_numpy()
    row_indices = np.repeat(np.arange(len(rows)), np.diff(offsets) // 2)
    if len(unsorted := row_indices[1:][(np.diff(indices) <= 0) & (np.diff(row_indices) == 0)]):
        raise _build_row_error(lines, line_indices[unsorted[0]], first_line_number)
    is_nonzero = values != 0
    return _Rows(
        line_numbers=line_indices + first_line_number,
        labels=tokens.take(offsets[:-1]),
        lengths=np.bincount(row_indices[is_nonzero], minlength=len(rows)),
        indices=indices[is_nonzero],
        values=values[is_nonzero],
        index_range=(int(indices.min(initial=1)), int(indices.max(initial=1))),
    )


def _build_row_error(lines: pa.Array, index: int, first_line_number: int) -> LabError:
    return LabError(
        f"Row {first_line_number + index}: {quote_text(lines[index].as_py())} is not a LIBSVM row, "
        "which is one label and then index:value pairs of numbers in ascending order of index."
    )
