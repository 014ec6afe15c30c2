//! Four Atari games that the caller resets, with filters, as in border's `PyVecGymEnv`.
//!
//! `cargo run --release -p envyard --example vectorized_atari`

use envyard::filters::{Input, Output};
use envyard::{
    Autoreset, BuiltinFilter, Config, DType, Filter, Generator, Preprocess, Registry, Reset, Result, Space,
};
use serde::{Deserialize, Serialize};

/// An action filter: the agent only steers, and the cannon always fires.
#[derive(Serialize, Deserialize)]
struct AlwaysFire;

impl Filter for AlwaysFire {
    fn action_space(&self) -> Option<Space> {
        Some(Space::discrete(3))
    }

    fn action(&mut self, given: Input, out: &mut Output) -> Result<()> {
        let (fire, right_fire, left_fire) = (1, 4, 5);
        out.write_discrete([fire, right_fire, left_fire][given.discrete()? as usize])
    }
}

fn main() -> Result<()> {
    let mut registry = Registry::standard().clone();
    registry.register_filter("always_fire", |_, _| Ok(AlwaysFire));

    for recipe in [Preprocess::Train, Preprocess::Eval] {
        let config = Config::new("SpaceInvadersNoFrameskip-v4")
            .num_envs(4)
            .preprocess(recipe)
            .autoreset_mode(Autoreset::Disabled)
            .filter("always_fire")
            .filter(BuiltinFilter::Dtype(DType::Float32).set("divisor", 255));
        let mut envs = registry.make_vec(&config)?;

        let (mut rng, mut episodes, mut best_reward) = (Generator::new(0), 0, 0.0);
        envs.reset(0)?;
        for _ in 0..600 {
            let step = envs.step(&envs.sample_actions(&mut rng)?)?;
            best_reward = step.rewards.iter().copied().fold(best_reward, f64::max);
            if step.over.contains(&true) {
                episodes += step.over.iter().filter(|&&over| over).count();
                envs.reset(Reset::unseeded().mask(step.over))?;
            }
        }
        println!(
            "{recipe}: {} actions, {episodes} episodes, best reward {best_reward}",
            envs.action_space().n()?
        );
    }
    Ok(())
}
