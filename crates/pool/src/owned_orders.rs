//! Orders in memory of their own.

use envyard_core::{Columns, Command, Dict, Orders, Seed, Spec};

/// What [`Orders`] borrow.
pub(crate) struct OwnedOrders {
    pub commands: Vec<Command>,
    pub actions: Columns,
    pub seeds: Vec<Option<Seed>>,
    pub options: Vec<Option<Dict>>,
    pub live: Vec<bool>,
    pub recording: bool,
}

impl OwnedOrders {
    /// Orders for all to hold.
    pub fn new(spec: &Spec, num_envs: usize) -> Self {
        Self {
            commands: vec![Command::Hold; num_envs],
            actions: Columns::zeros(&spec.action, num_envs),
            seeds: Vec::new(),
            options: Vec::new(),
            live: vec![false; num_envs * spec.agents.len()],
            recording: false,
        }
    }

    pub fn copy_from(&mut self, orders: &Orders) {
        self.commands.copy_from_slice(orders.commands);
        self.actions.rows_mut().copy_from(orders.actions, None);
        orders.seeds.clone_into(&mut self.seeds);
        orders.options.clone_into(&mut self.options);
        orders.live.clone_into(&mut self.live);
        self.recording = orders.recording;
    }

    pub fn borrow(&self) -> Orders<'_> {
        let Self { commands, actions, seeds, options, live, recording } = self;
        Orders { commands, actions: actions.rows(), seeds, options, live, recording: *recording }
    }
}
