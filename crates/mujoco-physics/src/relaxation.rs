//! The sweeps of projected Gauss-Seidel for one env, with Nesterov's momentum between them.

use crate::algebra::{Real, dot, fold, plain_dot};
use crate::lanes::Lanes;

/// A relaxation that would raise the cost by more is left out.
const MOST_COST: f64 = 1e-10;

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

impl RowConstants {
    /// The force that leaves no residual, or else 0, and what the change adds to the cost.
    #[inline(always)]
    fn relaxed<R: Real>(&self, force: R, residual: R) -> (R, R) {
        let relaxed = (force - residual * self.reciprocal).at_least(0.0);
        let change = relaxed - force;
        (relaxed, change * 0.5 * change * self.own_response + change * residual)
    }
}

#[inline(always)]
fn in_lanes<V: Lanes>(mut any: V, group: [f64; 4]) -> V {
    any.lanes_mut().copy_from_slice(&group);
    any
}

/// Has the lanes of `source` in another order.
#[inline(always)]
fn moved<V: Lanes>(source: V, [a, b, c, d]: [usize; 4]) -> V {
    let lanes = source.lanes();
    in_lanes(source, [lanes[a], lanes[b], lanes[c], lanes[d]])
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

    /// Takes the next row, with its `responses` to the rows up to itself, which leave out its compliance.
    #[inline(always)]
    pub fn set_row(
        &mut self,
        row: usize,
        responses: impl Iterator<Item = f64>,
        [compliance, offset, force]: [f64; 3],
    ) {
        let (matrix, width) = (self.responses.as_flattened_mut(), 4 * self.forces.len());
        for (column, response) in responses.enumerate() {
            (matrix[row * width + column], matrix[column * width + row]) = (response, response);
        }
        matrix[row * width + row] += compliance;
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
    pub fn sweep_alone<V: Lanes>(&mut self, any: V, order: &[u16]) {
        match (V::COUNT, self.forces.len()) {
            (4, 2) => self.sweep_in_registers::<V, 2>(any, order),
            (4, 3) => self.sweep_in_registers::<V, 3>(any, order),
            (4, 4) => self.sweep_in_registers::<V, 4>(any, order),
            (4, 5) => self.sweep_in_registers::<V, 5>(any, order),
            (4, 6) => self.sweep_in_registers::<V, 6>(any, order),
            (4, 7) => self.sweep_in_registers::<V, 7>(any, order),
            _ => order.iter().for_each(
                #[inline(always)]
                |&row| self.relax(row.into()),
            ),
        }
    }

    /// Each row waits for the force of the one before. So the `G` groups of forces stay in registers of four lanes, and
    /// each number on the way to the next force is worked out in all lanes.
    #[inline(always)]
    fn sweep_in_registers<V: Lanes, const G: usize>(&mut self, any: V, order: &[u16]) {
        let (mut forces, mut indices, mut gain) = ([any; G], [any; G], 0.0);
        for group in 0..G {
            forces[group] = in_lanes(any, self.forces[group]);
            indices[group] = in_lanes(any, [0.0, 1.0, 2.0, 3.0]) + (4 * group) as f64;
        }
        let (matrix, stored) = (self.responses.as_chunks::<G>().0, self.extrapolated.as_flattened());
        for &row in order {
            let (responses, constants) = (&matrix[usize::from(row)], &self.rows[usize::from(row)]);
            let mut sums = in_lanes(any, responses[0]) * forces[0];
            for group in 1..G - 1 {
                sums = sums + in_lanes(any, responses[group]) * forces[group];
            }
            let (halves, rest) =
                (sums + moved(sums, [2, 3, 0, 1]), in_lanes(any, responses[G - 1]) * forces[G - 1]);
            let rest = moved(rest, [0; 4]) + moved(rest, [1; 4]) + moved(rest, [2; 4]);
            let residual = halves + moved(halves, [1, 0, 3, 2]) + rest + constants.offset;
            // A row without force nearly always stays so. Branching on that lets the next row start without waiting.
            let force = stored[usize::from(row)];
            if force == 0.0 && !V::any(residual.below(0.0)) {
                continue;
            }
            let (relaxed, cost) = constants.relaxed(any.constant(force), residual);
            if V::any(cost.above(MOST_COST)) {
                std::hint::cold_path();
                continue;
            }
            for group in 0..G {
                forces[group].set(indices[group].equals(any.constant(row.into())), relaxed);
            }
            gain -= cost.lanes()[0];
        }
        for (stored, group) in self.forces.iter_mut().zip(forces) {
            stored.copy_from_slice(group.lanes());
        }
        self.gain = gain;
    }

    #[inline(always)]
    pub fn relax(&mut self, row: usize) {
        let (constants, groups) = (&self.rows[row], self.forces.len());
        let residual = constants.offset + padded_dot(&self.responses[row * groups..][..groups], &self.forces);
        let (relaxed, cost) = constants.relaxed(self.forces.as_flattened()[row], residual);
        if cost > MOST_COST {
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
        self.streak += 1.0;
        // With a branch, the next sweep need not wait for the sum.
        if agreement < 0.0 {
            std::hint::cold_path();
            self.streak = 0.0;
        }
        self.gain
    }
}
