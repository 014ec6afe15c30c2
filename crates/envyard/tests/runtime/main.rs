//! The Rust interface, as users call it. One binary, so that it is linked once.

mod conversions;
mod faults;
mod filters;
mod legacy_gym;
mod model;
mod own_envs;
mod pool;
mod python_envs;
mod recorders;
mod search;
mod snapshots;
mod texts;

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use envyard::{Backend, Config, Generator, Step, VecEnv};

/// A configuration for one of the environments that `scripts/test` makes.
///
/// A test that calls this is marked `#[ignore]`, and has `python_envs` or `legacy_gym` in its path, by which
/// `scripts/test` asks for it.
fn in_venv(venv: &str, env: &str) -> Config {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../.venvs").join(venv);
    assert!(folder.join("bin/python").exists(), "scripts/test has not made .venvs/{venv}");
    Config::new(env).backend(Backend::Python).python(folder)
}

/// Runs a test that might hang, with a deadline.
fn within_a_minute(test: impl FnOnce() + Send + 'static) {
    let (done, waiting) = mpsc::channel();
    std::thread::spawn(move || (test(), done.send(())));
    waiting.recv_timeout(Duration::from_secs(60)).expect("the test neither hangs nor fails");
}

/// Steps with seeded random actions.
fn play(envs: &mut VecEnv, steps: usize) -> Vec<Step> {
    let mut rng = Generator::new(1);
    (0..steps)
        .map(|_| envs.sample_actions(&mut rng).and_then(|actions| envs.step(&actions)).unwrap())
        .collect()
}
