//! A pendulum to swing up with a weak motor.

use std::f64::consts::{PI, TAU};

use envyard_core::math::{sin, square, square_single};
use envyard_core::{
    Access, Action, Args, Context, Dict, Env, Observation, Result, Space, Transition, Value, bail,
};
use serde::{Deserialize, Serialize};

use super::option;
use super::parameters::{Changed, Named, Parameters, access_number, parameters};
use crate::attributes::State;
use crate::saved::restore;

const MAX_SPIN: f64 = 8.0;
pub const MAX_TORQUE: f32 = 2.0;

parameters!(Physics {
    mass: "m" = 1.0,
    length: "l" = 1.0,
    seconds_per_step: "dt" = 0.05,
    max_spin: "max_speed" = MAX_SPIN,
    max_torque: "max_torque" = MAX_TORQUE as f64,
});

impl Parameters for Physics {
    const PYTHON_ONLY: &[&str] = &["max_torque"];

    fn are_possible(&self) -> bool {
        self.mass * self.length != 0.0 && self.max_spin >= 0.0 && self.max_torque >= 0.0
    }
}

#[derive(Clone, Serialize, Deserialize)]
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
    #[serde(default)]
    changed: Changed<Physics>,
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
            changed: Changed::default(),
        })
    }

    /// One step. With `widens`, the mass or the length is NumPy's, and takes the torque to float64.
    #[inline(always)]
    fn swing(&mut self, torque: f32, own: &Physics, widens: bool) -> Transition {
        // The terms in the torque stay in float32.
        let torque = torque.clamp(-own.max_torque as f32, own.max_torque as f32);
        let from_upright = (self.angle + PI).rem_euclid(TAU) - PI;
        let (of_state, of_torque) =
            (square(from_upright) + 0.1 * square(self.spin), 0.001 * square_single(torque));
        let cost = match std::mem::take(&mut self.is_python) {
            true => f64::from(of_state as f32 + of_torque),
            false => of_state + f64::from(of_torque),
        };
        let gain = 3.0 / (own.mass * if own.length == 1.0 { 1.0 } else { square(own.length) });
        let drive = if widens { gain * f64::from(torque) } else { f64::from(gain as f32 * torque) };
        let acceleration = 3.0 * self.gravity / (2.0 * own.length) * self.sine + drive;
        self.spin = (self.spin + acceleration * own.seconds_per_step).clamp(-own.max_spin, own.max_spin);
        self.angle += self.spin * own.seconds_per_step;
        (self.sine, self.torque) = (sin(self.angle), torque);
        Transition::new(-cost, false)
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
    const HAS_FIXED_SPACES: bool = true;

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
        let torque = action.slice::<f32>()?[0];
        Ok(match self.changed.get() {
            None => self.swing(torque, &Physics::DEFAULT, false),
            Some(own) => self.swing(torque, &own, self.changed.is_numpys("m") || self.changed.is_numpys("l")),
        })
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        if name == "g" {
            return access_number(name, access, &mut self.gravity, false, true);
        } else if let Some(answer) = self.changed.attribute(name, access) {
            return answer;
        }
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
            ("g", saved.gravity.is_finite() || saved.gravity.to_bits() == self.gravity.to_bits()),
            ("parameter", saved.changed.are_possible()),
            // The last digit of a sine may depend on the machine that saved it.
            ("angle", (sin(saved.angle) - saved.sine).abs() < 1e-6),
            ("angular velocity", saved.spin.is_finite()),
            ("torque", saved.torque.abs() <= MAX_TORQUE || saved.changed.is_any()),
        ];
        restore(self, checks, saved)
    }
}
