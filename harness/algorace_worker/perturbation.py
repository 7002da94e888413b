"""Moving every float in a function's arguments by a few units in the last place (ULPs).

The change in the result then shows how much of it is rounding noise. Equal floats move alike, so
ties and symmetry survive. Whole numbers stay, because they are usually counts or labels.
"""

import copy
import io
import math
import pickle
import sys
from types import FunctionType, ModuleType
from typing import Any

from algorace_worker.inspection import is_instance_of

MAX_ULPS = 4
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15


class Perturbation(pickle.Pickler):
    """`values` is a perturbed deep copy. The pickler serves to visit every object."""

    def __init__(self, values: object, seed: int) -> None:
        file = io.BytesIO()
        super().__init__(file, protocol=5)
        self._seed = seed
        self._replacements: list[Any] = []
        self.epsilon = 0.0
        """The machine epsilon of the least precise floats."""
        self.magnitude = 0.0
        """The sum of the finite floats' magnitudes."""
        self.dump(values)
        file.seek(0)
        self.values = _Unpickler(file, self._replacements).load()

    def persistent_id(self, value: Any) -> bytes | None:
        replacement = self._find_replacement(value)
        if replacement is None:
            return None
        self._replacements.append(replacement)
        return b"%d" % (len(self._replacements) - 1)

    def _find_replacement(self, value: Any) -> Any:
        if type(value) is float:
            return self._perturb_float(value)
        if type(value) is complex:
            return complex(self._perturb_float(value.real), self._perturb_float(value.imag))
        if isinstance(value, type | FunctionType | ModuleType):
            # A reduction's callable is found again by identity, so it need not be importable.
            return value
        if is_instance_of(value, "numpy.MaskedArray"):
            return sys.modules["numpy"].ma.masked_array(self._perturb_array(value.data), value.mask)
        if is_instance_of(value, "numpy.ndarray", "numpy.generic") and value.dtype.kind in "fc":
            return self._perturb_array(value)
        if is_instance_of(value, "torch.Tensor") and value.is_floating_point():
            return self._perturb_tensor(value)
        if is_instance_of(value, "polars.DataFrame"):
            columns = [self._perturb_polars_column(column) for column in value.get_columns()]
            return value.with_columns(columns)
        if is_instance_of(value, "polars.Series"):
            return self._perturb_polars_column(value)
        return None

    def _perturb_float(self, value: float) -> float:
        self.epsilon = max(self.epsilon, sys.float_info.epsilon)
        if not math.isfinite(value):
            return value
        self.magnitude += abs(value)
        ulps = hash((value, self._seed)) % (2 * MAX_ULPS + 1) - MAX_ULPS
        return value if value.is_integer() else value + ulps * math.ulp(value)

    def _compute_factors(self, array: Any, epsilon: float) -> Any:
        numpy = sys.modules["numpy"]
        values = numpy.array(array.real + array.imag, "f8", ndmin=1)
        self.epsilon = max(self.epsilon, epsilon)
        self.magnitude += float(numpy.abs(values[numpy.isfinite(values)]).sum())
        bits = values.view("u8")
        multiplier = numpy.uint64(_HASH_MULTIPLIER * (2 * self._seed + 1) % 2**64)
        hashes = (bits ^ bits >> numpy.uint64(29)) * multiplier >> numpy.uint64(40)
        ulps = (hashes % numpy.uint64(2 * MAX_ULPS + 1)).astype("f8") - MAX_ULPS
        factors = numpy.where(values == numpy.rint(values), 1.0, 1 + ulps * epsilon)
        return factors.reshape(array.shape)

    def _perturb_array(self, array: Any) -> Any:
        numpy = sys.modules["numpy"]
        if array.dtype.kind not in "fc":
            return array.copy()
        factors = self._compute_factors(array, float(numpy.finfo(array.dtype).eps))
        perturbed = numpy.array(array, subok=True)
        with numpy.errstate(all="ignore"):
            numpy.multiply(perturbed, factors, out=perturbed, casting="unsafe")
        return perturbed if isinstance(array, numpy.ndarray) else perturbed[()]

    def _perturb_tensor(self, tensor: Any) -> Any:
        torch = sys.modules["torch"]
        perturbed = copy.deepcopy(tensor) if tensor.is_leaf else tensor.detach().clone()
        if tensor.layout == torch.strided:
            values = tensor.detach().cpu().double()
            factors = self._compute_factors(values.numpy(), torch.finfo(tensor.dtype).eps)
            perturbed.data.copy_(values * torch.as_tensor(factors))
        return perturbed

    def _perturb_polars_column(self, column: Any) -> Any:
        if not (column.dtype.is_float() and "numpy" in sys.modules):
            return column
        perturbed = type(column)(column.name, self._perturb_array(column.to_numpy()))
        return perturbed.zip_with(column.is_not_null(), column)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, replacements: list[Any]) -> None:
        super().__init__(file)
        self._replacements = replacements

    def persistent_load(self, index: bytes) -> Any:
        return self._replacements[int(index)]
