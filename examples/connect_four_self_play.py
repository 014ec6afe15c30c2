"""Learns Connect Four by self-play, with NumPy alone, and then plays against a random opponent.

The policy is a small network that plays both sides. REINFORCE makes each move likelier if its player went on to win.
"""

import envyard
import numpy as np

GAMES, MOVES, UPDATES, HIDDEN = 256, 24, 300, 64
DISCOUNT, LEARNING_RATE = 0.8, 0.01
# Without some random moves, self-play soon repeats a few games and forgets all others.
SHARE_OF_RANDOM_MOVES = 0.3

rng = np.random.default_rng(0)
weights = [np.float32(rng.normal(0, 0.1, shape)) for shape in [(85, HIDDEN), (HIDDEN, 7)]]


def forward(observations):
    """The network's inputs, its hidden layer, and its probability for each column."""
    planes = observations["observation"].reshape(-1, 84)
    inputs = np.hstack([planes, np.ones((len(planes), 1))], dtype=np.float32)
    hidden = np.maximum(inputs @ weights[0], 0)
    logits = np.where(observations["action_mask"], hidden @ weights[1], -1e9)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return inputs, hidden, odds / odds.sum(axis=1, keepdims=True)


def draw(odds):
    return (odds / rng.exponential(size=odds.shape)).argmax(axis=1)


def train():
    envs = envyard.make_aec_vec("classic/connect_four-v3", GAMES, autoreset_mode="SameStep")
    observations, infos = envs.reset(seed=0)
    squares = [np.zeros_like(layer) for layer in weights]
    for update in range(UPDATES):
        moves = []
        for _ in range(MOVES):
            movers, (inputs, hidden, odds) = infos["agent"], forward(observations)
            is_random = rng.random((GAMES, 1)) < SHARE_OF_RANDOM_MOVES
            actions = draw(np.where(is_random, observations["action_mask"], odds))
            observations, rewards, _, _, infos = envs.step(actions)
            surprise = (np.eye(7, dtype=np.float32)[actions] - odds) * ~is_random
            moves.append((movers, inputs, hidden, surprise, rewards, infos["over"]))
        # Each player's discounted result flows back from the end of its game.
        results, gradients = np.zeros((GAMES, 2)), [np.zeros_like(layer) for layer in weights]
        for movers, inputs, hidden, surprise, rewards, over in reversed(moves):
            results = rewards + DISCOUNT * results * ~over[:, None]
            of_logits = surprise * np.float32(results[np.arange(GAMES), movers, None])
            gradients[0] += inputs.T @ (of_logits @ weights[1].T * (hidden > 0))
            gradients[1] += hidden.T @ of_logits
        for layer, square, gradient in zip(weights, squares, gradients):
            square += (gradient**2 - square) / min(update + 1, 20)
            layer += LEARNING_RATE * gradient / (np.sqrt(square) + 1e-6)


def share_of_wins(games=2000):
    """Against a player who makes random legal moves, and who begins half of the games."""
    envs = envyard.make_aec_vec("classic/connect_four-v3", games)
    observations, infos = envs.reset(seed=1)
    side, is_playing, wins = np.arange(games) % 2, np.ones(games, bool), 0
    while is_playing.any():
        actions = np.where(infos["agent"] == side, forward(observations)[2].argmax(axis=1), draw(envs.action_masks()))
        observations, rewards, _, _, infos = envs.step(actions)
        wins += (is_playing & (rewards[np.arange(games), side] > 0)).sum()
        is_playing &= ~infos["over"]
    return wins / games


train()
print(f"Games won against a random player: {share_of_wins():.1%}")
