"""Shows an ale-py env as the source of frames that the Atari recipes work on. The recipes themselves are in Rust."""

from __future__ import annotations

from typing import Any

import numpy as np

from .failure import Failure

_LIMIT = "max_num_frames_per_episode"


class AtariFrames:
    """A step plays several frames, and the observation holds the last two screens as palette indices."""

    def __init__(self, env: Any) -> None:
        import gymnasium
        from gymnasium.spaces import Box, Tuple

        game = getattr(env, "unwrapped", env)
        if not all(hasattr(game, name) for name in ("ale", "load_game", "get_action_meanings")):
            raise Failure("InvalidArgument", f"`preprocess` is for ale-py's Atari envs, not {env}")
        while isinstance(env, (gymnasium.wrappers.OrderEnforcing, gymnasium.wrappers.PassiveEnvChecker)):
            env = env.env
        if env is not game:
            raise Failure("InvalidArgument", f"`preprocess` drives the emulator itself, and would bypass {env}")
        if game.continuous or game.sound_obs:
            raise Failure("InvalidArgument", "`preprocess` cannot go with `continuous` or `sound_obs`")
        self.env, self.unwrapped, self.metadata = game, game, game.metadata
        self._is_loaded = True
        self._screens = np.zeros((2, *game.ale.getScreenDims()), np.uint8)
        leaves: list[Any] = [Box(0, 255, self._screens.shape, np.uint8), Box(-(2**62), 2**62, (4,), np.int64)]
        self.observation_space = Tuple(leaves)
        self.action_space = Box(-(2**62), 2**62, (3,), np.int64)

    @property
    def frame_limit(self) -> int:
        """The limit on an episode's frames, or 0. A new one holds from the next reset on."""
        limit: int = self.env.ale.getInt(_LIMIT)
        return limit

    @frame_limit.setter
    def frame_limit(self, limit: int) -> None:
        self.env.ale.setInt(_LIMIT, limit)
        self._is_loaded = False

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Resets the game. The seed is ALE's own."""
        if seed is not None:
            self.env.ale.setInt("random_seed", int(np.uint32(seed).astype(np.int32)))
        if seed is not None or not self._is_loaded:
            self.env.load_game()
            self._is_loaded = True
        self.env.ale.reset_game()
        return self._observe(0), {}

    def step(self, request: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Plays `frames` frames, or until the episode ends. A lost life ends it if `fewest_lives` are left."""
        index, frames, fewest_lives = request.tolist()
        ale, action = self.env.ale, self.env._action_set[index]
        played, reward, terminated, truncated = 0, 0.0, False, False
        while played < frames and not (terminated or truncated):
            if played == frames - 1:
                ale.getScreen(self._screens[0])
            lives = ale.lives()
            reward += ale.act(action)
            terminated = ale.game_over(with_truncation=False) or fewest_lives <= ale.lives() < lives
            truncated = ale.game_truncated()
            played += 1
        return self._observe(played), reward, terminated, truncated, {}

    def _observe(self, played: int) -> Any:
        ale = self.env.ale
        ale.getScreen(self._screens[1])
        return self._screens, np.array([played, ale.lives(), ale.getEpisodeFrameNumber(), ale.getFrameNumber()])

    def render(self) -> Any:
        """The env's picture."""
        return self.env.render()

    def close(self) -> None:
        """Closes the env."""
        self.env.close()
