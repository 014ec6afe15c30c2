//! PPO on candle, for any env with a vector of observations, and Discrete or continuous actions.
//!
//! `cargo run --release -p envyard --features candle --example ppo [ID [SEED]]`
//!
//! A network this small is fastest with `RAYON_NUM_THREADS=1`.

use std::collections::VecDeque;
use std::time::Instant;

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::ops::log_softmax;
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use envyard::tensors::{Rollout, ToArray, ToTensor};
use envyard::{Array, Autoreset, BuiltinFilter, Columns, Config, Event, Generator, Space};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Settings {
    num_envs: usize,
    rollout_steps: usize,
    max_steps: usize,
    epochs: usize,
    batch_size: usize,
    learning_rate: f64,
    gamma: f32,
    lambda: f32,
    entropy_bonus: f64,
    /// The mean return at which training stops, in place of the env's own threshold.
    goal: Option<f64>,
}

const CART_POLE: Settings = Settings {
    num_envs: 16,
    rollout_steps: 128,
    max_steps: 500_000,
    epochs: 10,
    batch_size: 256,
    learning_rate: 1e-3,
    gamma: 0.99,
    lambda: 0.95,
    entropy_bonus: 0.0,
    goal: None,
};
const LUNAR_LANDER: Settings = Settings {
    max_steps: 1_500_000,
    epochs: 4,
    gamma: 0.999,
    lambda: 0.98,
    entropy_bonus: 0.01,
    ..CART_POLE
};
const CONTINUOUS: Settings = Settings {
    max_steps: 1_000_000,
    epochs: 5,
    learning_rate: 5e-4,
    gamma: 0.995,
    lambda: 0.97,
    ..CART_POLE
};
const HOPPER: Settings = Settings { goal: Some(1500.0), ..CONTINUOUS };
const CLIP_RANGE: f32 = 0.2;
const MAX_GRADIENT_NORM: f64 = 0.5;
const HIDDEN: usize = 64;
/// The task is solved when the mean return of this many episodes reaches the goal.
const EPISODES: usize = 100;
const CPU: &Device = &Device::Cpu;

/// Two hidden layers, as weights and biases.
///
/// Its outputs have a column for each sample. candle sums along the last axis many times as fast as along any
/// other, and the gradient of a bias is a sum over the samples.
struct Network([[Var; 2]; 3]);

impl Network {
    /// The weights come from `rng`, since candle's own generator takes no seed on the CPU.
    fn new(inputs: usize, outputs: usize, last_gain: f64, rng: &mut Generator) -> Result<Self> {
        let mut layer = |inputs: usize, outputs: usize, gain: f64| -> Result<[Var; 2]> {
            let bound = gain * (3.0 / inputs.max(outputs) as f64).sqrt();
            let weights = (0..outputs * inputs).map(|_| rng.uniform(-bound, bound) as f32).collect();
            Ok([Var::from_vec(weights, (outputs, inputs), CPU)?, Var::zeros((outputs, 1), DType::F32, CPU)?])
        };
        let gain = 2f64.sqrt();
        Ok(Self([
            layer(inputs, HIDDEN, gain)?,
            layer(HIDDEN, HIDDEN, gain)?,
            layer(HIDDEN, outputs, last_gain)?,
        ]))
    }

    fn forward(&self, observations: &Tensor) -> Result<Tensor> {
        let linear = |[weight, bias]: &[Var; 2], x: Tensor| weight.matmul(&x)?.broadcast_add(bias);
        let [first, second, last] = &self.0;
        Ok(linear(last, linear(second, linear(first, observations.t()?)?.relu()?)?.relu()?)?)
    }
}

struct Agent {
    /// Gives the logits of Discrete actions, or the means of continuous ones.
    actor: Network,
    /// For continuous actions, the logarithms of their standard deviations.
    log_std: Option<Var>,
    critic: Network,
    vars: Vec<Var>,
    optimizer: AdamW,
    rng: Generator,
}

impl Agent {
    fn new(inputs: usize, actions: &Space, settings: &Settings, seed: u64) -> Result<Self> {
        let (outputs, log_std) = match actions {
            Space::Box { low, .. } => (low.len(), Some(Var::zeros((low.len(), 1), DType::F32, CPU)?)),
            discrete => (discrete.n()? as usize, None),
        };
        let mut rng = Generator::new(seed);
        let actor = Network::new(inputs, outputs, 0.01, &mut rng)?;
        let critic = Network::new(inputs, 1, 1.0, &mut rng)?;
        let vars = Vec::from_iter(actor.0.iter().chain(&critic.0).flatten().chain(&log_std).cloned());
        let adam =
            ParamsAdamW { lr: settings.learning_rate, eps: 1e-5, weight_decay: 0.0, ..Default::default() };
        Ok(Self { actor, log_std, critic, optimizer: AdamW::new(vars.clone(), adam)?, vars, rng })
    }

    fn act(&mut self, observations: &Tensor) -> Result<Array> {
        let outputs = self.actor.forward(observations)?;
        let mut noise = |draw: fn(&mut Generator) -> f64| {
            let drawn = (0..outputs.elem_count()).map(|_| draw(&mut self.rng) as f32).collect();
            Tensor::from_vec(drawn, outputs.shape(), CPU)
        };
        let actions = match &self.log_std {
            Some(log_std) => {
                (&outputs + noise(Generator::standard_normal)?.broadcast_mul(&log_std.exp()?)?)?.t()?
            }
            // The largest logit after Gumbel noise is a draw from the softmax.
            None => (&outputs + noise(|rng| -(-rng.random().ln()).ln())?)?.argmax(0)?,
        };
        Ok(actions.to_array()?)
    }

    fn values(&self, observations: &Tensor) -> Result<Tensor> {
        Ok(self.critic.forward(observations)?.squeeze(0)?)
    }

    /// The log-probabilities of these actions, and the policy's mean entropy. Constant terms are left out.
    fn judge(&self, observations: &Tensor, actions: &Tensor) -> Result<(Tensor, Tensor)> {
        let outputs = self.actor.forward(observations)?;
        Ok(match &self.log_std {
            Some(log_std) => {
                let distances =
                    (actions.t()?.to_dtype(DType::F32)? - outputs)?.broadcast_div(&log_std.exp()?)?;
                ((distances.sqr()? * -0.5)?.broadcast_sub(log_std)?.sum(0)?, log_std.sum_all()?)
            }
            None => {
                let all = log_softmax(&outputs, 0)?;
                let entropy = (all.exp()? * &all)?.mean(1)?.sum_all()?.neg()?;
                (all.gather(&actions.unsqueeze(0)?, 0)?.squeeze(0)?, entropy)
            }
        })
    }

    fn learn(&mut self, rollout: &Rollout, settings: &Settings) -> Result<()> {
        let all = rollout.take_all()?;
        let (observations, actions) = (floats(&all.observations)?, all.actions.to_candle(CPU)?);
        let values = self.values(&observations)?.detach();
        let next_values = self.values(&floats(&all.next_observations)?)?.to_vec1()?;
        let advantages = rollout
            .advantages(&values.to_vec1()?, &next_values, settings.gamma, settings.lambda)?
            .to_candle(CPU)?;
        let (returns, old_log_probs) =
            ((&advantages + values)?, self.judge(&observations, &actions)?.0.detach());

        let mut order: Vec<u32> = (0..rollout.len() as u32).collect();
        for _ in 0..settings.epochs {
            self.rng.shuffle(&mut order);
            for rows in order.chunks(settings.batch_size) {
                let rows = rows.to_candle(CPU)?;
                let pick = |column: &Tensor| column.index_select(&rows, 0);
                let (observations, advantages) = (pick(&observations)?, standardised(&pick(&advantages)?)?);
                let (log_probs, entropy) = self.judge(&observations, &pick(&actions)?)?;
                let ratio = (log_probs - pick(&old_log_probs)?)?.exp()?;
                let clipped = ratio.clamp(1.0 - CLIP_RANGE, 1.0 + CLIP_RANGE)?;
                let gain = (ratio * &advantages)?.minimum(&(clipped * &advantages)?)?.mean_all()?;
                let value_loss = candle_nn::loss::mse(&self.values(&observations)?, &pick(&returns)?)?;
                self.descend(&((value_loss * 0.5)? - gain - (entropy * settings.entropy_bonus)?)?)?;
            }
        }
        Ok(())
    }

    fn descend(&mut self, loss: &Tensor) -> Result<()> {
        let (mut gradients, mut squares) = (loss.backward()?, 0.0);
        for gradient in self.vars.iter().filter_map(|var| gradients.get(var)) {
            squares += f64::from(gradient.sqr()?.sum_all()?.to_scalar::<f32>()?);
        }
        let scale = (MAX_GRADIENT_NORM / squares.sqrt()).min(1.0);
        for var in &self.vars {
            let gradient = gradients.remove(var).ok_or("a weight has no gradient")?;
            gradients.insert(var, (gradient * scale)?);
        }
        Ok(self.optimizer.step(&gradients)?)
    }
}

fn floats(observations: &Columns) -> Result<Tensor> {
    Ok(observations.to_candle(CPU)?.to_dtype(DType::F32)?)
}

fn standardised(x: &Tensor) -> Result<Tensor> {
    Ok(x.broadcast_sub(&x.mean_all()?)?.broadcast_div(&(x.var(0)?.sqrt()? + 1e-8)?)?)
}

fn is_continuous(id: &str) -> Result<bool> {
    Ok(matches!(envyard::make_vec(id, 1)?.action_space(), Space::Box { .. }))
}

/// Trains until the task is solved or the steps are spent, and gives the mean return of the last episodes.
fn train(id: &str, settings: &Settings, seed: u64) -> Result<f64> {
    let started = Instant::now();
    let mut config = Config::new(id).num_envs(settings.num_envs).autoreset_mode(Autoreset::SameStep);
    if is_continuous(id)? {
        config = config
            .filter(BuiltinFilter::ClipAction)
            .filter(BuiltinFilter::NormalizeObservation)
            .filter(BuiltinFilter::ClipObservation(-10.0, 10.0))
            .filter(BuiltinFilter::NormalizeReward.set("gamma", settings.gamma))
            .filter(BuiltinFilter::ClipReward(-10.0, 10.0));
    }
    // The statistics have the returns as they were before any filter.
    let mut envs = config.episode_statistics(true).make_vec()?;
    let (mut step, goal) = (envs.reset(seed)?, settings.goal.or(envs.reward_threshold()));
    let mut agent = Agent::new(floats(&step.observations)?.dims2()?.1, envs.action_space(), settings, seed)?;
    let mut rollout = Rollout::new(&envs, settings.rollout_steps)?;

    let (mut steps, mut returns) = (0, VecDeque::new());
    loop {
        rollout.clear();
        while !rollout.is_full() {
            let actions = agent.act(&floats(&step.observations)?)?;
            let next = envs.step(&actions)?;
            rollout.push(&step, &actions, &next)?;
            step = next;
            for (_, event) in &step.events {
                if let Event::Episode { episode_return, .. } = event {
                    returns.push_front(*episode_return);
                }
            }
        }
        steps += rollout.len();
        returns.truncate(EPISODES);
        let mean = returns.iter().sum::<f64>() / returns.len() as f64;
        let solved = returns.len() == EPISODES && goal.is_some_and(|goal| mean >= goal);
        println!("{steps} steps: mean return {mean:.1}");
        if solved || steps >= settings.max_steps {
            let (verdict, seconds) =
                (if solved { "solved" } else { "not solved" }, started.elapsed().as_secs_f64());
            println!(
                "{id} on the {} backend: {verdict} after {steps} steps, in {seconds:.2} s",
                envs.backend()
            );
            return Ok(mean);
        }
        agent.learn(&rollout, settings)?;
    }
}

fn main() -> Result<()> {
    let id = std::env::args().nth(1).unwrap_or("CartPole-v1".into());
    let seed = std::env::args().nth(2).map_or(Ok(0), |seed| seed.parse())?;
    let settings = match id.split('-').next() {
        Some("LunarLander") => LUNAR_LANDER,
        Some("Hopper") => HOPPER,
        _ if is_continuous(&id)? => CONTINUOUS,
        _ => CART_POLE,
    };
    train(&id, &settings, seed).map(drop)
}

#[test]
#[ignore = "trains a network"]
fn solves_cart_pole() {
    assert!(train("CartPole-v1", &CART_POLE, 0).unwrap() >= 475.0);
}

#[test]
#[ignore = "trains a network"]
fn learns_to_land() {
    // A random policy gets about -180.
    assert!(train("LunarLander-v3", &Settings { max_steps: 300_000, ..LUNAR_LANDER }, 0).unwrap() > 0.0);
}

#[test]
#[ignore = "trains a network"]
fn learns_to_hop() {
    assert!(train("Hopper-v5", &HOPPER, 0).unwrap() >= 1500.0);
}
