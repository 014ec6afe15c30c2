"""Many envs as a Gymnasium `VectorEnv`."""

from __future__ import annotations

import contextlib
import copy
import functools
import multiprocessing
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, cast

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.error import AlreadyPendingCallError, ClosedEnvironmentError, NoAsyncCallError
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from . import _gymnasium, _native, _specs
from ._background import BackgroundCall, Cancelled
from ._env import make
from ._flatland_values import for_attribute
from ._gymnasium import AutoresetMode, batch_differing_spaces
from ._links import plain
from ._making import EnvConfig, EnvSource, local_server_of
from ._native_attributes import is_namespace
from ._option_types import Unpack, VectorOptions
from ._pool_owner import PoolOwner
from ._single import SubEnv
from ._timings import Timings, timings_of

Infos = dict[str, Any]
Flags = NDArray[np.bool_]

# A native call that is quicker than this is over before a thread could have started.
_SECONDS_WORTH_A_THREAD = 300e-6


def make_vec(env: EnvSource | None = None, num_envs: int | None = None, **options: Unpack[VectorOptions]) -> VecEnv:
    """Builds `num_envs` envs from an id, a factory, or a list with one factory for each.

    `VectorOptions` lists the options. It also takes the keywords of Gymnasium's vector envs, such as `copy`. Any
    other goes to the env's constructor.
    """
    config = EnvConfig.of_many(env, num_envs, options).with_gymnasiums_defaults()
    return VecEnv(config, config.build())


class LazyVectorEnv(_gymnasium.VectorEnvBase):
    """A vector env whose batched spaces follow from its single ones."""

    # Made on first use: the bounds of a batch of images take several times the memory of the batch.
    @functools.cached_property
    def observation_space(self) -> gymnasium.Space[Any]:  # type: ignore[override]
        """The space of a batch of observations."""
        return batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> gymnasium.Space[Any]:  # type: ignore[override]
        """The space of a batch of actions."""
        return batch_space(self.single_action_space, self.num_envs)


class _PendingPool:
    """Takes the place of a pool while a call to it is pending."""

    def __init__(self, pool: _native.Pool, name: str, call: BackgroundCall) -> None:
        self.pool, self.name, self.pending = pool, name, call

    def __getattr__(self, _: str) -> Any:
        raise AlreadyPendingCallError(f"`{self.name}_async` is pending: call `{self.name}_wait` first", self.name)


# skrl knows an env's interface by the direct bases of its class.
@_gymnasium.adapt_vector_env
class VecEnv(PoolOwner, LazyVectorEnv, _gymnasium.VectorEnv):
    """Envs that step together. `make_vec` builds one. Whatever it returns is the caller's to keep and change."""

    _NOT_COPIED = (*PoolOwner._NOT_COPIED, "envs", "closed")
    _seconds_of_last_call = float("inf")

    def __init__(self, config: EnvConfig, pool: _native.Pool) -> None:
        PoolOwner.__init__(self, config, pool)
        facts, keywords = pool.describe(), config.vector_kwargs
        self.num_envs = facts["num_envs"]
        self._autoreset_mode = AutoresetMode(facts["autoreset_mode"])
        self.metadata = {**facts["metadata"], "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = config.spaces(pool)
        self.render_mode, self.spec = config.render_mode(pool), _specs.spec_of(config, pool)
        self.copy, self.shared_memory, self.daemon = (
            keywords.get(it, True) for it in ("copy", "shared_memory", "daemon")
        )
        self.context, self.observation_mode = keywords.get("context"), keywords.get("observation_mode", "same")
        if isinstance(self.observation_mode, tuple):
            self.observation_space, self.single_observation_space = self.observation_mode
        if self._may_have_other_spaces() and config.options.get("filters"):
            self._expect_equal_spaces()
        if _gymnasium.HAS_FLAT_INFOS and not self._HAS_MANY_AGENTS:
            pool.use_flat_infos()
        self._bind_step(VecEnv, pool.step)

    def _may_have_other_spaces(self) -> bool:
        return (
            self.observation_mode != "same" and self.backend == "python" and not self._config.options.get("preprocess")
        )

    def _expect_equal_spaces(self) -> None:
        for name in ("observation_space", "action_space"):
            first, *others = (self._pool.get_attr(env, name) for env in range(self.num_envs))
            if any(other != first for other in others):
                self._pool.close()
                raise ValueError(
                    f"filters go by one {name} for all envs, and these differ; wrap each env in its factory"
                )

    def _space_of(self, env: int, name: str) -> Any:
        is_own = self._may_have_other_spaces() and self._config.shows_gymnasium_env(self._pool)
        return self._pool.get_attr(env, name) if is_own else getattr(self, f"single_{name}")

    @functools.cached_property
    def observation_space(self) -> gymnasium.Space[Any]:  # type: ignore[override]
        """The space of a batch of observations."""
        if self.observation_mode == "different":
            return batch_differing_spaces([self._space_of(env, "observation_space") for env in range(self.num_envs)])
        return batch_space(self.single_observation_space, self.num_envs)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """What happens when an episode ends. It is fixed when the envs are made."""
        return self._autoreset_mode

    @functools.cached_property
    def envs(self) -> list[SubEnv]:
        """For each env, an object through which its attributes can be read and set, and its methods called."""
        shared = {name: getattr(self, name) for name in ("metadata", "render_mode", "spec")}
        spaces = ("observation_space", "action_space")
        return [
            SubEnv(self._attributes_of(env), **shared, **{name: self._space_of(env, name) for name in spaces})
            for env in range(self.num_envs)
        ]

    @property
    def env_fns(self) -> list[Callable[[], Any]]:
        """For each env, a function that builds another like it."""
        each = (_specs.lone_form_of(self._config, env) for env in range(self.num_envs))
        return [
            env if callable(env) and not options else functools.partial(make, env, **options) for env, options in each
        ]

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        """Each env's own generator."""
        return tuple(env.np_random for env in self.envs)

    @property
    def np_random_seed(self) -> tuple[int | None, ...]:  # type: ignore[override]
        """The seed that each env was last given."""
        seeds = map(self._pool.last_seed, range(self.num_envs))
        return tuple(None if seed is None else int.from_bytes(seed, "little") for seed in seeds)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Infos]:
        """Starts new episodes: in all envs, or in those of `options["reset_mask"]`. Env `i` gets `seed + i`."""
        self._prepare_reset(seed, options)
        return self._pool.reset(seed=seed, options=options)

    def _prepare_reset(self, seed: Any, options: Any) -> None:
        self._was_reset = True
        if seed is None or not self._attributes:
            return
        # Arguments that do not fit are for the reset itself to refuse.
        with contextlib.suppress(LookupError, TypeError):
            mask = (options or {}).get("reset_mask")
            for env, attributes in self._attributes.items():
                if (mask is None or mask[env]) and (np.isscalar(seed) or seed[env] is not None):
                    attributes.release_generator()

    def step(
        self, actions: Any, mask: Flags | list[bool] | None = None
    ) -> tuple[Any, NDArray[np.float64], Flags, Flags, Infos]:
        """Steps every env, and returns observations, rewards, terminated, truncated and infos.

        With a `mask`, only the marked envs move. The others keep their observations, with no reward, flag or info.
        """
        return self._pool.step(actions, mask)

    def _start(self, name: str, work: Callable[[_native.Pool], Any]) -> None:
        pool = self._pool
        if self.closed:
            raise ClosedEnvironmentError(f"`{name}_async` was called after `close`")
        pool.is_running()  # This raises if another call is pending.
        # Envs in this process, and windows, belong to the caller's thread.
        is_here = local_server_of(pool) is not None or self.render_mode == "human"
        is_quick = self.backend == "native" and self._seconds_of_last_call < _SECONDS_WORTH_A_THREAD
        call = BackgroundCall(lambda: work(pool), in_background=not (is_here or is_quick))
        self._pool = cast(_native.Pool, _PendingPool(pool, name, call))
        self._use_native_step(False)

    def _finish(self, name: str, timeout: float | None) -> Any:
        waiting = cast(object, self._pool)
        if self.closed:
            raise ClosedEnvironmentError(f"`{name}_wait` was called after `close`")
        if not isinstance(waiting, _PendingPool) or waiting.name != name:
            raise NoAsyncCallError(f"`{name}_wait` was called without `{name}_async`", name)
        if not waiting.pending.wait(timeout):
            raise multiprocessing.TimeoutError(
                f"`{name}_wait` has timed out after {timeout} s; the call is still pending"
            )
        self._pool, self._seconds_of_last_call = waiting.pool, waiting.pending.seconds
        self._use_native_step(True)
        return waiting.pending.result()

    def reset_async(
        self, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> None:
        """Starts a `reset`, whose result `reset_wait` gives."""
        self._prepare_reset(seed, options)
        seed, options = copy.deepcopy((seed, options))
        self._start("reset", lambda pool: pool.reset(seed=seed, options=options))

    def reset_wait(self, timeout: float | None = None) -> tuple[Any, Infos]:
        """What `reset` returns. After `timeout` seconds it raises `multiprocessing.TimeoutError`."""
        return self._finish("reset", timeout)  # type: ignore[no-any-return]

    def step_async(self, actions: Any) -> None:
        """Starts a `step`, whose result or error `step_wait` gives. The caller may reuse `actions` at once."""
        actions = copy.deepcopy(actions.detach() if hasattr(actions, "detach") else actions)
        self._start("step", lambda pool: pool.step(actions))

    def step_wait(self, timeout: float | None = None) -> tuple[Any, NDArray[np.float64], Flags, Flags, Infos]:
        """What `step` returns. After `timeout` seconds it raises `multiprocessing.TimeoutError`."""
        return self._finish("step", timeout)  # type: ignore[no-any-return]

    def call_async(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """Starts a `call`, whose result `call_wait` gives."""
        if self.backend == "native":
            results = self.call(name, *args, **kwargs)
            self._start("call", lambda _: results)
        else:
            self._may_be_changed = True
            self._start("call", lambda pool: self._call_each(pool, name, args, kwargs))

    def call_wait(self, timeout: float | None = None) -> tuple[Any, ...]:
        """What `call` returns. After `timeout` seconds it raises `multiprocessing.TimeoutError`."""
        return self._finish("call", timeout)  # type: ignore[no-any-return]

    def step_into(
        self, actions: Any, observations: Any, rewards: NDArray[np.float64], terminated: Flags, truncated: Flags
    ) -> Infos:
        """Steps every env, writes into arrays shaped like those that `step` returns, and returns the infos."""
        return self._pool.step_into(actions, observations, rewards, terminated, truncated)

    def send(self, actions: Any, env_ids: Sequence[int] | NDArray[np.integer[Any]] | None = None) -> None:
        """Starts a step of these envs, by default of all, with one action for each. Needs `batch_size`."""
        ids = np.arange(self.num_envs) if env_ids is None else np.asarray(env_ids)
        if ids.ndim != 1 or (ids.size and (ids.dtype.kind not in "iu" or ids.min() < 0)):
            raise ValueError(f"env_ids must be a list of env indices, not {env_ids!r}")
        self._pool.send(actions, ids.tolist())

    def recv(self) -> tuple[Any, NDArray[np.float64], Flags, Flags, Infos]:
        """What `step` returns, for the `batch_size` envs that finish first. `infos["env_id"]` says which."""
        return self._pool.recv()

    def restore(self, data: bytes) -> tuple[Any, Infos]:
        """Returns to a snapshot, and gives its observations and infos. For Python envs this runs their pickles."""
        result = self._pool.restore(bytes(memoryview(data)))
        self._was_reset = True
        return result

    def _indices(self, given: int | Iterable[int]) -> list[int]:
        try:
            return [range(self.num_envs)[env] for env in (given if isinstance(given, Iterable) else [given])]
        except IndexError:
            raise ValueError(f"there is no env {given} among {self.num_envs}") from None

    def snapshot_env(self, env: int) -> bytes:
        """The state of one env, for `restore_env`."""
        return self._pool.snapshot_env(*self._indices(env))

    def restore_env(self, env: int, data: bytes) -> tuple[Any, Infos]:
        """Puts what `snapshot_env` gave into any env, and returns the observations and infos of all."""
        result = self._pool.restore_env(self._indices(env)[0], bytes(memoryview(data)))
        self._was_reset = True
        return result

    def copy_env(self, source: int, targets: int | Iterable[int]) -> None:
        """Makes each of `targets` a copy of the env `source`, random streams included."""
        self._pool.copy_env(self._indices(source)[0], self._indices(targets))

    def reseed(self, seed: int | Sequence[int | None] | None = None) -> None:
        """Gives envs new random streams without a reset. Env `i` gets `seed + i`; a None in a list leaves one alone."""
        self._pool.reseed(seed)

    def apply(self, function: Callable[[Any], Any], indices: int | Iterable[int] | None = None) -> list[Any]:
        """Calls `function(env)` where each of these Python envs lives, and returns the results."""
        if not callable(function):
            raise TypeError(f"`apply` takes a function of an env, not {function!r}")
        self._may_be_changed = True
        if indices is None:
            return self._pool.apply(0, self.num_envs, function)
        return [self._pool.apply(env, env + 1, function)[0] for env in self._indices(indices)]

    @property
    def autoreset_options(self) -> Any:
        """The options of later autoresets: None, one dict, or a list with one for each env. Assign to change them."""
        each = self._pool.autoreset_options()
        shown = tuple(None if options is None else MappingProxyType(options) for options in each)
        return shown[0] if len(set(map(cloudpickle.dumps, each))) == 1 else shown

    @autoreset_options.setter
    def autoreset_options(self, options: Any) -> None:
        each = options if isinstance(options, list | tuple) else [options] * self.num_envs
        if len(each) != self.num_envs or not all(own is None or isinstance(own, Mapping) for own in each):
            raise ValueError(f"expected None, a dict, or a list with one for each of the {self.num_envs} envs")
        self._may_be_changed = True
        self._pool.set_autoreset_options([None if own is None else dict(own) for own in each])

    def timings(self) -> Timings:
        """Where the time has gone so far. Needs the option `timings=True`."""
        return timings_of(self._pool)

    def action_masks(self) -> Flags:
        """Which actions are legal now, as `[env, action]`. Where agents act at once, as `[env, agent, action]`.

        Envs give them as `action_mask` in the observation or the info, or through a method `action_masks`.
        """
        masks: Flags = self._config.native.World.action_masks(self._pool)
        return masks

    def render(self) -> tuple[Any, ...]:
        """Each env's picture or text."""
        return self._pool.render_first(self.num_envs)

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Calls a method of each env, or reads an attribute that is no method."""
        self._may_be_changed = True
        return self._call_each(self._pool, name, args, kwargs)

    def _call_each(self, pool: _native.Pool, name: str, args: Any, kwargs: Any) -> tuple[Any, ...]:
        is_native, each = self.backend == "native", range(self.num_envs)
        if name == "render":
            return pool.render_first(self.num_envs)
        if is_native and name == "np_random_seed":
            return self.np_random_seed
        if is_native and name == "np_random":
            return tuple(self._attributes_of(env).get(name) for env in each)
        if not is_native or name not in (
            "spec",
            "render_mode",
            "metadata",
            "observation_space",
            "action_space",
            "unwrapped",
        ):
            try:
                results = pool.call_all(name, *for_attribute(self._config.id, name, plain((args, kwargs))))
            except AttributeError:
                if not is_native:
                    raise
                # Some attributes of native envs are made on this side.
                found = [self._attributes_of(env).get(name) for env in each]
                return tuple(it(*args, **kwargs) if isinstance(it, functools.partial) else it for it in found)
            if not is_namespace(results[0]):
                return results
        return tuple(getattr(env, name) for env in self.envs)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """A copy of an attribute of each env. As in Gymnasium, a method is called."""
        return self._call_each(self._pool, name, (), {})

    def set_attr(self, name: str, values: Any) -> None:
        """Sets an attribute of each env. A list or tuple gives each its own value."""
        each = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} values, one for each env, got {len(each)}")
        self._may_be_changed = True
        if name == "np_random" and self.backend == "native":
            for env, value in zip(self.envs, each, strict=True):
                setattr(env, name, value)
        else:
            env_id = self._config.id
            self._pool.set_attr_each(name, [for_attribute(env_id, name, plain(value)) for value in each])

    def close_extras(self, timeout: float | None = None, terminate: bool = False, **kwargs: Any) -> None:
        """Closes every env, and ends the threads and workers.

        Workers that have not finished after `timeout` seconds, or with `terminate` at once, are killed.
        """
        timeout, waiting = 0 if terminate else timeout, cast(object, self._pool)
        if isinstance(waiting, _PendingPool):
            self._pool = waiting.pool
            waiting.pending.end_within(timeout)
        if timeout is None or self.backend == "native" or local_server_of(self._pool):
            self._pool.close()
            return
        closing = BackgroundCall(self._pool.close, in_background=True)
        closing.end_within(timeout)
        with contextlib.suppress(Cancelled):
            closing.result()

    def __enter__(self) -> VecEnv:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
