"""The likeliest label sequences of connectionist temporal classification (CTC)."""

from mo_ext.ir import I32, INT32_MAX, Fact, Op, Value


class BeamSearch(Op, outputs=("labels", "log_probabilities")):
    """Decodes `logits` of steps by sequences by classes, whose last class is the blank.

    The labels of each path and sequence are filled up with -1 to the number of steps.
    """

    logits: Value
    lengths: Value
    width: int
    paths: int
    merges_repeats: bool

    def infer(self) -> tuple[Fact, Fact]:
        ranks = self.logits.rank, self.lengths.rank
        self.require(ranks == (3, 1), "it takes logits of rank 3 and a vector of lengths")
        self.require(1 <= self.paths <= self.width, "it wants more paths than the beam's width")
        steps, batch, _ = self.logits.shape
        batch = self.same(batch, self.lengths.shape[0], "the numbers of sequences")
        labels = Fact(I32, (self.paths, batch, steps), (-1, INT32_MAX))
        return labels, Fact(self.logits.dtype, (batch, self.paths))
