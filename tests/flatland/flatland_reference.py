"""Plays flatland-rl 4.3.0 and writes down everything that it reports."""

import contextlib
import random
import sys
import types
import warnings
from collections import deque
from fractions import Fraction
from unittest import mock

import numpy as np
from flatland.env_generation.env_generator import env_generator
from flatland.envs import observations, rewards
from flatland.envs.persistence import RailEnvPersister
from flatland.envs.predictions import ShortestPathPredictorForRailEnv
from flatland.envs.rail_env_action import RailEnvActions

# flatland.ml imports Ray for one type alias.
_ALIAS = types.SimpleNamespace(MultiAgentDict=dict)
sys.modules["ray.rllib.utils.typing"], _real = _ALIAS, sys.modules.get("ray.rllib.utils.typing")
from flatland.ml.observations import flatten_tree_observation_for_rail_env as flatten  # noqa: E402

if _real is None:
    del sys.modules["ray.rllib.utils.typing"]
else:
    sys.modules["ray.rllib.utils.typing"] = _real

DONE, STOPPED = 6, 4


class Trees(flatten.FlattenedNormalizedTreeObsForRailEnv):
    """All three forms of the tree, from one walk."""

    def get(self, handle=0):
        root = observations.TreeObsForRailEnv.get(self, handle)
        groups = self.split_tree_into_feature_groups(root, self.max_depth)
        return {
            "tree": np.float32(self._rows(root, self.max_depth)),
            "split_tree": tuple(np.float32(group) for group in groups),
            "normalized": np.float32(self.normalize_obs(np.concatenate(groups))),
        }

    def _rows(self, node, depth):
        exists = isinstance(node, observations.Node)
        rows = [[float(value) for value in node[:12]] if exists else [-np.inf] * 12]
        for side in "LFRB" if depth else "":
            rows += self._rows(node.childs[side] if exists else None, depth - 1)
        return rows


class Global(observations.GlobalObsForRailEnv):
    def get(self, handle=0):
        return {"global": tuple(np.float32(planes) for planes in super().get(handle))}


class Nothing(observations.ObservationBuilder):
    def get(self, handle=0):
        return {"none": np.float32([])}


def observer(options):
    """Takes the observation's options out of `options`."""
    if builder := {"global": Global, "none": Nothing}.get(options.pop("observation", None)):
        return builder()
    options.pop("predict_conflicts", None)
    return Trees(
        max_depth=options.pop("tree_depth", 2),
        observation_radius=options.pop("observation_radius", 2),
        predictor=ShortestPathPredictorForRailEnv(options.pop("predictor_depth", 30)),
    )


def reward_function(choice):
    if isinstance(choice, dict):
        return rewards.DefaultRewards(**choice)
    return rewards.ECML2026Rewards() if choice == "ecml2026" else None


@contextlib.contextmanager
def quiet_scalar_sort():
    """NumPy breaks ties differently with AVX-512, which it does not use for 16-bit keys."""
    argsort = np.argsort
    with warnings.catch_warnings(), mock.patch("numpy.argsort", lambda keys: argsort(np.int16(keys))):
        warnings.simplefilter("ignore")
        yield


@contextlib.contextmanager
def working_conflicts():
    """Gives the conflict test the arrays that it was written for; with 4.3.0's lists it never fires."""

    def keys(_, cells):
        return np.array([int(row) * 10_000 + int(col) for row, col in cells])

    with mock.patch.multiple(observations, coordinate_to_position=keys, fast_delete=np.delete):
        yield


def generated(seed, **options):
    """A fresh env, given our options."""
    builder = observer(options)
    options["rewards"] = reward_function(options.get("rewards"))
    # The reference fails on most floats here.
    for name in {"acceleration_delta", "braking_delta"} & options.keys():
        options[name] = Fraction(str(options[name]))
    with quiet_scalar_sort():
        return env_generator(seed=seed, obs_builder_object=builder, **options)[0]


def loaded(scenario, **options):
    builder = observer(options)
    with quiet_scalar_sort():
        return RailEnvPersister.load_new(
            scenario, obs_builder=builder, rewards=reward_function(options.get("rewards"))
        )[0]


def wander(env, seed=0):
    """Mostly forward, sometimes anything else."""
    rng = random.Random(seed)
    return lambda: rng.choices(range(5), weights=[5, 10, 70, 10, 5], k=len(env.agents))


def commute(env, seed=0):
    """Follows shortest paths from stop to stop, and halts at most of the stops."""
    rng = random.Random(seed)
    ahead = [deque(agent.waypoints[1:]) for agent in env.agents]
    tables = {}

    def distances(group):
        goals = frozenset((tuple(stop.position), stop.direction) for stop in group)
        if goals not in tables:
            table, queue = dict.fromkeys(goals, 0), deque(goals)
            while queue:
                place = queue.popleft()
                for before in env.rail.get_predecessor_configurations(place) - table.keys():
                    table[before] = table[place] + 1
                    queue.append(before)
            tables[goals] = table
        return tables[goals]

    def act(agent, stops):
        place = agent.current_configuration or agent.initial_configuration
        if len(stops) > 1 and distances(stops[0]).get(place) == 0:
            if agent.state != STOPPED and rng.random() < 0.9:
                return 4
            stops.popleft()
        table = distances(stops[0]) if stops else {}

        def remaining(action):
            move = env.rail.apply_action_independent(RailEnvActions(action), place)
            return table.get(move[0], 1e8) if move else 1e9

        return min([2, 1, 3], key=remaining)

    return lambda: [act(agent, stops) for agent, stops in zip(env.agents, ahead, strict=True)]


def scene_of(env):
    def stop_times(agent):
        times = zip(agent.waypoints_latest_arrival[1:-1], agent.waypoints_earliest_departure[1:-1], strict=False)
        return [list(window) for window in times]

    return {
        "grid": np.uint16(env.rail.grid),
        "level_free": sorted(map(list, env.resource_map.level_free_positions)),
        "max_steps": env._max_episode_steps,
        "start": [[*agent.initial_configuration[0], agent.initial_configuration[1]] for agent in env.agents],
        "target": [list(min(agent.targets)[0]) for agent in env.agents],
        "max_speed": [float(agent.speed_counter.max_speed) for agent in env.agents],
        "earliest_departure": [agent.earliest_departure for agent in env.agents],
        "latest_arrival": [agent.latest_arrival for agent in env.agents],
        "stop_windows": [stop_times(agent) for agent in env.agents],
        "distance_map": np.float32(env.distance_map.get()),
    }


def record(env, policy, limit=None):
    """Yields the scene, then what is known after the reset and after each step, then the score."""

    def report(observed, infos, reported, **more):
        places = [agent.current_configuration or ((-1, -1), -1) for agent in env.agents]
        return {
            "observations": {handle: observed[handle] for handle in reported},
            "infos": {handle: {key: kind(infos[key][handle]) for key, kind in kinds.items()} for handle in reported},
            "places": [[*cell, heading] for cell, heading in places],
            "states": [int(agent.state) for agent in env.agents],
            **more,
        }

    def playing():
        return [agent.handle for agent in env.agents if agent.state != DONE]

    kinds = {"action_required": bool, "malfunction": int, "speed": float, "state": int}
    returns = [0.0] * len(env.agents)
    yield scene_of(env)
    yield report(env._get_observations(), env.get_info_dict(), playing())
    while not env.dones["__all__"] and env._elapsed_steps != limit:
        reported, actions = playing(), policy()
        observed, earned, dones, infos = env.step(dict(enumerate(actions)))
        returns = [total + earned[handle] for handle, total in enumerate(returns)]
        assert not any(earned[handle] for handle in earned.keys() - reported)
        yield report(
            observed,
            infos,
            reported,
            actions={handle: actions[handle] for handle in reported},
            rewards={handle: float(earned[handle]) for handle in reported},
            dones={handle: dones[handle] for handle in reported},
            score=dones["__all__"]
            and env.rewards.normalize(*returns, num_agents=len(returns), max_episode_steps=env._max_episode_steps),
        )
