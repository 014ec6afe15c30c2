//! An arm of two links, whose tip is to reach a target.

use envyard_core::math::sin;
use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::{Model, models};

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::numpy::norm;
use crate::task::{Parts, Task};
use crate::terms::{ControlCost, Noise};
use crate::version::Version;

const FINGERTIP: usize = 3;
const TARGET: usize = 4;
/// The target lies within this distance of the shoulder.
const REACH: f64 = 0.2;

#[derive(Default)]
pub struct Reacher {
    version: Version,
    distance_weight: f64,
    control: ControlCost,
}

impl Task for Reacher {
    const FRAME_SKIP: u32 = 2;

    fn model(_: Version) -> &'static Model {
        &models::REACHER
    }

    fn new(options: &mut Options) -> Result<Self> {
        options.in_v5(|options| {
            Ok(Self {
                version: options.version,
                distance_weight: options.number("reward_dist_weight", 1.0)?,
                control: options.control_cost("reward_control_weight", 1.0)?,
            })
        })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        Noise(0.1).add_uniform(qpos, rng);
        let target = &mut qpos[2..];
        loop {
            target.fill_with(|| rng.uniform(-REACH, REACH));
            if norm(target) < REACH {
                break;
            }
        }
        Noise(0.005).add_uniform(qvel, rng);
        qvel[2..].fill(0.0);
    }

    fn track(&self, data: Data) -> [f64; 2] {
        [norm(&data.between_bodies(TARGET, FINGERTIP)), 0.0]
    }

    fn reward(&self, step: &Step, context: &mut Context) -> Transition {
        let [distance, _] = if self.version == Version::V4 { step.before } else { step.after };
        let (closeness, cost) = (-distance * self.distance_weight, self.control.of(step.action));
        context.info("reward_dist", closeness);
        self.control.report(cost, context);
        Transition::new(closeness - cost, false)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        let (angles, target) = data.qpos().split_at(2);
        parts.extend(angles.iter().map(|angle| angle.cos()));
        parts.extend(angles.iter().map(|&angle| sin(angle)));
        parts.put(target);
        parts.put(&data.qvel()[..2]);
        parts.put(&data.between_bodies(TARGET, FINGERTIP)[..if self.version == Version::V4 { 3 } else { 2 }]);
    }
}
