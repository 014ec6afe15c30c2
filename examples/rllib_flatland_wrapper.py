"""Builds and plays the env that a `config` of Flatland's `RailEnvRLLibWrapper` describes."""

from typing import Any

import envyard.rllib

CONFIG: dict[str, Any] = {
    "rail_generator": "complex_rail_generator",
    "width": 20,
    "height": 20,
    "number_of_agents": 3,
    "min_dist": 5,
    "nr_extra": 10,
    "seed": 1,
    # In place of TreeObsForRailEnv(max_depth=2, predictor=ShortestPathPredictorForRailEnv(20)).
    "obs_builder": {"tree_depth": 2, "predictor_depth": 20},
    "step_memory": 2,
}


def options_for(config: dict[str, Any], scenario: str = "complex_scene.pkl") -> dict[str, Any]:
    """The arguments of `envyard.rllib.configure` or `MultiAgentEnv`. `scenario` is the file of "load_env"."""
    options = {"env": "Flatland-v0", "observation": "split_tree", "predict_conflicts": True, **config["obs_builder"]}
    if config["step_memory"] >= 2:
        options["step_memory"] = config["step_memory"]
    generator = config["rail_generator"].removesuffix("_rail_generator")
    if generator == "load_env":
        return {**options, "scenario": scenario}
    if generator == "complex":
        options |= {"min_dist": config["min_dist"], "nr_extra": config["nr_extra"]}
    size = {"x_dim": config["width"], "y_dim": config["height"], "n_agents": config["number_of_agents"]}
    # The wrapper's trains all run at full speed and never break down.
    return {**options, **size, "rail_generator": generator, "speed_ratios": {1: 1}, "malfunction_interval": None}


if __name__ == "__main__":
    env = envyard.rllib.MultiAgentEnv(options_for(CONFIG))
    observations, infos = env.reset(seed=CONFIG["seed"])
    print("data, distance and agent data:", *(part.shape for part in observations[0]))
    terminated = {"__all__": False}
    while not terminated["__all__"]:
        forward = {train: 2 for train in observations if not terminated.get(train)}
        observations, rewards, terminated, truncated, infos = env.step(forward)
    print(f"score {env.score:.2f} after {env.elapsed_steps} steps")
