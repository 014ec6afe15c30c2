//! Steps one block of envs: the forward pass, and the integrators around it.

use crate::algebra::{Quaternion, Vector};
use crate::collision::{Contact, collide};
use crate::description::Description;
use crate::lanes::{Lanes, vectorized};
use crate::rotation::{rate_of_rotation_vector, turn};
use crate::rows::{Rows, add_scaled};
use crate::solver::{Solution, Solver, VectorKernel, apply, array_at};
use crate::state::State;
use crate::trigonometry::Trigonometry;

/// A position, a velocity or an acceleration beyond this has diverged.
const LARGEST: f64 = 1e10;

/// A [`Stepper`] of any model and lane type.
pub trait Engine {
    /// Advances each state by `frames` time steps, or with none only renews what a forward pass leaves.
    fn run(&mut self, states: &mut [&mut State], frames: u32);
}

pub enum Integrator<V> {
    /// Semi-implicit, and implicit in the joints' damping.
    Euler {
        solve_damped: VectorKernel<V>,
    },
    RungeKutta,
}

pub struct Kernels<V> {
    /// Turns the controls into forces.
    pub actuate: fn(memory: &mut [V]),
    /// The forward pass up to the constraints.
    pub smooth: fn(memory: &mut [V]),
    pub integrator: Integrator<V>,
}

/// The engine of a model with `N` dofs. Nothing in it carries over from one block to the next.
pub struct Stepper<V: Lanes, const N: usize, S> {
    description: &'static Description,
    kernels: Kernels<V>,
    solver: S,
    zero: V,
    /// The lanes that hold an env. The others get no rows.
    used: V::Mask,
    memory: Vec<V>,
    trigonometry: Trigonometry,
    contacts: Vec<Contact<V>>,
    /// The index of each contact's first row.
    first_rows: Vec<V>,
    rows: Rows<V, N>,
    solution: Solution<V, N>,
    /// The positions at the start of a time step.
    origin: Vec<V>,
}

impl<V: Lanes, const N: usize, S: Solver<V, N>> Engine for Stepper<V, N, S> {
    fn run(&mut self, states: &mut [&mut State], frames: u32) {
        vectorized!(self.zero, {
            self.load(states);
            (self.kernels.actuate)(&mut self.memory);
            if frames == 0 {
                self.forward();
            } else {
                for _ in 0..frames {
                    self.step();
                }
                self.sum_contact_forces();
            }
            self.store(states, frames > 0);
        });
    }
}

impl<V: Lanes, const N: usize, S: Solver<V, N>> Stepper<V, N, S> {
    pub fn new(description: &'static Description, zero: V, kernels: Kernels<V>, solver: S) -> Self {
        Self {
            description,
            kernels,
            solver,
            zero,
            used: zero.less(zero),
            memory: vec![zero; description.layout.memory_len],
            trigonometry: Trigonometry::new(),
            contacts: Vec::with_capacity(2 * description.pairs.len()),
            first_rows: Vec::with_capacity(2 * description.pairs.len()),
            rows: Rows::new(zero),
            solution: Solution { acceleration: [zero; N], force: [zero; N] },
            origin: vec![zero; description.qpos0.len()],
        }
    }

    /// Spare lanes repeat the last state, so that they hold sound numbers.
    #[inline(always)]
    fn load(&mut self, states: &[&mut State]) {
        let mut is_used = self.zero;
        is_used.lanes_mut()[..states.len()].fill(1.0);
        self.used = is_used.above(0.0);
        (self.trigonometry.is_one_env, self.rows.is_one_env) = (states.len() == 1, states.len() == 1);
        let inputs = &mut self.memory[..self.description.fields.ctrl.end];
        for lane in 0..V::COUNT {
            for (slot, &value) in inputs.iter_mut().zip(&states[lane.min(states.len() - 1)].values) {
                slot.lanes_mut()[lane] = value;
            }
        }
    }

    /// As in MuJoCo, a forward pass alone leaves the contact forces as they were.
    #[inline(always)]
    fn store(&mut self, states: &mut [&mut State], has_stepped: bool) {
        let (fields, len) = (&self.description.fields, self.description.layout.state_len);
        for (slot, &force) in self.memory[fields.qfrc_constraint.clone()].iter_mut().zip(&self.solution.force)
        {
            *slot = force;
        }
        let stored = &self.memory[..if has_stepped { len } else { fields.cfrc_ext.start }];
        for (lane, state) in states.iter_mut().enumerate().take(V::COUNT) {
            for (value, slot) in state.values.iter_mut().zip(stored) {
                *value = slot.lanes()[lane];
            }
            // The kernels fold zeros away, and can leave a -0 where MuJoCo's sums, which start at 0, give 0.
            state.values[fields.ctrl.end..].iter_mut().for_each(|value| *value += 0.0);
            state.rows = self.rows.counts.lanes()[lane] as u32;
        }
    }

    #[inline(always)]
    fn velocities(&self) -> [V; N] {
        *array_at(&self.memory, self.description.fields.qvel.start)
    }

    #[inline(always)]
    fn write(&mut self, start: usize, values: [V; N]) {
        self.memory[start..][..N].copy_from_slice(&values);
    }

    /// Finds the accelerations at the present positions and velocities.
    #[inline(never)]
    fn forward(&mut self) {
        vectorized!(self.zero, {
            let Description { layout, hinges, qpos0, .. } = self.description;
            let (state, half_angles) = self.memory.split_at_mut(layout.half_angles.start);
            let half_angles = half_angles[..2 * hinges.len()].as_chunks_mut().0;
            for ([half_angle, _], &hinge) in half_angles.iter_mut().zip(*hinges) {
                *half_angle = (state[hinge] - qpos0[hinge]) * 0.5;
            }
            self.trigonometry.sin_cos(half_angles);
            (self.kernels.smooth)(&mut self.memory);
            self.solution.acceleration = *array_at(&self.memory, layout.smooth_acceleration.start);
            self.solution.force = [self.zero; N];
            self.find_rows();
            if !self.rows.rows.is_empty() {
                self.solver.solve(self.description, &mut self.memory, &mut self.rows, &mut self.solution);
            }
        });
    }

    #[inline(always)]
    fn find_rows(&mut self) {
        let (Description { fields, layout, limits, pairs, .. }, memory) =
            (self.description, &self.memory[..]);
        let velocities: &[V; N] = array_at(memory, fields.qvel.start);
        self.rows.clear();
        for limit in *limits {
            self.rows.add_limit(limit, self.used, memory[limit.position], velocities[limit.dof]);
        }
        if pairs.is_empty() {
            return;
        }
        self.contacts.clear();
        self.first_rows.clear();
        let [geoms, side_axes] =
            [&layout.geoms, &layout.side_axes].map(|it| memory[it.clone()].as_chunks().0);
        collide(pairs, self.used, geoms, side_axes, &mut self.contacts);
        let motions = memory[layout.motions.clone()].as_chunks().0;
        let centre = Vector::from_slice(&memory[layout.centre_of_mass.clone()]);
        for contact in &mut self.contacts {
            contact.mask = contact.mask & self.used;
            self.first_rows.push(self.rows.counts);
            self.rows.add_contact(contact, motions, centre, velocities);
        }
    }

    /// One time step. An env that has diverged starts again from the model's rest pose, as in MuJoCo.
    #[inline(always)]
    fn step(&mut self) {
        let fields = &self.description.fields;
        let has_diverged = diverged(&self.memory[..fields.qvel.end]);
        if V::any(has_diverged) {
            self.restart(has_diverged);
        }
        self.forward();
        let has_diverged = diverged(&self.solution.acceleration);
        if V::any(has_diverged) {
            self.restart(has_diverged);
            self.forward();
        }
        for (origin, &position) in self.origin.iter_mut().zip(&self.memory) {
            *origin = position;
        }
        match self.kernels.integrator {
            Integrator::Euler { solve_damped } => self.euler(solve_damped),
            Integrator::RungeKutta => self.runge_kutta(),
        }
        self.write(fields.qacc_warmstart.start, self.solution.acceleration);
    }

    #[cold]
    fn restart(&mut self, lanes: V::Mask) {
        for (index, slot) in self.memory[..self.description.fields.ctrl.end].iter_mut().enumerate() {
            slot.set(lanes, self.zero.constant(self.description.qpos0.get(index).copied().unwrap_or(0.0)));
        }
        (self.kernels.actuate)(&mut self.memory);
    }

    #[inline(always)]
    fn euler(&mut self, solve_damped: VectorKernel<V>) {
        let mut force = self.solution.force;
        add_scaled(
            &mut force,
            array_at(&self.memory, self.description.layout.smooth_force.start),
            self.zero + 1.0,
        );
        let acceleration = apply(solve_damped, &mut self.memory, &force);
        let velocities = self.set_velocities(self.velocities(), &acceleration);
        self.set_positions(&velocities);
    }

    #[inline(always)]
    fn runge_kutta(&mut self) {
        /// For each stage, its weight in the result and the share of a time step that leads to the next stage.
        const STAGES: [(f64, Option<f64>); 4] =
            [(1.0 / 6.0, Some(0.5)), (1.0 / 3.0, Some(0.5)), (1.0 / 3.0, Some(1.0)), (1.0 / 6.0, None)];
        let (initial, zero) = (self.velocities(), self.zero);
        let (mut rates, mut mean_rates, mut mean_acceleration) = (initial, [zero; N], [zero; N]);
        for &(weight, share) in &STAGES {
            add_scaled(&mut mean_rates, &rates, zero.constant(weight));
            add_scaled(&mut mean_acceleration, &self.solution.acceleration, zero.constant(weight));
            let Some(share) = share else { break };
            let (mut scaled_rates, mut scaled_acceleration) = (rates, self.solution.acceleration);
            for dof in 0..N {
                (scaled_rates[dof], scaled_acceleration[dof]) =
                    (rates[dof] * share, scaled_acceleration[dof] * share);
            }
            self.set_positions(&scaled_rates);
            rates = self.set_velocities(initial, &scaled_acceleration);
            if N >= 6 && self.description.has_free_joint {
                let turned = Vector::from_slice(&scaled_rates[3..]) * self.description.timestep;
                let rate = rate_of_rotation_vector(turned, Vector::from_slice(&rates[3..]));
                rates[3..6].copy_from_slice(&rate.0);
            }
            self.forward();
        }
        self.set_velocities(initial, &mean_acceleration);
        self.set_positions(&mean_rates);
    }

    /// Sets and returns the velocities that one time step of `acceleration` makes of the `initial` ones.
    #[inline(always)]
    fn set_velocities(&mut self, mut initial: [V; N], acceleration: &[V; N]) -> [V; N] {
        add_scaled(&mut initial, acceleration, self.zero.constant(self.description.timestep));
        self.write(self.description.fields.qvel.start, initial);
        initial
    }

    /// Sets the positions that one time step at these `rates` makes of the origin.
    #[inline(always)]
    fn set_positions(&mut self, rates: &[V; N]) {
        let (time, origin) = (self.description.timestep, &self.origin[..]);
        let (positions, is_free) =
            (&mut self.memory[..origin.len()], N >= 6 && self.description.has_free_joint);
        for (dof, &rate) in rates.iter().enumerate() {
            // A free joint's quaternion has one number more than it has dofs, and is set below.
            let index = dof + usize::from(is_free && dof >= 3);
            positions[index] = origin[index] + rate * time;
        }
        if is_free {
            let orientation = Quaternion(*array_at(origin, 3));
            let turned = turn(orientation, Vector::from_slice(&rates[3..]), time, &mut self.trigonometry);
            positions[3..7].copy_from_slice(&turned.0);
        }
    }

    /// Sums the last pass's contact forces on each body, as torques and forces about the centre of mass.
    #[inline(always)]
    fn sum_contact_forces(&mut self) {
        let Description { fields, layout, .. } = self.description;
        if fields.cfrc_ext.is_empty() {
            return;
        }
        let centre = Vector::from_slice(&self.memory[layout.centre_of_mass.clone()]);
        let bodies = self.memory[fields.cfrc_ext.clone()].as_chunks_mut::<6>().0;
        bodies.fill([self.zero; 6]);
        for (contact, &first_row) in self.contacts.iter().zip(&self.first_rows) {
            let force = self.rows.contact_force(contact, first_row);
            let ([a, b, c], [x, y, z]) = (force.cross(centre - contact.point).0, force.0);
            for (geom, sign) in contact.pair.geoms.iter().zip([-1.0, 1.0]) {
                for (total, part) in bodies[geom.body].iter_mut().zip([a, b, c, x, y, z]) {
                    total.set(contact.mask, *total + part * sign);
                }
            }
        }
        bodies[0] = [self.zero; 6];
    }
}

/// The lanes in which any of `values` is NaN or beyond [`LARGEST`].
#[inline(always)]
fn diverged<V: Lanes>(values: &[V]) -> V::Mask {
    let mut is_sound = values[0].equals(values[0]);
    for value in values {
        is_sound = is_sound & value.abs().below(LARGEST.next_up());
    }
    !is_sound
}
