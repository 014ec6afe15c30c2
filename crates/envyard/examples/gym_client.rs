//! One Python env of legacy Gym or Gymnasium, driven as a `GymClient` of gym-rs would drive it.
//!
//! `ENVYARD_PYTHON=VENV cargo run --release -p envyard --example gym_client FrozenLake-v0`

use envyard::{Backend, Config, Generator, RenderMode, Result};

fn main() -> Result<()> {
    let id = std::env::args().nth(1).unwrap_or("FrozenLake-v1".into());
    let mut env = Config::new(id).backend(Backend::Python).render_mode(RenderMode::Ansi).make()?;
    if let Some(workers) = env.pool().workers() {
        println!("{} {}", workers.library, workers.library_version);
    }
    println!("observations: {}, actions: {}", env.observation_space(), env.action_space());

    let (start, _info) = env.reset(1002)?;
    let mut step = env.step(1)?;
    println!("from cell {} to cell {}", start.read::<usize>()?, step.observation.read::<usize>()?);

    // A mistake is an error of a kind to match on, and the env goes on afterwards.
    println!("{:?}", env.step(500).err().map(|error| error.kind()));
    println!("{:?}", start.read::<Vec<f64>>().err().map(|error| error.kind()));

    let mut rng = Generator::new(0);
    while !step.terminated && !step.truncated {
        step = env.step(env.action_space().sample(&mut rng)?)?;
    }
    println!("{}", env.render()?.as_str()?);
    env.close()
}
