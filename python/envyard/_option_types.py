"""The types of the options, from which an editor completes their names and values."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeVar, Union

from gymnasium import Space
from typing_extensions import TypedDict

from ._gymnasium import AutoresetMode

# mypy, which takes this name for true, does not know `extra_items` and would refuse every argument of an env.
MYPY = False
if MYPY:
    _Options = TypeVar("_Options")
    Unpack = Union[_Options, Any]  # noqa: UP007
else:
    from typing_extensions import Unpack as Unpack

FilterName = Literal[
    "dtype",
    "rescale_observation",
    "clip_observation",
    "filter_observation",
    "flatten",
    "grayscale",
    "resize",
    "frame_stack",
    "clip_action",
    "rescale_action",
    "clip_reward",
    "normalize_observation",
    "normalize_reward",
]


# A `str` stands beside each `Literal`, since a word has many spellings, and envs have render modes of their own.
class CommonOptions(TypedDict, total=False, extra_items=Any):  # type: ignore[call-arg]
    """All of `Options` but `env_kwargs`, which Stable-Baselines3 has as a parameter."""

    backend: Literal["auto", "native", "python"] | str
    """What runs the envs. The default, `"auto"`, is native where that is the same env."""
    workers: int | None
    """The number of threads or processes, by default of the usable cores. With 0, Python envs run in this process."""
    python: str | PathLike[str] | None
    """The interpreter for workers, or its venv."""
    max_episode_steps: int | None
    """A time limit in place of the id's own, or -1 for none."""
    render_mode: Literal["human", "rgb_array", "ansi"] | str | None
    """What `render` gives, as in Gymnasium."""
    timeout: float | None
    """The seconds that one env may take over one call."""
    restarts: int
    """How many times each env is rebuilt after a failure."""
    episode_statistics: bool
    """Whether the last step of an episode has `info["episode"]`."""
    timings: bool
    """Whether to measure where the time goes, for `timings()`."""
    replay_seconds: float
    """How much of a Python env's running time its record holds. The default is 60."""
    preprocess: Literal["gymnasium", "ale", "train", "eval"] | str | None
    """An Atari recipe."""
    roms: str | PathLike[str] | None
    """A folder of ROMs for the native Atari games."""
    filters: Sequence[FilterName | str | Mapping[str, Any]]
    """The filters from the env outwards. Each is a name, or a dict with its `name` and arguments."""
    python_wrappers: Sequence[str | Mapping[str, Any]]
    """Wrappers for each Python env. Each is `"module:Class"`, or a dict with that `name` and arguments."""
    records: bool
    """Whether steps carry their records, as `info["records"]`."""
    turn_based: bool
    """Whether an id that PettingZoo has in both forms means its AEC env. `make_aec` sets it."""
    config: str | PathLike[str] | None
    """A TOML file of options, which those that are given beside it override."""


class Options(CommonOptions, total=False):
    """The options of `make` and the other functions that build envs. Any other keyword goes to the env."""

    env_kwargs: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None
    """Arguments for the env, also those that are named like an option. A list gives each env its own."""


class VectorOptions(Options, total=False):
    """The options of `make_vec`: all of `Options`, and these."""

    autoreset_mode: Literal["NextStep", "SameStep", "Disabled"] | AutoresetMode | str
    """What happens when an episode ends. The default is that of the installed Gymnasium."""
    batch_size: int | None
    """How many envs `recv` returns."""
    observation_mode: Literal["same", "different"] | str | tuple[Space[Any], Space[Any]]
    """`"different"`, or the spaces of a batch and of one env, lets the envs' spaces have other bounds."""
