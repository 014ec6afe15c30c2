//! Five random games of Pong: `cargo run --release -p envyard --example random_pong [-- --show]`.

use envyard::{Budget, Config, MemoryRecorder, RandomPolicy, evaluate};

const PONG: &str = r#"
env = "PongNoFrameskip-v4"
preprocess = "eval"
episode_statistics = true
filters = [{ name = "dtype", dtype = "float32", divisor = 255 }]
"#;

fn main() -> envyard::Result<()> {
    let mut config = Config::from_toml(PONG)?;
    if std::env::args().any(|word| word == "--show") {
        config = config.render_mode("human");
    }
    let mut envs = config.make_vec()?;
    println!("{} actions", envs.action_space().n()?);

    let mut recorder = MemoryRecorder::new();
    evaluate(&mut envs, &mut RandomPolicy::new(Some(0)), 0, Budget::Episodes(5), &mut recorder)?;
    for episode in &recorder.episodes {
        println!("return {} after {} steps", episode.episode_return, episode.length);
    }
    Ok(())
}
