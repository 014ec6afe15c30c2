"""One turn-based game as a `pettingzoo.AECEnv`."""

from __future__ import annotations

import copy
import json
from typing import Any

import numpy as np
import pettingzoo  # type: ignore[import-untyped]
from gymnasium import Space, spaces
from pettingzoo.utils.env_logger import EnvLogger  # type: ignore[import-untyped]

from . import _native
from ._errors import SnapshotError
from ._making import EnvConfig
from ._parallel_env import ByAgent, WorldOwner

_NUMBERS_AND_FLAGS = ("rewards", "_cumulative_rewards", "terminations", "truncations")


def _copy_in_dtypes(space: Space[Any], value: Any) -> Any:
    """PettingZoo's API test wants a NumPy number as the value of a Discrete."""
    if isinstance(space, spaces.Dict):
        return {key: _copy_in_dtypes(space[key], part) if key in space.spaces else part for key, part in value.items()}
    return np.int64(value) if isinstance(space, spaces.Discrete) and isinstance(value, int) else copy.deepcopy(value)


class AECEnv(WorldOwner, pettingzoo.AECEnv):  # type: ignore[misc, unused-ignore]
    """One game. `make_aec` builds it.

    The pool makes a move together with the `None` steps that follow it, and this shows them one by one: as the
    Python env went through them, or else by PettingZoo's own rules.
    """

    _TAKES_TURNS = True
    _skip_agent_selection: Any = None
    _cumulative_rewards: ByAgent

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        WorldOwner.__init__(self, config, pool)
        stock, has_filters = config.registration, bool(config.options.get("filters"))
        self.__dict__.update(
            {name: {} for name in (*_NUMBERS_AND_FLAGS, "infos", "_observations")},
            agents=list(self.possible_agents),
            agent_selection=None,
            # The env's fields after each `None` step that is still to be shown.
            _pending=[],
            _follows_env=self.backend == "python" and not has_filters,
            _masks_only_selected=self.backend == "native" and bool(stock and stock.entry_point) and not has_filters,
        )

    @property
    def unwrapped(self) -> AECEnv:
        """This env, whose fields PettingZoo's wrappers may write. It passes other attributes on."""
        return self

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Starts a game."""
        observations, infos = self._followed_reset(self._reset, seed, options)
        self._cumulative_rewards = {}
        self._show_move(observations, {}, {}, {}, infos)

    def _reset(self, seed: int | None, options: dict[str, Any] | None) -> tuple[ByAgent, ByAgent]:
        results = self._world.reset(seed, options)
        if self._follows_env:
            self._pool.call(0, "keep_fields", (), {})
        return results

    def step(self, action: Any) -> None:
        """Makes the selected agent's move. For one that has ended, the action must be `None`."""
        agent = self.agent_selection
        if not self.agents:
            EnvLogger.warn_step_after_terminated_truncated()
        elif not (self.terminations.get(agent) or self.truncations.get(agent)):
            results = self._followed_step(self._world.step, {} if agent is None else {agent: action})
            self._cumulative_rewards[agent] = 0
            self._show_move(*results)
        elif self._pending and action is None:
            self._show_fields(self._pending.pop(0))
        else:
            self._was_dead_step(action)

    def _show_move(self, observations: ByAgent, rewards: ByAgent, ended: ByAgent, cut: ByAgent, infos: ByAgent) -> None:
        mover, is_over = self._world.mover(), not self._world.agents()
        history = self._pool.call(0, "fields_since_move", (), {}) if self._follows_env else []
        self._skip_agent_selection = None
        # If the pool has cut the game short, the env knows nothing of that.
        if history and not (is_over and history[-1]["agents"]):
            self._observations = {
                it: seen for it, seen in observations.items() if it == mover or ended.get(it) or cut.get(it)
            }
            self._pending = history[1:]
            self._show_fields(history[0])
            return
        self._observations, self._pending, self.agents = observations, [], list(observations)
        self.rewards = {agent: rewards.get(agent, 0) for agent in self.agents}
        self._cumulative_rewards = {agent: self._cumulative_rewards.get(agent, 0) for agent in self.agents}
        self.terminations, self.truncations = ({it: each.get(it, False) for it in self.agents} for each in (ended, cut))
        self.infos = {agent: infos[agent] for agent in self.agents}
        self.agent_selection = mover if mover in observations else self.agents[0]
        self._accumulate_rewards()
        if not is_over:
            self._deads_step_first()

    def _show_fields(self, fields: dict[str, Any]) -> None:
        if "observation" in fields:
            self._observations[fields["agent_selection"]] = fields.pop("observation")
        self.__dict__.update(fields)

    def observe(self, agent: Any) -> Any:
        """What an agent sees now."""
        # While `None` steps are still to be shown, the env itself has already made them.
        is_known = agent in self._observations and (agent == self.agent_selection or bool(self._pending))
        if self._follows_env and not is_known:
            return self._pool.call(0, "observe", (agent,), {})
        if agent not in self._observations:
            raise ValueError(f"the agent {agent!r} is not in the game; has the env been reset?")
        observation = _copy_in_dtypes(self.observation_space(agent), self._observations[agent])
        if self._masks_only_selected and agent != self.agent_selection:
            # Final observations are as each agent sees them at its `None` step, when it is selected.
            observation["action_mask"][:] = 0
        return observation

    def snapshot(self) -> bytes:
        """The whole state, from which `restore` continues exactly. Raises `SnapshotError` if it could not."""
        index = {agent: at for at, agent in enumerate(self.possible_agents)}
        shown = {
            "agents": [index[agent] for agent in self.agents if agent in self.rewards],
            "selections": [index.get(self.agent_selection), index.get(self._skip_agent_selection)],
            "pending": len(self._pending),
            "fields": [[float(it) for it in map(vars(self)[name].get, self.rewards)] for name in _NUMBERS_AND_FLAGS],
            "keys": [index[agent] for agent in self.rewards],
        }
        return json.dumps(shown).encode() + b"\n" + super().snapshot()

    def restore(self, data: bytes) -> None:
        """Returns to a snapshot. For a Python env this runs its pickle."""
        line, _, of_pool = bytes(memoryview(data)).partition(b"\n")
        ids = self.possible_agents
        try:
            shown = json.loads(line)
            agents, keys = ([ids[at] for at in shown[name]] for name in ("agents", "keys"))
            selected, skipped = (None if at is None else ids[at] for at in shown["selections"])
            kinds = zip(_NUMBERS_AND_FLAGS, (float, float, bool, bool), shown["fields"], strict=True)
            fields = {name: dict(zip(keys, map(kind, values), strict=True)) for name, kind, values in kinds}
            pending = int(shown["pending"])
        except (ValueError, LookupError, TypeError):
            raise SnapshotError("this is no snapshot of an env from make_aec") from None
        observations, infos = self._followed_restore(self._world.restore, of_pool)
        history = self._pool.call(0, "fields_since_move", (), {}) if self._follows_env and selected is not None else []
        self._observations, self.infos = observations, {agent: infos.get(agent, {}) for agent in keys}
        self._pending = history[len(history) - pending :]
        if len(history) > pending:
            self._show_fields(history[-pending - 1])
        self.__dict__.update(fields, agent_selection=selected, _skip_agent_selection=skipped)
        self.agents = list(ids) if selected is None else agents

    def __reduce__(self) -> tuple[Any, ...]:
        # The fields that are shown go with the other attributes.
        function, (*arguments, snapshot) = super().__reduce__()
        return function, (*arguments, snapshot and snapshot.partition(b"\n")[2])
