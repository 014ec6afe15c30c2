//! The sweeps of projected Gauss-Seidel for one env, with Nesterov's momentum between them.

use crate::algebra::{Real, dot, fold, plain_dot};

/// Vectors over the rows are kept in groups of four. The last group holds the rest, padded with zeros.
type Groups = Vec<[f64; 4]>;

#[derive(Default)]
pub struct Relaxation {
    /// How each row answers to each row's force.
    responses: Groups,
    rows: Vec<RowConstants>,
    forces: Groups,
    /// The forces before and after this sweep's momentum.
    previous: Groups,
    extrapolated: Groups,
    /// For how many sweeps the momentum has pointed the right way.
    streak: f64,
    /// How much the cost has fallen in this sweep.
    gain: f64,
}

struct RowConstants {
    /// The residual without any force.
    offset: f64,
    /// The reciprocal of the response to its own force, and the reciprocal of that, which may round to another number.
    reciprocal: f64,
    own_response: f64,
}

/// [`dot`] of padded vectors, without a branch on the length of the rest.
#[inline(always)]
fn padded_dot(a: &[[f64; 4]], b: &[[f64; 4]]) -> f64 {
    let (last, mut sums) = (b.len() - 1, [0.0; 4]);
    for (a, b) in a[..last].iter().zip(b) {
        for place in 0..4 {
            sums[place] += a[place] * b[place];
        }
    }
    fold(sums) + plain_dot(&a[last][..3], &b[last][..3])
}

/// Sets one number by writing its whole group. The next dot product would stall on a narrower store.
#[inline(always)]
fn replace(group: &mut [f64; 4], place: usize, value: f64) {
    const MASKS: [[u64; 4]; 4] = [[!0, 0, 0, 0], [0, !0, 0, 0], [0, 0, !0, 0], [0, 0, 0, !0]];
    let (old, mask) = (*group, MASKS[place]);
    *group = std::array::from_fn(|i| f64::from_bits(old[i].to_bits() & !mask[i] | value.to_bits() & mask[i]));
}

impl Relaxation {
    /// Makes room for `count` rows.
    #[inline(always)]
    pub fn clear(&mut self, count: usize) {
        let groups = count / 4 + 1;
        for vector in [&mut self.forces, &mut self.previous, &mut self.extrapolated] {
            vector.clear();
            vector.resize(groups, [0.0; 4]);
        }
        self.responses.clear();
        self.responses.resize(count * groups, [0.0; 4]);
        self.rows.clear();
        self.streak = 0.0;
    }

    /// Takes the next row, with its `responses` to the rows up to itself and the force of its warm start.
    #[inline(always)]
    pub fn set_row(&mut self, row: usize, responses: impl Iterator<Item = f64>, offset: f64, force: f64) {
        let (matrix, width) = (self.responses.as_flattened_mut(), 4 * self.forces.len());
        for (column, response) in responses.enumerate() {
            (matrix[row * width + column], matrix[column * width + row]) = (response, response);
        }
        let reciprocal = 1.0 / matrix[row * width + row];
        self.rows.push(RowConstants { offset, reciprocal, own_response: 1.0 / reciprocal });
        self.forces.as_flattened_mut()[row] = force;
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    pub fn forces(&self) -> &[f64] {
        &self.forces.as_flattened()[..self.count()]
    }

    /// Drops the warm start if no force at all costs less.
    #[inline(always)]
    pub fn choose_start(&mut self) {
        // The first sweep overwrites these two.
        let (products, offsets) = (self.previous.as_flattened_mut(), self.extrapolated.as_flattened_mut());
        for (row, responses) in self.responses.chunks_exact(self.forces.len()).enumerate() {
            (products[row], offsets[row]) = (padded_dot(responses, &self.forces), self.rows[row].offset);
        }
        let forces = &self.forces.as_flattened()[..self.rows.len()];
        if dot(forces, offsets) + 0.5 * dot(forces, products) > 0.0 {
            self.forces.fill([0.0; 4]);
        }
    }

    #[inline(always)]
    pub fn begin_sweep(&mut self) {
        let momentum = ((self.streak - 1.0) / (self.streak + 2.0)).at_least(0.0);
        for ((forces, previous), ahead) in
            self.forces.iter_mut().zip(&mut self.previous).zip(&mut self.extrapolated)
        {
            *ahead =
                std::array::from_fn(|i| (forces[i] + momentum * (forces[i] - previous[i])).at_least(0.0));
            (*previous, *forces) = (*forces, *ahead);
        }
        self.gain = 0.0;
    }

    /// Relaxes the rows in this order, when there is no other env to take turns with.
    #[inline(always)]
    pub fn sweep_alone(&mut self, order: &[u16]) {
        for &row in order {
            // A row without force nearly always stays so. Branching on that lets the next row start without waiting.
            let row = usize::from(row);
            if self.forces.as_flattened()[row] != 0.0 {
                self.relax(row);
            } else if self.residual(row) < 0.0 {
                std::hint::cold_path();
                self.relax(row);
            }
        }
    }

    #[inline(always)]
    fn residual(&self, row: usize) -> f64 {
        let groups = self.forces.len();
        self.rows[row].offset + padded_dot(&self.responses[row * groups..][..groups], &self.forces)
    }

    #[inline(always)]
    pub fn relax(&mut self, row: usize) {
        let (constants, residual) = (&self.rows[row], self.residual(row));
        let force = self.forces.as_flattened()[row];
        let relaxed = (force - residual * constants.reciprocal).at_least(0.0);
        let change = relaxed - force;
        let cost = 0.5 * change * change * constants.own_response + change * residual;
        if cost > 1e-10 {
            std::hint::cold_path();
        } else {
            replace(&mut self.forces[row / 4], row % 4, relaxed);
            self.gain -= cost;
        }
    }

    /// Returns how much the sweep has lowered the cost.
    #[inline(always)]
    pub fn end_sweep(&mut self) -> f64 {
        let moves =
            self.forces().iter().zip(self.extrapolated.as_flattened()).zip(self.previous.as_flattened());
        let agreement: f64 = moves.map(|((after, ahead), before)| (after - ahead) * (ahead - before)).sum();
        self.streak = agreement.if_less(0.0, 0.0, self.streak + 1.0);
        self.gain
    }
}
