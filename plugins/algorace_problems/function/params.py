from typing import Annotated, Self

from pydantic import Field, model_validator

from algorace.problem import Params, Target


class CallParams(Params):
    fresh: bool = Field(
        False, description="Give each call a new copy of the arguments, made outside the timing."
    )
    check_arguments: bool = Field(
        False, description="With fresh, functions must also leave their arguments equal."
    )
    tolerance: Annotated[float, Field(ge=0)] | None = Field(
        None, description="The fraction of an array's largest magnitude by which floats may differ."
    )
    compare: Target | None = Field(
        None, description="A function of (expected, actual) that says whether two results agree."
    )
    phases: (
        Annotated[dict[Annotated[str, Field(min_length=1)], Target], Field(min_length=1)] | None
    ) = Field(None, description="Races classes: each step gets the instance and the arguments.")

    @model_validator(mode="after")
    def _require_fresh(self) -> Self:
        if self.check_arguments and not self.fresh:
            raise ValueError("`check_arguments` requires `fresh`")
        return self
