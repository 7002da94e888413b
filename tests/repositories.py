"""Small git repositories of a library, `mylib`, for the tests of revisions."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import Project

PYPROJECT = """
[project]
name = "mylib"
version = "1.0"
description = ""
dependencies = {dependencies}
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[tool.flit.module]
name = "mylib"
"""
LIBRARY = """
def count(n=200):
    for _ in range({passes}):
        total = sum(range(n))
    return total + {error}
"""
BENCHMARK = """
import mylib

def run():
    return mylib.count()
"""
SUITE = """
measure: {precision: 0.2, budget: 3}
benchmarks: [{name: counting, problem: function, backends: ["bench.py:run"]}]
"""


class Repository(Project):
    def git(self, *arguments):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.directory, text=True).strip()

    def initialize(self, package_directory="mylib", *, is_buildable=True, dependencies=()):
        self.package_directory = package_directory
        self.git("init", "--quiet", "--initial-branch=main")
        if is_buildable:
            self.write("pyproject.toml", PYPROJECT.format(dependencies=list(dependencies)))
        self.write("bench.py", BENCHMARK)
        self.write("suite.yaml", SUITE)
        return self

    def write_library(self, passes=10, error=0, extra=""):
        text = LIBRARY.format(passes=passes, error=error) + extra
        self.write(f"{self.package_directory}/__init__.py", text)

    def commit(self, subject="change", tag=None):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")

    def run(self, target, *arguments, **options):
        return self.algorace("run", target, "--out", "out", *arguments, **options)

    def read_files(self):
        """Every file of the working tree and of `.git`, apart from the run's output."""
        paths = (path for path in self.directory.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in paths if not path.is_relative_to(self.out)}


def find_other_python():
    """An interpreter of another minor version that workers support."""
    for path in sorted(Path.home().glob(".pyenv/versions/3.1[1-9]*/bin/python")):
        version = subprocess.check_output([path, "-V"], text=True).split()[1]
        if not version.startswith(f"3.{sys.version_info.minor}.") and os.access(path, os.X_OK):
            return path, version
    pytest.skip("pyenv has no other Python from 3.11")
