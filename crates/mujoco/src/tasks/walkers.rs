//! Hopper and Walker2d, which must stay upright in a plane on one leg or on two.

use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::{Model, models};

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::numpy::Bounds;
use crate::task::{Parts, Task};
use crate::terms::{Noise, Running, Survival};
use crate::version::Version;

pub type Hopper = Walker<1>;
pub type Walker2d = Walker<2>;

#[derive(Default)]
pub struct Walker<const LEGS: usize> {
    version: Version,
    running: Running,
    survival: Survival,
    heights: Bounds,
    angles: Bounds,
    /// For all velocities, and the positions from the torso's angle on. Only Hopper has them.
    states: Option<Bounds>,
    noise: Noise,
    hidden_positions: usize,
}

impl<const LEGS: usize> Walker<LEGS> {
    fn is_healthy(&self, data: Data) -> bool {
        let (qpos, mut state) = (data.qpos(), data.qpos()[2..].iter().chain(data.qvel()));
        self.heights.strictly_contain(qpos[1])
            && self.angles.strictly_contain(qpos[2])
            && self.states.is_none_or(|bounds| state.all(|&number| bounds.strictly_contain(number)))
    }
}

impl<const LEGS: usize> Task for Walker<LEGS> {
    const FRAME_SKIP: u32 = 4;

    fn model(version: Version) -> &'static Model {
        match (LEGS, version) {
            (1, _) => &models::HOPPER,
            (_, Version::V4) => &models::WALKER2D,
            (_, Version::V5) => &models::WALKER2D_V5,
        }
    }

    fn new(options: &mut Options) -> Result<Self> {
        let (lowest, highest, lean) = if LEGS == 1 { (0.7, f64::INFINITY, 0.2) } else { (0.8, 2.0, 1.0) };
        Ok(Self {
            version: options.version,
            running: options.running(1e-3)?,
            survival: options.survival(1.0)?,
            heights: options.bounds("healthy_z_range", lowest, highest)?,
            angles: options.bounds("healthy_angle_range", -lean, lean)?,
            states: (LEGS == 1).then(|| options.bounds("healthy_state_range", -100.0, 100.0)).transpose()?,
            noise: options.noise(5e-3)?,
            hidden_positions: options.hidden_positions(1)?,
        })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.noise.add_uniform(qpos, rng);
        self.noise.add_uniform(qvel, rng);
    }

    fn describe(&self, data: Data, context: &mut Context) {
        context.info("x_position", data.qpos()[0]);
        context.info("z_distance_from_origin", data.qpos()[1] - data.model.qpos0()[1]);
    }

    fn reward(&self, step: &Step, context: &mut Context) -> Transition {
        let (forward, cost) = self.running.gain_and_cost(step);
        let (bonus, terminated) = self.survival.judge(self.is_healthy(step.data));
        if self.version == Version::V4 {
            context.info("x_position", step.after[0]);
            context.info("x_velocity", step.velocity()[0]);
        } else {
            context.info("x_velocity", step.velocity()[0]);
            context.info("reward_forward", forward);
            self.running.control.report(cost, context);
            bonus.report(context);
        }
        Transition::new(forward + bonus.amount() - cost, terminated)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        parts.put(&data.qpos()[self.hidden_positions..]);
        parts.put_clipped(data.qvel(), Bounds(-10.0, 10.0));
    }
}
