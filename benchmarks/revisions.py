"""algorace beside asv, on a clone of pypa/packaging, whose URL or bundle is REPOSITORY.

It needs the `asv` extra. Each tool builds its environments in an untimed first run.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import click

ALGORACE = [sys.executable, "-m", "algorace"]
VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
SELECTING_OPTIONS = {"algorace": "-k", "asv": "--bench"}
BISECTED = "requirement.TimeRequirementSuite.time_constructor"
# Every tenth `Requirement` is made twice.
SLOWDOWN = """
import itertools as _itertools

def _slow_down(initialize, counter=_itertools.count()):
    def __init__(self, text):
        if next(counter) % 10 == 0:
            initialize(self, text)
        initialize(self, text)
    return __init__

Requirement.__init__ = _slow_down(Requirement.__init__)
"""


def run_git(directory, *arguments):
    identity = "-c", "user.name=A", "-c", "user.email=a@example.org"
    subprocess.run(["git", *identity, *arguments], cwd=directory, check=True, capture_output=True)


def make_clone(repository, directory, dropped_modules):
    """It has the tag `base`, and its children `comment` and `slowdown`."""
    if directory.exists():
        return
    directory.parent.mkdir(parents=True, exist_ok=True)
    run_git(".", "clone", repository, directory)
    run_git(directory, "checkout", "-B", "main")
    run_git(directory, "tag", "base")
    for tag, text in {"comment": "# A comment.\n", "slowdown": SLOWDOWN}.items():
        with (directory / "src/packaging/requirements.py").open("a") as file:
            file.write(text)
        run_git(directory, "commit", "--all", "--message", tag)
        run_git(directory, "tag", tag)
        run_git(directory, "reset", "--hard", "base")
    for name in dropped_modules:
        (directory / "benchmarks" / f"{name}.py").unlink()
    (directory / ".git/info/exclude").write_text("/env\n/results\n")
    subprocess.run(["asv", "machine", "--yes"], cwd=directory, check=True, capture_output=True)


def time_command(directory, command):
    start = time.perf_counter()
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    return done, time.perf_counter() - start


def run_gate(directory, tool, tag, *options):
    """Returns whether the gate tripped, and the wall time."""
    if tool == "asv":
        command = ["asv", "continuous", "--python", VERSION, "--factor", "1.05", "base", tag]
    else:
        revisions = "--revision", "base", "--revision", tag
        command = [*ALGORACE, "run", "asv.conf.json", *revisions, "--fail-slower", "5%"]
    done, seconds = time_command(directory, [*command, *options])
    if tool == "asv":
        assert "Benchmarking" in done.stdout, done.stdout + done.stderr
        return any(line.startswith("| +") for line in done.stdout.splitlines()), seconds
    assert "Report: " in done.stdout, done.stdout + done.stderr
    return done.returncode == 1, seconds


@click.group(help=__doc__)
@click.argument("repository")
@click.option("--out", type=Path, default="runs/revisions", show_default=True)
@click.option("--drop", multiple=True, metavar="MODULE", help="Leave this benchmark module out.")
@click.pass_context
def main(context, repository, out, drop):
    context.obj = out.resolve()
    make_clone(repository, context.obj, drop)


@main.command(help="Gate a comment and a 10% slowdown. Trials are kept, so it can be run again.")
@click.option("--trials", default=20, show_default=True)
@click.option("--tag", "tags", multiple=True, default=["comment", "slowdown"])
@click.option("--tool", "tools", multiple=True, default=list(SELECTING_OPTIONS))
@click.pass_obj
def gate(directory, trials, tags, tools):
    path = directory / ".git" / "trials.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    # asv keeps two builds, so alternating the tags would make it build again for every trial.
    for tag in tags:
        for trial in range(trials):
            for tool in tools:
                outcomes = results.setdefault(f"{tool}, {tag}", [])
                if not outcomes:
                    run_gate(directory, tool, tag, SELECTING_OPTIONS[tool], BISECTED)
                if len(outcomes) == trial:
                    outcomes.append(run_gate(directory, tool, tag))
                    path.write_text(json.dumps(results))
    for name, outcomes in results.items():
        trips, times = zip(*outcomes, strict=True)
        median = sorted(times)[len(times) // 2]
        print(f"{name}: tripped in {sum(trips)} of {len(trips)}; median {median:.1f} s")


@main.command(help="Find the speed-up of `Requirement` in 25.0..26.0.")
@click.option("--max-steps", default=1, show_default=True)
@click.pass_obj
def find(directory, max_steps):
    out = directory / "runs" / f"bisect-{time.time_ns()}"
    options = "--old", "25.0", "--new", "26.0", "-k", BISECTED, "--max-steps", str(max_steps)
    commands = {
        "algorace": [*ALGORACE, "bisect", "asv.conf.json", *options, "--out", out],
        "asv": ["asv", "find", "--python", VERSION, "--invert", "25.0..26.0", BISECTED],
    }
    for tool, command in commands.items():
        done, seconds = time_command(directory, command)
        print(f"{tool}: {seconds:.0f} s", *done.stdout.splitlines()[-8:], sep="\n  ")


if __name__ == "__main__":
    main()
