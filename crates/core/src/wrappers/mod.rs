//! Rules that every backend shares. Each is a [`Sim`](crate::Sim) around another, below autoreset.

mod detour;
mod guard;
mod life_loss;
mod opening_moves;
mod restarts;
mod statistics;
mod time_limit;

pub use guard::{Guard, catch_panic};
pub use life_loss::LifeLoss;
pub use opening_moves::OpeningMoves;
pub use restarts::Restarts;
pub use statistics::EpisodeStatistics;
pub use time_limit::TimeLimit;

/// Writes the named methods of `Sim` for a wrapper that leaves them to its field `inner`.
///
/// `size` is `num_envs` and `inner`, and `shape` adds `spec`. `start` is `start` and `remote`, and is right
/// only for a wrapper whose first inner advance has the orders that it was given.
#[macro_export]
macro_rules! forward_to_inner {
    ($($group:ident),+) => { $($crate::forward_to_inner!(@$group);)+ };
    (@shape) => {
        fn spec(&self) -> &$crate::Spec {
            self.inner.spec()
        }

        $crate::forward_to_inner!(@size);
    };
    (@size) => {
        fn num_envs(&self) -> usize {
            self.inner.num_envs()
        }

        fn inner(&mut self) -> Option<&mut dyn $crate::Sim> {
            Some(&mut *self.inner)
        }
    };
    (@observe) => {
        fn observe(&mut self, which: Option<&[bool]>, out: &mut $crate::RowsMut) -> $crate::Result<()> {
            self.inner.observe(which, out)
        }
    };
    (@start) => {
        fn start(&mut self, orders: &$crate::Orders) -> $crate::Result<()> {
            self.inner.start(orders)
        }

        fn remote(&mut self) -> Option<&mut dyn $crate::Remote> {
            self.inner.remote()
        }
    };
}
