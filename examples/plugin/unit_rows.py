"""A plugin for a custom TensorFlow op, UnitRows, which scales each row to length one."""

from mo_ext import Fact, Op, Value, extractor, ops, rule


class UnitRows(Op):
    x: Value

    def infer(self) -> Fact:
        self.require(self.x.is_float and self.x.rank > 0, "it takes rows of floats")
        return Fact(self.x.dtype, self.x.shape)

    def lower(self) -> Value:
        return self.x / ops.Sqrt(ops.reduce_sum(self.x * self.x, -1, keep_dims=True))


@extractor("UnitRows")
def unit_rows(x: Value) -> Value:
    return UnitRows(x)


@rule(UnitRows, stage="fuse")
def scale_the_table(op: UnitRows) -> Value | None:
    """unit(table[ids]) is unit(table)[ids], and a constant table is scaled once, at conversion."""
    match op.x:
        case ops.Take(table, axis=0) as lookup if table.rank > 1:
            if (scaled := UnitRows(table)).const is not None:
                return lookup.with_input(table, scaled)
    return None
