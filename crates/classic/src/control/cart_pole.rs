//! A pole on a cart, after Barto, Sutton and Anderson (1983).

use std::f64::consts::PI;

use envyard_core::math::Math;
use envyard_core::{
    Access, Action, Args, Command, Context, Dict, Env, Observation, Outcome, Result, Rows, Space, Transition,
    Value,
};
use serde::{Deserialize, Serialize};

use super::lanes::{Block, Body, step_together};
use super::start_bounds;
use crate::attributes::State;
use crate::saved::restore;

const GRAVITY: f64 = 9.8;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = POLE_MASS + 1.0;
/// From the pivot to the pole's centre.
const HALF_LENGTH: f64 = 0.5;
const POLE_MOMENT: f64 = POLE_MASS * HALF_LENGTH;
const FORCE: f64 = 10.0;
const SECONDS_PER_STEP: f64 = 0.02;
pub const MAX_POSITION: f64 = 2.4;
pub const MAX_ANGLE: f64 = 12.0 * 2.0 * PI / 360.0;
const START: (f64, f64) = (-0.05, 0.05);

#[derive(Serialize, Deserialize)]
pub struct CartPole {
    /// Position, velocity, angle and angular velocity.
    pub state: [f64; 4],
    sutton_barto_reward: bool,
}

impl CartPole {
    pub fn new(args: &mut Args) -> Result<Self> {
        Ok(Self { state: [0.0; 4], sutton_barto_reward: args.bool("sutton_barto_reward", false)? })
    }
}

impl Body<4> for CartPole {
    #[inline(always)]
    fn state(&self) -> [f64; 4] {
        self.state
    }

    #[inline(always)]
    fn physics<const N: usize, const WIDE: bool>(state: &Block<4, N>, action: &[f64; N]) -> Block<4, N> {
        let [position, velocity, angle, spin] = state;
        let (sines, cosines) = Math::<WIDE>::sin_cos(angle);
        let mut next = [[0.0; N]; 4];
        for i in 0..N {
            let (sin, cos, force) = (sines[i], cosines[i], if action[i] == 1.0 { FORCE } else { -FORCE });
            let push = (force + POLE_MOMENT * (spin[i] * spin[i]) * sin) / TOTAL_MASS;
            let inertia = HALF_LENGTH * (4.0 / 3.0 - POLE_MASS * (cos * cos) / TOTAL_MASS);
            let angular_acceleration = (GRAVITY * sin - cos * push) / inertia;
            let acceleration = push - POLE_MOMENT * angular_acceleration * cos / TOTAL_MASS;
            next[0][i] = position[i] + SECONDS_PER_STEP * velocity[i];
            next[1][i] = velocity[i] + SECONDS_PER_STEP * acceleration;
            next[2][i] = angle[i] + SECONDS_PER_STEP * spin[i];
            next[3][i] = spin[i] + SECONDS_PER_STEP * angular_acceleration;
        }
        next
    }

    #[inline(always)]
    fn accept(&mut self, next: [f64; 4]) -> Transition {
        self.state = next;
        let terminated = (next[0].abs() > MAX_POSITION) | (next[2].abs() > MAX_ANGLE);
        let reward = if self.sutton_barto_reward { -i32::from(terminated) } else { 1 };
        Transition::new(reward.into(), terminated)
    }
}

impl Env for CartPole {
    fn spaces(&self) -> (Space, Space) {
        let high = [(MAX_POSITION * 2.0) as f32, f32::INFINITY, (MAX_ANGLE * 2.0) as f32, f32::INFINITY];
        (Space::bounded(high.map(|bound| -bound), high), Space::discrete(2))
    }

    #[inline]
    fn reset(&mut self, context: &mut Context) -> Result<()> {
        let (low, high) = start_bounds(context.options, START)?;
        self.state.fill_with(|| context.rng.uniform(low, high));
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        Ok(self.step_alone(action.discrete()?))
    }

    fn step_together(
        envs: &mut [Self],
        commands: &[Command],
        actions: Rows,
        out: &mut Outcome,
    ) -> Result<bool> {
        step_together(envs, commands, actions, out)
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        State::array(self.state, false)
            .attribute(name, access, |state| state.doubles().map(|numbers| self.state = numbers))
    }

    #[inline(always)]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write(&self.state.map(|x| x as f32))
    }

    fn check_options(&self, options: &Dict) -> Result<()> {
        start_bounds(Some(options), START).map(drop)
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        restore(self, [("state", !saved.state.iter().any(|x| x.is_nan()))], saved)
    }
}
