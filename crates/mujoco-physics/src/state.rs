//! The state of one env.

/// All that one env's physics holds between steps.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// The arrays that [`Model::fields`](crate::Model::fields) lays out. Steps leave alone any numbers after them.
    pub values: Box<[f64]>,
    /// The time steps in one call of [`Model::step`](crate::Model::step).
    pub frame_skip: u32,
    /// The constraint rows of the last forward pass. They choose its neighbours in a block, and change no result.
    pub rows: u32,
}
