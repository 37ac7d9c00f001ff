"""Computes any number of sibling embedding bags at once, from one merged table."""

from collections.abc import Sequence

from mo_ext.ir import Value, lowering

from ...core.reductions import reduce_sum
from ...core.shapes import reshape
from ...sparse.embedding import EmbeddingBag
from .listed import ListedColumns, RaggedColumns, row_splits
from .merged_table import Columns, MergedTable
from .padded import PaddedColumns, is_padded


@lowering(EmbeddingBag)
def _single_bag(op: EmbeddingBag) -> Value:
    return pool_bags([op], MergedTable([op.table]))


def pool_bags(bags: Sequence[EmbeddingBag], table: MergedTable) -> Value:
    """The bags' results side by side. They agree in `sibling_key` and in the size of the batch."""
    columns = _form_of(bags[0])(bags, table)
    return reshape(columns.combined(), [-1, len(bags) * bags[0].width])


def total_of_bags(bags: Sequence[EmbeddingBag], table: MergedTable) -> Value:
    """The sum of the results of sibling bags, as a linear model needs it."""
    first = bags[0]
    if is_padded(first) and all(map(_is_plain_sum, bags)):
        return PaddedColumns(bags, table).row_sums()
    return reduce_sum(reshape(pool_bags(bags, table), [-1, len(bags), first.width]), 1)


def sibling_key(bag: EmbeddingBag) -> object:
    """Equal for bags that one kernel can serve."""
    has_default = bag.default_id is not None
    return bag.dtype, bag.width, _form_of(bag), bag.weights is None, has_default


def _form_of(bag: EmbeddingBag) -> type[Columns]:
    if is_padded(bag):
        return PaddedColumns
    return RaggedColumns if row_splits(bag) else ListedColumns


def _is_plain_sum(bag: EmbeddingBag) -> bool:
    return bag.combiner == "sum" and bag.default_id is None
