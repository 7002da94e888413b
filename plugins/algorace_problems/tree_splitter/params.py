"""The tree algorithms' parameters."""

from typing import Literal

from pydantic import Field

from algorace.problem import Count, Params

Criterion = Literal["gini", "entropy", "error"]
MAX_BINS = 256


class SplitParams(Params):
    criterion: Criterion = Field("gini", description="The impurity. Entropy is in bits.")
    min_samples_leaf: Count = Field(1, le=2**31, description="The minimum rows on either side.")


class TreeParams(SplitParams):
    max_depth: int | None = Field(
        None, ge=0, le=2**31, description="The maximum depth of a leaf. By default, no limit."
    )
    min_gain: float = Field(
        0.0, ge=0, description="A node splits if its best gain, weighted by count, is this or more."
    )


class HistogramParams(TreeParams):
    bins: int = Field(
        MAX_BINS, ge=2, le=MAX_BINS, description="The maximum for a feature. NaN takes one."
    )
