//! The ids that the reference's broad phase gives to shapes.
//!
//! Its walker keeps one world through all resets, seeded ones too, and so each episode gets the ids that the last
//! one gave back. They decide the order of contacts, and with that the bits of every result.

use serde::{Deserialize, Serialize};

use crate::engine::World;

#[derive(Serialize, Deserialize)]
pub struct ProxyIds {
    /// A stack.
    free: Vec<u32>,
    /// The least id that has never been given out.
    unused: u32,
}

impl ProxyIds {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { free: Vec::with_capacity(capacity), unused: 0 }
    }

    pub fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.unused = self.unused.wrapping_add(1);
            self.unused.wrapping_sub(1)
        })
    }

    /// Takes back the ids of an episode: the terrain's from the last that was made, and then the bodies'.
    pub fn give_back<F>(&mut self, world: &World<F>) {
        let terrain = world.terrain.blocks.outlines().chain(world.terrain.edges.outlines());
        self.free.extend(terrain.rev().map(|outline| outline.proxy));
        self.free.extend(world.bodies.iter().map(|body| body.proxy));
    }
}
