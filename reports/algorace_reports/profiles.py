"""`profiles.csv`, and the files under `profiles/`."""

import json

import pandas as pd

from algorace import Run, hookimpl
from algorace.reporting import Profile, Reporter, compute_self_fractions, file_stem, list_profiles
from algorace_reports.csv_files import format_csv

COLUMNS = ["benchmark", "case", "phase", "backend", "function", "file", "line", "self_fraction"]


def get_annotated_path(source_name: str, label: str) -> str:
    return f"profiles/{file_stem(f'{source_name} {label}')}.html"


def format_speedscope(profile: Profile, name: str, seconds: float) -> str:
    """The weights add up to the time of one call."""
    frames = dict.fromkeys(frame for stack, _ in profile.stacks for frame in stack)
    indexes = {frame: index for index, frame in enumerate(frames)}
    sample_count = sum(count for _, count in profile.stacks)
    sampled = {
        "type": "sampled",
        "name": name,
        "unit": "seconds",
        "startValue": 0,
        "endValue": seconds,
        "samples": [[indexes[frame] for frame in stack] for stack, _ in profile.stacks],
        "weights": [seconds * count / sample_count for _, count in profile.stacks],
    }
    described = [
        {"name": frame.function, "file": frame.file} | ({"line": frame.line} if frame.line else {})
        for frame in frames
    ]
    schema = "https://www.speedscope.app/file-format-schema.json"
    return json.dumps({"$schema": schema, "shared": {"frames": described}, "profiles": [sampled]})


def render(run: Run) -> dict[str, str]:
    files, lines = {}, []
    for each in list_profiles(run):
        row, profile = each.row, each.profile
        key = row.case.benchmark, row.case.name, profile.phase, row.label
        lines += [
            (*key, frame.function, frame.file, frame.line, fraction)
            for frame, fraction in compute_self_fractions(profile, by_line=True)
        ]
        if profile.stacks:
            text = format_speedscope(profile, " ".join(filter(None, key)), row.seconds)
            files[f"profiles/{each.file_stem}.speedscope.json"] = text
        for name, page in profile.annotated_sources.items():
            files[get_annotated_path(name, row.label)] = page
    if run.profiles:
        table = pd.DataFrame(lines, columns=COLUMNS).astype({"line": "Int64"})
        files["profiles.csv"] = format_csv(table)
    return files


@hookimpl
def algorace_reporter() -> Reporter:
    return render
