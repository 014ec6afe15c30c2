//! An arm of seven joints, which is to push a cylinder to a goal.

use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::{Model, models};

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::numpy::norm;
use crate::task::{Parts, Task};
use crate::terms::{ControlCost, Noise};
use crate::version::Version;

const ARM_JOINTS: usize = 7;
const FINGERTIPS: usize = 10;
const OBJECT: usize = 11;
const GOAL: usize = 12;
/// The object starts further than this from the goal.
const LEAST_DISTANCE: f64 = 0.17;

#[derive(Default)]
pub struct Pusher {
    near_weight: f64,
    distance_weight: f64,
    control: ControlCost,
}

impl Task for Pusher {
    const FRAME_SKIP: u32 = 5;
    const RESET_WRITES_INIT_QPOS: bool = true;

    fn model(_: Version) -> &'static Model {
        &models::PUSHER_V5
    }

    fn new(options: &mut Options) -> Result<Self> {
        Ok(Self {
            near_weight: options.number("reward_near_weight", 0.5)?,
            distance_weight: options.number("reward_dist_weight", 1.0)?,
            control: options.control_cost("reward_control_weight", 0.1)?,
        })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        let object = &mut qpos[ARM_JOINTS..][..2];
        loop {
            object.copy_from_slice(&[rng.uniform(-0.3, 0.0), rng.uniform(-0.2, 0.2)]);
            if norm(object) > LEAST_DISTANCE {
                break;
            }
        }
        Noise(0.005).add_uniform(qvel, rng);
        qvel[ARM_JOINTS..].fill(0.0);
    }

    fn reward(&self, step: &Step, context: &mut Context) -> Transition {
        let closeness = |body: usize| -norm(&step.data.between_bodies(body, OBJECT));
        let (near, placed) =
            (closeness(FINGERTIPS) * self.near_weight, closeness(GOAL) * self.distance_weight);
        let cost = self.control.of(step.action);
        context.info("reward_dist", placed);
        self.control.report(cost, context);
        context.info("reward_near", near);
        Transition::new(placed - cost + near, false)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        parts.put(&data.qpos()[..ARM_JOINTS]);
        parts.put(&data.qvel()[..ARM_JOINTS]);
        for body in [FINGERTIPS, OBJECT, GOAL] {
            parts.put(&data.body_position(body));
        }
    }
}
