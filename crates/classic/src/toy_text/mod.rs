//! Toy text: small envs with discrete states.

pub mod blackjack;
pub mod cliff_walking;
mod frozen_lake;
pub mod taxi;
pub mod text;

use envyard_core::Generator;

pub use blackjack::Blackjack;
pub use cliff_walking::CliffWalking;
pub use frozen_lake::FrozenLake;
pub use taxi::Taxi;

/// Draws an index as the reference does: the first whose running sum passes one draw, else 0.
/// The draw is made even where there is no choice.
#[inline]
fn categorical(rng: &mut Generator, probabilities: impl IntoIterator<Item = f64>) -> usize {
    let (draw, mut total) = (rng.random(), 0.0);
    let passes = |probability| {
        total += probability;
        total > draw
    };
    probabilities.into_iter().position(passes).unwrap_or(0)
}

/// The direction in which a walker goes, of four in a circle, and the probability of that.
/// `slip` has the probabilities of the direction before the wanted one, of that, and of the one after.
#[inline]
fn walk(rng: &mut Generator, wanted: usize, slip: Option<[f64; 3]>) -> (usize, f64) {
    match slip {
        Some(probabilities) => {
            let drawn = categorical(rng, probabilities);
            ((wanted + 3 + drawn) % 4, probabilities[drawn])
        }
        None => (wanted + categorical(rng, [1.0]), 1.0),
    }
}

/// The neighbouring cell in a grid of `size` rows and columns, or the same one at an edge.
#[inline]
fn neighbour(cell: [u32; 2], offset: [i32; 2], size: [u32; 2]) -> [u32; 2] {
    [0, 1].map(|axis| cell[axis].saturating_add_signed(offset[axis]).min(size[axis] - 1))
}
