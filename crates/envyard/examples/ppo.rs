//! PPO on candle, for any env with a vector of observations and Discrete actions.
//!
//! `cargo run --release -p envyard --features candle --example ppo [ID [SEED]]`
//!
//! A network this small is fastest with `RAYON_NUM_THREADS=1`.

use std::collections::VecDeque;
use std::time::Instant;

use candle_core::{D, DType, Device, Module, Tensor, Var};
use candle_nn::ops::{log_softmax, softmax_last_dim};
use candle_nn::{Activation, AdamW, Linear, Optimizer, ParamsAdamW, Sequential};
use envyard::tensors::{Rollout, ToTensor};
use envyard::{Autoreset, Config, Generator};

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
};
const LUNAR_LANDER: Settings = Settings {
    max_steps: 1_500_000,
    epochs: 4,
    gamma: 0.999,
    lambda: 0.98,
    entropy_bonus: 0.01,
    ..CART_POLE
};
const CLIP_RANGE: f32 = 0.2;
const MAX_GRADIENT_NORM: f64 = 0.5;
const HIDDEN: usize = 64;
/// The task is solved when the mean return of this many episodes reaches the env's threshold.
const EPISODES: usize = 100;
const CPU: &Device = &Device::Cpu;

/// Two hidden layers. The weights come from `rng`, since candle's own generator takes no seed on the CPU.
fn network(
    inputs: usize,
    outputs: usize,
    gain: f64,
    rng: &mut Generator,
    vars: &mut Vec<Var>,
) -> Result<Sequential> {
    let mut layer = |inputs: usize, outputs: usize, gain: f64| -> Result<Linear> {
        let bound = gain * (3.0 / inputs as f64).sqrt();
        let weights = (0..outputs * inputs).map(|_| rng.uniform(-bound, bound) as f32).collect();
        let (weight, bias) =
            (Var::from_vec(weights, (outputs, inputs), CPU)?, Var::zeros(outputs, DType::F32, CPU)?);
        vars.extend([weight.clone(), bias.clone()]);
        Ok(Linear::new(weight.into_inner(), Some(bias.into_inner())))
    };
    let first = candle_nn::seq().add(layer(inputs, HIDDEN, 1.0)?).add(Activation::Relu);
    Ok(first.add(layer(HIDDEN, HIDDEN, 1.4)?).add(Activation::Relu).add(layer(HIDDEN, outputs, gain)?))
}

struct Agent {
    actor: Sequential,
    critic: Sequential,
    vars: Vec<Var>,
    optimizer: AdamW,
    rng: Generator,
}

impl Agent {
    fn new(inputs: usize, actions: usize, settings: &Settings, seed: u64) -> Result<Self> {
        let (mut rng, mut vars) = (Generator::new(seed), Vec::new());
        let actor = network(inputs, actions, 0.01, &mut rng, &mut vars)?;
        let critic = network(inputs, 1, 1.0, &mut rng, &mut vars)?;
        let adam =
            ParamsAdamW { lr: settings.learning_rate, eps: 1e-5, weight_decay: 0.0, ..Default::default() };
        Ok(Self { actor, critic, optimizer: AdamW::new(vars.clone(), adam)?, vars, rng })
    }

    fn act(&mut self, observations: &Tensor) -> Result<Vec<i64>> {
        let draw = |chances: Vec<f32>| {
            let mut left = self.rng.random() as f32;
            let passed = chances[..chances.len() - 1].iter().take_while(|&chance| {
                left -= chance;
                left >= 0.0
            });
            passed.count() as i64
        };
        Ok(softmax_last_dim(&self.actor.forward(observations)?)?.to_vec2()?.into_iter().map(draw).collect())
    }

    fn values(&self, observations: &Tensor) -> Result<Tensor> {
        Ok(self.critic.forward(observations)?.squeeze(1)?)
    }

    /// The log-probabilities of these actions, and the policy's mean entropy.
    fn judge(&self, observations: &Tensor, actions: &Tensor) -> Result<(Tensor, Tensor)> {
        let all = log_softmax(&self.actor.forward(observations)?, D::Minus1)?;
        let entropy = (all.exp()? * &all)?.sum(1)?.mean_all()?.neg()?;
        Ok((all.gather(&actions.unsqueeze(1)?, 1)?.squeeze(1)?, entropy))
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
            (1..order.len()).for_each(|at| order.swap(at, self.rng.up_to(at as u64) as usize));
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

fn floats(observations: &envyard::Columns) -> Result<Tensor> {
    Ok(observations.to_candle(CPU)?.to_dtype(DType::F32)?)
}

fn standardised(x: &Tensor) -> Result<Tensor> {
    Ok(x.broadcast_sub(&x.mean_all()?)?.broadcast_div(&(x.var(0)?.sqrt()? + 1e-8)?)?)
}

/// Trains until the task is solved or the steps are spent, and gives the mean return of the last episodes.
fn train(id: &str, settings: &Settings, seed: u64) -> Result<f64> {
    let (started, config) = (Instant::now(), Config::new(id).num_envs(settings.num_envs));
    let mut envs = config.autoreset_mode(Autoreset::SameStep).make_vec()?;
    let mut step = envs.reset(seed)?;
    let (inputs, actions) = (floats(&step.observations)?.dims2()?.1, envs.action_space().n()? as usize);
    let mut agent = Agent::new(inputs, actions, settings, seed)?;
    let mut rollout = Rollout::new(&envs, settings.rollout_steps)?;
    let (mut running, mut returns) = (vec![0.0; settings.num_envs], VecDeque::new());

    let mut steps = 0;
    loop {
        rollout.clear();
        while !rollout.is_full() {
            let actions = agent.act(&floats(&step.observations)?)?;
            let next = envs.step(&actions)?;
            rollout.push(&step, &actions, &next)?;
            step = next;
            for (env, sum) in running.iter_mut().enumerate() {
                *sum += step.rewards[env];
                if step.over[env] {
                    returns.push_front(std::mem::take(sum));
                }
            }
        }
        steps += rollout.len();
        returns.truncate(EPISODES);
        let mean = returns.iter().sum::<f64>() / returns.len() as f64;
        let solved = returns.len() == EPISODES && envs.reward_threshold().is_some_and(|goal| mean >= goal);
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
    train(&id, if id.starts_with("LunarLander") { &LUNAR_LANDER } else { &CART_POLE }, seed).map(drop)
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
