//! Projected Gauss-Seidel on the rows' forces.
//!
//! Each env visits its rows in an order of its own, so the problem is set up in lanes and then taken apart. A row's
//! relaxation waits for the one before it, so the envs take turns, which lets the CPU overlap theirs.

use crate::description::{Description, Stopping};
use crate::lanes::{Lanes, SetBits, vectorized};
use crate::relaxation::Relaxation;
use crate::rows::{Row, Rows};
use crate::solver::{Solution, Solver, VectorKernel, apply, array_at};

pub struct PgsKernels<V> {
    pub solve_mass: VectorKernel<V>,
    /// Prepares for `solve_half`.
    pub invert_pivots: fn(memory: &mut [V]),
    /// Maps rows so that their dot products are those through the inverse of the mass matrix.
    pub solve_half: VectorKernel<V>,
}

pub struct Pgs<V, const N: usize> {
    kernels: PgsKernels<V>,
    half_solved: Vec<[V; N]>,
    /// How one row answers to the force of each row up to itself.
    responses: Vec<V>,
    /// One for each lane.
    envs: Vec<Relaxation>,
    /// For each number of rows, their order in one sweep after another.
    orders: Vec<Vec<u16>>,
}

impl<V: Lanes, const N: usize> Pgs<V, N> {
    pub fn new(kernels: PgsKernels<V>) -> Self {
        let envs = (0..V::COUNT).map(|_| Relaxation::default()).collect();
        Self { kernels, half_solved: Vec::new(), responses: Vec::new(), envs, orders: Vec::new() }
    }

    #[inline(always)]
    fn set_up(&mut self, memory: &mut [V], rows: &Rows<V, N>, smooth: &[V; N], warm: &[V; N]) {
        for (env, &count) in self.envs.iter_mut().zip(rows.counts.lanes()) {
            env.clear(count as usize);
        }
        self.half_solved.clear();
        (self.kernels.invert_pivots)(memory);
        if V::COUNT > 1 && rows.is_one_env {
            return self.set_up_alone(memory, &rows.rows, smooth, warm);
        }
        for (index, row) in rows.rows.iter().enumerate() {
            let solved = apply(self.kernels.solve_half, memory, &row.jacobian);
            self.half_solved.push(solved);
            self.find_responses(&solved);
            let start = start_of(row, smooth, warm);
            for lane in V::true_lanes(rows.counts.above(index as f64)) {
                let responses = self.responses[..=index].iter().map(|response| response.lanes()[lane]);
                self.envs[lane].set_row(index, responses, start.map(|it| it.lanes()[lane]));
            }
        }
    }

    /// A lone env has the lanes to itself, and fills them with one row after another.
    #[inline(always)]
    fn set_up_alone(&mut self, memory: &mut [V], rows: &[Row<V, N>], smooth: &[V; N], warm: &[V; N]) {
        for (first, group) in (0..).step_by(V::COUNT).zip(rows.chunks(V::COUNT)) {
            let packed = Row::of_first_lanes(group);
            let solved = apply(self.kernels.solve_half, memory, &packed.jacobian);
            self.half_solved.push(solved);
            let start = start_of(&packed, smooth, warm);
            for lane in 0..group.len() {
                let mut row = solved;
                for entry in &mut row {
                    *entry = entry.constant(entry.lanes()[lane]);
                }
                self.find_responses(&row);
                let responses =
                    (0..=first + lane).map(|row| self.responses[row / V::COUNT].lanes()[row % V::COUNT]);
                self.envs[0].set_row(first + lane, responses, start.map(|it| it.lanes()[lane]));
            }
        }
    }

    #[inline(always)]
    fn find_responses(&mut self, half_solved: &[V; N]) {
        self.responses.clear();
        for earlier in self.half_solved.chunks(4) {
            self.responses.extend_from_slice(&four_dots(half_solved, earlier));
        }
    }

    /// `running` has a bit for each lane that has rows.
    #[inline(always)]
    fn sweep_until_converged(&mut self, mut running: u32, most_rows: usize, scales: V, stopping: Stopping) {
        while self.orders.len() <= most_rows {
            self.orders.push(shuffled_orders(self.orders.len(), stopping.iterations));
        }
        for lane in SetBits(running) {
            self.envs[lane].choose_start();
        }
        for sweep in 0..stopping.iterations {
            let (mut orders, mut longest) = ([&[][..]; 8], 0);
            for lane in SetBits(running) {
                let count = self.envs[lane].count();
                (orders[lane], longest) = (&self.orders[count][sweep * count..][..count], longest.max(count));
                self.envs[lane].begin_sweep();
            }
            if running.is_power_of_two() {
                let lane = running.trailing_zeros() as usize;
                self.envs[lane].sweep_alone(scales, orders[lane]);
            } else {
                for turn in 0..longest {
                    for (env, order) in self.envs[..V::COUNT].iter_mut().zip(&orders) {
                        if let Some(&row) = order.get(turn) {
                            env.relax(row.into());
                        }
                    }
                }
            }
            for lane in SetBits(running) {
                if scales.lanes()[lane] * self.envs[lane].end_sweep() < stopping.tolerance {
                    running ^= 1 << lane;
                }
            }
            if running == 0 {
                break;
            }
        }
    }
}

impl<V: Lanes, const N: usize> Solver<V, N> for Pgs<V, N> {
    #[inline(never)]
    fn solve(
        &mut self,
        description: &Description,
        memory: &mut [V],
        rows: &mut Rows<V, N>,
        solution: &mut Solution<V, N>,
    ) {
        vectorized!(memory[0], {
            let warm = *array_at(memory, description.fields.qacc_warmstart.start);
            let (constrained, scales) =
                (rows.counts.above(0.0), memory[description.layout.traces.start].recip());
            self.set_up(memory, rows, &solution.acceleration, &warm);
            self.sweep_until_converged(V::bits(constrained), rows.rows.len(), scales, description.stopping);
            for (lane, env) in self.envs[..V::COUNT].iter().enumerate() {
                for (row, &force) in rows.rows.iter_mut().zip(env.forces()) {
                    row.force.lanes_mut()[lane] = force;
                }
            }
            solution.force = rows.joint_forces();
            let added = apply(self.kernels.solve_mass, memory, &solution.force);
            for (acceleration, added) in solution.acceleration.iter_mut().zip(added) {
                acceleration.set(constrained, added + *acceleration);
                // The spare lanes must go on repeating the env, for the sake of their factors.
                if rows.is_one_env {
                    *acceleration = added.constant(acceleration.lanes()[0]);
                }
            }
        });
    }
}

/// A row's compliance, its residual without any force, and its force at the warm start.
#[inline(always)]
fn start_of<V: Lanes, const N: usize>(row: &Row<V, N>, smooth: &[V; N], warm: &[V; N]) -> [V; 3] {
    let residual = row.residual(warm);
    [row.compliance, row.residual(smooth), (-row.weight * residual).only(residual.below(0.0))]
}

/// The dot products of `row` with up to four `others`, each summed from left to right. Side by side, their additions
/// overlap. The last of the others fills the spare places.
#[inline(always)]
fn four_dots<V: Lanes, const N: usize>(row: &[V; N], others: &[[V; N]]) -> [V; 4] {
    let last = others.len() - 1;
    let others = [&others[0], &others[last.min(1)], &others[last.min(2)], &others[last]];
    let mut sums = [row[0].constant(0.0); 4];
    for dof in 0..N {
        for (sum, other) in sums.iter_mut().zip(others) {
            *sum = *sum + row[dof] * other[dof];
        }
    }
    sums
}

/// Each sweep shuffles the order of the one before. The generator is PCG32, from the same state in every solve.
fn shuffled_orders(count: usize, sweeps: usize) -> Vec<u16> {
    let mut state = 1u64;
    let mut draw = || {
        let bits = ((((state >> 18) ^ state) >> 27) as u32).rotate_right((state >> 59) as u32);
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        bits as usize
    };
    let (mut order, mut orders): (Vec<_>, _) = ((0..count as u16).collect(), Vec::new());
    for _ in 0..sweeps {
        (1..count).rev().for_each(|last| order.swap(last, draw() % (last + 1)));
        orders.extend(&order);
    }
    orders
}
