"""Shows a PettingZoo AEC env as a world in which one agent acts in each step."""

from __future__ import annotations

import copy
import struct
from typing import Any

import numpy as np

from .failure import Failure
from .parallel import PRESENT, TERMINATED, TRUNCATED, WAITING, Reported, World, checked_reward
from .spaces import kind_of

_WRAPPERS = "pettingzoo.utils.wrappers."


def _is_wrapper(env: Any, name: str) -> bool:
    return type(env).__name__ == name and type(env).__module__.startswith(_WRAPPERS)


def _copied(observation: Any) -> Any:
    """An env may write the next agent's observation into the same arrays."""
    if type(observation) is dict:
        return {key: _copied(part) for key, part in observation.items()}
    return observation.copy() if type(observation) is np.ndarray else copy.deepcopy(observation)


class Game(World):
    """Makes the `None` steps of the agents that have ended, and adds their rewards to those of the move before.

    It observes whom a loop over `agent_iter` would, since that may be costly or draw random numbers. With
    `observes_all`, which filters and time limits need, it observes every agent in the game.
    """

    def __init__(self, env: Any, observes_all: bool) -> None:
        super().__init__(env)
        self._observes_all, self._mover = observes_all, None
        # Every attribute is slow to reach through a wrapper. The pool makes the checks of these two.
        while _is_wrapper(env, "OrderEnforcingWrapper") or (
            _is_wrapper(env, "AssertOutOfBoundsWrapper")
            and all(kind_of(space) == "Discrete" for space in self.action_space.values())
        ):
            env = env.env
        # This one is needed only from an illegal move on, so legal ones go around it.
        self._guard = env if _is_wrapper(env, "TerminateIllegalWrapper") else None
        self._player = self._fields = env if self._guard is None else env.env
        self._mask: Any = None
        # For a lone env: the fields after the latest move, and after each `None` step since.
        self._history: list[dict[str, Any]] | None = None

    def keep_fields(self) -> None:
        """Starts that history, just after a reset."""
        self._history = self._history or [self._copy_of_fields()]

    def fields_since_move(self) -> list[dict[str, Any]]:
        """What the caller's `AECEnv` has to show."""
        return copy.deepcopy(self._history or [])

    def reset(self, seed: int | None, options: dict[str, Any] | None) -> tuple[Reported, dict[Any, Any]]:
        """Starts a game."""
        self.env.reset(seed=seed, options=options)
        self._live, self._ended, self._mover = {}, set(), None
        self._player = self._fields
        if not self._fields.agents:
            raise Failure("MalformedResult", "`agents` is empty after the reset")
        return self._finish_move(is_reset=True)

    def step(self, actions: dict[Any, Any]) -> tuple[Reported, float, bool, bool, dict[Any, Any]]:
        """Makes one move. The game terminates when no agent is left."""
        action = actions[self._mover]
        if self._guard is not None and (self._mask is None or not self._mask[action]):
            self._player = self._guard
        self._player.step(action)
        reported, infos = self._finish_move(is_reset=False)
        return reported, 0.0, not self._fields.agents, False, infos

    def _finish_move(self, is_reset: bool) -> tuple[Reported, dict[Any, Any]]:
        fields, slots, ended, observe = self._fields, self._slots, self._ended, self._player.observe
        earned, flags, reported, infos = [0.0] * len(slots), bytearray(len(slots)), Reported(), {}
        first_selected = fields.agent_selection
        history: list[dict[str, Any]] | None = None if self._history is None else []
        while True:
            agents, selected, own_infos = fields.agents, fields.agent_selection, fields.infos
            terminations, truncations = fields.terminations, fields.truncations
            try:
                for agent, reward in () if is_reset else fields.rewards.items():
                    if type(reward) is not int or reward:
                        earned[slots[agent]] += checked_reward(reward, agent)
                for agent in agents:
                    ending = TERMINATED * bool(terminations[agent]) | TRUNCATED * bool(truncations[agent])
                    if ending and agent in ended:
                        continue
                    flags[slots[agent]] = PRESENT | (ending or WAITING)
                    if own_infos.get(agent):
                        infos[agent] = own_infos[agent]
            except KeyError as error:
                message = f"the agent {error} is missing from `possible_agents`, `terminations` or `truncations`"
                raise Failure("MalformedResult", message) from None
            if history is not None:
                history.append(self._copy_of_fields())
            if agents and selected not in agents:
                raise Failure("MalformedResult", f"the selected agent {selected!r} is not among `agents`")
            if not agents or not (terminations[selected] or truncations[selected]):
                break
            # An agent whose ending has been reported may have had to wait for its turn to leave.
            observation = _copied(observe(selected))
            if selected not in ended:
                reported[selected] = observation
            if history is not None:
                history[-1]["observation"] = observation
            self._player.step(None)
            if selected in fields.agents and fields.agent_selection == selected and self._has_ended(selected):
                raise Failure("MalformedResult", f"the agent {selected!r} has ended, but its `None` step leaves it in")
        self._mover = selected if agents else first_selected if first_selected in slots else self._mover
        self._history = history
        for agent, slot in slots.items():
            if agent in self._live and agent not in agents and not flags[slot] & (TERMINATED | TRUNCATED):
                # One that leaves without a reason has been cut short, and can no longer be observed.
                flags[slot] = PRESENT | TRUNCATED | WAITING
            elif flags[slot] and agent not in reported:
                if agent == selected or self._observes_all or not flags[slot] & WAITING:
                    reported[agent] = _copied(observe(agent))
                    flags[slot] &= ~WAITING
            if flags[slot] & (TERMINATED | TRUNCATED):
                ended.add(agent)
            elif flags[slot]:
                ended.discard(agent)
        self._live = {agent: None for agent in agents if agent not in ended}
        seen = reported.get(self._mover)
        self._mask = seen.get("action_mask") if type(seen) is dict else None
        reported.results = struct.pack(f"={len(earned)}d", *earned) + flags + struct.pack("=I", slots[self._mover])
        return reported, self._infos(infos, infos, {}) if infos or self._sends_state else {}

    def _has_ended(self, agent: Any) -> bool:
        return bool(self._fields.terminations[agent] or self._fields.truncations[agent])

    def _copy_of_fields(self) -> dict[str, Any]:
        names = ("agents", "agent_selection", "rewards", "_cumulative_rewards", "terminations", "truncations", "infos")
        return {name: copy.copy(getattr(self._fields, name)) for name in names}
