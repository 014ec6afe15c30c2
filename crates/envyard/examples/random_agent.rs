//! Plays random episodes of any env: `cargo run --release -p envyard --example random_agent LunarLander-v3`.

use envyard::{Budget, Config, RandomPolicy, evaluate};

fn main() -> envyard::Result<()> {
    let id = std::env::args().nth(1).unwrap_or("CartPole-v1".into());
    let mut envs = Config::new(id).num_envs(16).episode_statistics(true).make_vec()?;
    let played = evaluate(&mut envs, &mut RandomPolicy::new(Some(0)), 0, Budget::Episodes(100), &mut ())?;
    println!(
        "mean return on the {} backend: {:.1}",
        envs.backend(),
        played.mean_return().unwrap_or(f64::NAN)
    );
    Ok(())
}
