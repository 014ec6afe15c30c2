"""Python envs with known answers, and ways to make them misbehave. Workers import this module."""

import os
import pickle
import signal
import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Counter(gym.Env):
    """Observes the steps since its reset, rewards 1 and terminates at `episode_length`."""

    metadata = {"render_modes": ["ansi"]}

    def __init__(self, episode_length=3, render_mode=None):
        self.observation_space, self.action_space = spaces.Discrete(1001), spaces.Discrete(2)
        self.episode_length, self.render_mode = episode_length, render_mode
        self.steps, self.actions = 0, []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        self.actions.append(action)
        return self.steps, 1.0, self.steps >= self.episode_length, False, {}

    def render(self):
        return str(self.steps)

    def add(self, a, b=0):
        return self.steps + a + b


gym.register("ToyCounter-v0", "toy_envs:Counter")


class Reuser(Counter):
    """Returns one array and one dict again and again, zeroes them on reset, and eats its options."""

    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(0, 9, (2,), np.float32)
        self.array, self.info = np.zeros(2, np.float32), {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.array[:] = 0
        self.info.clear()
        if options:
            self.info["option"] = options.pop("items").pop()
        return self.array, self.info

    def step(self, action):
        steps, *rest, _ = super().step(action)
        self.array[:] = steps
        self.info.clear()
        self.info["array"] = self.array
        return self.array, *rest, self.info


class Dice(Counter):
    """Draws from its own generator, by way of the order of a set."""

    def step(self, action):
        _, *rest = super().step(action)
        return int(self.np_random.choice(list({str(face) for face in range(1000)}))), *rest


class Unpicklable(Exception):
    def __init__(self, needs, two):
        super().__init__(f"{needs} {two}")
        self.lock = lambda: None


def hold_the_gil():
    import ctypes

    ctypes.PyDLL(None).sleep(600)


def segfault():
    import ctypes

    ctypes.string_at(0)


def die_leaving_a_child():
    if os.fork() == 0:
        time.sleep(600)
    os._exit(4)


def throw(error):
    raise error


MISDEEDS = {
    "raise": lambda: throw(ZeroDivisionError("the toy broke")),
    "unpicklable": lambda: throw(Unpicklable("the toy", "broke")),
    "sys.exit": lambda: throw(SystemExit("the toy broke")),
    "exit": lambda: os._exit(3),
    "segfault": segfault,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "orphan": die_leaving_a_child,
    "hang": lambda: time.sleep(600),
    "hold the gil": hold_the_gil,
}


class Faulty(Counter):
    """Does a misdeed in one call: in `step`, on the second step; with `once`, only until that file exists."""

    def __init__(self, call=None, misdeed="raise", once=None, log=None, episode_length=100):
        super().__init__(episode_length, "ansi")
        self.call, self.misdeed, self.once, self.log = call, misdeed, once, log
        self.misbehave("constructor")

    def misbehave(self, call):
        if call == self.call and not (self.once and os.path.exists(self.once)):
            if self.once:
                open(self.once, "w").close()
            MISDEEDS[self.misdeed]()

    def reset(self, **kwargs):
        self.misbehave("reset")
        return super().reset(**kwargs)

    def step(self, action):
        if self.steps == 1:
            self.misbehave("step")
        return super().step(action)

    def render(self):
        self.misbehave("render")
        return super().render()

    def close(self):
        if self.log:
            with open(self.log, "a") as file:
                file.write("closed\n")
        self.misbehave("close")

    def pid(self):
        return os.getpid()


def one_faulty(index, num_envs, **kwargs):
    """`env_kwargs` that make one env of many misbehave."""
    return [kwargs if env == index else {} for env in range(num_envs)]


class Scripted(gym.Env):
    """Returns what it is given to return, and reports the action that it got."""

    def __init__(self, observation_space=None, action_space=None, echo=False, **results):
        self.observation_space = observation_space or spaces.Box(-9, 9, (3,), np.float32)
        self.action_space = spaces.Discrete(2) if action_space is None else action_space
        self.echo, self.results, self.steps = echo, results, 0

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        info = {"action": [action]} if self.echo else {}
        usual = {"observation": self.observation_space.sample(), "reward": 0.0, "terminated": self.steps % 7 == 0}
        return tuple({**usual, "truncated": False, "info": info, **self.results}.values())


class Point:
    def __init__(self, x):
        self.x = x

    def __eq__(self, other):
        return isinstance(other, Point) and self.x == other.x


class Points(spaces.Space):
    """A space of the env's own class."""

    def sample(self, mask=None, probability=None):
        return Point(int(self.np_random.integers(100)))

    def contains(self, x):
        return isinstance(x, Point)

    def __eq__(self, other):
        return isinstance(other, Points)


def every_space():
    small, big = spaces.Box(-1, 1, (2,), np.float32), 2**53 + 1
    entries = [
        (
            "zebra",
            spaces.Tuple([spaces.Text(8, charset="abcé🚂 "), spaces.Discrete(5, start=-2), spaces.Dict(inner=small)]),
        ),
        ("sequence", spaces.Sequence(spaces.Tuple([small, spaces.Discrete(3)]))),
        ("stacked", spaces.Sequence(small, stack=True)),
        ("graph", spaces.Graph(small, spaces.Discrete(3))),
        ("bare graph", spaces.Graph(spaces.Discrete(3), None)),
        ("one of", spaces.OneOf([spaces.Discrete(2), small])),
        ("multi", spaces.MultiDiscrete([[2, 3], [4, 5]], np.int32, start=[[0, -1], [5, 0]])),
        ("bits", spaces.MultiBinary([2, 3])),
        ("scalar", spaces.Box(0, 1, (), np.float64)),
        ("half", spaces.Box(-2, 2, (3,), np.float16)),
        ("flags", spaces.Box(0, 1, (4,), np.bool_)),
        ("big", spaces.Box(big, big, (1,), np.int64)),
        ("empty", spaces.Box(0, 1, (0, 2), np.float32)),
        ("own", Points()),
    ]
    return spaces.Dict(entries)


SHARED = {"generator": np.random.default_rng(0)}


class Broken(Counter):
    """Has one of the faults that the conformance check looks for."""

    def __init__(self, fault=None):
        super().__init__(episode_length=5)
        self.observation_space = spaces.Box(0, 100, (1,), np.float32)
        self.fault, self.array, self.total = fault, np.zeros(1, np.float32), 0

    def reset(self, *, seed=None, options=None):
        steps = self.steps
        super().reset(seed=None if self.fault == "ignores the seed" else seed)
        if self.fault == "stays ended":
            self.steps = steps
        if self.fault == "global state" and seed is not None:
            SHARED["generator"] = np.random.default_rng(seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        _, *rest = super().step(action)
        self.total += 1
        value = {"out of bounds": 101, "nan": np.nan, "remembers": self.total % 97}.get(self.fault)
        generator = SHARED["generator"] if self.fault == "global state" else self.np_random
        generator = np.random if self.fault == "global generator" else generator
        value = generator.random() if value is None else value
        self.array[0] = value
        changed = {"reuses": self.array, "float64": self.array.astype(float), "shape": np.zeros(2, np.float32)}
        return changed.get(self.fault, self.array.copy()), *rest


class Slow(Counter):
    """Sleeps in its steps and in `close`, and notes both in the file `log`."""

    def __init__(self, stepping=0.0, closing=0.0, log=os.devnull):
        super().__init__(episode_length=1000)
        self.stepping, self.closing, self.log = stepping, closing, log

    def note(self, word):
        with open(self.log, "a") as file:
            print(word, file=file)

    def step(self, action):
        self.note("stepping")
        time.sleep(self.stepping)
        return super().step(action)

    def close(self):
        self.note("closing")
        time.sleep(self.closing)
        self.note("closed")


class Keeper(Counter):
    """Takes and gives values as pickles too, which no conversion of ours touches."""

    def pickled(self):
        return pickle.dumps(self.value)

    def unpickled(self, data):
        return pickle.loads(data)
