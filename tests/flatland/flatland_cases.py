"""The maps on which we are compared with the reference. Each seed has options of its own."""

import random

SHAPES = [
    {},
    {"x_dim": 24, "y_dim": 60, "n_cities": 3, "max_rail_pairs_in_city": 2},
    {"x_dim": 70, "y_dim": 25, "n_cities": 4, "max_rail_pairs_in_city": 2},
    {"x_dim": 40, "y_dim": 45, "n_cities": 6, "max_rail_pairs_in_city": 2, "grid_mode": True},
    {"x_dim": 40, "y_dim": 40, "n_cities": 6, "max_rail_pairs_in_city": 1, "p_level_free": 0.7},
    {"x_dim": 45, "y_dim": 40, "n_cities": 4, "max_rail_pairs_in_city": 3, "line_length": 3},
    {"x_dim": 64, "y_dim": 60, "n_cities": 24, "max_rail_pairs_in_city": 1, "p_level_free": 0.5},
    {"x_dim": 50, "y_dim": 35, "n_cities": 3, "max_rail_pairs_in_city": 5, "max_rails_between_cities": 4},
    {"x_dim": 44, "y_dim": 52, "n_cities": 25, "max_rail_pairs_in_city": 1, "grid_mode": True},
    {"x_dim": 36, "y_dim": 36, "n_cities": 5, "max_rail_pairs_in_city": 2, "line_length": 4, "p_level_free": 1},
]

VARIATIONS = [
    {},
    {"rewards": "ecml2026", "malfunction_interval": 60, "malfunction_duration_min": 1},
    {"speed_ratios": {1.0: 0.5, 0.7: 0.3, 0.45: 0.2}, "tree_depth": 3},
    {"acceleration_delta": 0.2, "braking_delta": -0.3, "speed_ratios": {0.5: 0.4, 1.0: 0.6}, "rewards": "ecml2026"},
    {"malfunction_interval": None, "speed_ratios": {1.0: 1.0}, "tree_depth": 1, "observation_radius": 10},
    {"malfunction_interval": 15, "malfunction_duration_min": 0, "malfunction_duration_max": 3},
    {"rewards": {"collision_factor": 0.3, "cancellation_time_buffer": 2.5}, "speed_ratios": {}},
]


def options_for(seed):
    trains = random.Random(seed).randint(3, 10)
    return {"n_agents": trains, **SHAPES[seed % len(SHAPES)], **VARIATIONS[seed % len(VARIATIONS)]}
