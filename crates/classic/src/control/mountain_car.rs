//! A weak car in a valley, after Moore (1990), with three pushes or with any.

use envyard_core::{
    Access, Action, Args, Context, Dict, Env, Observation, Result, Space, Transition, Value, bail,
};
use serde::{Deserialize, Serialize};

use super::parameters::{Changed, Named, Parameters, access_number};
use super::start_bounds;
use crate::attributes::State;
use crate::saved::restore;

const POSITIONS: (f64, f64) = (-1.2, 0.6);
const MAX_SPEED: f64 = 0.07;
const START: (f64, f64) = (-0.6, -0.4);

/// The discrete car has no bounds on its action, and the continuous one's gravity cannot be set.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Physics<const CONTINUOUS: bool> {
    positions: (f64, f64),
    max_speed: f64,
    goal: f64,
    power: f64,
    gravity: f64,
    min_action: f64,
    max_action: f64,
}

impl<const CONTINUOUS: bool> Named for Physics<CONTINUOUS> {
    const DEFAULT: Self = Self {
        positions: POSITIONS,
        max_speed: MAX_SPEED,
        goal: Car::<CONTINUOUS>::GOAL,
        power: if CONTINUOUS { 0.0015 } else { 0.001 },
        gravity: 0.0025,
        min_action: -1.0,
        max_action: 1.0,
    };
    const NAMES: &[&str] = match CONTINUOUS {
        true => &[
            "min_position",
            "max_position",
            "max_speed",
            "goal_position",
            "power",
            "min_action",
            "max_action",
        ],
        false => &["min_position", "max_position", "max_speed", "goal_position", "force", "gravity"],
    };

    fn numbers(&mut self) -> impl Iterator<Item = &mut f64> {
        let Self { positions: (left, right), max_speed, goal, power, gravity, min_action, max_action } = self;
        let own =
            if CONTINUOUS { [min_action, max_action, gravity] } else { [gravity, min_action, max_action] };
        [left, right, max_speed, goal, power].into_iter().chain(own)
    }
}

impl<const CONTINUOUS: bool> Parameters for Physics<CONTINUOUS> {
    const PYTHON_ONLY: &[&str] = if CONTINUOUS { Self::NAMES } else { &[] };

    fn are_possible(&self) -> bool {
        self.positions.0 <= self.positions.1 && self.max_speed >= 0.0 && self.min_action <= self.max_action
    }
}

pub type MountainCar = Car<false>;
pub type ContinuousMountainCar = Car<true>;

#[derive(Clone, Serialize, Deserialize)]
pub struct Car<const CONTINUOUS: bool> {
    pub position: f64,
    velocity: f64,
    goal_velocity: f64,
    /// The continuous reference keeps its state in float64 after a reset, and in float32 after a step.
    is_single: bool,
    /// Whether a script has set the state to Python floats, which a float32 force rounds.
    #[serde(default)]
    is_python: bool,
    #[serde(default)]
    changed: Changed<Physics<CONTINUOUS>>,
}

fn to_single(x: f64) -> f64 {
    f64::from(x as f32)
}

impl<const CONTINUOUS: bool> Car<CONTINUOUS> {
    pub const GOAL: f64 = if CONTINUOUS { 0.45 } else { 0.5 };

    pub fn new(args: &mut Args) -> Result<Self> {
        let goal_velocity = args.double("goal_velocity", 0.0)?;
        Ok(Self {
            position: 0.0,
            velocity: 0.0,
            goal_velocity,
            is_single: false,
            is_python: false,
            changed: Changed::default(),
        })
    }

    /// Rounds to the precision of the state. A sum or product of float32 values is then NumPy's.
    #[inline]
    fn round(&self, x: f64) -> f64 {
        if CONTINUOUS && self.is_single { to_single(x) } else { x }
    }

    /// Accelerates and moves, and returns whether the goal is reached.
    #[inline(always)]
    fn drive(&mut self, acceleration: f64, own: &Physics<CONTINUOUS>) -> bool {
        let (max_speed, left, right) =
            (self.round(own.max_speed), self.round(own.positions.0), self.round(own.positions.1));
        let velocity = self.round(self.velocity + self.round(acceleration));
        self.velocity = velocity.clamp(-max_speed, max_speed);
        self.position = self.round(self.position + self.velocity).clamp(left, right);
        if self.position == left && self.velocity < 0.0 {
            self.velocity = 0.0;
        }
        // A clipped velocity is a Python float there, so it is compared in float64.
        let fast_enough = match velocity.abs() > max_speed {
            true => own.max_speed.copysign(velocity) >= self.goal_velocity,
            false => self.velocity >= self.round(self.goal_velocity),
        };
        self.position >= self.round(own.goal) && fast_enough
    }

    /// One step.
    #[inline(always)]
    fn push(&mut self, action: Action, own: &Physics<CONTINUOUS>) -> Result<Transition> {
        let pull = own.gravity * self.round(3.0 * self.position).cos();
        if !CONTINUOUS {
            let push = (action.discrete()? - 1) as f64 * own.power;
            return Ok(Transition::new(-1.0, self.drive(push - pull, own)));
        }
        // A clipped force is a Python float there, and any other a float32.
        let force = action.slice::<f32>()?[0];
        let is_clipped = force < own.min_action as f32 || force > own.max_action as f32;
        let acceleration = match is_clipped {
            true => f64::from(force).clamp(own.min_action, own.max_action) * own.power - pull,
            false => f64::from(force * own.power as f32 - pull as f32),
        };
        // A clipped force or velocity is a Python float too, and the state then keeps its precision.
        if std::mem::take(&mut self.is_python)
            && !is_clipped
            && (self.velocity as f32 + acceleration as f32).abs() <= own.max_speed as f32
        {
            (self.position, self.velocity, self.is_single) =
                (to_single(self.position), to_single(self.velocity), true);
        }
        let arrived = self.drive(acceleration, own);
        (self.position, self.velocity, self.is_single) =
            (to_single(self.position), to_single(self.velocity), true);
        let cost = f64::from(force) * f64::from(force) * 0.1;
        Ok(Transition::new(if arrived { 100.0 } else { 0.0 } - cost, arrived))
    }
}

impl<const CONTINUOUS: bool> Env for Car<CONTINUOUS> {
    const HAS_FIXED_SPACES: bool = true;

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
        match self.changed.get() {
            None => self.push(action, &Physics::DEFAULT),
            Some(own) => self.push(action, &own),
        }
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        if name == "goal_velocity" {
            return access_number(name, access, &mut self.goal_velocity, false, !CONTINUOUS);
        } else if let Some(answer) = self.changed.attribute(name, access) {
            return answer;
        }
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
            ("goal_velocity", !saved.goal_velocity.is_nan() || self.goal_velocity.is_nan()),
            ("parameter", saved.changed.are_possible()),
        ];
        restore(self, checks, saved)
    }
}
