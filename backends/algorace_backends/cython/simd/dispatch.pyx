"""Run-time dispatch: setup.py builds each kernel module for one target or for all."""

import os

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define supports(feature) __builtin_cpu_supports(feature)
    #else
    #define supports(feature) 0
    #endif
    #define supports_avx2() \\
        (supports("avx2") && supports("fma") && supports("bmi") && supports("bmi2"))
    #define supports_avx512() \\
        (supports_avx2() && supports("avx512bw") && supports("avx512dq") && supports("avx512vl"))
    #define supports_avx512vnni() (supports_avx512() && supports("avx512vnni"))
    """
    bint supports_avx2()
    bint supports_avx512()
    bint supports_avx512vnni()

LIMIT_VARIABLE = "ALGORACE_VECTOR_BYTES"
"""The environment variable that selects a narrower build than the processor supports."""
TARGETS = {
    "avx512vnni": (64, supports_avx512vnni()),
    "avx512": (64, supports_avx512()),
    "avx2": (32, supports_avx2()),
    "baseline": (16, True),
}
"""Each target's vector width in bytes, and whether this processor supports it."""


def list_targets():
    """Return the targets that may be loaded, fastest first."""
    limit = os.environ.get(LIMIT_VARIABLE, "64")
    if limit not in ("16", "32", "64"):
        raise ValueError(f"{LIMIT_VARIABLE} must be 16, 32 or 64, not {limit!r}")
    return [
        name for name, (width, supported) in TARGETS.items() if supported and width <= int(limit)
    ]


def _list_modules(root, targets):
    directories = [os.path.join(root, target) for target in targets]
    return {name for path in directories if os.path.isdir(path) for name in os.listdir(path)}


def extend_path(package_path):
    """Return a package's `__path__` with the targets' directories first.

    A module that was not built for one target is imported from the next. Raises `ImportError` if
    one was built only for targets that may not be loaded.
    """
    (root,) = package_path
    targets = list_targets()
    if missing := _list_modules(root, TARGETS) - _list_modules(root, targets):
        built = [target for target in TARGETS if missing & _list_modules(root, [target])]
        limit = os.environ.get(LIMIT_VARIABLE)
        cause = f"this processor with {LIMIT_VARIABLE}={limit}" if limit else "this processor"
        raise ImportError(
            f"the Cython kernels in {root} were built for {', '.join(built)}, but {cause} needs "
            f"{' or '.join(targets)}; run `python setup.py build_ext --inplace` in the checkout, "
            "or `pip install .`, which builds them for every processor"
        )
    return [*(os.path.join(root, target) for target in targets), root]
