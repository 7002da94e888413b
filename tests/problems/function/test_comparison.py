"""What counts as the same answer, for the values that people return."""

# The tables read best with one pair on a line.
# ruff: noqa: E501

import collections
import dataclasses
import datetime
import decimal
import enum
import functools
import math
import pickle
import random
import re
import threading
from fractions import Fraction
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from algorace.problem import Mismatch
from algorace_problems.function.comparison import NoiseTrees, compare_trees
from algorace_worker.normalize import NotComparableError, normalize


def compare(expected, actual):
    trees = (pickle.loads(pickle.dumps(normalize(value))) for value in (expected, actual))
    return compare_trees("result", *trees, None, NoiseTrees([], [], 0, 0))


@dataclasses.dataclass
class Fit:
    slope: float
    seconds: float = dataclasses.field(default=0, compare=False)


class Accepted:
    def __init__(self, value):
        self.value = value

    @functools.cached_property
    def doubled(self):
        return 2 * self.value


class Rejected(Accepted):
    pass


class Range:
    __slots__ = ("high", "low")

    def __init__(self, low, high):
        self.low, self.high = low, high


class Word(Accepted):
    def __eq__(self, other):
        return self.value.lower() == other.value.lower()

    def __hash__(self):
        return hash(self.value.lower())


class EqualToAnything:
    def __eq__(self, other):
        return True


class Color(enum.Enum):
    RED, BLUE = 1, 2


def make_frame(**changes):
    columns = {"x": [1.0, np.nan], "name": ["a", None], "day": pd.to_datetime(["2020-01-01", None])}
    return pd.DataFrame(columns | changes)


def make_cycle(value):
    items = [value]
    items.append({"parent": items})
    return items


def make_linked_list(length, last):
    return functools.reduce(lambda tail, _: Accepted(tail), range(length), last)


def use_cached_property(value):
    assert value.doubled
    return value


def make_adder(amount):
    return lambda value: value + amount


EYE = sparse.eye_array(3).tocsr()
DAYS = np.array(["2020-01-01", "NaT"], "M8[D]")
RECORDS = np.array([(1, 0.3, "a")], [("id", "i4"), ("x", "f8"), ("name", "U1")])
UTC_NOON = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)
EQUAL_PAIRS = {
    "rounded float": (0.3, 0.1 + 0.2),
    "list and array": ([1, 2], np.array([1, 2])),
    "matrix and lists": (np.array([[1.0, 2.0]]), [[1, 2]]),
    "large integer": (2**200, 2**200),
    "nested": ({"a": (np.nan, [[1], [2, 3]])}, {"a": [np.nan, [(1,), (2, 3)]]}),
    "sparse formats": (EYE, sparse.coo_array(([0.5, 0.5, 1, 1, 0], ([0, 0, 1, 2, 2], [0, 0, 1, 2, 0])))),
    "sparse and dense": (EYE, np.eye(3)),
    "frames": (make_frame(), make_frame(x=[1 + 1e-12, np.nan])),
    "pandas and arrow": (make_frame(), pa.Table.from_pandas(make_frame())),
    "arrow and pandas": (pa.table({"n": [1, None]}), pd.DataFrame({"n": [1, np.nan]})),
    "named index": (pd.DataFrame({"k": ["a"], "v": [1]}).set_index("k"), pa.table({"k": ["a"], "v": [1]})),
    "nullable and category": (pd.Series([1, None], dtype="Int64"), pd.Series([1, None], dtype="category")),
    "series and array": (pd.Series([1.0, np.nan]), np.array([1, np.nan])),
    "dataclass": (Fit(1.0, seconds=1), Fit(1 + 1e-12, seconds=2)),
    "plain object": (Accepted([1.0]), Accepted([1.0])),
    "cached property": (Accepted(1), use_cached_property(Accepted(1))),
    "slots": (Range(1, 9), Range(np.int64(1), np.int64(9))),
    "own __eq__": (Word("Ab"), Word("aB")),
    "own __hash__": ({Word("Ab"): 1}, {Word("aB"): 1}),
    "set": ({1, (2, "a")}, frozenset({(np.int64(2), "a"), 1.0})),
    "set of floats": ({0.3, 1.0}, {0.1 + 0.2, 1.0}),
    "keys and set": ({"a": 1, "b": 2}.keys(), {"b", "a"}),
    "items and list": ({"a": 1}.items(), [("a", 1)]),
    "values and list": ({"a": 1}.values(), [1]),
    "dict order": ({"a": 1, "b": 2}, collections.OrderedDict(b=2, a=1)),
    "text array": (np.array(["a", "b"]), ["a", "b"]),
    "empty": ([], ()),
    "deque and range": (collections.deque([0, 1]), range(2)),
    "masked": (np.ma.array([1.0, 2.0], mask=[0, 1]), np.ma.array([1.0, 7.0], mask=[0, 1])),
    "nothing masked": (np.array([1.0]), np.ma.array([1.0])),
    "structured": (RECORDS, np.array([(1, 0.1 + 0.2, "a")], [("id", "i8"), ("x", "f8"), ("name", "U3")])),
    "date units": (DAYS.astype("M8[ns]"), DAYS.astype("M8[s]")),
    "dates and list": (DAYS, [datetime.date(2020, 1, 1), None]),
    "months": (np.datetime64("2020-02"), pd.Timestamp("2020-02-01")),
    "durations": (np.array([2], "m8[h]"), [datetime.timedelta(minutes=120)]),
    "time zones": (UTC_NOON, pd.Timestamp(UTC_NOON).tz_convert("Asia/Tokyo")),
    "float16": (np.float16([1 / 3]), np.nextafter(np.float16([1 / 3]), np.float16(1))),
    "fraction": (Fraction(1, 2), decimal.Decimal("0.5")),
    "exception": (ValueError("a", 0.3), ValueError("a", 0.1 + 0.2)),
    "cycle": (make_cycle(0.3), make_cycle(0.1 + 0.2)),
    "deep": (make_linked_list(20_000, 0.3), make_linked_list(20_000, 0.1 + 0.2)),
    "closure": (make_adder(1), make_adder(1)),
    "enum": (Color.RED, Color.RED),
    "match": (re.match("a+", "aab"), re.match("a*", "aab")),
}  # fmt: skip
DIFFERENT_PAIRS = {
    "small float": (1e-6, 0, "result: expected 1e-06, got 0"),
    "tuple scales": ((1e9, 1e-3), (1e9, 2e-3), "result[1]"),
    "large integer": (2**200, 2**200 + 1, "result"),
    "mixed integers": ([2**63 + 1, -1], [2**63, -1], "result[0]"),
    "integer and float": (np.array([2**62 + 1]), np.array([2.0**62]), "result[0]"),
    "nested": ({"a": [1, {"b": 2}]}, {"a": [1, {"b": 3}]}, "result['a'][1]['b']: expected 2, got 3"),
    "extra key": ({"a": 1}, {"a": 1, "b": 2}, "result['b']: expected nothing, got 2"),
    "length": (["a", "b"], ["a"], "expected 2 items, got 1 items"),
    "shape": (np.ones(3), np.ones((3, 1)), "expected shape (3,), got shape (3, 1)"),
    "NaN": (np.ones(2), np.array([1, np.nan]), "result[1]: expected 1.0, got nan"),
    "sparse": (EYE, EYE + sparse.coo_array(([1e-3], ([2], [1])), (3, 3)), "result[2, 1]: expected 0.0"),
    "frame cell": (make_frame(), make_frame(name=["a", "b"]), "result['name'][1]"),
    "frame index": (make_frame(), make_frame().iloc[::-1], "result.index"),
    "frame columns": (pa.table({"a": [1], "b": [2]}), pd.DataFrame({"b": [1], "a": [2]}), "result.columns[0]"),
    "null and zero": (pa.table({"a": [1, None]}), pa.table({"a": [1, 0]}), "expected a missing value"),
    "dataclass": (Fit(1.0), Fit(2.0), "result.slope"),
    "slots": (Range(1, 9), Range(1, 8), "result.high"),
    "class name": (Accepted(1), Rejected(1), "expected a Accepted, got a Rejected"),
    "own __eq__": (Word("a"), Word("b"), "result.value"),
    "always equal": (5, EqualToAnything(), "expected 5"),
    "fraction": (Fraction(1, 3), Fraction(1, 4), "result"),
    "text and array": ("text", np.array(["text", "text"]), "result"),
    "None": (None, 0, "expected None"),
    "masked": (np.ones(2), np.ma.array(np.ones(2), mask=True), "got a missing value"),
    "structured": (RECORDS, np.array([(1, 0.4, "a")], RECORDS.dtype), "result['x'][0]"),
    "date": (DAYS.astype("M8[ns]"), DAYS + np.timedelta64(1, "D"), "result[0]"),
    "one nanosecond": (pd.Timestamp("2020") + pd.Timedelta(1), datetime.datetime(2020, 1, 1), "result"),
    "date and integer": (np.array([5], "M8[D]"), np.array([5]), "result[0]"),
    "naive and aware": (UTC_NOON, UTC_NOON.replace(tzinfo=None), "result"),
    "order": (collections.OrderedDict(a=1, b=2), collections.OrderedDict(b=2, a=1), "key 0 of the ordered"),
    "set member": ({1, 2}, {1, 3}, "result{2}"),
    "set size": ({1, 2}, {1}, "expected 2, got no such member"),
    "set and list": ({1}, [1], "expected a set"),
    "exception class": (ValueError(1), KeyError(1), "a KeyError"),
    "exception argument": (ValueError(1), ValueError(2), "result.args[0]"),
    "cycle": (make_cycle(1), make_cycle(2), "result[0]"),
    "deep": (make_linked_list(20_000, 1), make_linked_list(20_000, 2), "expected 1, got 2"),
    "captured value": (make_adder(1), make_adder(2), "result.__closure__"),
    "closure code": (lambda y: y + 1, lambda y: y - 1, "`compare`"),
    "partial": (functools.partial(max, 1), functools.partial(min, 1), "result"),
    "generator state": (random.Random(1), random.Random(2), "result"),
    "enum": (Color.RED, Color.BLUE, "result.name"),
}  # fmt: skip


@pytest.mark.parametrize("name", EQUAL_PAIRS)
def test_equal_values_agree_in_both_directions(name):
    expected, actual = EQUAL_PAIRS[name]
    assert not compare(expected, actual) > 1e-3
    assert not compare(actual, expected) > 1e-3


@pytest.mark.parametrize("name", DIFFERENT_PAIRS)
def test_mismatch_names_first_difference(name):
    expected, actual, message = DIFFERENT_PAIRS[name]
    with pytest.raises(Mismatch) as raised:
        compare(expected, actual)
    assert message in str(raised.value)


def test_named_tuples_of_different_classes_are_not_exact():
    first, second = (collections.namedtuple(name, "x")(1) for name in ("First", "Second"))
    assert (compare(first, (1,)), math.isnan(compare(first, second))) == (0, True)


@pytest.mark.parametrize("value", [threading.Lock(), object(), [{"a": iter([1])}]])
def test_opaque_value_error_suggests_compare(value):
    with pytest.raises(NotComparableError, match="`compare`"):
        normalize(value)


@pytest.mark.skipif(not find_spec("polars"), reason="needs polars")
def test_polars_frames_compare_with_each_other_and_with_pandas_and_arrow():
    import polars as pl

    frame = pl.from_pandas(make_frame())
    assert compare(frame, make_frame()) == compare(make_frame(), frame) == 0
    assert compare(frame, frame.to_arrow()) == 0
    assert 0 < compare(frame, frame.with_columns(pl.col("x") * (1 + 1e-15))) < 1e-14
    with pytest.raises(Mismatch, match=r"result\.columns\[0\]"):
        compare(frame, frame.rename({"x": "y"}))


@pytest.mark.skipif(not find_spec("torch"), reason="needs torch")
def test_tensors_compare_by_value():
    import torch

    tensor = torch.tensor([[0.0, 1 / 3]], requires_grad=True) * 1
    assert compare(tensor, np.float32([[0, 1 / 3]])) == compare(tensor, tensor.to_sparse()) == 0
    assert compare(tensor.bfloat16(), tensor) > 0
    with pytest.raises(Mismatch):
        compare(tensor, tensor.bfloat16())
