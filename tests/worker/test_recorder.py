"""The contract with pyperf's worker mode, which pyperf documents as internal."""

import subprocess
import sys


def test_pyperf_records_each_value_and_leaves_the_affinity_alone():
    code = """if True:
        import pyperf._runner
        from algorace_worker.recorder import PyperfRecorder, collect_metadata
        pyperf._runner.get_isolated_cpus = pyperf._runner.set_cpu_affinity = None
        recorder, seconds = PyperfRecorder(), iter([2, 4, 3])
        print(recorder.record_values(lambda loops: next(seconds), 4, 2))
        print(recorder.record_values(lambda loops: next(seconds), 1))
        print("python_version" in collect_metadata(), "hostname" in collect_metadata())
    """
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.splitlines() == ["(0.5, 1.0)", "(3.0,)", "True False"]
