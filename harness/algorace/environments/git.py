"""Reading a git repository. Nothing here writes to it."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from algorace.digests import digest_file, digest_json
from algorace.environments.commands import CommandError, run_command
from algorace.errors import InputError
from algorace.records import Commit
from algorace_worker.redaction import redact_text

WORKING_TREE = "."
# Untracked directories that hold one of these files are output: a run, or an environment.
_OUTPUT_MARKERS = ("run.json", "bisect.json", "history.json", "pyvenv.cfg")


def run_git(directory: Path, *arguments: str | Path) -> str:
    return run_command(["git", "-c", "core.hooksPath=/dev/null", *arguments], directory)


@dataclass(frozen=True)
class Snapshot:
    """The files of a commit, or of the working tree."""

    root: Path
    commit: str | None
    changes_digest: str = ""
    """Set for a working tree that differs from `commit`."""

    @cached_property
    def key(self) -> str:
        # Version plugins read the nearest tag, so a new tag is a new build.
        tag = self.commit and run_git(self.root, "describe", "--tags", "--always", self.commit)
        return digest_json([self.commit, tag, self.changes_digest])

    def check_out(self, destination: Path) -> None:
        """Write the files to `destination`, as a clone, since version plugins need `.git`."""
        if self.commit:
            _clone_commit(self.root, self.commit, destination)
        if not self.changes_digest:
            return
        for name in _list_changed_files(self.root):
            source, copy = self.root / name, destination / name
            if copy.is_dir() and not copy.is_symlink():
                shutil.rmtree(copy)
            elif copy.is_symlink() or copy.exists():
                copy.unlink()
            if source.is_symlink() or source.is_file():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, copy, follow_symlinks=False)


def _list_submodules(root: Path, commit: str) -> Iterator[tuple[str, str]]:
    """The path and the commit of each submodule that is checked out."""
    for line in run_git(root, "ls-tree", "-rdz", commit).split("\0"):
        if line.startswith("160000 "):
            fields, _, path = line.partition("\t")
            if (root / path / ".git").exists():
                yield path, fields.split()[2]


def _clone_commit(root: Path, commit: str, destination: Path) -> None:
    run_git(root, "clone", "--quiet", "--shared", "--no-checkout", "--", root, destination)
    if (destination / ".git" / "shallow").exists():
        # A shallow repository cannot share its objects, and a clone has only those of its branches.
        run_git(destination, "fetch", "--quiet", "--update-shallow", root, commit)
    run_git(destination, "checkout", "--quiet", "--detach", commit)
    for path, submodule_commit in _list_submodules(root, commit):
        _clone_commit(root / path, submodule_commit, destination / path)


def _list_changed_files(root: Path) -> list[str]:
    """The files that differ from HEAD, deleted and untracked ones included, but no ignored ones."""

    @cache
    def is_output(directory: Path) -> bool:
        return directory != root and (
            directory.name in ("__pycache__", ".hypothesis")
            or any((directory / marker).exists() for marker in _OUTPUT_MARKERS)
            or is_output(directory.parent)
        )

    names = []
    status = run_git(root, "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
    for line in filter(None, status.split("\0")):
        path = root / line[3:]
        if line.startswith("??") and is_output(path if path.is_dir() else path.parent):
            continue
        if (path / ".git").exists():
            files = run_git(path, "ls-files", "-zco", "--exclude-standard").split("\0")
            names += [str(Path(line[3:], name)) for name in files if name]
        else:
            names.append(line[3:])
    return sorted(names)


def find_repository(directory: Path) -> Path:
    try:
        return Path(run_git(directory, "rev-parse", "--show-toplevel").removesuffix("\n"))
    except CommandError as error:
        raise InputError(f"a revision needs a git repository at {directory}: {error}") from None


def resolve_commit(root: Path, revision: str) -> str:
    """The full hash. A branch that exists only on `origin`, as in CI, is found there."""
    for name in (revision, f"origin/{revision}"):
        try:
            options = "--verify", "--quiet", "--end-of-options"
            return run_git(root, "rev-parse", *options, f"{name}^{{commit}}").strip()
        except CommandError:
            continue
    raise InputError(f"{root} has no revision {revision!r}; a shallow clone may need a fetch")


def list_commits(root: Path, old: str, new: str) -> list[Commit]:
    """`old`, and then the first parents from it to `new`. A merge stands for its whole branch."""
    old_hash, new_hash = resolve_commit(root, old), resolve_commit(root, new)
    try:
        run_git(root, "merge-base", "--is-ancestor", old_hash, new_hash)
    except CommandError:
        raise InputError(f"{old} is not an ancestor of {new}") from None
    log = "log", "--no-show-signature", "-z", "--format=%H %cI %s"
    path = "--first-parent", "--ancestry-path", "--reverse", f"{old_hash}..{new_hash}"
    lines = (run_git(root, *log, "-1", old_hash) + run_git(root, *log, *path)).split("\0")
    fields = (line.split(" ", 2) for line in lines if line)
    return [Commit(hash_, redact_text(subject), date) for hash_, date, subject in fields]


def take_snapshot(root: Path, revision: str) -> Snapshot:
    if revision != WORKING_TREE:
        return Snapshot(root, resolve_commit(root, revision))
    changes = [(name, digest_file(root / name)) for name in _list_changed_files(root)]
    try:
        commit = resolve_commit(root, "HEAD")
    except InputError:
        commit = None  # The repository has no commit yet.
    return Snapshot(root, commit, digest_json(changes) if changes else "")
