//! Solves a model of several trees, one island after another.
//!
//! The number of an island's dofs decides how its sums round, so each has a solver of its own width.

use crate::description::Description;
use crate::lanes::{Lanes, vectorized};
use crate::newton::{Newton, starting_point};
use crate::rows::Rows;
use crate::solver::{Solution, Solver, VectorKernel};

pub struct Islands<V: Lanes, const N: usize> {
    pub times_mass: VectorKernel<V>,
    /// The largest comes first, and takes the rows of those inside it in the lanes in which it has rows of its own.
    pub parts: Vec<Box<dyn AnyPart<V, N>>>,
}

impl<V: Lanes, const N: usize> Solver<V, N> for Islands<V, N> {
    #[inline(never)]
    fn solve(
        &mut self,
        description: &Description,
        memory: &mut [V],
        rows: &mut Rows<V, N>,
        solution: &mut Solution<V, N>,
    ) {
        vectorized!(memory[0], {
            let start = starting_point(description, self.times_mass, memory, rows);
            for (index, part) in self.parts.iter_mut().enumerate() {
                let mut lanes = rows.counts.below(0.0);
                for row in &rows.rows {
                    lanes = lanes | row.is_of(index);
                }
                if V::any(lanes) {
                    part.solve(description, memory, (rows, lanes), &start, solution);
                }
            }
        });
    }
}

/// A [`Part`] of any width.
pub trait AnyPart<V: Lanes, const N: usize> {
    /// Takes its own out of the model's rows in some lanes, and solves them.
    fn solve(
        &mut self,
        description: &Description,
        memory: &mut [V],
        source: (&mut Rows<V, N>, V::Mask),
        start: &[V; N],
        solution: &mut Solution<V, N>,
    );
}

/// The solver of an island of `M` dofs.
pub struct Part<V: Lanes, const M: usize> {
    newton: Newton<V>,
    rows: Rows<V, M>,
}

impl<V: Lanes, const M: usize> Part<V, M> {
    pub fn boxed<const N: usize>(zero: V, newton: Newton<V>) -> Box<dyn AnyPart<V, N>> {
        Box::new(Self { newton, rows: Rows::new(zero) })
    }
}

impl<V: Lanes, const M: usize, const N: usize> AnyPart<V, N> for Part<V, M> {
    fn solve(
        &mut self,
        description: &Description,
        memory: &mut [V],
        (source, lanes): (&mut Rows<V, N>, V::Mask),
        start: &[V; N],
        solution: &mut Solution<V, N>,
    ) {
        vectorized!(memory[0], {
            let dofs = &description.islands[self.newton.island].dofs;
            self.rows.clear();
            for row in &mut source.rows {
                let mut is_inside = row.is_of(self.newton.island);
                for (index, other) in description.islands.iter().enumerate().skip(self.newton.island + 1) {
                    if dofs.contains(&other.dofs.start) {
                        is_inside = is_inside | row.is_of(index);
                    }
                }
                if V::any(is_inside & lanes) {
                    self.rows.append(is_inside & lanes, &[row.narrowed(dofs.start)]);
                    row.island = row.island.only(!(is_inside & lanes));
                }
            }
            self.newton.solve_island(description, memory, &mut self.rows, start, solution);
        });
    }
}
