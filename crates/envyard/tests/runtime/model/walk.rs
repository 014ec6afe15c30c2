//! The env that the pools hold. `walk.py` is the same in Python.

use envyard::{
    Access, Action, Blueprint, Context, Env, MultiAgentEnv, Observation, Registry, Result, Space, Transition,
    Turn, Value, bail,
};

/// The action that makes the env fail.
pub const FAIL: i64 = 3;
/// The action that makes a native env panic, and a Python env end its worker.
pub const CRASH: i64 = 4;
/// Seeds from this on, as those of rebuilt envs are, all start alike.
pub const LARGE_SEED: u64 = 500;

/// An env whose observation is its whole state.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Walk {
    start: i64,
    steps: i64,
    pub gain: i64,
}

impl Walk {
    pub const NEW: Self = Self { start: 0, steps: 0, gain: 1 };

    pub fn begin(&mut self, seed: Option<u64>) {
        (self.start, self.steps) = (seed.map_or(self.start + 7, |seed| seed.min(LARGE_SEED) as i64), 0);
    }

    /// What each of two agents gets. The second leaves early, and a lone agent is the first.
    pub fn play(&mut self, action: i64) -> [Transition; 2] {
        self.steps += 1;
        let (reward, ends) = ((self.gain * action) as f64, (self.start + self.steps * action) % 5 == 0);
        [Transition::new(reward, ends), Transition::new(-1.0, ends || self.steps == 2)]
    }

    pub fn seen(&self) -> [f32; 3] {
        [self.start, self.steps, self.gain].map(|number| number as f32)
    }

    fn spaces() -> (Space, Space) {
        (Space::bounded([0f32; 3], [1e6; 3]), Space::discrete(5))
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        self.begin(context.seed.map(|seed| seed.to_string().parse().unwrap_or(LARGE_SEED)));
        Ok(())
    }

    fn step(&mut self, action: i64) -> Result<[Transition; 2]> {
        match action {
            FAIL => bail!(EnvFailure, "planted"),
            // Unlike `panic!`, this prints nothing.
            CRASH => std::panic::resume_unwind(Box::new("planted")),
            _ => Ok(self.play(action)),
        }
    }

    fn gain(&mut self, access: Access) -> Result<Value> {
        if let Access::Set(gain) = access {
            self.gain = gain.as_int()?;
        }
        Ok(self.gain.into())
    }
}

impl Env for Walk {
    fn spaces(&self) -> (Space, Space) {
        Self::spaces()
    }

    fn reset(&mut self, context: &mut Context) -> Result<()> {
        self.reset(context)
    }

    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        Ok(self.step(action.discrete()?)?[0])
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write(&self.seen())
    }

    fn attribute(&mut self, _: &str, access: Access) -> Result<Value> {
        self.gain(access)
    }
}

impl MultiAgentEnv for Walk {
    fn agents(&self) -> Vec<Value> {
        vec!["first".into(), "second".into()]
    }

    fn spaces(&self) -> (Vec<Space>, Vec<Space>) {
        (vec![Self::spaces().0], vec![Self::spaces().1])
    }

    fn reset(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        self.reset(context).and(turn.join(0)).and(turn.join(1))
    }

    fn step(&mut self, turn: &mut Turn, _: &mut Context) -> Result<()> {
        let transitions = self.step(turn.action(0)?.discrete()?)?;
        (0..2).for_each(|agent| turn.report(agent, transitions[agent]));
        Ok(())
    }

    fn observe(&mut self, _: usize, out: &mut Observation) -> Result<()> {
        out.write(&self.seen())
    }

    fn attribute(&mut self, _: &str, access: Access) -> Result<Value> {
        self.gain(access)
    }
}

pub fn registry() -> Registry {
    let mut registry = Registry::standard().clone();
    registry.register("Walk-v0", |_| Ok(Walk::NEW));
    registry.register_blueprint("Pair-v0", |_| Ok(Blueprint::of_worlds(|_| Ok(Walk::NEW))));
    registry
}
