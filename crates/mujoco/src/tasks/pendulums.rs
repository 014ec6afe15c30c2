//! One pole, or two, to balance on a cart.

use envyard_core::math::{sin, square};
use envyard_core::{Context, Generator, Result, Transition};
use envyard_mujoco_physics::{Model, models};

use crate::arguments::Options;
use crate::data::{Data, Step};
use crate::numpy::Bounds;
use crate::task::{Parts, Task};
use crate::terms::{Bonus, Noise};
use crate::version::Version;

#[derive(Default)]
pub struct InvertedPendulum {
    version: Version,
    noise: Noise,
}

impl Task for InvertedPendulum {
    const FRAME_SKIP: u32 = 2;

    fn model(_: Version) -> &'static Model {
        &models::INVERTED_PENDULUM
    }

    fn new(options: &mut Options) -> Result<Self> {
        Ok(Self { version: options.version, noise: options.in_v5(|options| options.noise(0.01))? })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.noise.add_uniform(qpos, rng);
        self.noise.add_uniform(qvel, rng);
    }

    fn reward(&self, Step { data, .. }: &Step, context: &mut Context) -> Transition {
        let is_finite = data.qpos().iter().chain(data.qvel()).all(|number| number.is_finite());
        let is_upright = is_finite && data.qpos()[1].abs() <= 0.2;
        if self.version == Version::V4 {
            return Transition::new(1.0, !is_upright);
        }
        context.info("reward_survive", i64::from(is_upright));
        Transition::new(is_upright.into(), !is_upright)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        parts.put(data.qpos());
        parts.put(data.qvel());
    }
}

#[derive(Default)]
pub struct InvertedDoublePendulum {
    version: Version,
    bonus: Bonus,
    noise: Noise,
}

impl Task for InvertedDoublePendulum {
    const FRAME_SKIP: u32 = 5;

    fn model(_: Version) -> &'static Model {
        &models::INVERTED_DOUBLE_PENDULUM
    }

    fn new(options: &mut Options) -> Result<Self> {
        options.in_v5(|options| {
            Ok(Self { version: options.version, bonus: options.bonus(10.0)?, noise: options.noise(0.1)? })
        })
    }

    fn randomise(&self, qpos: &mut [f64], qvel: &mut [f64], rng: &mut Generator) {
        self.noise.add_uniform(qpos, rng);
        self.noise.add_normal(qvel, rng);
    }

    fn reward(&self, Step { data, .. }: &Step, context: &mut Context) -> Transition {
        let (tip, qvel) = (data.get(|fields| &fields.site_xpos), data.qvel());
        let distance_penalty = 0.01 * square(tip[0]) + square(tip[2] - 2.0);
        let velocity_penalty = 0.001 * square(qvel[1]) + 0.005 * square(qvel[2]);
        let terminated = tip[2] <= 1.0;
        let bonus = self.bonus.times(!terminated || self.version == Version::V4);
        if self.version == Version::V5 {
            bonus.report(context);
            context.info("distance_penalty", -distance_penalty);
            context.info("velocity_penalty", -velocity_penalty);
        }
        Transition::new(bonus.amount() - distance_penalty - velocity_penalty, terminated)
    }

    fn observe(&self, data: Data, parts: &mut impl Parts) {
        let (cart, angles) = data.qpos().split_at(1);
        let forces =
            &data.get(|fields| &fields.qfrc_constraint)[..if self.version == Version::V4 { 3 } else { 1 }];
        parts.put(cart);
        parts.extend(angles.iter().map(|&angle| sin(angle)));
        parts.extend(angles.iter().map(|angle| angle.cos()));
        parts.put_clipped(data.qvel(), Bounds(-10.0, 10.0));
        parts.put_clipped(forces, Bounds(-10.0, 10.0));
    }
}
