"""Two O(1) functions on a list of two million tuples, at default settings and with 100 rounds."""

import operator
import tempfile
import time

import algorace


def make_args(rng, n):
    return ([(index, str(index)) for index in range(n)],)


def main():
    for measure in ({}, {"rounds": 100}):
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            run = algorace.race(
                [len, operator.length_hint], make_args, n=2e6, measure=measure, out=out
            )
            print(f"{run.table.rounds.max()} rounds: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
