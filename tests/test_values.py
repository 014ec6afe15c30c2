"""One table of Python's values, through the binding's conversion and through the worker's."""

import collections
import http
import pickle

import numpy as np
import pytest
from gymnasium.spaces import GraphInstance
from toy_envs import Keeper, Point


def nested(depth):
    return [nested(depth - 1)] if depth else 0


KEPT = [
    *[None, True, 0, -(2**63), 2**63, -0.0, float("inf"), float("nan"), 1j, "", "é🚂", "\udc80", b"\0", bytearray(2)],
    *[
        np.True_,
        np.int8(-1),
        np.uint64(2**63),
        np.float16(0.5),
        np.float64(0.1),
        np.complex64(1),
        np.datetime64("2020"),
    ],
    *[np.array(3), np.zeros((0, 2), np.uint8), np.float32([[1, 2], [3, 4]]).T, np.arange(6)[::-2], np.array(["a"])],
    *[np.array([None, 1]), np.ma.array([1, 2], mask=[0, 1])],
    *[[], (), {}, [1, (2.5, {"b": [None], "a": 1})], {1: 2, (3, "x"): 4}, {1}, range(3), nested(200)],
    *[http.HTTPStatus.OK, Point(1), GraphInstance(np.zeros((2, 1)), None, None), collections.defaultdict(int, a=1)],
]
CHANGED = [(collections.OrderedDict(b=1, a=2), {"b": 1, "a": 2}), (np.str_("a"), "a")]


def description(value):
    return type(value), repr(getattr(value, "x", value)), getattr(value, "dtype", None)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_value_arrives_the_same_in_both_directions(make_vec, workers):
    envs = make_vec(Keeper, 1, workers=workers)
    for value, expected in [*zip(KEPT, KEPT), *CHANGED]:
        envs.set_attr("value", [value])
        assert description(pickle.loads(envs.call("pickled")[0])) == description(expected)
        assert description(envs.call("unpickled", pickle.dumps(value))[0]) == description(expected)
