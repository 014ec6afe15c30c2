//! Finds the minimum along a line for one env, when the first Newton step has missed it.

use crate::algebra::{Real, TINY};
use crate::line::Line;

type Point = crate::line::Point<f64>;

pub struct Search<'a> {
    pub line: &'a Line<f64>,
    /// A smaller slope counts as flat.
    pub tolerance: f64,
    pub evaluations_left: usize,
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

fn have_opposite_slopes(a: Point, b: Point) -> bool {
    (a.slope < 0.0 && b.slope > 0.0) || (a.slope > 0.0 && b.slope < 0.0)
}

/// On a tie the flatter, and then the first.
fn cheaper(a: Point, b: Point) -> Point {
    if a.cost < b.cost || (a.cost == b.cost && a.slope.abs() <= b.slope.abs()) { a } else { b }
}

impl Search<'_> {
    fn evaluate(&mut self, step: f64) -> Point {
        self.evaluations_left -= 1;
        self.line.at(step)
    }

    fn is_flat(&self, point: Point) -> bool {
        point.slope.abs() < self.tolerance
    }

    /// Goes on from the point at 0 and its successor, `first`. Returns the point to move to, if there is one.
    pub fn run(mut self, start: Point, first: Point) -> Option<Point> {
        let has_overshot = have_opposite_slopes(start, first);
        let descent = |point: Point| if first.slope < 0.0 { -point.slope } else { point.slope };
        let (mut previous, mut last, mut steps) = (start, first, 0);
        while descent(last) >= self.tolerance && self.evaluations_left > 0 {
            let next = last.successor();
            let is_on_the_way_back = last.step.min(0.0) < next && next < last.step.max(0.0);
            if has_overshot && (steps == 2 || !is_on_the_way_back) {
                break;
            }
            (previous, last, steps) = (last, self.evaluate(next), steps + 1);
            if self.is_flat(last) && last.cost < 0.0 {
                return Some(last);
            }
        }
        let keeps_its_sign = descent(last) > 0.0;
        if keeps_its_sign && !has_overshot && self.evaluations_left == 0 {
            return Some(last);
        }
        let older = if keeps_its_sign && has_overshot { start } else { previous };
        let best =
            if have_opposite_slopes(last, older) { self.narrow(last, older) } else { cheaper(last, older) };
        (best.cost < 0.0).then_some(best)
    }

    /// Narrows the interval between two points whose slopes differ in sign.
    fn narrow(&mut self, newer: Point, older: Point) -> Point {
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
