//! A runner with two legs in a plane, which cannot fall out of its episode.

use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::{Model, models};

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::task::{Parts, Task};
use crate::terms::{Noise, Running};
use crate::version::Version;

#[derive(Default)]
pub struct HalfCheetah {
    version: Version,
    running: Running,
    noise: Noise,
    hidden_positions: usize,
}

impl Task for HalfCheetah {
    const FRAME_SKIP: u32 = 5;

    fn model(_: Version) -> &'static Model {
        &models::HALF_CHEETAH
    }

    fn new(options: &mut Options) -> Result<Self> {
        let (running, noise) = (options.running(0.1)?, options.noise(0.1)?);
        Ok(Self { version: options.version, running, noise, hidden_positions: options.hidden_positions(1)? })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.noise.add_uniform(qpos, rng);
        self.noise.add_normal(qvel, rng);
    }

    fn describe(&self, data: Data, context: &mut Context) {
        context.info("x_position", data.qpos()[0]);
    }

    fn reward(&self, step: &Step, context: &mut Context) -> Transition {
        let (forward, cost) = self.running.gain_and_cost(step);
        if self.version == Version::V4 {
            self.describe(step.data, context);
        }
        context.info("x_velocity", step.velocity()[0]);
        context.info(if self.version == Version::V4 { "reward_run" } else { "reward_forward" }, forward);
        self.running.control.report(cost, context);
        Transition::new(forward - cost, false)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        parts.put(&data.qpos()[self.hidden_positions..]);
        parts.put(data.qvel());
    }
}
