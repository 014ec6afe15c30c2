//! What trains earn, and the score of an episode.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::scene::{Stop, Window};
use crate::train::{Event, TrainState, Visit};
use crate::world::World;

/// A reward function.
pub trait Rewards: Send + Sync {
    /// Writes each train's reward for the step that `world` has just taken.
    fn assign(&self, world: &World, rewards: &mut [f64]);

    /// Its factors, if it is the reference's function. The env's attribute `rewards` shows them.
    fn penalties(&self) -> Option<Penalties> {
        None
    }
}

/// The reference's `DefaultRewards`, under its own argument names. No factor may be negative.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Penalties {
    /// Per step of travel time, for a train that never departs.
    pub cancellation_factor: f64,
    /// Steps added to that travel time.
    pub cancellation_time_buffer: f64,
    /// The least penalty of a train that is still under way at the end.
    pub target_not_reached_minimum_penalty: f64,
    /// Per stop at which a train never halted.
    pub intermediate_not_served_penalty: f64,
    /// Per step that a train is late at a stop.
    pub intermediate_late_arrival_penalty_factor: f64,
    /// Per step that a train leaves a stop early.
    pub intermediate_early_departure_penalty_factor: f64,
    /// Per unit of speed at which a train is forced to stop.
    pub collision_factor: f64,
}

impl Default for Penalties {
    fn default() -> Self {
        Self {
            cancellation_factor: 1.0,
            cancellation_time_buffer: 0.0,
            target_not_reached_minimum_penalty: 0.0,
            intermediate_not_served_penalty: 1.0,
            intermediate_late_arrival_penalty_factor: 0.2,
            intermediate_early_departure_penalty_factor: 0.5,
            collision_factor: 0.0,
        }
    }
}

impl Penalties {
    /// The rewards of the ECML 2026 competition.
    pub const ECML_2026: Self = Self {
        cancellation_factor: 5.0,
        cancellation_time_buffer: 0.0,
        target_not_reached_minimum_penalty: 100.0,
        intermediate_not_served_penalty: 50.0,
        intermediate_late_arrival_penalty_factor: 0.5,
        intermediate_early_departure_penalty_factor: 0.5,
        collision_factor: 250.0,
    };

    /// The kinds of penalty in the order of [`Penalties::terms`], under the reference's names.
    pub const TERMS: [&str; 7] = [
        "target_late_arrival",
        "cancellation",
        "target_not_reached",
        "intermediate_not_served",
        "intermediate_late_arrival",
        "intermediate_early_departure",
        "collision",
    ];

    /// What a train pays for the step that `world` has just taken, by kind. Its reward is the sum.
    #[inline]
    pub fn terms(&self, world: &World, handle: usize) -> [f64; 7] {
        let train = &world.trains()[handle];
        let ends =
            train.event() == Some(Event::Arrived) || (world.is_over() && train.state() != TrainState::Done);
        let mut terms = if ends { self.settle(world, handle) } else { [0.0; 7] };
        if let Some(Event::Collided { speed }) = train.event() {
            terms[6] -= speed * self.collision_factor;
        }
        terms
    }

    /// Each factor with its name.
    pub(crate) fn factors_mut(&mut self) -> [(&'static str, &mut f64); 7] {
        [
            ("cancellation_factor", &mut self.cancellation_factor),
            ("cancellation_time_buffer", &mut self.cancellation_time_buffer),
            ("target_not_reached_minimum_penalty", &mut self.target_not_reached_minimum_penalty),
            ("intermediate_not_served_penalty", &mut self.intermediate_not_served_penalty),
            ("intermediate_late_arrival_penalty_factor", &mut self.intermediate_late_arrival_penalty_factor),
            (
                "intermediate_early_departure_penalty_factor",
                &mut self.intermediate_early_departure_penalty_factor,
            ),
            ("collision_factor", &mut self.collision_factor),
        ]
    }

    pub(crate) fn check(mut self) -> Result<()> {
        for (name, &mut factor) in self.factors_mut() {
            let is_usable = (0.0..f64::INFINITY).contains(&factor);
            ensure!(is_usable, Parameters, "{name} must be finite and not negative, not {factor}");
        }
        Ok(())
    }

    /// What a train pays when its journey ends, at its target or with the episode.
    #[cold]
    fn settle(&self, world: &World, handle: usize) -> [f64; 7] {
        let (train, journey) = (&world.trains()[handle], &world.scene().journeys()[handle]);
        let time_left = journey.latest_arrival.saturating_sub(world.elapsed_steps().into());
        let (mut overdue, mut cancelled, mut unfinished) = (0.0, 0.0, 0.0);
        match train.state() {
            TrainState::Done => overdue = time_left.min(0) as f64,
            state if state.is_off_map() => {
                cancelled -= self.cancellation_factor
                    * (world.travel_time(handle) as f64 + self.cancellation_time_buffer)
            }
            _ => {
                let slack = time_left.saturating_sub(world.travel_time(handle));
                unfinished += (slack as f64).min(-self.target_not_reached_minimum_penalty)
            }
        }
        // Each kind is summed apart, as in the reference, so that rounding agrees.
        let (mut unserved, mut late, mut early) = (0.0, 0.0, 0.0);
        for stop in &journey.stops {
            match stop.window.map(|window| self.best_visit(stop, window, train.visits())) {
                Some(Some(visit)) => (late, early) = (late + visit.0, early + visit.1),
                Some(None) => unserved -= self.intermediate_not_served_penalty,
                None => {}
            }
        }
        [overdue, cancelled, unfinished, unserved, late, early, 0.0]
    }

    /// The penalties for lateness and earliness of the best visit to a place where the train ever halted.
    fn best_visit(&self, stop: &Stop, window: Window, visits: &[Visit]) -> Option<(f64, f64)> {
        let has_halted = |place| visits.iter().any(|visit| visit.halted && visit.place == place);
        let served =
            visits.iter().filter(|visit| stop.places.contains(&visit.place) && has_halted(visit.place));
        let penalties = served.filter_map(|visit| {
            let late = window.latest_arrival.saturating_sub(visit.arrival?.into()).min(0);
            let early = visit.departure.map(|step| i64::from(step).saturating_sub(window.earliest_departure));
            Some((
                self.intermediate_late_arrival_penalty_factor * late as f64,
                self.intermediate_early_departure_penalty_factor * early.unwrap_or(0).min(0) as f64,
            ))
        });
        penalties.reduce(|best, other| if other.0 + other.1 > best.0 + best.1 { other } else { best })
    }
}

impl Rewards for Penalties {
    fn penalties(&self) -> Option<Penalties> {
        Some(*self)
    }

    fn assign(&self, world: &World, rewards: &mut [f64]) {
        for (handle, (train, reward)) in world.trains().iter().zip(rewards).enumerate() {
            let is_free = train.event().is_none() && !world.is_over();
            *reward = if is_free { 0.0 } else { self.terms(world, handle).iter().sum() };
        }
    }
}

/// The competitions' score, from each train's return: 1 if all are on time, and never below 0.
pub fn score(returns: &[f64], max_steps: u32) -> f64 {
    let limit = f64::from(max_steps);
    returns.iter().map(|sum| sum.max(-limit)).sum::<f64>() / (limit * returns.len() as f64) + 1.0
}
