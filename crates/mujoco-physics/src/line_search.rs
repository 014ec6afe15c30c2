//! Finds the minimum along a line.
//!
//! Newton steps on the line nearly always reach it, and all lanes take those together. Where they do not, an interval
//! around it is narrowed for that env alone.

use crate::algebra::{Real, TINY};
use crate::lanes::Lanes;
use crate::line::Line;

type Point<V = f64> = crate::line::Point<V>;

/// The best step in the `running` lanes, or else 0, and the cost there. A slope under `tolerance` counts as flat.
#[inline(always)]
pub fn search<V: Lanes>(
    line: &Line<V>,
    single: &mut Line<f64>,
    running: V::Mask,
    tolerance: V,
    most_evaluations: usize,
) -> (V, V) {
    let zero = tolerance.constant(0.0);
    let start = Point { cost: zero, ..line.at(zero) };
    let first = line.at(start.successor());
    let is_done = first.slope.abs().less(tolerance) & (first.cost.below(0.0) | first.step.equals(zero));
    let mut searching = running & !is_done;
    if !V::any(searching) {
        return (first.step.only(running), first.cost);
    }

    let has_overshot = have_opposite_slopes(start, first);
    let sign = first.slope.if_less(zero, zero - 1.0, zero + 1.0);
    let (mut previous, mut last, mut walking, mut evaluations) = (start, first, searching, zero + 2.0);
    for steps in 0..most_evaluations - 2 {
        let (next, descent) = (last.successor(), sign * last.slope);
        let is_on_the_way_back =
            (next.above(0.0) & next.less(last.step)) | (next.below(0.0) & last.step.less(next));
        let may_go_on = if steps < 2 { !has_overshot | is_on_the_way_back } else { !has_overshot };
        walking = walking & searching & may_go_on & (tolerance.less(descent) | tolerance.equals(descent));
        if !V::any(walking) {
            break;
        }
        previous.set(walking, last);
        last.set(walking, line.at(next));
        evaluations.set(walking, evaluations + 1.0);
        searching = searching & !(walking & last.slope.abs().less(tolerance) & last.cost.below(0.0));
    }

    let keeps_its_sign = (sign * last.slope).above(0.0);
    searching = searching & !(keeps_its_sign & !has_overshot & !evaluations.below(most_evaluations as f64));
    previous.set(keeps_its_sign & has_overshot, start);
    for lane in V::true_lanes(searching) {
        line.copy_lane_to(lane, single);
        let evaluations_left = most_evaluations - evaluations.lanes()[lane] as usize;
        let mut interval = Narrowing { line: single, tolerance: tolerance.lanes()[lane], evaluations_left };
        let best = interval.narrow(last.lane(lane), previous.lane(lane));
        (last.step.lanes_mut()[lane], last.cost.lanes_mut()[lane]) =
            if best.cost < 0.0 { (best.step, best.cost) } else { (0.0, 0.0) };
    }
    (last.step.only(running), last.cost)
}

struct Narrowing<'a> {
    line: &'a Line<f64>,
    tolerance: f64,
    evaluations_left: usize,
}

/// One end of an interval that holds the minimum.
#[derive(Clone, Copy)]
struct End {
    point: Point,
    /// Whether its successor has been evaluated.
    tried: bool,
    /// Its slope's weight in the false position, which halves for each round that it stays.
    weight: f64,
}

/// How the next point inside the interval is chosen.
#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Successor,
    FalsePosition,
    Bisection,
}

#[inline(always)]
fn have_opposite_slopes<V: Lanes>(a: Point<V>, b: Point<V>) -> V::Mask {
    (a.slope.below(0.0) & b.slope.above(0.0)) | (a.slope.above(0.0) & b.slope.below(0.0))
}

/// On a tie the flatter, and then the first.
fn cheaper(a: Point, b: Point) -> Point {
    if a.cost < b.cost || (a.cost == b.cost && a.slope.abs() <= b.slope.abs()) { a } else { b }
}

impl Narrowing<'_> {
    fn evaluate(&mut self, step: f64) -> Point {
        self.evaluations_left -= 1;
        self.line.at(step)
    }

    fn is_flat(&self, point: Point) -> bool {
        point.slope.abs() < self.tolerance
    }

    /// The best point between two. Unless their slopes differ in sign, that is one of them.
    fn narrow(&mut self, newer: Point, older: Point) -> Point {
        if !have_opposite_slopes(newer, older) {
            return cheaper(newer, older);
        }
        let mut ends =
            [(older, true), (newer, false)].map(|(point, tried)| End { point, tried, weight: 1.0 });
        if newer.step < older.step {
            ends.reverse();
        }
        let (mut rule, mut slow_rounds) = (Rule::Successor, 0);
        while self.evaluations_left > 0 {
            let [low, high] = ends.map(|end| end.point);
            let (middle, width) = (0.5 * (high.step + low.step), high.step - low.step);
            if !(low.step < middle && middle < high.step) {
                break;
            }
            let source = if rule == Rule::Successor { end_to_follow(&ends) } else { None };
            let guess = match source {
                Some(side) => {
                    ends[side].tried = true;
                    Some(ends[side].point.successor())
                }
                None if rule == Rule::Bisection => None,
                None => false_position(&ends),
            };
            let (mut point, mut has_bisected) = (self.evaluate(guess.unwrap_or(middle)), guess.is_none());
            // Rounding can put a slope out of order. Such a point says nothing of where the minimum is.
            let is_in_order = |point: Point| low.slope < point.slope && point.slope < high.slope;
            if !self.is_flat(point) && !is_in_order(point) && point.step != middle {
                if self.evaluations_left == 0 {
                    break;
                }
                (point, has_bisected) = (self.evaluate(middle), true);
            }
            if self.is_flat(point) || !is_in_order(point) {
                return point;
            }
            let side = usize::from(point.slope > 0.0);
            ends[side] = End { point, tried: false, weight: 1.0 };
            if ends[1 - side].weight > TINY {
                ends[1 - side].weight *= 0.5;
            }
            (rule, slow_rounds) = if has_bisected || ends[1].point.step - ends[0].point.step <= 0.5 * width {
                (Rule::Successor, 0)
            } else if let Some(source) = source {
                let has_stalled = side == source && 0.5 * [low, high][source].slope.abs() < point.slope.abs();
                (
                    if has_stalled || slow_rounds >= 2 { Rule::FalsePosition } else { Rule::Successor },
                    slow_rounds + 1,
                )
            } else {
                (Rule::Bisection, slow_rounds)
            };
        }
        cheaper(ends[0].point, ends[1].point)
    }
}

/// The end whose successor is untried and strictly inside. Of two, the flatter.
fn end_to_follow(ends: &[End; 2]) -> Option<usize> {
    let [low, high] = ends.map(|end| end.point);
    let is_inside = |step: f64| low.step < step && step < high.step;
    let sides = if high.slope >= -low.slope { [0, 1] } else { [1, 0] };
    sides.into_iter().find(|&side| !ends[side].tried && is_inside(ends[side].point.successor()))
}

/// Where the line through the weighted slopes crosses zero, kept away from the ends.
fn false_position([low, high]: &[End; 2]) -> Option<f64> {
    let (low_slope, high_slope) = (low.weight * low.point.slope, high.weight * high.point.slope);
    let fraction = (-low_slope / (high_slope - low_slope)).clip(0.1, 0.9);
    let step = low.point.step + fraction * (high.point.step - low.point.step);
    (high_slope - low_slope > TINY && low.point.step < step && step < high.point.step).then_some(step)
}
