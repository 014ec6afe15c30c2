//! The mass matrix, which has entries only between a dof and its ancestors, and its factors.

use std::ops::Range;

use crate::algebra::{Real, dot_of_groups};
use crate::model::Model;
use crate::program::Program;
use crate::spatial::{Centred, Inertia};
use crate::symbol::{Symbol, ZERO};

/// A symmetric or lower triangular matrix with the mass matrix's pattern.
#[derive(Clone)]
pub struct TreeMatrix {
    pub diagonal: Vec<Symbol>,
    /// The entries left of the diagonal, with their columns, root first.
    rows: Vec<Vec<(usize, Symbol)>>,
}

impl TreeMatrix {
    /// The mass matrix, from the inertia of the subtree that each dof moves.
    pub fn mass(model: &Model, centred: &Centred) -> Self {
        let composite = model.sum_over_subtrees(centred.inertias.clone(), Inertia::plus);
        let mut matrix = Self { diagonal: Vec::new(), rows: Vec::new() };
        for (dof, &motion) in centred.motions.iter().enumerate() {
            let momentum = composite[model.integer("dof_bodyid", dof)].times(motion);
            matrix.diagonal.push(match model.integer("dof_simplenum", dof) {
                0 => motion.dot(momentum) + model.number("dof_armature", dof),
                _ => Symbol::of(model.number("dof_M0", dof)),
            });
            let entry = |ancestor: usize| (ancestor, centred.motions[ancestor].dot(momentum));
            matrix.rows.push(model.ancestors(dof).into_iter().map(entry).collect());
        }
        matrix
    }

    /// The same matrix for later kernels.
    pub fn kept(&self, program: &mut Program) -> Self {
        let mut kept = self.clone();
        let entries = kept.rows.iter_mut().flatten().map(|(_, entry)| entry);
        entries.chain(&mut kept.diagonal).for_each(|entry| *entry = program.keep(*entry));
        kept
    }

    /// The block of the `dofs` of whole trees.
    pub fn block(&self, dofs: Range<usize>) -> Self {
        let shifted =
            |row: &Vec<(usize, Symbol)>| row.iter().map(|&(column, it)| (column - dofs.start, it)).collect();
        Self {
            diagonal: self.diagonal[dofs.clone()].to_vec(),
            rows: self.rows[dofs.clone()].iter().map(shifted).collect(),
        }
    }

    /// An entry on or left of the diagonal.
    pub fn entry(&self, row: usize, column: usize) -> Symbol {
        let stored = self.rows[row].iter().find(|entry| entry.0 == column);
        if row == column { self.diagonal[row] } else { stored.map_or(ZERO, |entry| entry.1) }
    }

    pub fn times(&self, x: &[Symbol]) -> Vec<Symbol> {
        let mut product: Vec<_> = self.diagonal.iter().zip(x).map(|(&entry, &x)| entry * x).collect();
        for (dof, row) in self.rows.iter().enumerate() {
            for &(ancestor, entry) in row.iter().rev() {
                product[dof] = product[dof] + entry * x[ancestor];
                product[ancestor] = product[ancestor] + entry * x[dof];
            }
        }
        product
    }

    /// Factors the matrix as LᵀDL, which needs no new entries when the leaves go first.
    pub fn factor(mut self) -> Factors {
        for dof in (0..self.rows.len()).rev() {
            let (row, reciprocal) = (self.rows[dof].clone(), self.diagonal[dof].recip());
            for &(ancestor, entry) in row.iter().rev() {
                let multiple = entry * reciprocal;
                for (target, source) in self.rows[ancestor].iter_mut().zip(&row) {
                    target.1 = target.1 - source.1 * multiple;
                }
                self.diagonal[ancestor] = self.diagonal[ancestor] - entry * multiple;
            }
            self.rows[dof].iter_mut().for_each(|(_, entry)| *entry = *entry * reciprocal);
        }
        Factors(self)
    }
}

/// L left of the diagonal, and D on it.
pub struct Factors(pub TreeMatrix);

impl Factors {
    /// L⁻ᵀx.
    pub fn solve_upper(&self, mut x: Vec<Symbol>) -> Vec<Symbol> {
        for (dof, row) in self.0.rows.iter().enumerate().rev() {
            for &(ancestor, entry) in row {
                x[ancestor] = x[ancestor] - entry * x[dof];
            }
        }
        x
    }

    pub fn solve(&self, x: Vec<Symbol>) -> Vec<Symbol> {
        let mut x = self.solve_upper(x);
        for (dof, row) in self.0.rows.iter().enumerate() {
            let (entries, known): (Vec<_>, Vec<_>) =
                row.iter().map(|&(ancestor, entry)| (entry, x[ancestor])).unzip();
            x[dof] = x[dof] * self.0.diagonal[dof].recip() - sparse_dot(&entries, &known);
        }
        x
    }
}

/// MuJoCo's sparse dot product, which adds the products after the last group of four one by one.
fn sparse_dot(a: &[Symbol], b: &[Symbol]) -> Symbol {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks(), b.as_chunks());
    let groups = if a_groups.is_empty() { ZERO } else { dot_of_groups(a_groups, b_groups) };
    a_rest.iter().zip(b_rest).fold(groups, |total, (&a, &b)| total + a * b)
}
