cimport cython

from algorace_backends.cython.ann_index.space cimport Vectors


cdef object copy_as_float64(queries)
cdef bint validate_and_normalize(
    double* rows, Py_ssize_t count, Py_ssize_t dimensions, bint unit
) noexcept nogil


@cython.final
cdef class Queries:
    cdef Vectors vectors
    cdef object rows
    cdef double* buffer
    cdef bint unit

    @staticmethod
    cdef Queries from_points(const Vectors* points, queries)
    cdef bint encode(self) noexcept nogil
