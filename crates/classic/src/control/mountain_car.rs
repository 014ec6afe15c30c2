//! A weak car in a valley, after Moore (1990), with three pushes or with any.

use envyard_core::{
    Access, Action, Args, Context, Dict, Env, Observation, Result, Space, Transition, Value, bail,
};
use serde::{Deserialize, Serialize};

use super::start_bounds;
use crate::attributes::State;
use crate::saved::{are_same, restore};

const POSITIONS: (f64, f64) = (-1.2, 0.6);
const MAX_SPEED: f64 = 0.07;
const GRAVITY: f64 = 0.0025;
const START: (f64, f64) = (-0.6, -0.4);

pub type MountainCar = Car<false>;
pub type ContinuousMountainCar = Car<true>;

#[derive(Serialize, Deserialize)]
pub struct Car<const CONTINUOUS: bool> {
    pub position: f64,
    velocity: f64,
    goal_velocity: f64,
    /// The continuous reference keeps its state in float64 after a reset, and in float32 after a step.
    is_single: bool,
    /// Whether a script has set the state to Python floats, which a float32 force rounds.
    #[serde(default)]
    is_python: bool,
}

fn to_single(x: f64) -> f64 {
    f64::from(x as f32)
}

impl<const CONTINUOUS: bool> Car<CONTINUOUS> {
    pub const GOAL: f64 = if CONTINUOUS { 0.45 } else { 0.5 };

    pub fn new(args: &mut Args) -> Result<Self> {
        let goal_velocity = args.double("goal_velocity", 0.0)?;
        Ok(Self { position: 0.0, velocity: 0.0, goal_velocity, is_single: false, is_python: false })
    }

    /// Rounds to the precision of the state. A sum or product of float32 values is then NumPy's.
    #[inline]
    fn round(&self, x: f64) -> f64 {
        if CONTINUOUS && self.is_single { to_single(x) } else { x }
    }

    /// Accelerates and moves, and returns whether the goal is reached.
    #[inline]
    fn drive(&mut self, acceleration: f64) -> bool {
        let (max_speed, left, right) =
            (self.round(MAX_SPEED), self.round(POSITIONS.0), self.round(POSITIONS.1));
        let velocity = self.round(self.velocity + self.round(acceleration));
        self.velocity = velocity.clamp(-max_speed, max_speed);
        self.position = self.round(self.position + self.velocity).clamp(left, right);
        if self.position == left && self.velocity < 0.0 {
            self.velocity = 0.0;
        }
        // A clipped velocity is a Python float there, so it is compared in float64.
        let fast_enough = match velocity.abs() > max_speed {
            true => MAX_SPEED.copysign(velocity) >= self.goal_velocity,
            false => self.velocity >= self.round(self.goal_velocity),
        };
        self.position >= self.round(Self::GOAL) && fast_enough
    }
}

impl<const CONTINUOUS: bool> Env for Car<CONTINUOUS> {
    fn spaces(&self) -> (Space, Space) {
        let (low, high) = ([POSITIONS.0 as f32, -MAX_SPEED as f32], [POSITIONS.1 as f32, MAX_SPEED as f32]);
        (
            Space::bounded(low, high),
            if CONTINUOUS { Space::bounded([-1f32], [1.0]) } else { Space::discrete(3) },
        )
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        let (low, high) = start_bounds(context.options, START)?;
        (self.position, self.velocity, self.is_single) = (context.rng.uniform(low, high), 0.0, false);
        self.is_python = false;
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        const POWER: f64 = 0.0015;
        let pull = GRAVITY * self.round(3.0 * self.position).cos();
        if !CONTINUOUS {
            let push = (action.discrete()? - 1) as f64 * 0.001;
            return Ok(Transition::new(-1.0, self.drive(push - pull)));
        }
        // A clipped force is a Python float there, and any other a float32.
        let force = action.slice::<f32>()?[0];
        let acceleration = match force.abs() > 1.0 {
            true => POWER.copysign(force.into()) - pull,
            false => f64::from(force * POWER as f32 - pull as f32),
        };
        // A clipped force or velocity is a Python float too, and the state then keeps its precision.
        if std::mem::take(&mut self.is_python)
            && force.abs() <= 1.0
            && (self.velocity as f32 + acceleration as f32).abs() <= MAX_SPEED as f32
        {
            (self.position, self.velocity, self.is_single) =
                (to_single(self.position), to_single(self.velocity), true);
        }
        let arrived = self.drive(acceleration);
        (self.position, self.velocity, self.is_single) =
            (to_single(self.position), to_single(self.velocity), true);
        let cost = f64::from(force) * f64::from(force) * 0.1;
        Ok(Transition::new(if arrived { 100.0 } else { 0.0 } - cost, arrived))
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        let now = State::array([self.position, self.velocity], self.is_single);
        now.attribute(name, access, |state| {
            let (is_single, [_, is_python]) = (state.is_single, state.is_python);
            if CONTINUOUS && state.is_python[0] != is_python {
                bail!(
                    Unsupported,
                    "a `state` that mixes NumPy's numbers and Python's is not native; give an array"
                );
            }
            [self.position, self.velocity] = if CONTINUOUS { state.numbers } else { state.doubles()? };
            (self.is_single, self.is_python) = (is_single, is_python && CONTINUOUS);
            Ok(())
        })
    }

    #[inline(always)]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write(&[self.position as f32, self.velocity as f32])
    }

    fn check_options(&self, options: &Dict) -> Result<()> {
        start_bounds(Some(options), START).map(drop)
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        let checks = [
            ("position", (3.0 * saved.position).is_finite()),
            ("velocity", saved.velocity.is_finite()),
            ("goal_velocity", are_same(&[self.goal_velocity], &[saved.goal_velocity])),
        ];
        restore(self, checks, saved)
    }
}
