"""Count-min backends as a user would write them: a correct one, and any change to it."""

import textwrap

CORRECT = """
import ctypes, os, subprocess, sys, threading, time
import numpy as np
import algorace

{top}

def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass

class Correct:
    def __init__(self, params):
        self.params = params
        self.table = np.zeros((params.depth, params.width), np.int64)

    def columns(self, keys):
        keys = np.asarray(keys).view(np.uint64)
        for a, b, c in self.params.coefficients:
            hashed = ((keys >> 32) + a) * ((keys & 0xFFFFFFFF) + b) + c >> 32
            yield (hashed * self.params.width >> 32).astype(np.intp)

    def update(self, keys, weights=None):
        for row, columns in zip(self.table, self.columns(keys)):
            np.add.at(row, columns, 1 if weights is None else weights)

    def query(self, keys):
        return np.min([row[c] for row, c in zip(self.table, self.columns(keys))], axis=0)

class Sketch(Correct):
{body}

@algorace.hookimpl
def sketch(algorithm):
    return Sketch if algorithm == "count_min" else None
"""


def make_plugin(body="pass", top=""):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return CORRECT.format(body=body, top=textwrap.dedent(top))


def make_plugin_running(statement, top=""):
    return make_plugin(
        "def update(self, keys, weights=None):\n"
        + textwrap.indent(textwrap.dedent(statement), "    ")
        + "\n    super().update(keys, weights)",
        top,
    )


def make_plugin_returning(expression, top=""):
    return make_plugin(
        f"def query(self, keys):\n    correct = super().query(keys)\n    return {expression}", top
    )


def make_suite(names, measure="rounds: 1", data="n: 2000", extra="", plugins=None):
    files = [name for name in names if name not in ("python", "cython", "numba")]
    return f"""
        name: race
        plugins: [{", ".join(f"{name}.py" for name in (files if plugins is None else plugins))}]
        backends: [{", ".join(names)}]
        measure: {{{measure}}}
        {extra}
        benchmarks:
          - name: cm
            problem: sketch
            algorithm: count_min
            data: {{generator: zipf, universe: 1000, {data}}}
            params: {{width: 64, depth: 3}}
    """
