//! A whole batch written by hand.

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Arguments, Command, Dict, Orders, Outcome, Result, RowsMut, Sim, Spec, Value, error};

/// One CartPole played as many envs. The first env's commands drive it, and every env reports it.
pub struct SharedCartPole {
    cart_pole: Box<dyn Sim>,
    outcome: Outcome,
    num_envs: usize,
}

pub(super) fn one_cart_pole(renders: bool) -> Result<Box<dyn Sim>> {
    let found = envyard_classic::ENVS.iter().find(|(id, _)| *id == "CartPole-v1");
    let (_, plan) = found.ok_or_else(|| error!(UnknownEnv, "CartPole-v1 is missing"))?;
    let shared = Dict::new().with("render_mode", renders.then_some("rgb_array"));
    (plan(&Arguments { shared, ..Arguments::default() }).build)(0..1)
}

impl SharedCartPole {
    /// A batch of `num_envs` views of one CartPole, which may draw pictures.
    pub fn new(num_envs: usize, renders: bool) -> Result<Self> {
        let cart_pole = one_cart_pole(renders)?;
        Ok(Self { outcome: Outcome::new(cart_pole.spec(), 1), cart_pole, num_envs })
    }
}

impl Sim for SharedCartPole {
    fn spec(&self) -> &Spec {
        self.cart_pole.spec()
    }

    fn num_envs(&self) -> usize {
        self.num_envs
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        self.outcome.clear();
        let actions = orders.actions.slice(0..orders.actions.len().min(1));
        self.cart_pole
            .advance(&Orders { commands: &orders.commands[..1], actions, ..*orders }, &mut self.outcome)?;
        for env in (0..self.num_envs).filter(|&env| orders.commands[env] == Command::Step) {
            outcome.copy_env(env, &self.outcome, 0);
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        let mut envs = (0..self.num_envs).filter(|&env| which.is_none_or(|which| which[env]));
        envs.try_for_each(|env| self.cart_pole.observe(None, &mut out.slice(env..env + 1)))
    }

    fn render(&mut self, _: usize) -> Result<Value> {
        self.cart_pole.render(0)
    }

    fn save(&mut self, _: usize, state: &mut Writer) -> Result<()> {
        self.cart_pole.save(0, state)
    }

    fn load(&mut self, _: usize, state: &mut Reader) -> Result<()> {
        self.cart_pole.load(0, state)
    }
}
