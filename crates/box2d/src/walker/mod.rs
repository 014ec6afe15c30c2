//! A robot with two legs that is to walk to the end of a course.

pub mod course;
mod figure;
mod proxies;

use std::f32::consts::PI;
use std::sync::LazyLock;

use envyard_core::math::sin;
use envyard_core::{Access, Action, Args, Generator, Observation, Result, Space, Transition, Value};
use serde::{Deserialize, Serialize};

use crate::attributes::{self, writable};
use crate::engine::{Figure, Hinge, Part, Vec2, World, allowed_level, cast_rays, vec2};
use crate::env::Task;
use crate::{SCALE, STEPS_PER_SECOND, VIEW_HEIGHT, VIEW_WIDTH};
use course::{FLAT_START, GROUND_LEVEL, MAX_BLOCKS, POINTS, SPACING, sign};
use figure::{HIP_DOWN, LEG_TILTS, LIMB_LENGTH};
use proxies::ProxyIds;

pub const FINISH: f64 = (POINTS - 10) as f64 * SPACING;

/// Of a hip, a knee, a hip and a knee.
const MOTOR_SPEEDS: [f64; 4] = [4.0, 6.0, 4.0, 6.0];
const MOTOR_TORQUE: f64 = 80.0;
const RAYS: usize = 10;
const RAY_LENGTH: f64 = 160.0 / SCALE;
/// The reference spends so many draws on the clouds of its pictures.
const CLOUD_DRAWS: usize = 110;

#[derive(Serialize, Deserialize)]
pub struct Walker {
    /// Of the next episode.
    is_hardcore: bool,
    proxies: ProxyIds,
    /// The share of its torque that each motor had in the last step.
    efforts: [f32; 4],
    /// How good the last state was. There is none before the first reset.
    shaping: Option<f64>,
}

/// Where each ray ends, and the fraction of it that is clear.
#[inline]
pub fn lidar(world: &World<Walker>) -> ([Vec2; RAYS], [f32; RAYS]) {
    static OFFSETS: LazyLock<[(f64, f64); RAYS]> = LazyLock::new(|| {
        let angles: [f64; RAYS] = std::array::from_fn(|ray| 1.5 * ray as f64 / 10.0);
        angles.map(|angle| (sin(angle) * RAY_LENGTH, angle.cos() * RAY_LENGTH))
    });
    let start = world.hull().origin();
    let ends = OFFSETS.map(|(ahead, down)| vec2(f64::from(start.x) + ahead, f64::from(start.y) - down));
    (ends, cast_rays(allowed_level(), &world.terrain, start, ends))
}

impl Walker {
    fn drive(&mut self, world: &mut World<Self>, action: &[f32]) {
        for (hinge, (effort, &action)) in self.efforts.iter_mut().zip(action).enumerate() {
            *effort = action.abs().min(1.0);
            let speed = MOTOR_SPEEDS[hinge] * sign(action.into());
            world.drive(hinge, speed as f32, MOTOR_TORQUE as f32 * *effort);
        }
    }
}

impl Figure for Walker {
    const PARTS: &[Part] = figure::PARTS;
    const HINGES: &[Hinge] = figure::HINGES;
}

impl Task for Walker {
    const TERRAIN_SIZE: [usize; 2] = [POINTS - 1, MAX_BLOCKS];

    fn new(args: &mut Args, is_variant: bool) -> Result<Self> {
        Ok(Self {
            is_hardcore: args.bool("hardcore", is_variant)?,
            proxies: ProxyIds::with_capacity(POINTS + MAX_BLOCKS + Self::PARTS.len()),
            efforts: [0.0; 4],
            shaping: None,
        })
    }

    fn spaces(&self) -> (Space, Space) {
        let mut high = [1.0; 14 + RAYS];
        high[..14].fill(5.0);
        [0, 4, 6, 9, 11].into_iter().for_each(|angle| high[angle] = PI);
        let mut low = high.map(|bound| -bound);
        [8, 13].into_iter().for_each(|flag| low[flag] = -0.0);
        (Space::bounded(low, high), Space::uniform(&[4], -1.0f32, 1.0))
    }

    fn start(&mut self, world: &mut World<Self>, rng: &mut Generator) -> Result<()> {
        if self.shaping.is_some() {
            self.proxies.give_back(world);
        }
        course::generate(&mut world.terrain, &mut self.proxies, self.is_hardcore, rng);
        for _ in 0..CLOUD_DRAWS {
            rng.random();
        }

        let (x, y) = (SPACING * FLAT_START as f64 / 2.0, GROUND_LEVEL + 2.0 * LIMB_LENGTH);
        let (thigh, shin) = (y - LIMB_LENGTH / 2.0 + HIP_DOWN, y - LIMB_LENGTH * 3.0 / 2.0 + HIP_DOWN);
        let [left, right] = LEG_TILTS;
        let starts = [(y, 0.0), (thigh, left), (shin, left), (thigh, right), (shin, right)];
        world.spawn(-10.0, |part| (vec2(x, starts[part].0), starts[part].1 as f32, self.proxies.take()));
        world.force = vec2(rng.uniform(-5.0, 5.0), 0.0);
        self.drive(world, &[0.0; 4]);
        Ok(())
    }

    #[inline]
    fn act(&mut self, world: &mut World<Self>, action: Action, _: &mut Generator) -> Result<()> {
        action.slice().map(|action| self.drive(world, action))
    }

    #[inline]
    fn judge(&mut self, world: &World<Self>) -> Transition {
        const EFFORT_COST: f32 = (0.00035 * MOTOR_TORQUE) as f32;
        let (hull, x) = (world.hull(), f64::from(world.hull().origin().x));
        let shaping = 130.0 * x / SCALE - 5.0 * f64::from(hull.angle()).abs();
        let gain = self.shaping.replace(shaping).map_or(0.0, |before| shaping - before);
        if hull.has_touched || x < 0.0 {
            return Transition::new(-100.0, true);
        }
        // NumPy takes the sum down to the precision of the actions.
        let reward = self.efforts.iter().fold(gain as f32, |reward, effort| reward - EFFORT_COST * effort);
        Transition::new(reward.into(), x > FINISH)
    }

    fn observe(&self, world: &World<Self>, out: &mut Observation) -> Result<()> {
        let (hull, mut state) = (world.hull(), [0.0; 14]);
        state[..4].copy_from_slice(&[
            f64::from(hull.angle()),
            2.0 * f64::from(hull.velocity.angular) / STEPS_PER_SECOND,
            0.3 * f64::from(hull.velocity.linear.x) * VIEW_WIDTH / STEPS_PER_SECOND,
            0.3 * f64::from(hull.velocity.linear.y) * VIEW_HEIGHT / STEPS_PER_SECOND,
        ]);
        let angle = |hinge| f64::from(world.hinge_angle(hinge));
        let speed = |hinge| f64::from(world.hinge_speed(hinge)) / MOTOR_SPEEDS[hinge];
        for (leg, state) in state[4..].as_chunks_mut().0.iter_mut().enumerate() {
            let (hip, knee, shin) = (2 * leg, 2 * leg + 1, &world.bodies[2 * leg + 2]);
            *state = [angle(hip), speed(hip), angle(knee) + 1.0, speed(knee), f64::from(shin.is_grounded)];
        }
        let (own, rays) = out.next_leaf()?.split_at_mut(state.len());
        own.copy_from_slice(&state.map(|value| value as f32));
        rays.copy_from_slice(&lidar(world).1);
        Ok(())
    }

    fn attribute(&mut self, world: &World<Self>, name: &str, access: Access) -> Result<Value> {
        match name {
            "hardcore" => writable(&mut self.is_hardcore, access, Value::as_bool),
            _ => attributes::of_episode(world, "hull", self.shaping, name, access),
        }
    }
}
