//! Fills a replay buffer with a million Atari transitions, and times its sampling. `benches/bench_replay.py` runs it.

use std::time::Instant;

use envyard::tensors::{ReplayBuffer, ReplayOptions};
use envyard::{
    Action, BuiltinFilter, Config, Context, Env, Generator, Observation, Preprocess, Registry, Result, Space,
    Transition,
};
use serde::{Deserialize, Serialize};

/// The hardest case for the buffer: frames of Atari's size of which no part repeats, in episodes of 200 steps.
#[derive(Default, Serialize, Deserialize)]
struct Noise {
    drawn: u64,
    steps: u32,
}

impl Env for Noise {
    fn spaces(&self) -> (Space, Space) {
        (Space::uniform(&[84, 84], 0u8, 255), Space::discrete(6))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        *self = Self { drawn: context.rng.next_u64(), steps: 0 };
        Ok(())
    }

    fn step(&mut self, _: Action, context: &mut Context) -> Result<Transition> {
        *self = Self { drawn: context.rng.next_u64(), steps: self.steps + 1 };
        Ok(Transition::new(0.0, self.steps == 200))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        for (bytes, count) in out.next_leaf::<u8>()?.as_chunks_mut().0.iter_mut().zip(0..) {
            *bytes = self.drawn.wrapping_add(count).to_le_bytes();
        }
        Ok(())
    }
}

fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}

fn main() -> Result<()> {
    let mut registry = Registry::standard().clone();
    registry.register("Noise-v0", |_| Ok(Noise::default()));
    let config = match std::env::args().nth(1).filter(|id| id.contains("NoFrameskip")) {
        Some(id) => Config::new(id).preprocess(Preprocess::Train),
        None => Config::new("Noise-v0").filter(BuiltinFilter::FrameStack(4)),
    };
    let mut envs = registry.make_vec(&config.num_envs(16))?;
    let mut buffer = ReplayBuffer::new(&envs, ReplayOptions::default())?;
    let (mut step, mut next, mut rng) = (envs.reset(0)?, envs.blank_step(), Generator::new(0));
    while buffer.len() < buffer.options().capacity {
        let actions = envs.sample_actions(&mut rng)?;
        envs.step_into(&actions, &mut next)?;
        buffer.push(&step, &actions, &next)?;
        std::mem::swap(&mut step, &mut next);
    }

    let (mut batch, mut seconds) = (buffer.blank_batch(32)?, Vec::new());
    for _ in 0..9 {
        let started = Instant::now();
        (0..1000).try_for_each(|_| buffer.sample_into(&mut batch, &mut rng))?;
        seconds.push(started.elapsed().as_secs_f64() / 1000.0);
    }
    seconds.sort_by(f64::total_cmp);
    println!("{} {}", seconds[seconds.len() / 2], peak_bytes().expect("the peak memory, from Linux's /proc"));
    Ok(())
}
