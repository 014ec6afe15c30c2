//! Newton's method on the accelerations, in all lanes at once. A lane that has converged stays as it is.

use std::ops::Range;

use crate::algebra::{TINY, dot};
use crate::description::Description;
use crate::lanes::{Lanes, vectorized};
use crate::line::{Line, Term};
use crate::line_search::search;
use crate::rows::{Rows, add_scaled};
use crate::solver::{Solution, Solver, VectorKernel, apply, array_at};

/// Adds or removes a row in the factors.
type UpdateKernel<V> = fn(memory: &mut [V], scaled_jacobian: &[V], sign: &[V], least_pivot: &mut [V]);

pub struct NewtonKernels<V> {
    pub times_mass: VectorKernel<V>,
    pub solve_mass: VectorKernel<V>,
    /// Adds an active row's part to the Hessian.
    pub add_row: fn(memory: &mut [V], jacobian: &[V], weight: &[V]),
    /// Adds the mass matrix to the Hessian, and factors it.
    pub factor: fn(memory: &mut [V]),
    pub update: UpdateKernel<V>,
    pub solve_hessian: VectorKernel<V>,
}

pub struct Newton<V: Lanes> {
    pub island: usize,
    kernels: NewtonKernels<V>,
    /// For each row, its term in the cost and the lanes in which the Hessian holds it.
    terms: Vec<Term<V>>,
    in_hessian: Vec<V::Mask>,
    line: Line<V>,
    single_line: Line<f64>,
    saved_hessian: Vec<V>,
}

/// The problem of one island.
struct Problem<'a, V, const N: usize> {
    description: &'a Description,
    memory: &'a mut [V],
    rows: &'a mut Rows<V, N>,
    hessian: Range<usize>,
    /// Makes costs and gradients independent of the model's mass.
    scale: V,
    smooth_force: [V; N],
    acceleration: [V; N],
    /// The mass matrix times the acceleration.
    inertial_force: [V; N],
    constraint_force: [V; N],
    gradient: [V; N],
}

impl<V: Lanes, const N: usize> Problem<'_, V, N> {
    /// Renews the forces and the gradient. Returns the lanes in which the gradient is negligible.
    #[inline(always)]
    fn take_residuals(&mut self, terms: &[Term<V>]) -> V::Mask {
        for (row, term) in self.rows.rows.iter_mut().zip(terms) {
            row.force = (-row.weight * term.residual).only(term.residual.below(0.0));
        }
        self.constraint_force = self.rows.joint_forces();
        for dof in 0..N {
            self.gradient[dof] =
                self.inertial_force[dof] - self.smooth_force[dof] - self.constraint_force[dof];
        }
        self.is_negligible(dot(&self.gradient, &self.gradient).sqrt())
    }

    #[inline(always)]
    fn is_negligible(&self, amount: V) -> V::Mask {
        (self.scale * amount).below(self.description.stopping.tolerance)
    }

    /// Solves for the gradient. Also returns the lanes in which a full step that way promises a negligible gain.
    #[inline(always)]
    fn precondition(&mut self, solve: VectorKernel<V>) -> ([V; N], V::Mask) {
        let uphill = apply(solve, self.memory, &self.gradient);
        (uphill, self.is_negligible(dot(&self.gradient, &uphill) * 0.5))
    }
}

/// The warm start, unless the acceleration without constraints costs less.
#[inline(always)]
pub fn starting_point<V: Lanes, const N: usize>(
    description: &Description,
    times_mass: VectorKernel<V>,
    memory: &mut [V],
    rows: &Rows<V, N>,
) -> [V; N] {
    let mut warm: [V; N] = *array_at(memory, description.fields.qacc_warmstart.start);
    let smooth: [V; N] = *array_at(memory, description.layout.smooth_acceleration.start);
    let mut costs = [warm[0].constant(0.0); 2];
    for row in &rows.rows {
        for (cost, acceleration) in costs.iter_mut().zip([&warm, &smooth]) {
            let residual = row.residual(acceleration);
            *cost = *cost + (row.weight * 0.5 * residual * residual).only(residual.below(0.0));
        }
    }
    let mut difference = warm;
    for dof in 0..N {
        difference[dof] = warm[dof] - smooth[dof];
    }
    let inertial_cost = dot(&difference, &apply(times_mass, memory, &difference)) * 0.5;
    let is_cold = costs[1].less(costs[0] + inertial_cost);
    for dof in 0..N {
        warm[dof].set(is_cold, smooth[dof]);
    }
    warm
}

/// For a model that is one island.
impl<V: Lanes, const N: usize> Solver<V, N> for Newton<V> {
    #[inline(never)]
    fn solve(
        &mut self,
        description: &Description,
        memory: &mut [V],
        rows: &mut Rows<V, N>,
        solution: &mut Solution<V, N>,
    ) {
        vectorized!(memory[0], {
            let start = starting_point(description, self.kernels.times_mass, memory, rows);
            self.solve_island(description, memory, rows, &start, solution);
        });
    }
}

impl<V: Lanes> Newton<V> {
    pub fn new(zero: V, island: usize, kernels: NewtonKernels<V>) -> Self {
        Self {
            island,
            kernels,
            terms: Vec::with_capacity(64),
            in_hessian: Vec::with_capacity(64),
            line: Line::new(zero),
            single_line: Line::new(0.0),
            saved_hessian: Vec::new(),
        }
    }

    /// Sets the island's `M` dofs of the `solution`, in the lanes that have `rows`.
    #[inline(always)]
    pub fn solve_island<const M: usize, const N: usize>(
        &mut self,
        description: &Description,
        memory: &mut [V],
        rows: &mut Rows<V, M>,
        start: &[V; N],
        solution: &mut Solution<V, N>,
    ) {
        let (layout, island) = (&description.layout, &description.islands[self.island]);
        let (first, constrained) = (if M == N { 0 } else { island.dofs.start }, rows.counts.above(0.0));
        let start = *array_at(start, first);
        let mut problem = Problem {
            description,
            hessian: island.hessian.clone(),
            scale: memory[layout.traces.start + self.island].recip(),
            smooth_force: *array_at(memory, layout.smooth_force.start + first),
            acceleration: start,
            inertial_force: apply(self.kernels.times_mass, memory, &start),
            constraint_force: start,
            gradient: start,
            memory,
            rows,
        };
        self.minimise(&mut problem, constrained);
        for dof in 0..M {
            solution.acceleration[first + dof].set(constrained, problem.acceleration[dof]);
            solution.force[first + dof].set(constrained, problem.constraint_force[dof]);
        }
    }

    #[inline(always)]
    fn minimise<const N: usize>(&mut self, problem: &mut Problem<V, N>, mut running: V::Mask) {
        self.terms.clear();
        for row in &problem.rows.rows {
            let residual = row.residual(&problem.acceleration);
            self.terms.push(Term { residual, rate: residual, weight: row.weight });
        }
        let is_level = problem.take_residuals(&self.terms);
        if V::any(running & is_level) {
            running = running & !(is_level & problem.precondition(self.kernels.solve_mass).1);
        }
        for iteration in 0..problem.description.stopping.iterations {
            if !V::any(running) {
                return;
            }
            if iteration == 0 {
                self.build_hessian(problem);
            } else {
                self.update_hessian(problem, running);
            }
            let (mut direction, is_close) = problem.precondition(self.kernels.solve_hessian);
            running = running & !if iteration == 0 { is_close & is_level } else { is_close };
            if !V::any(running) {
                return;
            }
            for entry in &mut direction {
                *entry = (-*entry).only(running);
            }
            let inertial_rate = apply(self.kernels.times_mass, problem.memory, &direction);
            let (step, gain) = self.search(problem, &direction, &inertial_rate, running);
            running = running & !step.equals(step.constant(0.0));
            add_scaled(&mut problem.acceleration, &direction, step);
            add_scaled(&mut problem.inertial_force, &inertial_rate, step);
            for term in &mut self.terms {
                term.residual = term.residual + term.rate * step;
            }
            let has_stalled = gain.above(0.0) & problem.is_negligible(gain);
            running = running & !(problem.take_residuals(&self.terms) | has_stalled);
        }
    }

    /// The best step along `direction`, and how much it lowers the cost. Lanes that are not `running` get 0.
    #[inline(always)]
    fn search<const N: usize>(
        &mut self,
        problem: &Problem<V, N>,
        direction: &[V; N],
        inertial_rate: &[V; N],
        running: V::Mask,
    ) -> (V, V) {
        for (term, row) in self.terms.iter_mut().zip(&problem.rows.rows) {
            term.rate = dot(&row.jacobian, direction);
        }
        self.line.linear = dot(direction, &problem.inertial_force) - dot(&problem.smooth_force, direction);
        self.line.quadratic = dot(direction, inertial_rate) * 0.5;
        self.line.set_terms(&self.terms, problem.rows.counts);

        let (stopping, length) = (problem.description.stopping, dot(direction, direction).sqrt());
        let tolerance = length * (stopping.tolerance * stopping.line_tolerance) / problem.scale;
        let running = running & !length.below(TINY);
        let (step, cost) =
            search(&self.line, &mut self.single_line, running, tolerance, stopping.line_evaluations);
        (step, -cost)
    }

    #[inline(always)]
    fn build_hessian<const N: usize>(&mut self, problem: &mut Problem<V, N>) {
        problem.memory[problem.hessian.clone()].fill(problem.scale.constant(0.0));
        self.in_hessian.clear();
        for (row, term) in problem.rows.rows.iter().zip(&self.terms) {
            let is_active = term.residual.below(0.0);
            self.in_hessian.push(is_active);
            if V::any(is_active) {
                (self.kernels.add_row)(problem.memory, &row.jacobian, &[row.weight.only(is_active)]);
            }
        }
        (self.kernels.factor)(problem.memory);
    }

    /// Updates the factors for each row that has changed its state. Each round takes the next such row of each lane.
    #[inline(always)]
    fn update_hessian<const N: usize>(&mut self, problem: &mut Problem<V, N>, running: V::Mask) {
        let (zero, one) = (problem.scale.constant(0.0), problem.scale.constant(1.0));
        let mut is_inaccurate = one.less(zero);
        loop {
            let (mut scaled, mut sign, mut waiting) = ([zero; N], one, running);
            for ((row, term), in_hessian) in
                problem.rows.rows.iter().zip(&self.terms).zip(&mut self.in_hessian)
            {
                let changed = (term.residual.below(0.0) ^ *in_hessian) & waiting;
                if V::any(changed) {
                    add_scaled(&mut scaled, &row.jacobian, row.weight.sqrt().only(changed));
                    sign.set(changed & *in_hessian, -one);
                    (*in_hessian, waiting) = (*in_hessian ^ changed, waiting ^ changed);
                }
            }
            if !V::any(running ^ waiting) {
                break;
            }
            let mut least_pivot = [one];
            (self.kernels.update)(problem.memory, &scaled, &[sign], &mut least_pivot);
            is_inaccurate = is_inaccurate | least_pivot[0].below(TINY);
        }
        if V::any(is_inaccurate) {
            self.rebuild_hessian(problem, is_inaccurate);
        }
    }

    /// Builds the Hessian anew in some lanes only, since the factors of the others would change in their last bits.
    #[cold]
    fn rebuild_hessian<const N: usize>(&mut self, problem: &mut Problem<V, N>, lanes: V::Mask) {
        let hessian = problem.hessian.clone();
        self.saved_hessian.clear();
        self.saved_hessian.extend_from_slice(&problem.memory[hessian.clone()]);
        self.build_hessian(problem);
        for (entry, &saved) in problem.memory[hessian].iter_mut().zip(&self.saved_hessian) {
            entry.set(!lanes, saved);
        }
    }
}
