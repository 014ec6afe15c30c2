//! What the two constraint solvers have in common.

use crate::description::Description;
use crate::lanes::Lanes;
use crate::rows::Rows;

/// A kernel that maps one vector over the dofs to another, with the help of the memory.
pub type VectorKernel<V> = fn(memory: &mut [V], input: &[V], output: &mut [V]);

#[inline(always)]
pub fn apply<V: Lanes, const N: usize>(kernel: VectorKernel<V>, memory: &mut [V], input: &[V; N]) -> [V; N] {
    let mut output = [input[0]; N];
    kernel(memory, input, &mut output);
    output
}

/// The `N` numbers from `start` on.
#[inline(always)]
pub fn array_at<V, const N: usize>(memory: &[V], start: usize) -> &[V; N] {
    memory[start..].first_chunk().expect("the layout lies within the memory")
}

/// The result of a forward pass.
pub struct Solution<V, const N: usize> {
    pub acceleration: [V; N],
    /// The constraints' force on each dof.
    pub force: [V; N],
}

pub trait Solver<V: Lanes, const N: usize>: 'static {
    /// `solution` starts as that without constraints. In a model that is one island, this also sets the rows' forces.
    fn solve(
        &mut self,
        description: &Description,
        memory: &mut [V],
        rows: &mut Rows<V, N>,
        solution: &mut Solution<V, N>,
    );
}
