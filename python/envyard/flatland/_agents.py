"""The trains, as flatland-rl's `EnvAgent`s.

Code reads their fields many times in a step, so these are plain attributes, which are written when a train changes.
"""

from __future__ import annotations

import functools
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

from ._library import Configuration, EnvAgent, ReadOnly, ReadOnlyList, TrainState, Waypoint

Row = list[int]
"""One train in the native `_trains`. Its place is the start before departure, and the target after arrival."""

STATE, ROW, COLUMN, HEADING, MALFUNCTION, ACTION_REQUIRED, ARRIVAL_TIME = range(7)
SPEED, DISTANCE, WANTED_PLACE = slice(7, 9), slice(9, 11), slice(11, 14)

STATES = tuple(TrainState)
ON_MAP = frozenset(state for state in STATES if state.is_on_map_state())
BROKEN = frozenset(state for state in STATES if state.is_malfunction_state())

# Code for those releases expects a target's one waypoint to have no direction.
_IS_BEFORE_4_3 = hasattr(EnvAgent, "position")

fraction = functools.lru_cache(4096)(Fraction)


def configuration_of(row: Row | None) -> Configuration | None:
    """The cell and the heading of a train that is on the map."""
    return ((row[ROW], row[COLUMN]), row[HEADING]) if row and row[STATE] in ON_MAP else None


class _Waypoints(ReadOnlyList):
    def __deepcopy__(self, _: Any) -> list[list[Any]]:
        # Policies copy these in every step, and a waypoint is immutable.
        return list(map(list, self))


class _Part(ReadOnly, SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        # The reference keeps each field under a private name, which some code reads.
        if name.startswith("_") and name[1:] in self.__dict__:
            return self.__dict__[name[1:]]
        raise AttributeError(f"the {type(self).__name__} of an envyard.flatland.RailEnv has no `{name}`")


class SpeedCounter(_Part):
    """`speed`, `max_speed`, the `distance` covered in the cell, and `is_cell_entry`."""

    def is_cell_exit(self, speed: Fraction) -> bool:
        """Whether the train leaves its cell in a step at this speed."""
        return bool(self.distance + max(0, min(speed, self.max_speed)) >= 1)


class MalfunctionHandler(_Part):
    """`malfunction_down_counter`, `in_malfunction`, `malfunction_counter_complete` and `num_malfunctions`."""

    def to_dict(self) -> dict[str, int]:
        """The two counters."""
        return {"malfunction_down_counter": self.malfunction_down_counter, "num_malfunctions": self.num_malfunctions}


class StateMachine(_Part):
    """`state`, `previous_state` and `next_state`."""

    def to_dict(self) -> dict[str, Any]:
        """The state and the one before."""
        return {"state": self.state, "previous_state": self.previous_state}


class ActionSaver(_Part):
    """Holds no action, as in the reference."""


class Agent(ReadOnly, EnvAgent):  # type: ignore[misc]
    """It has the fields of flatland-rl 4.3.0, and the positions and directions that 4.2 had beside them."""

    # These hide the reference's properties.
    state = position = direction = old_position = old_direction = None
    initial_position = initial_direction = target = None

    def __init__(self, handle: int, journey: Any) -> None:
        places, departures, arrivals, targets, max_speed = journey
        start = places[0][0]
        if _IS_BEFORE_4_3:
            places = [*places[:-1], [(targets[0][0], None)]]
        self.__dict__.update(
            handle=handle,
            initial_configuration=start,
            initial_position=start[0],
            initial_direction=start[1],
            targets=frozenset(targets),
            target=targets[0][0],
            waypoints=_Waypoints(ReadOnlyList(Waypoint(*place) for place in group) for group in places),
            waypoints_earliest_departure=ReadOnlyList(departures),
            waypoints_latest_arrival=ReadOnlyList(arrivals),
            earliest_departure=departures[0],
            latest_arrival=arrivals[-1],
            moving=False,
            speed_counter=SpeedCounter(max_speed=fraction(*max_speed)),
            malfunction_handler=MalfunctionHandler(),
            state_machine=StateMachine(),
            action_saver=ActionSaver(saved_action=None, is_action_saved=False),
        )

    def _show(self, row: Row, before: Row | None, breakdowns: int) -> None:
        """Takes the train's state, and that before the last step if there was one."""
        state, own, malfunction = STATES[row[STATE]], self.__dict__, row[MALFUNCTION]
        now, old = configuration_of(row), configuration_of(before)
        own["state"], own["current_configuration"], own["old_configuration"] = state, now, old
        own["position"], own["direction"] = now or (None, None)
        own["old_position"], own["old_direction"] = old or (None, None)
        own["arrival_time"] = None if row[ARRIVAL_TIME] < 0 else row[ARRIVAL_TIME]
        has_arrived = state is TrainState.DONE
        own["target_configuration"] = ((row[ROW], row[COLUMN]), row[HEADING]) if has_arrived else None

        previous = before and STATES[before[STATE]]
        # The reference takes a train through MOVING to DONE in one step.
        previous = TrainState.MOVING if has_arrived and previous not in (None, state) else previous
        self.state_machine.__dict__.update(state=state, previous_state=previous, next_state=before and state)
        (speed, per), (distance, of) = row[SPEED], row[DISTANCE]
        self.speed_counter.__dict__.update(
            speed=fraction(speed, per), distance=fraction(distance, of), is_cell_entry=distance * per < speed * of
        )
        self.malfunction_handler.__dict__.update(
            malfunction_down_counter=malfunction,
            in_malfunction=malfunction > 0,
            malfunction_counter_complete=malfunction == 0,
            num_malfunctions=breakdowns,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        # The reference's DummyPredictorForRailEnv moves a train and puts it back. The next step checks that.
        if name == "current_configuration":
            position, direction = value or (None, None)
            self.__dict__.update(current_configuration=value, position=position, direction=direction)
        else:
            super().__setattr__(name, value)

    def to_agent(self) -> Any:
        """The record that `RailEnvPersister` saves, made of the reference's own classes."""
        from flatland.envs.step_utils import action_saver, malfunction_handler, speed_counter, state_machine

        counter, handler = speed_counter.SpeedCounter(0), malfunction_handler.MalfunctionHandler()
        counter.__setstate__(vars(self.speed_counter))
        handler.from_dict(self.malfunction_handler.to_dict())
        machine = state_machine.TrainStateMachine.from_dict(self.state_machine.to_dict())
        machine.next_state = self.state_machine.next_state
        parts = {"speed_counter": counter, "malfunction_handler": handler, "state_machine": machine}
        return super().to_agent()._replace(action_saver=action_saver.ActionSaver(), **parts)
