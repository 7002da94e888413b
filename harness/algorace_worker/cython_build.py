"""Usage: python cython_build.py FILE.pyx COMPILE_ARGS_JSON OUTPUT_DIRECTORY.

It imports nothing of its own package, which the interpreter may have only as a loan.
"""

import contextlib
import hashlib
import json
import sys
from importlib import import_module
from pathlib import Path


def build_extension(path: Path, compile_args: list[str], directory: Path) -> None:
    setuptools, dependencies = map(import_module, ("setuptools", "Cython.Build.Dependencies"))
    include_directories = [str(path.parent)]
    with contextlib.suppress(ImportError):
        include_directories.append(import_module("numpy").get_include())
    extension = setuptools.Extension(path.stem, [path.name], include_dirs=include_directories)
    (extension,) = dependencies.cythonize(
        [extension],
        build_dir=str(directory),
        include_path=[str(path.parent)],
        annotate=True,
        quiet=True,
    )
    # A profiler needs `-g` to name inlined functions. `compile_args` override the file's own flags.
    extension.extra_compile_args = ["-g", *extension.extra_compile_args, *compile_args]
    tree = dependencies.create_dependency_tree()
    names = [*tree.all_dependencies(path.name), *extension.depends, *extension.sources]
    files = {Path(name).resolve() for name in names}
    files = {file for file in files if file.is_file() and not file.is_relative_to(directory)}
    sources = {str(file): hashlib.sha256(file.read_bytes()).hexdigest()[:32] for file in files}
    command = setuptools.Distribution({"ext_modules": [extension]}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(directory), str(directory / "objects")
    command.ensure_finalized()
    command.run()
    manifest = {"library": command.get_ext_fullpath(extension.name), "sources": sources}
    (directory / "build.json").write_text(json.dumps(manifest))


if __name__ == "__main__":
    build_extension(Path(sys.argv[1]), json.loads(sys.argv[2]), Path(sys.argv[3]))
