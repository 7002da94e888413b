import subprocess
import sys

from algorace_worker.channel import Deadline


def test_a_deadline_that_another_process_keeps_extending_never_reads_as_expired(tmp_path):
    (path := tmp_path / "deadline").write_bytes(bytes(Deadline.SIZE_BYTES))
    code = """if True:
        from algorace_worker.channel import Deadline
        deadline = Deadline(0)
        for _ in range(1_000_000):
            deadline.set_timeout(1000)
    """
    with path.open("r+b") as file:
        deadline = Deadline(file.fileno())
        deadline.set_timeout(1000)
        with subprocess.Popen([sys.executable, "-c", code], stdin=file) as writer:
            while writer.poll() is None:
                assert not deadline.has_expired()
    assert writer.returncode == 0
