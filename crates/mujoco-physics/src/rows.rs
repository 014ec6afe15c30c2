//! Turns limits and contacts into the rows of the constraint problem.
//!
//! A row's place decides how sums round, so each lane keeps its own rows together from the first on. Lanes with fewer
//! rows are padded with rows of zeros, which change no sum.

use crate::algebra::{TINY, Vector, dot};
use crate::collision::Contact;
use crate::description::{Limit, Softness};
use crate::lanes::{Lanes, SetBits};
use crate::solver::array_at;

/// One inequality on the `N` accelerations: `jacobian · a` should not fall below `target`.
#[derive(Clone, Copy)]
pub struct Row<V, const N: usize> {
    pub jacobian: [V; N],
    pub target: V,
    /// How far it may fall short for a unit of force, and the reciprocal of that.
    pub compliance: V,
    pub weight: V,
    /// The smallest that it fits in, counted from 1. Padding has 0, and so has a row that an island has taken.
    pub island: V,
    /// The solver's result.
    pub force: V,
}

impl<V: Lanes, const N: usize> Row<V, N> {
    #[inline(always)]
    fn set(&mut self, mask: V::Mask, new: &Self) {
        for dof in 0..N {
            self.jacobian[dof].set(mask, new.jacobian[dof]);
        }
        self.target.set(mask, new.target);
        self.compliance.set(mask, new.compliance);
        self.weight.set(mask, new.weight);
        self.island.set(mask, new.island);
    }

    #[inline(always)]
    pub fn is_of(&self, island: usize) -> V::Mask {
        self.island.equals(self.island.constant(island as f64 + 1.0))
    }

    /// The same row over the `M` dofs from `first` on.
    #[inline(always)]
    pub fn narrowed<const M: usize>(&self, first: usize) -> Row<V, M> {
        let Self { target, compliance, weight, island, force, .. } = *self;
        Row { jacobian: *array_at(&self.jacobian, first), target, compliance, weight, island, force }
    }

    /// Has the first lane of each of `rows` in a lane of its own.
    #[inline(always)]
    pub fn of_first_lanes(rows: &[Self]) -> Self {
        let (mut packed, mut indices) = (rows[0], rows[0].target);
        indices.lanes_mut().iter_mut().enumerate().for_each(|(lane, index)| *index = lane as f64);
        for (lane, row) in rows.iter().enumerate().skip(1) {
            let mut spread = *row;
            for number in spread.jacobian.iter_mut().chain([
                &mut spread.target,
                &mut spread.compliance,
                &mut spread.weight,
            ]) {
                *number = number.constant(number.lanes()[0]);
            }
            packed.set(indices.equals(indices.constant(lane as f64)), &spread);
        }
        packed
    }

    /// Negative if `acceleration` violates the row.
    #[inline(always)]
    pub fn residual(&self, acceleration: &[V; N]) -> V {
        dot(&self.jacobian, acceleration) - self.target
    }
}

/// How a limit or a contact answers to its depth.
#[derive(Clone, Copy)]
struct Spring<V> {
    /// The acceleration that the depth asks for, negated.
    pull: V,
    damping: f64,
    compliance: V,
    weight: V,
}

impl<V: Lanes> Spring<V> {
    /// `gap` is the distance less the margin. The edges of a friction pyramid have their compliance scaled.
    #[inline(always)]
    fn new(softness: &Softness, gap: V, inverse_mass: f64, scale: f64) -> Self {
        let &Softness { near, far, width, stiffness, damping } = softness;
        let (depth, one) = ((gap / width).abs(), gap.constant(1.0));
        let rest = one - depth;
        let share = V::select(depth.above(0.5), one - rest * rest * 2.0, depth * depth * 2.0);
        let impedance = V::select(depth.below(1.0), share * (far - near) + near, gap.constant(far));
        let compliance = ((one - impedance) * inverse_mass / impedance).at_least(TINY) * scale;
        Self { pull: impedance * stiffness * gap, damping, compliance, weight: compliance.recip() }
    }

    /// `speed` is the Jacobian times the velocities.
    #[inline(always)]
    fn row<const N: usize>(self, jacobian: [V; N], speed: V, island: usize) -> Row<V, N> {
        let Self { pull, damping, compliance, weight } = self;
        let (island, force) = (pull.constant(island as f64 + 1.0), pull.constant(0.0));
        Row { jacobian, target: speed * -damping - pull, compliance, weight, island, force }
    }
}

/// The rows of a model, or of one island.
pub struct Rows<V, const N: usize> {
    pub rows: Vec<Row<V, N>>,
    /// How many of them each lane has.
    pub counts: V,
    /// Whether the block has only one env, which the other lanes repeat without rows.
    pub is_one_env: bool,
}

impl<V: Lanes, const N: usize> Rows<V, N> {
    pub fn new(zero: V) -> Self {
        Self { rows: Vec::with_capacity(64), counts: zero, is_one_env: false }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.rows.clear();
        self.counts = self.counts.constant(0.0);
    }

    /// Appends `new` to the rows of the lanes in `mask`.
    #[inline(always)]
    pub fn append(&mut self, mask: V::Mask, new: &[Row<V, N>]) {
        let (mut pending, zero) = (mask, self.counts.constant(0.0));
        while let Some(lane) = V::true_lanes(pending).next() {
            let count = self.counts.lanes()[lane];
            let (first, alike) = (count as u32 as usize, pending & self.counts.equals(zero.constant(count)));
            for (index, new) in (first..).zip(new) {
                if let Some(row) = self.rows.get_mut(index) {
                    row.set(alike, new);
                } else {
                    let mut row = Row {
                        jacobian: [zero; N],
                        target: zero,
                        compliance: zero,
                        weight: zero,
                        island: zero,
                        force: zero,
                    };
                    row.set(alike, new);
                    self.rows.push(row);
                }
            }
            pending = pending & !alike;
        }
        self.counts.set(mask, self.counts + new.len() as f64);
    }

    #[inline(always)]
    pub fn add_limit(&mut self, limit: &Limit, lanes: V::Mask, position: V, velocity: V) {
        let (from_lower, from_upper) = (position - limit.lower, position.constant(limit.upper) - position);
        let at_lower = from_lower.below(limit.margin);
        let mask = (at_lower | from_upper.below(limit.margin)) & lanes;
        if V::any(mask) {
            let sign = V::select(at_lower, position.constant(1.0), position.constant(-1.0));
            let gap = V::select(at_lower, from_lower, from_upper) - limit.margin;
            let mut jacobian = [position.constant(0.0); N];
            jacobian[limit.dof] = sign;
            let spring = Spring::new(&limit.softness, gap, limit.inverse_mass, 1.0);
            self.append(mask, &[spring.row(jacobian, sign * velocity, limit.island)]);
        }
    }

    /// `motions` are those of the dofs about `centre`.
    #[inline(always)]
    pub fn add_contact(
        &mut self,
        contact: &Contact<V>,
        motions: &[[V; 6]],
        centre: Vector<V>,
        velocities: &[V; N],
    ) {
        let (pair, offset, zero) = (contact.pair, contact.point - centre, contact.distance.constant(0.0));
        let scale = pair.friction.map_or(1.0, |friction| 2.0 * friction * friction);
        let spring = Spring::new(&pair.softness, contact.distance - pair.margin, pair.inverse_mass, scale);
        let Some(friction) = pair.friction else {
            let mut jacobian = [zero; N];
            for (dofs, sign) in [(pair.own_dofs[0], -1.0), (pair.own_dofs[1], 1.0)] {
                for dof in SetBits(dofs) {
                    jacobian[dof] = contact.normal.dot(velocity_at(offset, &motions[dof])) * sign;
                }
            }
            return self
                .append(contact.mask, &[spring.row(jacobian, dot(&jacobian, velocities), pair.island)]);
        };
        // Only the floor has friction. It does not move, and its normal is the z axis.
        let mut edges = [spring.row([zero; N], zero, pair.island); 4];
        for dof in SetBits(pair.own_dofs[1]) {
            let velocity = velocity_at(offset, &motions[dof]);
            for (side, tangent) in contact.tangents.iter().enumerate() {
                let slip = tangent.dot(velocity) * friction;
                edges[2 * side].jacobian[dof] = velocity.0[2] + slip;
                edges[2 * side + 1].jacobian[dof] = velocity.0[2] - slip;
            }
        }
        for edge in &mut edges {
            edge.target = spring.row(edge.jacobian, dot(&edge.jacobian, velocities), pair.island).target;
        }
        self.append(contact.mask, &edges);
    }

    /// The rows' forces on the dofs.
    #[inline(always)]
    pub fn joint_forces(&self) -> [V; N] {
        let mut total = [self.counts.constant(0.0); N];
        for row in &self.rows {
            add_scaled(&mut total, &row.jacobian, row.force);
        }
        total
    }

    /// The force that `contact` exerts on its second geom, if its rows start at `first` in each lane.
    #[inline(always)]
    pub fn contact_force(&self, contact: &Contact<V>, first: V) -> Vector<V> {
        let mut forces = [first.constant(0.0); 4];
        for lane in V::true_lanes(contact.mask) {
            let count = if contact.pair.friction.is_some() { 4 } else { 1 };
            for (force, row) in forces.iter_mut().zip(&self.rows[first.lanes()[lane] as usize..][..count]) {
                force.lanes_mut()[lane] = row.force.lanes()[lane];
            }
        }
        let ([a, b, c, d], friction) = (forces, contact.pair.friction.unwrap_or(0.0));
        contact.normal * (a + b + c + d)
            + contact.tangents[0] * ((a - b) * friction)
            + contact.tangents[1] * ((c - d) * friction)
    }
}

/// How fast a dof's `motion` carries the point at `offset` from the centre of mass.
#[inline(always)]
fn velocity_at<V: Lanes>(offset: Vector<V>, motion: &[V; 6]) -> Vector<V> {
    Vector::from_slice(&motion[3..]) + Vector::from_slice(motion).cross(offset)
}

#[inline(always)]
pub fn add_scaled<V: Lanes, const N: usize>(total: &mut [V; N], vector: &[V; N], factor: V) {
    for index in 0..N {
        total[index] = total[index] + vector[index] * factor;
    }
}
