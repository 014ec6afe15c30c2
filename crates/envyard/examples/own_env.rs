//! A native env of one's own, registered, checked and stepped.

use envyard::{Action, Args, Config, Context, Env, Observation, Registry, Result, Space, Transition};
use serde::{Deserialize, Serialize};

/// A corridor with a door at its right end, and a floor that sometimes slips.
#[derive(Serialize, Deserialize)]
struct Corridor {
    length: i64,
    position: i64,
}

impl Corridor {
    fn new(args: &mut Args) -> Result<Self> {
        Ok(Self { length: args.int("length", 5)?, position: 0 })
    }
}

impl Env for Corridor {
    fn spaces(&self) -> (Space, Space) {
        (Space::discrete(self.length + 1), Space::discrete(2))
    }

    fn reset(&mut self, _: &mut Context) -> Result<()> {
        self.position = 0;
        Ok(())
    }

    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        let slipped = context.rng.random() < 0.1;
        let goes_right = (action.discrete()? == 1) != slipped;
        self.position = (self.position + if goes_right { 1 } else { -1 }).max(0);
        context.info("slipped", slipped);
        Ok(Transition::new(-1.0, self.position == self.length))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_discrete(self.position)
    }
}

fn main() -> Result<()> {
    let mut registry = Registry::standard().clone();
    registry.register("Corridor-v0", Corridor::new);
    let config = Config::new("Corridor-v0").num_envs(4).set("length", 3);
    println!("{}", registry.check(&config)?);

    let mut envs = registry.make_vec(&config)?;
    envs.reset(0)?;
    println!("{:?}", envs.step(&[1, 1, 1, 1])?.observations.as_slice::<i64>()?);
    Ok(())
}
