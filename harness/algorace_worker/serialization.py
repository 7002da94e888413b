"""Any value as a pickle beside its large arrays, and so as a digest."""

from __future__ import annotations

import hashlib
import io
import pickle
import sys
from collections.abc import Callable
from types import FunctionType
from typing import IO, Any

import cloudpickle

from algorace_worker.inspection import is_cache_attribute, is_instance_of

MIN_ATTACHMENT_BYTES = 64 * 1024


def compute_digest(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class ArrayPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves the bytes of large arrays in `attachments`, and refers to them by digest.

    By default equal arrays give equal bytes. With `preserve_layout`, a view stays a view, with its
    strides, of a buffer that it may share with other arrays.
    """

    def __init__(self, value: object, *, preserve_layout: bool = False) -> None:
        file = io.BytesIO()
        super().__init__(file, protocol=5)
        self.attachments: dict[str, Any] = {}
        self._preserve_layout = preserve_layout
        self._storages: dict[tuple[str, int], Any] = {}
        self.dump(value)
        self.pickle_bytes = file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        numpy, sparse = sys.modules.get("numpy"), sys.modules.get("scipy.sparse")
        if numpy and type(value) in (numpy.ndarray, numpy.memmap) and not value.dtype.hasobject:
            return self._reduce_array(value)
        # SciPy notes on a matrix whether it is sorted, and that must not count as a change to it.
        if sparse and sparse.issparse(value) and value.format in ("csr", "csc"):
            return _load_sparse, (type(value), value.data, value.indices, value.indptr, value.shape)
        if numpy and is_instance_of(value, "torch.TypedStorage"):
            return self._reduce_storage(value)
        if isinstance(value, _StorageBytes):
            return _load_storage_bytes, (value.array, value.device)
        return super().reducer_override(value)

    def attach_array(self, raw_bytes: Any) -> str | None:
        """Return the name under which the bytes are attached, or `None` to pickle them."""
        if raw_bytes.nbytes < MIN_ATTACHMENT_BYTES:
            return None
        name = compute_digest(raw_bytes.data)
        self.attachments[name] = raw_bytes
        return name

    def _reduce_array(self, array: Any) -> Any:
        numpy = sys.modules["numpy"]
        # An unpickled dtype is a copy of NumPy's own, with which `np.add.at` is 80 times slower.
        dtype = array.dtype.str if array.dtype.kind in "biufc" else array.dtype
        is_writeable = array.flags.writeable or not self._preserve_layout
        if self._preserve_layout and (owner := _find_owner(array)) is not array:
            start = numpy.frombuffer(owner, "u1") if isinstance(owner, bytearray) else owner
            offset = array.ctypes.data - start.ctypes.data
            return _load_view, (owner, offset, dtype, array.shape, array.strides, is_writeable)
        order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
        raw_bytes = array.ravel(order).view("u1") if array.nbytes else numpy.empty(0, "u1")
        name = self.attach_array(raw_bytes)
        content = _Attachment(name) if name else raw_bytes.tobytes()
        return _load_array, (content, dtype, array.shape, order, is_writeable)

    def _reduce_storage(self, storage: Any) -> Any:
        """PyTorch's own pickle holds a memory address, and separates tensors that share memory."""
        torch, untyped = sys.modules["torch"], storage._untyped_storage
        key = str(untyped.device), untyped.data_ptr()
        if key not in self._storages:
            tensor = torch.empty(0, dtype=torch.uint8, device=untyped.device).set_(untyped)
            self._storages[key] = _StorageBytes(tensor.cpu().numpy().copy(), key[0])
        return _load_storage, (self._storages[key], storage.dtype)


def _find_owner(array: Any) -> Any:
    """The outermost contiguous array or bytearray of which `array` is a view, or else `array`."""
    numpy, owner, base = sys.modules["numpy"], array, array.base
    while base is not None and array.size:
        if isinstance(base, bytearray):
            return base
        is_array = type(base) in (numpy.ndarray, numpy.memmap)
        if is_array and base.flags.forc and not base.dtype.hasobject:
            owner = base
        base = base.obj if isinstance(base, memoryview) else getattr(base, "base", None)
    if owner is array and not array.flags.forc:
        # An array that owns its memory can still have permuted axes, as `a.T + 1` does in 3-D.
        axes = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
        if (transposed := array.transpose(axes)).flags.c_contiguous:
            return transposed
    return owner


class _Attachment:
    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> Any:
        return get_attachment, (self._name,)


class _StorageBytes:
    def __init__(self, array: Any, device: str) -> None:
        self.array, self.device = array, device


def get_attachment(name: str) -> Any:
    """Stands for an attachment in a pickle. `load_pickle` substitutes the real lookup."""
    raise LookupError(f"the attachment {name} is stored apart from this pickle")


def _load_array(
    content: Any, dtype: Any, shape: tuple[int, ...], order: Any, is_writeable: bool
) -> Any:
    import numpy

    array = numpy.ndarray(shape, dtype, content, order=order)
    if not array.flags.writeable:
        array = array.copy(order)
    array.flags.writeable = is_writeable
    return array


def _load_view(
    owner: Any, offset: int, dtype: Any, shape: Any, strides: Any, is_writeable: bool
) -> Any:
    import numpy

    buffer = owner.T if isinstance(owner, numpy.ndarray) and owner.flags.fnc else owner
    view = numpy.ndarray(shape, dtype, buffer, offset, strides)
    view.flags.writeable = is_writeable and view.flags.writeable
    return view


def _load_sparse(cls: type, data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Any:
    matrix = cls(shape, dtype=data.dtype)
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix


def _load_storage_bytes(array: Any, device: str) -> Any:
    import torch

    return torch.from_numpy(array).to(device, copy=True).untyped_storage()


def _load_storage(untyped: Any, dtype: Any) -> Any:
    import torch

    return torch.storage.TypedStorage(wrap_storage=untyped, dtype=dtype, _internal=True)


def load_pickle(file: IO[bytes], find_attachment: Callable[[str], Any]) -> Any:
    return _AttachmentUnpickler(file, find_attachment).load()


class _AttachmentUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], find_attachment: Callable[[str], Any]) -> None:
        super().__init__(file)
        self._find_attachment = find_attachment

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._find_attachment if found is get_attachment else found


class Copier(ArrayPickler):
    """Makes deep copies that keep strides and shared memory, which `copy.deepcopy` loses."""

    def __init__(self, value: object) -> None:
        super().__init__(value, preserve_layout=True)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType) and value is not get_attachment:
            return get_attachment, (self._attach(value),)
        return super().reducer_override(value)

    def attach_array(self, raw_bytes: Any) -> str:
        # Each copy then allocates its own array, because this view of the bytes is read-only.
        return self._attach(raw_bytes.data.toreadonly())

    def _attach(self, value: object) -> str:
        name = str(len(self.attachments))
        self.attachments[name] = value
        return name

    def make_copy(self) -> Any:
        return load_pickle(io.BytesIO(self.pickle_bytes), self.attachments.__getitem__)


class _ChecksumPickler(ArrayPickler):
    """Omits what mere use can change: cached properties, and the state of classes and functions."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            return NotImplemented if value is str else (str, (value.__qualname__,))
        reduced = super().reducer_override(value)
        attributes = getattr(value, "__dict__", None)
        if reduced is not NotImplemented or type(attributes) is not dict:
            return reduced
        if cached := {name for name in attributes if is_cache_attribute(type(value), name)}:
            reduced = value.__reduce_ex__(5)
            if isinstance(reduced, tuple) and len(reduced) > 2 and type(reduced[2]) is dict:
                state = {name: item for name, item in reduced[2].items() if name not in cached}
                return *reduced[:2], state or None, *reduced[3:]
        return reduced


class _InlinePickler(ArrayPickler):
    def attach_array(self, raw_bytes: Any) -> None:
        return None


def pickle_with_layout(value: object) -> bytes:
    """An ordinary pickle, in which arrays keep their strides and their shared memory."""
    return _InlinePickler(value, preserve_layout=True).pickle_bytes


class _PortabilityPickler(ArrayPickler):
    def reducer_override(self, value: Any) -> Any:
        is_named = isinstance(value, type | FunctionType)
        package = (value if is_named else type(value)).__module__.partition(".")[0]
        if package not in sys.stdlib_module_names and package not in ("numpy", "algorace_worker"):
            raise pickle.PicklingError(f"{package} may differ between environments")
        return super().reducer_override(value)


def is_portable(value: object) -> bool:
    """Whether any environment can load `value`: it needs only Python and NumPy."""
    try:
        _PortabilityPickler(value)
    except Exception:
        return False
    return True


def checksum(value: object) -> str:
    """Compute a digest of an object's content, including the data of its arrays.

    Args:
        value: A picklable object.

    Returns:
        A string that changes if any data in `value` changes.
    """
    return compute_digest(_ChecksumPickler(value).pickle_bytes)
