"""Package layout and Cython extensions; everything else is in pyproject.toml."""

import copy
import itertools
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.modified import newer_group

ROOTS = {
    "algorace": "harness",
    "algorace_worker": "harness",
    "algorace_problems": "plugins",
    "algorace_backends": "backends",
    "algorace_reports": "reports",
}
CYTHON = Path("backends/algorace_backends/cython")
SHARED_UTILITY = "algorace_backends.cython._utility"
"""Cython's memoryview code, which would otherwise be compiled into every module."""
IN_PLACE_BUILD_DIRECTORY = "build/in-place"
TARGETS = {"baseline": ["-DVECTOR_BYTES=16"]}
"""The compiler flags of each build. `simd/dispatch.pyx` tests the processor for the same."""
if emulation_flags := os.environ.get("ALGORACE_EMULATION_FLAGS"):
    # Set by tests/backends/simd/emulation/run.sh.
    TARGETS["baseline"] += emulation_flags.split()
# Not platform.machine(): a universal build on macOS would pass these flags to its Arm half too.
elif sysconfig.get_platform().endswith("x86_64"):
    AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
    TARGETS["avx2"] = ["-DVECTOR_BYTES=32", *AVX2]
    TARGETS["avx512"] = ["-DVECTOR_BYTES=64", *AVX2, "-mavx512bw", "-mavx512dq", "-mavx512vl"]
    TARGETS["avx512vnni"] = [*TARGETS["avx512"], "-mavx512vnni"]


def expand_targets(extension: Extension) -> Iterator[Extension]:
    """Yield a kernel module's build for each target, in a directory named after the target."""
    package, name = extension.name.rsplit(".", 1)
    if extension.name == SHARED_UTILITY or package.endswith(".simd"):
        yield extension
        return
    source = Path(extension.sources[0])
    for target, flags in TARGETS.items():
        if target == "avx512vnni" and '#include "simd/integers.h"' not in source.read_text():
            continue
        build = copy.copy(extension)
        build.name = f"{package}.{target}.{name}"
        build.extra_compile_args = [*build.extra_compile_args, *flags]
        # Object files are named after their sources, so each build needs its own copy.
        build.sources = [str(shutil.copy2(source, source.with_stem(f"{name}_{target}")))]
        Path("backends", *package.split("."), target).mkdir(exist_ok=True)
        yield build


def translate_modules() -> list[Extension]:
    extensions = [
        Extension(
            ".".join(source.relative_to("backends").with_suffix("").parts),
            [str(source)],
            include_dirs=[str(CYTHON)],
            depends=["setup.py", *map(str, CYTHON.rglob("*.h"))],
            # No -march=native, so that a wheel runs anywhere, and no -ffast-math, which would
            # flush denormals for the whole process.
            extra_compile_args=["-O3", "-g0", "-fno-math-errno", "-fno-wrapv", "-fopenmp-simd"],
        )
        for source in sorted(CYTHON.rglob("*.pyx"))
    ]
    return cythonize(
        [Extension(SHARED_UTILITY, [], extra_compile_args=["-g0"]), *extensions],
        shared_utility_qualified_name=SHARED_UTILITY,
        build_dir="build/cython",
        include_path=["backends"],
        nthreads=os.process_cpu_count(),
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
        },
    )


class BuildKernels(build_ext):
    """A wheel gets every target. An in-place or editable build gets only this processor's."""

    def run(self) -> None:
        self._is_local, build_lib = self.inplace, self.build_lib
        if self._is_local:
            # An editable install would start from an empty temporary directory every time.
            self.build_lib = IN_PLACE_BUILD_DIRECTORY
        super().run()
        self.build_lib = build_lib

    def build_extensions(self) -> None:
        if self._is_local:
            self._select_local_builds()
        self._pending_count = sum(
            self._is_stale(build, self.get_ext_fullpath(build.name)) for build in self.extensions
        )
        self._build_numbers = itertools.count(1)
        super().build_extensions()

    def build_extension(self, ext: Extension) -> None:
        if self._is_stale(ext, self.get_ext_fullpath(ext.name)):
            progress = f"[{next(self._build_numbers)}/{self._pending_count}]"
            print(f"{progress} Compiling {ext.name}\n", end="", flush=True)
        super().build_extension(ext)

    @staticmethod
    def _is_stale(build: Extension, path: str | Path) -> bool:
        return newer_group([*build.sources, *build.depends], path)

    def _list_local_targets(self) -> list[str]:
        """Return the targets that the dispatcher may load on this processor, fastest first."""
        if len(TARGETS) == 1:
            return [*TARGETS]
        command = [*self.compiler.compiler_so, "-march=native", "-dM", "-E", "-xc", os.devnull]
        macros = subprocess.check_output(command, text=True).split()
        max_width = int(os.environ.get("ALGORACE_VECTOR_BYTES", "64"))
        return [
            target
            for target, (width_flag, *feature_flags) in reversed(TARGETS.items())
            if int(width_flag.removeprefix("-DVECTOR_BYTES=")) <= max_width
            and all(f"__{flag.removeprefix('-m').upper()}__" in macros for flag in feature_flags)
        ]

    def _select_local_builds(self) -> None:
        """Keep the build of each kernel module that an import would load."""
        targets = self._list_local_targets()
        names = {build.name for build in self.extensions}
        selected = []
        for build in self.extensions:
            package, target, name = build.name.rsplit(".", 2)
            best = next((each for each in targets if f"{package}.{each}.{name}" in names), target)
            installed_path = Path("backends", self.get_ext_filename(build.name))
            if target == best:
                selected.append(build)
            elif self._is_stale(build, installed_path):
                # Another processor would otherwise load the kernels of an older source.
                installed_path.unlink(missing_ok=True)
        self.extensions = selected


# Cython's worker processes import this file.
if __name__ == "__main__":
    setup(
        packages=[
            *(name for root in sorted({*ROOTS.values()}) for name in find_packages(root)),
            "algorace_suites",
        ],
        package_dir={name: f"{root}/{name}" for name, root in ROOTS.items()}
        | {"algorace_suites": "suites"},
        package_data={"": ["py.typed", "*.pyi", "*.yaml", "templates/**/*"]},
        include_package_data=False,
        ext_modules=[build for module in translate_modules() for build in expand_targets(module)],
        cmdclass={"build_ext": BuildKernels},
        options={"build_ext": {"parallel": os.process_cpu_count()}},
    )
