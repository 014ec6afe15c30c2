//! Double DQN on candle, with n-step returns and prioritised replay, for vectors of observations and for Atari games.
//!
//! `cargo run --release -p envyard --features candle --example dqn [ID [SEED]]`
//!
//! The id is `CartPole-v1` by default, and may be a game's, such as `PongNoFrameskip-v4`.

use std::time::Instant;

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use envyard::tensors::{ReplayBatch, ReplayBuffer, ReplayOptions, ToTensor};
use envyard::{Budget, Columns, Config, Generator, Preprocess, Step, evaluate};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Steps are counted over all envs. After each step of the envs there is one update.
struct Settings {
    num_envs: usize,
    replay: ReplayOptions,
    batch_size: usize,
    learning_rate: f64,
    /// Learning starts after this many steps.
    warm_up_steps: usize,
    /// Over this many steps, the share of random actions falls from 1 to `LAST_EPSILON`.
    exploring_steps: usize,
    updates_per_target: usize,
    steps_per_evaluation: usize,
    evaluation_episodes: usize,
    max_steps: usize,
}

const CART_POLE: Settings = Settings {
    num_envs: 8,
    replay: ReplayOptions { capacity: 100_000, n_steps: 5, gamma: 0.99, alpha: 0.5, beta: 0.4 },
    batch_size: 64,
    learning_rate: 1e-3,
    warm_up_steps: 1_000,
    exploring_steps: 20_000,
    updates_per_target: 100,
    steps_per_evaluation: 4_000,
    evaluation_episodes: 100,
    max_steps: 300_000,
};
const ATARI: Settings = Settings {
    num_envs: 4,
    replay: ReplayOptions { capacity: 1_000_000, n_steps: 3, ..CART_POLE.replay },
    batch_size: 32,
    learning_rate: 1e-4,
    warm_up_steps: 20_000,
    exploring_steps: 250_000,
    updates_per_target: 2_000,
    steps_per_evaluation: 100_000,
    evaluation_episodes: 4,
    max_steps: 10_000_000,
};
const LAST_EPSILON: f64 = 0.01;
/// The filters, size and stride of each convolution, from Mnih et al. (2015). They leave 7 by 7 of 84 by 84 pixels.
const CONVOLUTIONS: [[usize; 3]; 3] = [[32, 8, 4], [64, 4, 2], [64, 3, 1]];
const CPU: &Device = &Device::Cpu;

/// Gives the value of each action. It is a weight and a bias for each layer: convolutions if any, then dense ones.
struct Network(Vec<[Var; 2]>);

impl Network {
    /// The weights come from `rng`, since candle's own generator takes no seed on the CPU.
    fn new(observation: &[usize], actions: usize, rng: &mut Generator) -> Result<Self> {
        let shapes = match *observation {
            [inputs] => vec![vec![64, inputs], vec![64, 64], vec![actions, 64]],
            [mut channels, 84, 84] => {
                let kernel = |[filters, size, _]: [usize; 3]| {
                    vec![filters, std::mem::replace(&mut channels, filters), size, size]
                };
                [&CONVOLUTIONS.map(kernel)[..], &[vec![512, 64 * 7 * 7], vec![actions, 512]]].concat()
            }
            _ => return Err(format!("there is no network for observations of shape {observation:?}").into()),
        };
        let layer = |shape: Vec<usize>| -> Result<[Var; 2]> {
            let inputs: usize = shape[1..].iter().product();
            let bound = (inputs as f64).powf(-0.5);
            let weights = (0..shape[0] * inputs).map(|_| rng.uniform(-bound, bound) as f32).collect();
            Ok([Var::from_vec(weights, &shape[..], CPU)?, Var::zeros(shape[0], DType::F32, CPU)?])
        };
        shapes.into_iter().map(layer).collect::<Result<_>>().map(Self)
    }

    fn forward(&self, observations: &Columns) -> Result<Tensor> {
        // Pixels stay bytes in the buffer, and become floats only here.
        let given = observations.to_candle(CPU)?;
        let mut x = (given.to_dtype(DType::F32)? / if given.dtype() == DType::U8 { 255.0 } else { 1.0 })?;
        for (at, [weight, bias]) in self.0.iter().enumerate() {
            x = if at == 0 { x } else { x.relu()? };
            x =
                match weight.rank() {
                    4 => x
                        .conv2d(weight, 0, CONVOLUTIONS[at][2], 1, 1)?
                        .broadcast_add(&bias.reshape(((), 1, 1))?)?,
                    _ => x.flatten_from(1)?.matmul(&weight.t()?)?.broadcast_add(bias)?,
                };
        }
        Ok(x)
    }

    fn best_actions(&self, observations: &Columns) -> Result<Vec<i64>> {
        Ok(self.forward(observations)?.argmax(1)?.to_dtype(DType::I64)?.to_vec1()?)
    }

    fn copy_from(&self, other: &Self) -> Result<()> {
        let mut pairs = self.0.iter().flatten().zip(other.0.iter().flatten());
        Ok(pairs.try_for_each(|(ours, theirs)| ours.set(theirs))?)
    }
}

/// Takes one step of gradient descent, and returns the size of each transition's error.
fn learn(online: &Network, target: &Network, optimizer: &mut AdamW, batch: &ReplayBatch) -> Result<Vec<f32>> {
    let pick = |values: Tensor, actions: Tensor| values.gather(&actions.unsqueeze(1)?, 1)?.squeeze(1);
    let best = online.forward(&batch.next_observations)?.argmax(1)?;
    let next_values = pick(target.forward(&batch.next_observations)?, best)?.detach();
    // The discounts already allow for terminations, truncations and the number of steps.
    let returns = (batch.rewards.to_candle(CPU)? + batch.discounts.to_candle(CPU)? * next_values)?;
    let errors =
        (pick(online.forward(&batch.observations)?, batch.actions.to_candle(CPU)?)? - returns)?.abs()?;
    let small = errors.minimum(1.0)?;
    let huber = ((small.sqr()? * 0.5)? + (&errors - small)?)?;
    optimizer.backward_step(&(huber * batch.weights.to_candle(CPU)?)?.mean_all()?)?;
    Ok(errors.to_vec1()?)
}

/// Trains until the task is solved or the steps are spent. Gives the network, and its last evaluation's mean return.
fn train(id: &str, settings: &Settings, seed: u64) -> Result<(Network, f64)> {
    let started = Instant::now();
    let config = |recipe| if is_game(id) { Config::new(id).preprocess(recipe) } else { Config::new(id) };
    let mut envs = config(Preprocess::Train).num_envs(settings.num_envs).make_vec()?;
    let mut judges = config(Preprocess::Eval)
        .num_envs(settings.evaluation_episodes)
        .episode_statistics(true)
        .make_vec()?;

    let (mut rng, num_actions) = (Generator::new(seed), envs.action_space().n()?);
    let (_, shape) = envs.observation_space().array_type().ok_or("the observation must be one array")?;
    let online = Network::new(shape, num_actions as usize, &mut rng)?;
    let target = Network::new(shape, num_actions as usize, &mut rng)?;
    let adam = ParamsAdamW { lr: settings.learning_rate, weight_decay: 0.0, ..Default::default() };
    let mut optimizer = AdamW::new(online.0.concat(), adam)?;
    let mut buffer = ReplayBuffer::new(&envs, settings.replay)?;
    let mut batch = buffer.blank_batch(settings.batch_size)?;

    let (mut step, mut steps, mut updates) = (envs.reset(seed)?, 0, 0);
    loop {
        let epsilon = (1.0 - steps as f64 / settings.exploring_steps as f64).max(LAST_EPSILON);
        let explore = |best| if rng.random() < epsilon { rng.integers(0, num_actions) } else { best };
        let actions = Vec::from_iter(online.best_actions(&step.observations)?.into_iter().map(explore));
        let next = envs.step(&actions)?;
        buffer.push(&step, &actions, &next)?;
        (step, steps) = (next, steps + settings.num_envs);

        if steps >= settings.warm_up_steps {
            if updates % settings.updates_per_target == 0 {
                target.copy_from(&online)?;
            }
            let (first, progress) = (settings.replay.beta, steps as f64 / settings.max_steps as f64);
            buffer.set_beta((first + (1.0 - first) * progress).min(1.0))?;
            buffer.sample_into(&mut batch, &mut rng)?;
            buffer.set_priorities(&batch.ids, &learn(&online, &target, &mut optimizer, &batch)?)?;
            updates += 1;
        }

        if steps % settings.steps_per_evaluation < settings.num_envs {
            let mut greedy = |step: &Step, actions: &mut Columns| {
                let best = online.best_actions(&step.observations).map_err(envyard::Error::other)?;
                actions.rows_mut().get_mut(0).map(|out| out.copy_from_slice(&best))
            };
            let episodes = Budget::Episodes(settings.evaluation_episodes as u64);
            let mean = evaluate(&mut judges, &mut greedy, rng.next_u64(), episodes, &mut ())?.mean_return();
            let mean = mean.ok_or("no episode has ended")?;
            println!("{steps} steps, {updates} updates: mean return {mean:.1}");
            let solved = envs.reward_threshold().is_some_and(|goal| mean >= goal);
            if solved || steps >= settings.max_steps {
                let verdict = if solved { "solved" } else { "not solved" };
                println!("{id}: {verdict} after {steps} steps, in {:.2} s", started.elapsed().as_secs_f64());
                return Ok((online, mean));
            }
        }
    }
}

fn is_game(id: &str) -> bool {
    id.contains("ALE/") || id.contains("NoFrameskip")
}

fn main() -> Result<()> {
    let id = std::env::args().nth(1).unwrap_or("CartPole-v1".into());
    let seed = std::env::args().nth(2).map_or(Ok(0), |seed| seed.parse())?;
    train(&id, if is_game(&id) { &ATARI } else { &CART_POLE }, seed).map(drop)
}

#[test]
#[ignore = "trains a network"]
fn solves_cart_pole() {
    assert!(train("CartPole-v1", &CART_POLE, 0).unwrap().1 >= 475.0);
}

#[test]
#[ignore = "trains a network"]
fn every_layer_learns_on_pong() -> Result<()> {
    let settings = Settings {
        replay: ReplayOptions { capacity: 100, ..ATARI.replay },
        batch_size: 8,
        warm_up_steps: 192,
        steps_per_evaluation: 200,
        evaluation_episodes: 1,
        max_steps: 200,
        ..ATARI
    };
    let (network, mean) = train("PongNoFrameskip-v4", &settings, 0)?;
    assert!((-21.0..0.0).contains(&mean), "{mean}");
    // The biases start at zero.
    for [_, bias] in &network.0 {
        assert!(bias.abs()?.sum_all()?.to_scalar::<f32>()? > 0.0);
    }
    Ok(())
}
