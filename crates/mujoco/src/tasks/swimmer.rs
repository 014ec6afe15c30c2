//! Three links that swim in a thick fluid.

use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::{Model, models};

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::task::{Parts, Task};
use crate::terms::{Noise, Running, report_distance, report_position, report_velocity};
use crate::version::Version;

#[derive(Default)]
pub struct Swimmer {
    version: Version,
    running: Running,
    noise: Noise,
    hidden_positions: usize,
}

impl Task for Swimmer {
    const FRAME_SKIP: u32 = 4;

    fn model(_: Version) -> &'static Model {
        &models::SWIMMER
    }

    fn new(options: &mut Options) -> Result<Self> {
        let (running, noise) = (options.running(1e-4)?, options.noise(0.1)?);
        Ok(Self { version: options.version, running, noise, hidden_positions: options.hidden_positions(2)? })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.noise.add_uniform(qpos, rng);
        self.noise.add_uniform(qvel, rng);
    }

    fn describe(&self, data: Data, context: &mut Context) {
        report_position(data.root_position(), context);
        report_distance(data.root_position(), context);
    }

    fn reward(&self, step: &Step, context: &mut Context) -> Transition {
        let (forward, cost) = self.running.gain_and_cost(step);
        if self.version == Version::V4 {
            context.info("reward_fwd", forward);
            self.running.control.report(cost, context);
            self.describe(step.data, context);
            report_velocity(step.velocity(), context);
            context.info("forward_reward", forward);
        } else {
            report_velocity(step.velocity(), context);
            context.info("reward_forward", forward);
            self.running.control.report(cost, context);
        }
        Transition::new(forward - cost, false)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        parts.put(&data.qpos()[self.hidden_positions..]);
        parts.put(data.qvel());
    }
}
