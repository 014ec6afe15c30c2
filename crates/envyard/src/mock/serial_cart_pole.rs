//! RLlib's `MockVectorEnv`: one CartPole that takes the actions of many envs, one after another.

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Columns, Command, Dict, Orders, Outcome, Result, RowsMut, Sim, Spec, Transition, Value};

use super::shared_cart_pole::one_cart_pole;

/// The time limit of `CartPole-v0`.
const MOST_ACTIONS: u32 = 200;

pub(super) struct SerialCartPole {
    cart_pole: Box<dyn Sim>,
    outcome: Outcome,
    /// For each env, the CartPole as it was right after that env's turn.
    seen: Columns,
    episode_length: i64,
    /// Since the CartPole's reset: the steps of the batch, and the actions that it has taken in them.
    steps: i64,
    actions: u32,
}

impl SerialCartPole {
    pub fn new(num_envs: usize, episode_length: i64, renders: bool) -> Result<Self> {
        let cart_pole = one_cart_pole(renders)?;
        Ok(Self {
            outcome: Outcome::new(cart_pole.spec(), 1),
            seen: Columns::zeros(&cart_pole.spec().observation, num_envs),
            cart_pole,
            episode_length,
            steps: 0,
            actions: 0,
        })
    }

    fn take_turn(&mut self, orders: &Orders, env: usize) -> Result<()> {
        self.outcome.clear();
        self.cart_pole.advance(&orders.slice(env..env + 1), &mut self.outcome)
    }

    fn show_to(&mut self, env: usize) -> Result<()> {
        self.cart_pole.observe(None, &mut self.seen.rows_mut().slice(env..env + 1))
    }
}

impl Sim for SerialCartPole {
    fn spec(&self) -> &Spec {
        self.cart_pole.spec()
    }

    fn num_envs(&self) -> usize {
        self.seen.len()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        // A reset of all envs is one reset of the CartPole. Otherwise each env that starts resets it again.
        let resets_all = orders.commands.iter().all(|&command| command == Command::Reset);
        for env in orders.moving().filter(|&env| orders.commands[env].starts_episode()) {
            if env == 0 || !resets_all {
                self.take_turn(orders, env)?;
                (self.steps, self.actions) = (0, 0);
            }
            self.show_to(env)?;
        }
        self.steps += i64::from(orders.commands.contains(&Command::Step));
        let mut last = Transition::default();
        for env in orders.moving().filter(|&env| orders.commands[env] == Command::Step) {
            // The envs after the one that ends the episode report that same ending.
            if !last.terminated && !last.truncated {
                self.take_turn(orders, env)?;
                self.actions += 1;
                let truncated = self.steps >= self.episode_length || self.actions >= MOST_ACTIONS;
                last = Transition {
                    truncated,
                    ..Transition::new(self.outcome.rewards[0], self.outcome.terminated[0])
                };
            }
            outcome.record(env, last)?;
            self.show_to(env)?;
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        out.copy_from(self.seen.rows(), which);
        Ok(())
    }

    fn check_options(&mut self, options: &Dict) -> Result<()> {
        self.cart_pole.check_options(options)
    }

    fn render(&mut self, _: usize) -> Result<Value> {
        self.cart_pole.render(0)
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        state.put(&(self.steps, self.actions))?;
        state.put_bytes(self.seen.rows().slice(env..env + 1).bytes(0))?;
        self.cart_pole.save(0, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        (self.steps, self.actions) = state.take()?;
        state.take_into(self.seen.rows_mut().slice(env..env + 1).bytes_mut(0))?;
        self.cart_pole.load(0, state)
    }
}
