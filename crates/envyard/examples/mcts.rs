//! Monte Carlo tree search on copies of an env. It plays Connect Four against random moves, or plans in an env
//! where chance has a say, such as the slippery `FrozenLake-v1`.
//!
//! `cargo run --release -p envyard --example mcts [ID [EPISODES]]`

use std::collections::HashMap;

use envyard::{Autoreset, Config, ErrorKind, Generator, Result, Seeds, Step, VecEnv};

/// Env 0 plays the real episode. The others are its copies, which each play one simulation of a round.
const ENVS: usize = 1 + 32;
const ROUNDS: usize = 20;
const EXPLORATION: f64 = 0.5;
const GAMMA: f64 = 0.99;
/// These games have no random numbers, so they refuse to be reseeded.
const WITHOUT_CHANCE: [&str; 2] = ["classic/connect_four-v3", "classic/tictactoe-v3"];

/// Who moves, and the bytes of what they see. Nodes are found by it, so each outcome of chance has its own.
type Position = (usize, Vec<u8>);

/// For each position, an edge for each action.
type Tree = HashMap<Position, Vec<Edge>>;

/// What the simulations have found out about one action in one position.
#[derive(Clone, Copy, Default)]
struct Edge {
    visits: f64,
    /// The sum of the mover's returns.
    total: f64,
}

/// One move of a simulation.
struct Move {
    /// `None` once the simulation has left the tree.
    position: Option<Position>,
    action: usize,
    /// One for each agent.
    rewards: Vec<f64>,
}

fn positions(envs: &VecEnv, step: &Step) -> Result<Vec<Position>> {
    let seen =
        if step.agent.is_empty() { step.observations.clone() } else { envs.movers_observations(step)? };
    let position = |env: usize| {
        let row = seen.rows().slice(env..env + 1);
        let leaves = Vec::from_iter((0..row.leaves()).map(|leaf| row.bytes(leaf)));
        (step.agent.get(env).copied().unwrap_or(0), leaves.concat())
    };
    Ok((0..ENVS).map(position).collect())
}

/// For each env, its legal actions. Without masks all are legal.
fn legal_actions(envs: &mut VecEnv) -> Result<Vec<Vec<usize>>> {
    let n = envs.action_space().n()? as usize;
    let masks = match envs.action_masks() {
        Err(error) if error.kind() == ErrorKind::MissingAttribute => vec![true; ENVS * n],
        masks => masks?.as_slice()?.to_vec(),
    };
    Ok(masks.chunks(n).map(|mask| (0..n).filter(|&action| mask[action]).collect()).collect())
}

/// The legal action with the highest upper confidence bound. One that has not been tried comes first.
fn select(edges: &[Edge], legal: &[usize], exploration: f64) -> usize {
    let log_visits = edges.iter().map(|edge| edge.visits).sum::<f64>().ln();
    let bound = |&action: &usize| match edges[action] {
        Edge { visits: 0.0, .. } => f64::INFINITY,
        Edge { visits, total } => total / visits + exploration * (log_visits / visits).sqrt(),
    };
    legal.iter().copied().max_by(|a, b| bound(a).total_cmp(&bound(b))).unwrap_or(0)
}

/// Plays every copy of env 0 to its end, and adds what came of that to the tree.
fn simulate(envs: &mut VecEnv, tree: &mut Tree, rng: &mut Generator) -> Result<()> {
    envs.copy_env(0, &Vec::from_iter(1..ENVS))?;
    // A copy has the real env's random numbers too, and with those it would see the future.
    if !WITHOUT_CHANCE.contains(&&*envs.options().id) {
        envs.reseed(Seeds::Each((0..ENVS).map(|env| (env > 0).then(|| rng.next_u64().into())).collect()))?;
    }
    // A step that moves no env gives the observations of all.
    let mut step = envs.step_masked(&[0; ENVS], &[false; ENVS])?;

    let (agents, n) = (envs.spec().slots(), envs.action_space().n()? as usize);
    let mut playing: [bool; ENVS] = std::array::from_fn(|env| env > 0);
    let (mut is_in_tree, mut moves) = (playing, [const { Vec::new() }; ENVS]);
    while playing.contains(&true) {
        let (positions, legal, mut actions) = (positions(envs, &step)?, legal_actions(envs)?, [0; ENVS]);
        for (env, position) in positions.into_iter().enumerate().filter(|&(env, _)| playing[env]) {
            let (mut action, position) = (rng.choice(&legal[env]), is_in_tree[env].then_some(position));
            if let Some(position) = &position {
                // Each simulation adds one node, and goes on at random from there.
                is_in_tree[env] = tree.contains_key(position);
                let edges = tree.entry(position.clone()).or_insert_with(|| vec![Edge::default(); n]);
                if is_in_tree[env] {
                    action = select(edges, &legal[env], EXPLORATION);
                }
                // Counting the visit now sends the other simulations of this round elsewhere.
                edges[action].visits += 1.0;
            }
            actions[env] = action;
            moves[env].push(Move { position, action, rewards: Vec::new() });
        }
        step = envs.step_masked(&actions, &playing)?;
        for (env, rewards) in step.rewards.chunks(agents).enumerate() {
            if let Some(last) = moves[env].last_mut().filter(|_| playing[env]) {
                last.rewards = rewards.to_vec();
                playing[env] = !step.over[env];
            }
        }
    }

    for moves in moves {
        let mut returns = vec![0.0; agents];
        for Move { position, action, rewards } in moves.into_iter().rev() {
            returns.iter_mut().zip(rewards).for_each(|(sum, reward)| *sum = reward + GAMMA * *sum);
            if let Some((edges, mover)) = position.and_then(|it| Some((tree.get_mut(&it)?, it.0))) {
                edges[action].total += returns[mover];
            }
        }
    }
    Ok(())
}

/// The best action for env 0, which stays as it is.
fn search(envs: &mut VecEnv, step: &Step, tree: &mut Tree, rng: &mut Generator) -> Result<usize> {
    for _ in 0..ROUNDS {
        simulate(envs, tree, rng)?;
    }
    Ok(select(&tree[&positions(envs, step)?[0]], &legal_actions(envs)?[0], 0.0))
}

fn move_for_real(envs: &mut VecEnv, action: usize) -> Result<Step> {
    envs.step_masked(&[action; ENVS], &Vec::from_iter((0..ENVS).map(|env| env == 0)))
}

fn make_envs(id: &str) -> Result<VecEnv> {
    Config::new(id).num_envs(ENVS).autoreset_mode(Autoreset::Disabled).make_vec()
}

/// The search's mean return. In a game it takes each seat in turn, and the others move at random.
fn play(id: &str, episodes: usize) -> Result<f64> {
    let (mut envs, mut rng, mut total) = (make_envs(id)?, Generator::new(0), 0.0);
    for episode in 0..episodes {
        let (mut step, seat) = (envs.reset(episode as u64)?, episode % envs.spec().slots());
        let mut tree = Tree::new();
        while !step.over[0] {
            let action = match step.agent.first().is_none_or(|&mover| mover == seat) {
                true => search(&mut envs, &step, &mut tree, &mut rng)?,
                false => rng.choice(&legal_actions(&mut envs)?[0]),
            };
            step = move_for_real(&mut envs, action)?;
            total += step.rewards[seat];
        }
    }
    Ok(total / episodes as f64)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let id = std::env::args().nth(1).unwrap_or("classic/connect_four-v3".into());
    let episodes = std::env::args().nth(2).map_or(Ok(20), |episodes| episodes.parse())?;
    println!("{id}: a mean return of {:.2} over {episodes} episodes", play(&id, episodes)?);
    Ok(())
}

#[test]
fn beats_random_moves_from_either_seat() {
    assert_eq!(play("classic/connect_four-v3", 6).unwrap(), 1.0);
}

#[test]
fn blocks_a_fourth_disc_in_a_column() -> Result<()> {
    let mut envs = make_envs("classic/connect_four-v3")?;
    let first = envs.reset(0)?;
    let step = [0, 3, 0, 3, 0].into_iter().try_fold(first, |_, column| move_for_real(&mut envs, column))?;
    assert_eq!(search(&mut envs, &step, &mut Tree::new(), &mut Generator::new(0))?, 0);
    Ok(())
}

#[test]
fn crosses_slippery_ice() {
    // Random moves get across in 1 of 70 episodes, and the best policy in 74 of 100. More would be foresight.
    let mean = play("FrozenLake-v1", 12).unwrap();
    assert!((0.25..1.0).contains(&mean), "{mean}");
}
