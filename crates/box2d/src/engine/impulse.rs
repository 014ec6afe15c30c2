//! What a contact carries from one step to the next.

use serde::{Deserialize, Serialize};

use super::lanes::{Lanes, Lanewise, lanewise};

/// What one point of a contact has given its body during a step.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ContactImpulse<T = f32> {
    pub normal: T,
    pub friction: T,
}

lanewise!(ContactImpulse { normal, friction });

impl ContactImpulse {
    /// Without negative zeros. They change no result, but lanes make other ones, and they would show in a snapshot.
    #[inline(always)]
    pub fn with_plain_zeros(self) -> Self {
        Self { normal: self.normal + 0.0, friction: self.friction + 0.0 }
    }
}
