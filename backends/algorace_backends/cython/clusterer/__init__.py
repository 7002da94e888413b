from algorace_backends.cython.simd.dispatch import extend_path

__path__ = extend_path(__path__)
