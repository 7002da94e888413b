"""How often does `algorace bisect` find a 10% step among 64 commits, and name one where none is?

Finished trials in --out are kept, so the command can be stopped and started again.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

import click
from revisions import run_git

COMMIT_COUNT = 64
FILES = {
    "pyproject.toml": '[project]\nname = "mylib"\nversion = "1"\ndescription = ""\n'
    '[build-system]\nrequires = ["flit_core"]\nbuild-backend = "flit_core.buildapi"\n',
    "bench.py": "import mylib\n\ndef run():\n    return mylib.count_words()\n",
    "bench.yaml": 'benchmarks: [{problem: function, backends: ["bench.py:run"]}]\n',
}
LIBRARY = """# Revision {index}
WORDS = [f"word{{number % 37}}" for number in range(100)]

def count_words():
    for _ in range({pass_count}):
        counts = {{}}
        for word in WORDS:
            counts[word] = counts.get(word, 0) + 1
    return counts
"""


def run_trial(directory, step_index):
    """Returns the indexes of the commits that were named."""
    if not directory.exists():
        directory.mkdir(parents=True)
        run_git(directory, "init")
        for name, text in FILES.items():
            (directory / name).write_text(text)
        for index in range(COMMIT_COUNT):
            pass_count = 11 if step_index and index >= step_index else 10
            (directory / "mylib.py").write_text(LIBRARY.format(index=index, pass_count=pass_count))
            run_git(directory, "add", "--all")
            run_git(directory, "commit", "--message", str(index))
    path = directory / "out" / "bisect.json"
    if not (path.exists() and json.loads(path.read_text()).get("finished")):
        arguments = "bisect", "bench.yaml", "--old", f"HEAD~{COMMIT_COUNT - 1}", "--out", "out"
        command = [sys.executable, "-m", "algorace", *arguments]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return [int(step["subject"]) for step in json.loads(path.read_text())["steps"]]


@click.command(help=__doc__)
@click.option("--trials", default=20, show_default=True)
@click.option("--out", type=Path, default="runs/bisection", show_default=True)
def main(trials, out):
    indexes = [random.Random(trial).randrange(1, COMMIT_COUNT) for trial in range(trials)]
    found = [run_trial(out / f"step-{t}", index) == [index] for t, index in enumerate(indexes)]
    print(f"The step, and no other commit, was named in {sum(found)} of {trials} trials.")
    silent = [not run_trial(out / f"none-{trial}", None) for trial in range(trials)]
    print(f"With no step, nothing was named in {sum(silent)} of {trials} trials.")


if __name__ == "__main__":
    main()
