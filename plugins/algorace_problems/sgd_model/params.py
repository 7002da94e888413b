"""The parameters of the three models."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from algorace.errors import InputError
from algorace.problem import Params

MAX_COLUMNS = 2**31 - 1
MAX_BUCKETS = 2**30
MAX_UNITS = 1024
Penalty = Annotated[float, Field(ge=0)]


def make_divergence_error(rate: float) -> InputError:
    return InputError(f"training diverged at learning_rate {rate:g}; lower it, or scale the data")


class LogisticParams(Params):
    learning_rate: float = Field(0.01, gt=0, description="The step size.")
    l2: Penalty = Field(0, description="Each step scales the weights by 1 - learning_rate * l2.")
    epochs: int = Field(1, ge=1, le=10**6, description="Passes over the rows, in their order.")
    intercept_l2: Penalty = Field(0, description="The intercept's penalty.")
    penalties: dict[Annotated[int, Field(ge=0)], Penalty] = Field(
        {}, description="Columns, from 0, with a penalty that replaces l2."
    )
    buckets: int | None = Field(
        None, ge=1, le=MAX_BUCKETS, description="Hash the columns, with signs, into this many."
    )
    unhashed: int = Field(
        0, ge=0, lt=MAX_BUCKETS, description="Leading columns that hashing leaves as they are."
    )
    personalise: bool = Field(False, description="Hash each token again, with its row's user.")
    loss: Literal["label", "probability"] = Field(
        "label", description="The prediction whose squared error the running loss averages."
    )

    @model_validator(mode="after")
    def _validate_vocabulary(self) -> Self:
        max_penalty = max(self.l2, self.intercept_l2, *self.penalties.values())
        if self.learning_rate * max_penalty >= 1:
            raise ValueError(
                f"learning_rate {self.learning_rate:g} times the penalty {max_penalty:g} must be "
                "below 1, or each step would zero or negate the weights"
            )
        if self.personalise and self.buckets is None:
            raise ValueError("`personalise` requires `buckets`")
        if self.buckets and max(self.penalties, default=-1) >= self.unhashed:
            raise ValueError("with `buckets`, `penalties` may name only columns below `unhashed`")
        return self

    def weight_count(self, columns: int) -> int:
        """Return the number of weights for rows of `columns`. Raises `InputError` if invalid."""
        if not 0 < columns <= MAX_COLUMNS:
            raise InputError(f"the rows have {columns:,} columns, not 1 to {MAX_COLUMNS:,}")
        if self.buckets and self.unhashed > columns:
            raise InputError(f"`unhashed` is {self.unhashed}, but the rows have {columns} columns")
        if (max_column := max(self.penalties, default=0)) >= columns:
            raise InputError(
                f"`penalties` names column {max_column}, but the last is {columns - 1}"
            )
        return self.unhashed + self.buckets if self.buckets else columns


class FilterParams(Params):
    learning_rate: float = Field(0.02, gt=0, description="The first epoch's step size.")
    schedule: Literal["linear", "constant"] = Field(
        "linear", description="With linear, epoch e of E, from 0, has 1 - e / E of the rate."
    )
    optimiser: Literal["adam", "sgd"] = Field("adam", description="The update rule.")
    epochs: int = Field(60, ge=1, le=10**6, description="Passes over the trajectories, in order.")
    batch_size: int = Field(32, ge=1, description="Trajectories in a step.")
    learn_from: Literal["auto", "observations"] = Field(
        "auto", description="With auto, from the true states if there are any."
    )
    states: int | None = Field(
        None,
        ge=1,
        le=MAX_UNITS,
        description="The size of h: the true states', or else twice an observation's, or 8.",
    )
    clip: float | None = Field(None, gt=0, description="The maximum norm of a gradient.")


class RnnParams(FilterParams):
    hidden: int = Field(32, ge=1, le=MAX_UNITS, description="The cell's ReLU units.")
    clip: float | None = Field(1, gt=0, description="The maximum norm of a gradient.")
