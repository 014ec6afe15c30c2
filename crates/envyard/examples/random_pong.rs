//! Five random games of Pong with a recorder, and a batch of observations and actions, as in border's example.
//!
//! `cargo run --release -p envyard --example random_pong [-- --show]`

use envyard::tensors::{Rollout, ToTensor};
use envyard::{
    Budget, BuiltinFilter, Config, DType, MemoryRecorder, Preprocess, RandomPolicy, RenderMode, Result,
    evaluate,
};

fn main() -> Result<()> {
    let mut config = Config::new("PongNoFrameskip-v4")
        .preprocess(Preprocess::Eval)
        .episode_statistics(true)
        .filter(BuiltinFilter::Dtype(DType::Float32).set("divisor", 255));
    if std::env::args().any(|word| word == "--show") {
        config = config.render_mode(RenderMode::Human);
    }
    let mut envs = config.make_vec()?;
    println!("{} actions", envs.action_space().n()?);

    let mut recorder = MemoryRecorder::with_steps();
    evaluate(&mut envs, &mut RandomPolicy::new(Some(42)), 0, Budget::Episodes(5), &mut recorder)?;
    for episode in &recorder.episodes {
        println!("return {} after {} steps", episode.episode_return, episode.length);
    }
    let rewards = recorder.records.iter().map(|record| record.values.read_at::<f64>("reward"));
    println!("the recorded rewards add up to {}", rewards.sum::<Result<f64>>()?);

    let (mut rollout, mut rng) = (Rollout::new(&envs, 32)?, envyard::Generator::new(42));
    let mut step = envs.reset(None)?;
    while !rollout.is_full() {
        let actions = envs.sample_actions(&mut rng)?;
        let next = envs.step(&actions)?;
        rollout.push(&step, &actions, &next)?;
        step = next;
    }
    // In place of `as_view`, `to_tch`, `to_candle` and `to_burn` give these as tensors.
    let batch = rollout.take_all()?;
    println!("{:?} and {:?}", batch.observations.as_view()?, batch.actions.as_view()?);
    Ok(())
}
