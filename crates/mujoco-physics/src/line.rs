//! The cost along one direction of Newton's method, which is a piecewise quadratic in the step.

use crate::algebra::{TINY, fold};
use crate::lanes::Lanes;

/// One row's part in the cost. It counts where `residual + step * rate` is negative.
#[derive(Clone, Copy)]
pub struct Term<V> {
    pub residual: V,
    pub rate: V,
    pub weight: V,
}

/// The cost at one step, relative to that at 0, with its derivatives.
#[derive(Clone, Copy)]
pub struct Point<V> {
    pub step: V,
    pub cost: V,
    pub slope: V,
    pub curvature: V,
}

impl<V: Lanes> Point<V> {
    /// Where the minimum would be if no row changed its state.
    #[inline(always)]
    pub fn successor(&self) -> V {
        self.step - self.slope / self.curvature
    }

    /// Becomes `other` in the true lanes.
    #[inline(always)]
    pub fn set(&mut self, mask: V::Mask, other: Self) {
        self.step.set(mask, other.step);
        self.cost.set(mask, other.cost);
        self.slope.set(mask, other.slope);
        self.curvature.set(mask, other.curvature);
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Point<f64> {
        let Self { step, cost, slope, curvature } = self;
        let (step, cost) = (step.lanes()[lane], cost.lanes()[lane]);
        Point { step, cost, slope: slope.lanes()[lane], curvature: curvature.lanes()[lane] }
    }
}

impl<V: Lanes> Term<V> {
    #[inline(always)]
    fn lane(&self, lane: usize) -> Term<f64> {
        let Self { residual, rate, weight } = self;
        Term { residual: residual.lanes()[lane], rate: rate.lanes()[lane], weight: weight.lanes()[lane] }
    }

    /// The slope, the curvature, and two factors of the change in the violation's square.
    #[inline(always)]
    fn at(&self, step: V) -> [V; 4] {
        let (moved, weighted_rate) = (step * self.rate, self.weight * self.rate);
        let (was_active, is_active) = (self.residual.below(0.0), (moved + self.residual).below(0.0));
        let (before, after) = (self.residual.only(was_active), (moved + self.residual).only(is_active));
        let difference = V::select(was_active & is_active, moved, after - before);
        [weighted_rate * after, (weighted_rate * self.rate).only(is_active), difference, after + before]
    }
}

/// MuJoCo sums a lane's whole groups of four rows in one way and the rest in another, so they are kept apart.
/// A term that a lane does not have there has no weight.
pub struct Line<V> {
    /// The coefficients of the step and of its square, apart from the rows.
    pub linear: V,
    pub quadratic: V,
    /// How many of each lane's rows are in groups.
    grouped: V,
    groups: Vec<Term<V>>,
    rest: [Term<V>; 3],
    rest_len: usize,
}

impl<V: Lanes> Line<V> {
    pub fn new(zero: V) -> Self {
        let rest = [Term { residual: zero, rate: zero, weight: zero }; 3];
        Self {
            linear: zero,
            quadratic: zero,
            grouped: zero,
            groups: Vec::with_capacity(64),
            rest,
            rest_len: 0,
        }
    }

    /// Takes the `terms`, of which each lane has as many as `counts` says.
    #[inline(always)]
    pub fn set_terms(&mut self, terms: &[Term<V>], counts: V) {
        let zero = counts.constant(0.0);
        (self.grouped, self.rest_len) = (zero, 0);
        self.rest = [Term { residual: zero, rate: zero, weight: zero }; 3];
        self.groups.clear();
        let mut end = zero;
        for group in terms.chunks(4) {
            let (is_next, next_end) = (self.grouped.equals(end), end + 4.0);
            let is_whole = !counts.less(next_end);
            if group.len() == 4 {
                for term in group {
                    self.groups.push(Term { weight: term.weight.only(is_whole), ..*term });
                }
            }
            let is_rest = is_next & !is_whole & end.less(counts);
            if V::any(is_rest) {
                for (rest, term) in self.rest.iter_mut().zip(group) {
                    rest.residual.set(is_rest, term.residual);
                    rest.rate.set(is_rest, term.rate);
                    rest.weight.set(is_rest, term.weight);
                }
                self.rest_len = self.rest_len.max(group.len().min(3));
            }
            self.grouped.set(is_whole, next_end);
            end = next_end;
        }
    }

    #[inline(always)]
    pub fn copy_lane_to(&self, lane: usize, single: &mut Line<f64>) {
        (single.linear, single.quadratic) = (self.linear.lanes()[lane], self.quadratic.lanes()[lane]);
        (single.grouped, single.rest_len) = (self.grouped.lanes()[lane], self.rest_len);
        single.groups.clear();
        single.groups.extend(self.groups[..single.grouped as usize].iter().map(|term| term.lane(lane)));
        single.rest = [self.rest[0].lane(lane), self.rest[1].lane(lane), self.rest[2].lane(lane)];
    }

    #[inline(always)]
    pub fn at(&self, step: V) -> Point<V> {
        let (linear, quadratic, zero) = (self.linear, self.quadratic, step.constant(0.0));
        let (has_groups, own_slope) = (self.grouped.above(0.0), (step + step) * quadratic + linear);
        let (mut costs, mut curvatures) = ([zero; 4], [zero; 4]);
        let mut slopes = [(own_slope * 0.25).only(has_groups); 4];
        for group in self.groups.as_chunks::<4>().0 {
            for (place, term) in group.iter().enumerate() {
                let [slope, curvature, difference, sum] = term.at(step);
                slopes[place] = slopes[place] + slope;
                curvatures[place] = curvatures[place] + curvature;
                costs[place] = costs[place] + term.weight * (difference * sum) * 0.5;
            }
        }
        let mut point = Point {
            step,
            cost: (step * (step * quadratic + linear)).only(has_groups) + fold(costs),
            slope: fold(slopes),
            curvature: (quadratic + quadratic).only(has_groups) + fold(curvatures),
        };
        for term in &self.rest[..self.rest_len] {
            let [slope, curvature, difference, sum] = term.at(step);
            point.slope = point.slope + slope;
            point.curvature = point.curvature + curvature;
            point.cost = point.cost + difference * term.weight * sum * 0.5;
        }
        point.cost = point.cost + (step * linear + step * step * quadratic).only(!has_groups);
        point.slope = point.slope + own_slope.only(!has_groups);
        point.curvature = point.curvature + (quadratic + quadratic).only(!has_groups);
        point.curvature = zero.if_less(point.curvature, point.curvature, zero.constant(TINY));
        point
    }
}
