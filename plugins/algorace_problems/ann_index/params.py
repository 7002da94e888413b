"""The indexes' parameters."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from algorace.problem import QUERY_TIME, Count, Params

Metric = Literal["l1", "l2", "cosine", "jaccard"]
VectorMetric = Literal["l1", "l2", "cosine"]
MAX_TABLES = 4096
MAX_BITS = 4096
MAX_FUNCTIONS = 2**16
Effort = Annotated[int, Field(ge=1, le=10**6)]


class IndexParams(Params):
    metric: Metric = Field("l2", description="The distance. L2 is not squared.")
    k: Count = Field(10, description="Neighbours to find for each query.")

    @property
    def always_answers(self) -> bool:
        """Whether every query must return k points."""
        return True


class ExactParams(IndexParams):
    metric: VectorMetric = Field("l2", description="The distance. L2 is not squared.")


class GraphParams(ExactParams):
    degree: int = Field(
        16, ge=2, le=512, description="Edges added for a new point (M). Its maximum degree is 2M."
    )
    build_effort: Effort = Field(
        200, description="Candidate list size for building (efConstruction)."
    )
    effort: Annotated[Effort, QUERY_TIME] = Field(
        64, description="Candidate list size for searching (ef); at least k is used."
    )


class LshParams(IndexParams):
    """`families.draw_family(params, points)` gives the hash functions."""

    tables: Count = Field(10, le=MAX_TABLES, description="Hash tables (L).")
    bits: Count = Field(24, le=MAX_BITS, description="Hash functions in each table's key.")
    width: float | None = Field(
        None, ge=1e-100, description="For l2, the width of a projection's cells."
    )
    widen: bool = Field(True, description="Shorten the keys until a query has k candidates.")
    radius: float | None = Field(None, gt=0, description="The lambda of the (c, lambda) rule.")
    c: float | None = Field(
        None, gt=1, description="With radius, sets tables and bits, and allows 3L candidates."
    )

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if (self.radius is None) != (self.c is None):
            raise ValueError("`c` and `radius` must both be set, or neither")
        for name in ("tables", "bits"):
            if self.c and getattr(self, name) != LshParams.model_fields[name].default:
                raise ValueError(f"`{name}` cannot be set with `c` and `radius`, which derive it")
        if self.width is not None and self.metric != "l2":
            raise ValueError(f"`width` applies only to the l2 metric, not {self.metric}")
        if self.tables * self.bits > MAX_FUNCTIONS:
            raise ValueError(f"`tables * bits` is past the limit of {MAX_FUNCTIONS:,}")
        return self

    @property
    def always_answers(self) -> bool:
        return self.widen and self.c is None
