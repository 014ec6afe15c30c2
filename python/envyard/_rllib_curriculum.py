"""Changes to the envs of a running RLlib algorithm, and evaluation on fixed seeds."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS, EVALUATION_RESULTS


def set_attr(algorithm: Algorithm, name: str, value: Any, *, evaluation: bool = False) -> None:
    """Sets an attribute of every env that `algorithm` trains on, or with `evaluation` of those that evaluate it.

    An env that RLlib builds anew, as after a failure, gets the value too. A checkpoint does not hold it.
    """
    if not algorithm.config.enable_env_runner_and_connector_v2:
        raise ValueError("`set_attr` needs RLlib's new API stack; on the old one, use `foreach_env`")
    runners = _evaluation_runners(algorithm) if evaluation else algorithm.env_runner_group
    _write_everywhere(runners, {name: value})
    if not any(isinstance(each, _WriteAgain) for each in algorithm.callbacks):
        algorithm.callbacks.insert(0, _WriteAgain())
    again = next(each for each in algorithm.callbacks if isinstance(each, _WriteAgain))
    _remember(again.written[evaluation], name, value)


def _evaluation_runners(algorithm: Algorithm) -> Any:
    if algorithm.eval_env_runner_group is None:
        raise ValueError(
            "the algorithm has no evaluation runners; give it `config.evaluation(evaluation_interval=...)`"
        )
    return algorithm.eval_env_runner_group


def _remember(written: dict[str, Any], name: str, value: Any) -> None:
    """Keeps the order of the writes, since one attribute may override another."""
    written.pop(name, None)
    written[name] = value


def _write_everywhere(runners: Any, values: dict[str, Any], **which: Any) -> None:
    def write(runner: Any) -> Exception | None:
        # RLlib would take an exception for a failure of the runner, and restart it.
        try:
            write_to_envs(runner, values)
        except Exception as error:
            return error
        return None

    for error in filter(None, runners.foreach_env_runner(write, **which)):
        raise error


def write_to_envs(runner: Any, values: dict[str, Any]) -> None:
    """Writes to the envs of one runner, which keeps the values for its next envs."""
    for name, value in list(values.items()):
        if runner.env is not None and runner.config.is_multi_agent:
            for env in runner.env.envs:
                env.unwrapped.set_attr(name, value)
        elif runner.env is not None:
            runner.env.unwrapped.set_attr(name, [value] * runner.num_envs)
        _remember(runner.written, name, value)


class _WriteAgain(RLlibCallback):  # type: ignore[misc]
    """Brings a runner that Ray has started anew up to date."""

    def __init__(self) -> None:
        super().__init__()
        self.written: dict[bool, dict[str, Any]] = {False: {}, True: {}}

    def on_env_runners_recreated(
        self, *, env_runner_group: Any, env_runner_indices: list[int], is_evaluation: bool, **_: Any
    ) -> None:
        which = {"remote_worker_ids": env_runner_indices, "local_env_runner": False}
        _write_everywhere(env_runner_group, self.written[is_evaluation], **which)


def evaluate_on(seeds: Sequence[int], algorithm: Algorithm, _: Any) -> tuple[dict[str, Any], int, int]:
    """Plays one episode for each seed, shared out among the evaluation runners."""
    runners = _evaluation_runners(algorithm)
    if remote := runners.healthy_worker_ids()[: len(seeds)]:
        shares = [functools.partial(_play, seeds[first :: len(remote)]) for first in range(len(remote))]
        played = runners.foreach_env_runner(shares, local_env_runner=False, remote_worker_ids=remote)
    else:
        played = [] if runners.num_remote_env_runners() else [_play(seeds, runners.local_env_runner)]
    if len(played) < max(len(remote), 1):
        raise RuntimeError("an evaluation runner has failed, so not all of `evaluation_seeds` were played")
    metrics, env_steps, agent_steps = zip(*played)
    algorithm.metrics.aggregate(list(metrics), key=(EVALUATION_RESULTS, ENV_RUNNER_RESULTS))
    return algorithm.metrics.peek(EVALUATION_RESULTS), sum(env_steps), sum(agent_steps)


def _play(seeds: Sequence[int], runner: Any) -> tuple[Any, int, int]:
    if runner.num_envs != 1:
        raise ValueError("with `evaluation_seeds`, leave `num_envs_per_env_runner` out of the evaluation's config")
    episodes = []
    for seed in seeds:
        (runner.env.envs[0] if runner.config.is_multi_agent else runner.env).unwrapped.follow(seed)
        episodes += runner.sample(num_episodes=1)
    return runner.get_metrics(), sum(it.env_steps() for it in episodes), sum(it.agent_steps() for it in episodes)
