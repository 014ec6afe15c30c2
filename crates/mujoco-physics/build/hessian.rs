//! The kernels with which Newton's method builds, factors, updates and solves its dense Hessian.

use crate::algebra::{Real, TINY, dot};
use crate::mass::TreeMatrix;
use crate::program::{OUTPUT, Program, input, output, slot};
use crate::symbol::{ONE, Place, Symbol, ZERO};

/// The lower triangle of the Hessian, by rows. Its Cholesky factor takes its place.
#[derive(Clone, Copy)]
struct Triangle {
    start: usize,
    size: usize,
}

/// Adds the kernels, with `suffix` after their names, and returns where the Hessian lies in the memory.
///
/// Each of `supports` has a bit for each dof on which the rows of one pair of geoms depend.
pub fn kernels(
    program: &mut Program,
    mass: &TreeMatrix,
    supports: &[u32],
    suffix: usize,
) -> std::ops::Range<usize> {
    let size = mass.diagonal.len();
    let range = program.allocate(size * (size + 1) / 2);
    let triangle = Triangle { start: range.start, size };
    program.kernel(&format!("add_row{suffix}"), &[("jacobian", size), ("weight", 1)], |_| {
        triangle.add_row(&input("jacobian", size), input("weight", 1)[0], supports);
    });
    program.kernel(&format!("factor{suffix}"), &[], |_| triangle.add_mass_and_factor(mass));
    program.kernel(&format!("update{suffix}"), &[("vector", size), ("sign", 1), (OUTPUT, 1)], |_| {
        output(vec![triangle.update(input("vector", size), input("sign", 1)[0])]);
    });
    program.vector_kernel(&format!("solve_hessian{suffix}"), size, |x| triangle.solve(x));
    range
}

impl Triangle {
    fn at(self, row: usize, column: usize) -> Place {
        slot(self.start + row * (row + 1) / 2 + column)
    }

    fn add_row(self, jacobian: &[Symbol], weight: Symbol, supports: &[u32]) {
        for i in 0..self.size {
            for j in (0..=i).filter(|&j| i == j || supports.iter().any(|dofs| dofs >> i & dofs >> j & 1 == 1))
            {
                self.at(i, j).store(self.at(i, j).load() + jacobian[j] * (jacobian[i] * weight));
            }
        }
    }

    fn add_mass_and_factor(self, mass: &TreeMatrix) {
        let mut rows = vec![Vec::new(); self.size];
        for j in 0..self.size {
            let mut reciprocal = ZERO;
            for i in j..self.size {
                let known = if j == 0 { ZERO } else { dot(&rows[i], &rows[j][..j]) };
                let rest = self.at(i, j).load() + mass.entry(i, j) - known;
                let entry = if i == j { rest.at_least(TINY).sqrt() } else { rest * reciprocal };
                if i == j {
                    reciprocal = entry.recip();
                }
                self.at(i, j).store(entry);
                rows[i].push(entry);
            }
        }
    }

    /// Adds `sign` times zzᵀ to the factored matrix, and returns its least squared pivot, or 1 if that is less.
    /// A `z` of zeros changes nothing.
    fn update(self, mut z: Vec<Symbol>, sign: Symbol) -> Symbol {
        let mut least = ONE;
        for k in 0..self.size {
            let old = self.at(k, k).load();
            let square = old * old + sign * z[k] * z[k];
            least = square.if_less(least, square, least);
            self.at(k, k).store(square.sqrt());
            let (c, s) = (square.sqrt() / old, z[k] / old);
            for (i, z) in z.iter_mut().enumerate().skip(k + 1) {
                let entry = (self.at(i, k).load() + sign * s * *z) * c.recip();
                self.at(i, k).store(entry);
                *z = c * *z - s * entry;
            }
        }
        least
    }

    /// Both substitutions treat the aligned blocks of four apart from single terms.
    fn solve(self, mut x: Vec<Symbol>) -> Vec<Symbol> {
        let entry = |row, column| Symbol::Input(self.at(row, column));
        for i in 0..self.size {
            let blocks: Vec<_> = (0..i / 4 * 4).map(|j| entry(i, j)).collect();
            let rest = if blocks.is_empty() { x[i] } else { x[i] - dot(&blocks, &x) };
            x[i] = (blocks.len()..i).fold(rest, |rest, j| rest - entry(i, j) * x[j]) * entry(i, i).recip();
        }
        for i in (0..self.size).rev() {
            let term = |j: usize| entry(j, i) * x[j];
            let (mut rest, mut end) = (x[i], self.size);
            while end > i + 1 {
                let (terms, count) = match end.is_multiple_of(4) && end - 4 > i {
                    true => ((term(end - 1) + term(end - 2)) + (term(end - 3) + term(end - 4)), 4),
                    false => (term(end - 1), 1),
                };
                (rest, end) = (rest - terms, end - count);
            }
            x[i] = rest * entry(i, i).recip();
        }
        x
    }
}
