//! The Mersenne Twister, in a form that can be saved.

use rand_mt::Mt;
use serde::{Deserialize, Serialize};

const BLOCK: usize = 624;

/// MT19937 with the standard seeding. `rand_mt` hides its state, but a block of 624 outputs determines it, so that
/// block is what is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Twister {
    outputs: Vec<u32>,
    used: usize,
}

impl Twister {
    /// Seeds a generator from one integer.
    pub fn new(seed: u32) -> Self {
        let mut generator = Mt::new(seed);
        Self { outputs: (0..BLOCK).map(|_| generator.next_u32()).collect(), used: 0 }
    }

    /// The next output.
    pub fn draw(&mut self) -> u32 {
        if self.used >= self.outputs.len() {
            // Only a forged snapshot holds a block of another length.
            self.outputs.resize(BLOCK, 1);
            let mut generator = Mt::try_from(&self.outputs[..]).expect("the block is whole");
            self.outputs.fill_with(|| generator.next_u32());
            self.used = 0;
        }
        self.used += 1;
        self.outputs[self.used - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_thousandth_output_is_the_one_in_the_cpp_standard() {
        let mut generator = Twister::new(5489);
        assert_eq!((0..10_000).map(|_| generator.draw()).last(), Some(4_123_659_995));
    }
}
