//! For layers that take steps of their own when an episode starts.

use envyard_core::{Columns, Command, Flow, Inner, Orders, Outcome, Result};

/// The commands and actions that a layer passes on in the place of those that it got.
pub(super) struct HiddenSteps {
    pub commands: Vec<Command>,
    actions: Columns,
}

impl HiddenSteps {
    pub fn new(inner: &dyn Inner) -> Self {
        let (layout, envs) = (&inner.spec().action, inner.num_envs());
        Self { commands: vec![Command::Hold; envs], actions: Columns::zeros(layout, envs) }
    }

    /// Starts from the same orders.
    pub fn copy(&mut self, orders: &Orders) {
        self.commands.copy_from_slice(orders.commands);
        self.actions.rows_mut().copy_from(orders.actions, None);
    }

    pub fn step(&mut self, env: usize, action: i64) -> Result<()> {
        self.commands[env] = Command::Step;
        self.actions.rows_mut().get_mut(0).map(|actions| actions[env] = action)
    }

    /// Our commands and actions, with the seeds and options of the orders that were `given`.
    pub fn orders<'a>(&'a self, given: &Orders<'a>) -> Orders<'a> {
        Orders { commands: &self.commands, actions: self.actions.rows(), ..*given }
    }

    /// Makes ready for the commands to go down, unless all envs hold.
    pub fn again(&self, outcome: &mut Outcome) -> Option<Flow> {
        Orders::bare(&self.commands).moving().map(|env| outcome.clear_env(env)).last().map(|()| Flow::Again)
    }
}
