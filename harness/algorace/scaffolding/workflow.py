"""The GitHub Actions workflow that `algorace new ci` writes."""

import json
import os
import sys
from importlib.metadata import distribution
from pathlib import Path

from algorace.environments.git import find_repository
from algorace.errors import InputError
from algorace.scaffolding.starters import render_template, write_new_file
from algorace_worker.redaction import hide_url_passwords

WORKFLOW_PATH = Path(".github", "workflows", "algorace.yml")
DEFAULT_SUITE_PATHS = (
    "asv.conf.json",
    "bench.yaml",
    "suite.yaml",
    "tests/benchmarks",
    "benchmarks",
)


def _find_requirement() -> str:
    """The repository from which this algorace was installed, or else its name and version."""
    package = distribution("algorace")
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if info := origin.get("vcs_info"):
        return hide_url_passwords(f"{info['vcs']}+{origin['url']}@{info['commit_id']}")
    return f"algorace=={package.version}"


def _quote_for_workflow(text: str) -> str:
    """A YAML string. GitHub would evaluate an expression even inside one."""
    if "${{" in text:
        raise InputError(f"{text!r} cannot go in a workflow, since it contains an expression")
    return json.dumps(text, ensure_ascii=False)


def write_workflow(suite: str | None, fail_slower: float, requirement: str | None) -> str:
    """Write the workflow, and return the message for the user."""
    try:
        root = find_repository(Path.cwd())
    except InputError:
        root = Path.cwd()
    if suite is None:
        suite = next(
            (name for name in DEFAULT_SUITE_PATHS if (root / name).exists()), DEFAULT_SUITE_PATHS[1]
        )
    else:
        suite = os.path.relpath(suite, root)
    requirement = requirement or _find_requirement()
    text = render_template(
        "workflow.yml",
        suite=_quote_for_workflow(suite),
        requirement=_quote_for_workflow(requirement),
        fail_slower=f"{100 * fail_slower:g}%",
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
    )
    write_new_file(root / WORKFLOW_PATH, text)
    missing_note = "" if (root / suite).exists() else ", which does not exist yet"
    return (
        f"Wrote {WORKFLOW_PATH}. It races {suite}{missing_note}.\n"
        f"It installs {requirement}; change REQUIREMENT in it if you get algorace elsewhere."
    )
