from algorace import hookimpl
from algorace.problem import Problem
from algorace_problems.sketch.frequencies import CountMedian, CountMin, SimpleCount
from algorace_problems.sketch.l0_sampler import L0Sampler
from algorace_problems.sketch.minhash import MinHash
from algorace_problems.sketch.samples import BottomK, PpsSample


@hookimpl
def algorace_problem() -> Problem:
    return Problem(
        "sketch",
        [CountMin(), CountMedian(), SimpleCount(), L0Sampler(), BottomK(), PpsSample(), MinHash()],
    )
