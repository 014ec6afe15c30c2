//! The parts of first states and of rewards that several tasks have.

use envyard_core::{Context, Generator};

use crate::data::Step;
use crate::numpy::{norm, sum_of_squares};
use crate::version::Version;

/// The scale of the noise on a first state.
#[derive(Clone, Copy, Default)]
pub struct Noise(pub f64);

impl Noise {
    #[inline]
    pub fn add_uniform(self, numbers: &mut [f64], rng: &mut Generator) {
        numbers.iter_mut().for_each(|number| *number += rng.uniform(-self.0, self.0));
    }

    #[inline]
    pub fn add_normal(self, numbers: &mut [f64], rng: &mut Generator) {
        numbers.iter_mut().for_each(|number| *number += self.0 * rng.standard_normal());
    }
}

/// The weight of the action's squares.
#[derive(Clone, Copy, Default)]
pub struct ControlCost {
    pub weight: f64,
    /// A NumPy scalar makes the product a float64, where a Python number leaves it a float32.
    pub is_double: bool,
}

impl ControlCost {
    #[inline]
    pub fn of(self, action: &[f32]) -> f64 {
        let squares = sum_of_squares(action);
        if self.is_double {
            self.weight * f64::from(squares)
        } else {
            f64::from(self.weight as f32 * squares)
        }
    }

    /// Reports a `cost` as a reward.
    #[inline]
    pub fn report(self, cost: f64, context: &mut Context) {
        if self.is_double {
            context.info("reward_ctrl", -cost)
        } else {
            context.info("reward_ctrl", -cost as f32)
        }
    }
}

/// The reward for speed along x, and the cost of the effort.
#[derive(Clone, Copy, Default)]
pub struct Running {
    pub forward_weight: f64,
    pub control: ControlCost,
}

impl Running {
    #[inline]
    pub fn gain_and_cost(self, step: &Step) -> (f64, f64) {
        (self.forward_weight * step.velocity()[0], self.control.of(step.action))
    }
}

/// A reward for staying healthy, which is reported with the type that it was given in.
#[derive(Clone, Copy)]
pub enum Bonus {
    Float(f64),
    Integer(i64),
}

impl Default for Bonus {
    fn default() -> Self {
        Self::Float(0.0)
    }
}

impl Bonus {
    #[inline]
    pub fn times(self, is_paid: bool) -> Self {
        match self {
            Self::Float(amount) => Self::Float(amount * f64::from(is_paid)),
            Self::Integer(amount) => Self::Integer(amount * i64::from(is_paid)),
        }
    }

    #[inline]
    pub fn amount(self) -> f64 {
        match self {
            Self::Float(amount) => amount,
            Self::Integer(amount) => amount as f64,
        }
    }

    #[inline]
    pub fn report(self, context: &mut Context) {
        match self {
            Self::Float(amount) => context.info("reward_survive", amount),
            Self::Integer(amount) => context.info("reward_survive", amount),
        }
    }
}

/// What health earns, and whether its loss ends the episode.
#[derive(Clone, Copy, Default)]
pub struct Survival {
    pub bonus: Bonus,
    pub terminates: bool,
    pub version: Version,
}

impl Survival {
    /// The bonus, and whether the episode has terminated. v4 pays on the terminal step too.
    #[inline]
    pub fn judge(self, is_healthy: bool) -> (Bonus, bool) {
        let bonus = match self.version {
            Version::V4 => Bonus::Float(self.bonus.amount()).times(is_healthy || self.terminates),
            Version::V5 => self.bonus.times(is_healthy),
        };
        (bonus, self.terminates && !is_healthy)
    }
}

/// Reports a position on the floor.
#[inline]
pub fn report_position([x, y]: [f64; 2], context: &mut Context) {
    context.info("x_position", x);
    context.info("y_position", y);
}

#[inline]
pub fn report_distance(position: [f64; 2], context: &mut Context) {
    context.info("distance_from_origin", norm(&position));
}

#[inline]
pub fn report_velocity([x, y]: [f64; 2], context: &mut Context) {
    context.info("x_velocity", x);
    context.info("y_velocity", y);
}
