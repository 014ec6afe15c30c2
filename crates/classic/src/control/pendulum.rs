//! A pendulum to swing up with a weak motor.

use std::f64::consts::{PI, TAU};

use envyard_core::math::{sin, square, square_single};
use envyard_core::{
    Access, Action, Args, Context, Dict, Env, Observation, Result, Space, Transition, Value, bail,
};
use serde::{Deserialize, Serialize};

use super::option;
use crate::attributes::State;
use crate::saved::{are_same, restore};

const MAX_SPIN: f64 = 8.0;
pub const MAX_TORQUE: f32 = 2.0;
const SECONDS_PER_STEP: f64 = 0.05;

#[derive(Serialize, Deserialize)]
pub struct Pendulum {
    gravity: f64,
    pub angle: f64,
    /// Of the angle. Both the observation and the next step need it.
    sine: f64,
    spin: f64,
    /// Of the last step, for the picture.
    pub torque: f32,
    /// Whether a script has set the state to Python floats, which makes the next reward a float32.
    #[serde(default)]
    is_python: bool,
}

impl Pendulum {
    pub fn new(args: &mut Args) -> Result<Self> {
        Ok(Self {
            gravity: args.double("g", 10.0)?,
            angle: 0.0,
            sine: 0.0,
            spin: 0.0,
            torque: 0.0,
            is_python: false,
        })
    }
}

/// The largest first angle and angular velocity.
fn start_limits(options: Option<&Dict>) -> Result<(f64, f64)> {
    let (angle, spin) = (option(options, "x_init", PI)?, option(options, "y_init", 1.0)?);
    if angle < 0.0 || spin < 0.0 {
        bail!(
            InvalidArgument,
            "the reset options `x_init` ({angle}) and `y_init` ({spin}) must not be negative"
        );
    }
    Ok((angle, spin))
}

impl Env for Pendulum {
    fn spaces(&self) -> (Space, Space) {
        let high = [1.0, 1.0, MAX_SPIN as f32];
        (Space::bounded(high.map(|bound| -bound), high), Space::bounded([-MAX_TORQUE], [MAX_TORQUE]))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        let (angle, spin) = start_limits(context.options)?;
        (self.angle, self.spin) = (context.rng.uniform(-angle, angle), context.rng.uniform(-spin, spin));
        (self.sine, self.torque, self.is_python) = (sin(self.angle), 0.0, false);
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        // The terms in the torque stay in float32.
        let torque = action.slice::<f32>()?[0].clamp(-MAX_TORQUE, MAX_TORQUE);
        let from_upright = (self.angle + PI).rem_euclid(TAU) - PI;
        let (of_state, of_torque) =
            (square(from_upright) + 0.1 * square(self.spin), 0.001 * square_single(torque));
        let cost = match std::mem::take(&mut self.is_python) {
            true => f64::from(of_state as f32 + of_torque),
            false => of_state + f64::from(of_torque),
        };
        let acceleration = 3.0 * self.gravity / 2.0 * self.sine + f64::from(3.0 * torque);
        self.spin = (self.spin + acceleration * SECONDS_PER_STEP).clamp(-MAX_SPIN, MAX_SPIN);
        self.angle += self.spin * SECONDS_PER_STEP;
        (self.sine, self.torque) = (sin(self.angle), torque);
        Ok(Transition::new(-cost, false))
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        State::array([self.angle, self.spin], false).attribute(name, access, |state| {
            let is_python = state.is_python == [true; 2];
            [self.angle, self.spin] = state.doubles()?;
            (self.sine, self.is_python) = (sin(self.angle), is_python);
            Ok(())
        })
    }

    #[inline(always)]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write(&[self.angle.cos() as f32, self.sine as f32, self.spin as f32])
    }

    fn check_options(&self, options: &Dict) -> Result<()> {
        start_limits(Some(options)).map(drop)
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        let checks = [
            ("g", are_same(&[self.gravity], &[saved.gravity])),
            // The last digit of a sine may depend on the machine that saved it.
            ("angle", (sin(saved.angle) - saved.sine).abs() < 1e-6),
            ("angular velocity", saved.spin.is_finite()),
            ("torque", saved.torque.abs() <= MAX_TORQUE),
        ];
        restore(self, checks, saved)
    }
}
