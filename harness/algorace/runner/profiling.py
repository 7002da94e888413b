"""Sampling each `ok` entry with py-spy, in calls that come after all the timing."""

import contextlib
import os
import shutil
import signal
import subprocess
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from algorace.analysis.results import CaseResults
from algorace.errors import AlgoraceError
from algorace.process.pool import Worker, WorkerPool, make_worker_key
from algorace.records import Profile
from algorace.runner.entry_state import BuildState, EntryState
from algorace.runner.preparation import make_task
from algorace.runner.stacks import parse_stacks
from algorace.runner.workers import CaseWorkers
from algorace_worker.protocol import PrepareProfiling, RunForProfile
from algorace_worker.redaction import shorten_text

SAMPLES_PER_SECOND = 250
PROFILE_SECONDS = 1.0
STOP_TIMEOUT_SECONDS = 30


class SamplerError(AlgoraceError):
    """py-spy could not sample the process."""


@contextlib.contextmanager
def _run_sampler(pid: int, output_path: Path) -> Iterator[None]:
    paths = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    if not (program := os.environ.get("ALGORACE_PY_SPY") or shutil.which("py-spy", path=paths)):
        raise SamplerError("py-spy is not installed")
    options = ["--format=raw", "--full-filenames", f"--rate={SAMPLES_PER_SECOND}"]
    options += ["--native"] if os.uname().sysname == "Linux" else []
    command = [program, "record", *options, f"--pid={pid}", f"--output={output_path}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    ) as process:
        assert process.stdout is not None
        try:
            lines = []
            for line in process.stdout:
                if "Sampling process" in line:
                    break
                lines.append(line.strip())
            else:
                raise SamplerError(shorten_text(" ".join(lines), 300))
            yield
            process.send_signal(signal.SIGINT)
            log = process.communicate(timeout=STOP_TIMEOUT_SECONDS)[0]
        except subprocess.TimeoutExpired:
            raise SamplerError("it did not stop") from None
        finally:
            process.kill()
    if not output_path.exists():
        raise SamplerError(shorten_text(" ".join(log.split()), 300))


def _profile_phase(
    workers: CaseWorkers, state: EntryState, worker: Worker, phase_index: int, directory: str
) -> dict[str, object]:
    """The fields of a `Profile` that sampling gives."""
    request = PrepareProfiling(state.task.key, phase_index, os.getpid())
    if not (code := workers.send_to_process(state, worker.process, request, "")):
        return {}
    output_path = workers.pool.launcher.scratch_directory / "stacks.txt"
    output_path.unlink(missing_ok=True)
    try:
        with _run_sampler(worker.process.pid, output_path):
            calls = RunForProfile(state.task.key, phase_index, PROFILE_SECONDS)
            workers.send_to_process(state, worker.process, calls, "")
    except SamplerError as error:
        return {"error": f"py-spy could not sample the process: {error}"}
    stacks = parse_stacks(output_path.read_text(errors="replace"), code.kernels, directory)
    error_text = "" if stacks else "no sample fell in a timed call"
    return {"stacks": stacks, "error": error_text, "annotated_sources": code.annotated_sources}


def profile_cases(
    case_results: Sequence[CaseResults], pool: WorkerPool, directory: str
) -> Iterator[Profile]:
    for results in case_results:
        case, workers = results.case, CaseWorkers(results.case, pool)
        for entry in map(case.get_entry, results.ok_labels):
            task, key = make_task(case, entry), make_worker_key(case, entry)
            state = EntryState(entry, task, key, BuildState(), [])
            for index, phase in enumerate(case.phases):
                worker = workers.open_worker(state, 0)
                fields = _profile_phase(workers, state, worker, index, directory) if worker else {}
                if state.failure:
                    fields = {"error": f"failed while it was profiled: {state.failure.message}"}
                digest = results.get_code_digest(entry.label) or ""
                yield Profile(case.key, entry.label, phase, digest, **fields)  # type: ignore[arg-type]
        pool.release_workers()
    pool.retain_workers(())
