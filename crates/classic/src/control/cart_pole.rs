//! A pole on a cart, after Barto, Sutton and Anderson (1983).

use std::f64::consts::PI;

use envyard_core::math::Math;
use envyard_core::{
    Access, Action, Args, Command, Context, Dict, Env, Observation, Outcome, Result, Rows, Space, Transition,
    Value,
};
use serde::{Deserialize, Serialize};

use super::lanes::{Block, Body, step_together};
use super::parameters::{Changed, Parameters, parameters};
use super::start_bounds;
use crate::attributes::State;
use crate::saved::restore;

pub const MAX_POSITION: f64 = 2.4;
pub const MAX_ANGLE: f64 = 12.0 * 2.0 * PI / 360.0;
const START: (f64, f64) = (-0.05, 0.05);

// The reference works out the total mass and the moment only once, so they do not follow the others.
parameters!(Physics {
    gravity: "gravity" = 9.8,
    cart_mass: "masscart" = 1.0,
    pole_mass: "masspole" = 0.1,
    total_mass: "total_mass" = 0.1 + 1.0,
    /// From the pivot to the pole's centre.
    half_length: "length" = 0.5,
    pole_moment: "polemass_length" = 0.1 * 0.5,
    force: "force_mag" = 10.0,
    seconds_per_step: "tau" = 0.02,
    max_angle: "theta_threshold_radians" = MAX_ANGLE,
    max_position: "x_threshold" = MAX_POSITION,
});

impl Parameters for Physics {}

#[derive(Clone, Serialize, Deserialize)]
pub struct CartPole {
    /// Position, velocity, angle and angular velocity.
    pub state: [f64; 4],
    sutton_barto_reward: bool,
    #[serde(default)]
    changed: Changed<Physics>,
}

impl CartPole {
    pub fn new(args: &mut Args) -> Result<Self> {
        let sutton_barto_reward = args.bool("sutton_barto_reward", false)?;
        Ok(Self { state: [0.0; 4], sutton_barto_reward, changed: Changed::default() })
    }
}

impl Body<4> for CartPole {
    type Parameters = Physics;

    #[inline(always)]
    fn changed(&self) -> &Changed<Physics> {
        &self.changed
    }

    #[inline(always)]
    fn state(&self) -> [f64; 4] {
        self.state
    }

    #[inline(always)]
    fn physics<const N: usize, const WIDE: bool>(
        state: &Block<4, N>,
        action: &[f64; N],
        own: &Physics,
    ) -> Block<4, N> {
        let [position, velocity, angle, spin] = state;
        let (sines, cosines) = Math::<WIDE>::sin_cos(angle);
        let mut next = [[0.0; N]; 4];
        for i in 0..N {
            let (sin, cos, force) =
                (sines[i], cosines[i], if action[i] == 1.0 { own.force } else { -own.force });
            let push = (force + own.pole_moment * (spin[i] * spin[i]) * sin) / own.total_mass;
            let inertia = own.half_length * (4.0 / 3.0 - own.pole_mass * (cos * cos) / own.total_mass);
            let angular_acceleration = (own.gravity * sin - cos * push) / inertia;
            let acceleration = push - own.pole_moment * angular_acceleration * cos / own.total_mass;
            next[0][i] = position[i] + own.seconds_per_step * velocity[i];
            next[1][i] = velocity[i] + own.seconds_per_step * acceleration;
            next[2][i] = angle[i] + own.seconds_per_step * spin[i];
            next[3][i] = spin[i] + own.seconds_per_step * angular_acceleration;
        }
        next
    }

    #[inline(always)]
    fn accept(&mut self, next: [f64; 4], own: &Physics) -> Transition {
        self.state = next;
        let terminated = (next[0].abs() > own.max_position) | (next[2].abs() > own.max_angle);
        let reward = if self.sutton_barto_reward { -i32::from(terminated) } else { 1 };
        Transition::new(reward.into(), terminated)
    }
}

impl Env for CartPole {
    const HAS_FIXED_SPACES: bool = true;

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
        if let Some(answer) = self.changed.attribute(name, access) {
            return answer;
        }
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
        let is_number = !saved.state.iter().any(|x| x.is_nan());
        restore(self, [("state", is_number), ("parameter", saved.changed.are_possible())], saved)
    }
}
