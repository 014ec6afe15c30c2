//! Random numbers with the same bits as NumPy's.

mod generator;
mod normal;
mod seed;

pub use generator::Generator;
pub use seed::{Seed, SeedSequence};
