//! An env with one agent.

use envyard::{Action, Args, Context, Env, Observation, Result, Space, Transition};
use serde::{Deserialize, Serialize};

/// A room with a heater, to be kept at a target temperature for a day.
#[derive(Clone, Serialize, Deserialize)]
pub struct Room {
    target: f64,
    celsius: f64,
    hour: u32,
}

impl Room {
    pub fn new(args: &mut Args) -> Result<Self> {
        Ok(Self { target: args.float("target", 20.0)?, celsius: 0.0, hour: 0 })
    }
}

impl Env for Room {
    fn spaces(&self) -> (Space, Space) {
        (Space::bounded([0.0f32, 0.0], [40.0, 24.0]), Space::discrete(2))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        (self.celsius, self.hour) = (context.rng.uniform(10.0, 20.0), 0);
        Ok(())
    }

    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        let (outside, heat) = (context.rng.uniform(0.0, 10.0), 3.0 * action.discrete()? as f64);
        self.celsius += 0.1 * (outside - self.celsius) + heat;
        self.hour += 1;
        Ok(Transition::new(-(self.celsius - self.target).abs(), self.hour == 24))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write(&[self.celsius as f32, self.hour as f32])
    }
}
