//! How a user's seed reaches ALE.

use envyard_core::{Array, Generator, Infos, Result, Seed, SeedSequence, Value};

/// The two seeds that ale-py's Gymnasium env derives from one.
#[derive(Clone, Copy)]
pub(crate) struct Seeds {
    /// For random frame skips and no-ops.
    numpy: u32,
    /// For sticky actions.
    pub emulator: u32,
}

impl Seeds {
    pub fn derive(seed: &Seed) -> Self {
        let [numpy, emulator] = SeedSequence::new(seed).generate_state();
        Self { numpy, emulator }
    }

    pub fn generator(self) -> Generator {
        Generator::new(u64::from(self.numpy))
    }

    /// Sets `info["seeds"]`.
    pub fn report(self, infos: &mut Infos, env: usize) -> Result<()> {
        let scalar = |seed: u32| Array::new(&[], &[seed]).map(|array| Value::Scalar(array.into()));
        infos.set_value(env, "seeds", Value::Tuple(vec![scalar(self.numpy)?, scalar(self.emulator)?]));
        Ok(())
    }
}
