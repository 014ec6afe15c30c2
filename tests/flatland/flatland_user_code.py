"""A policy and a builder as users write them for flatland-rl's interface. They import nothing of ours."""

import numpy as np

LEFT, FORWARD, RIGHT, STOP = 1, 2, 3, 4
STOPPED, DONE = 4, 6
MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def place_of(agent):
    return agent.current_configuration or agent.target_configuration or agent.initial_configuration


def exits(env, place):
    """The places behind a place's exits, by the action that takes each."""
    (row, column), heading = place
    open_headings = [exit for exit, is_open in enumerate(env.rail.get_transitions(place)) if is_open]
    turns = {(heading - 1) % 4: LEFT, (heading + 1) % 4: RIGHT} if len(open_headings) > 1 else {}
    return {turns.get(it, FORWARD): ((row + MOVES[it][0], column + MOVES[it][1]), it) for it in open_headings}


class WholeEnv:
    """Shows each train the env itself."""

    def reset(self, env):
        self.env = env

    def get(self, handle=0):
        return self.env

    def get_many(self, handles):
        return {handle: self.get(handle) for handle in handles}


class Features(WholeEnv):
    """For each turn the distance and whether a train is there, then the train's own state. It counts waiting steps."""

    def reset(self, env):
        super().reset(env)
        self.agents, self.waited = env.agents, [0] * env.get_num_agents()

    def get(self, handle=0):
        env, agent, features = self.env, self.agents[handle], np.zeros(12, np.float32)
        for action, (cell, heading) in exits(env, place_of(agent)).items():
            features[action - 1] = 1 / (1 + env.distance_map.get()[(handle, *cell, heading)])
            features[action + 2] = env.agent_positions[cell] >= 0
        self.waited[handle] += agent.current_configuration == agent.old_configuration
        time_left = (agent.latest_arrival - env._elapsed_steps) / env._max_episode_steps
        broken_for = agent.malfunction_handler.malfunction_down_counter
        features[6:] = agent.state, agent.speed_counter.speed, broken_for, time_left, self.waited[handle], handle
        return features


def follow_features(observations):
    return {handle: int(1 + np.argmax(features.flat[:3])) for handle, features in observations.items()}


class YieldingPolicy:
    """Follows shortest paths, but departs only if no train under way has a part of the path in the other direction."""

    def act_many(self, handles, observations):
        env = observations[0]
        paths = env.distance_map.get_shortest_paths()
        taken = {
            step.position: step.direction
            for it in env.agents
            if it.state.is_on_map_state()
            for step in paths[it.handle] or ()
        }
        actions = {}
        for handle in handles:
            agent, path = env.agents[handle], paths[handle]
            if not path or len(path) < 2:
                continue
            if agent.state.is_off_map_state():
                if any(taken.get(step.position, step.direction) != step.direction for step in path):
                    continue
                taken |= {step.position: step.direction for step in path}
            wanted = (path[1].position, path[1].direction)
            actions[handle] = next(action for action, place in exits(env, place_of(agent)).items() if place == wanted)
        return actions
