//! Random breakdowns.
//!
//! Each of the reference's generators draws a table of a million numbers from the env's stream at its
//! first use, and reads it round and round. We keep a copy of the stream instead, and skip the original.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::random::RandomState;

pub(crate) const TABLE_LENGTH: u32 = 1_000_000;

/// One cause of breakdowns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MalfunctionRule {
    /// A train that meets the condition breaks down in a step with probability `1 - exp(-rate)`.
    pub rate: f64,
    /// A breakdown lasts at least one step more than this.
    pub min_duration: u32,
    /// A breakdown lasts at most one step more than this.
    pub max_duration: u32,
    /// Which trains are at risk.
    pub condition: Condition,
    /// The first step in which the rule applies.
    pub earliest_step: u32,
    /// The most breakdowns that the rule causes in an episode.
    pub max_count: Option<u32>,
}

/// Which trains a [`MalfunctionRule`] can strike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    /// Every train, even before its departure and after its arrival.
    Always,
    /// Trains on the map.
    OnMap,
    /// Trains that have stopped at their start or at one of their stops.
    StoppedAtWaypoint,
}

impl MalfunctionRule {
    /// A rule for all trains at all times.
    pub fn new(rate: f64, min_duration: u32, max_duration: u32) -> Self {
        Self {
            rate,
            min_duration,
            max_duration,
            condition: Condition::Always,
            earliest_step: 0,
            max_count: None,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let Self { rate, min_duration: min, max_duration: max, .. } = *self;
        ensure!(!rate.is_nan(), Parameters, "the malfunction rate is not a number");
        ensure!(
            min <= max || rate <= 0.0,
            Parameters,
            "malfunction_duration_min ({min}) exceeds malfunction_duration_max ({max})"
        );
        Ok(())
    }

    pub(crate) fn probability(&self) -> f64 {
        if self.rate > 0.0 { 1.0 - (-self.rate).exp() } else { 0.0 }
    }

    pub(crate) fn draw_duration(&self, rng: &mut RandomState) -> u32 {
        let extra = rng.below(((self.max_duration - self.min_duration) as usize).saturating_add(1));
        (self.min_duration + extra as u32).saturating_add(1)
    }
}

/// New values for some parameters of a rule.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct MalfunctionChanges {
    pub rate: Option<f64>,
    pub min_duration: Option<u32>,
    pub max_duration: Option<u32>,
}

impl MalfunctionChanges {
    pub fn applied_to(self, rule: MalfunctionRule) -> MalfunctionRule {
        MalfunctionRule {
            rate: self.rate.unwrap_or(rule.rate),
            min_duration: self.min_duration.unwrap_or(rule.min_duration),
            max_duration: self.max_duration.unwrap_or(rule.max_duration),
            ..rule
        }
    }
}

pub(crate) fn default_malfunctions() -> MalfunctionRule {
    MalfunctionRule::new(1.0 / 540.0, 20, 50)
}

/// How far one rule has got in an episode.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct MalfunctionState {
    pub table: Table,
    /// The entry read last.
    pub index: u32,
    pub breakdowns: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Table {
    #[default]
    Undrawn,
    /// The stream at the first entry and at the next one.
    Streamed { first: RandomState, next: RandomState },
    /// The ascending indices of the hits. Old files hold the table, but not the stream that it came from.
    Listed(Vec<u32>),
}

impl MalfunctionState {
    /// Whether an episode could have got here.
    pub fn is_possible(&self) -> bool {
        let is_in_order = if let Table::Listed(hits) = &self.table { hits.is_sorted() } else { true };
        self.index < TABLE_LENGTH && is_in_order
    }

    /// Takes the table from `stream`, as far into it as the index says.
    pub fn use_stream(&mut self, stream: RandomState) {
        let mut next = stream.clone();
        next.skip_uniforms((self.index % TABLE_LENGTH) as usize + 1);
        self.table = Table::Streamed { first: stream, next };
    }

    /// Whether the next entry is a hit.
    #[inline]
    pub fn draw(&mut self, probability: f64, rng: &mut RandomState) -> bool {
        if matches!(self.table, Table::Undrawn) {
            self.draw_table(rng);
        }
        self.index = if self.index >= TABLE_LENGTH - 1 { 0 } else { self.index + 1 };
        match &mut self.table {
            Table::Streamed { first, next } if probability > 0.0 => {
                if self.index == 0 {
                    next.clone_from(first);
                }
                next.uniform() < probability
            }
            Table::Listed(hits) => probability > 0.0 && hits.binary_search(&self.index).is_ok(),
            _ => false,
        }
    }

    #[cold]
    fn draw_table(&mut self, rng: &mut RandomState) {
        self.use_stream(rng.clone());
        rng.skip_uniforms(TABLE_LENGTH as usize);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_equals_a_stored_table_across_the_wrap() {
        let mut drawn = RandomState::new(5);
        let table: Vec<f64> = (0..TABLE_LENGTH).map(|_| drawn.uniform()).collect();
        let mut rng = RandomState::new(5);
        let mut rule_state = MalfunctionState { index: TABLE_LENGTH - 500, ..MalfunctionState::default() };
        for entry in table.iter().cycle().skip(TABLE_LENGTH as usize - 499).take(1000) {
            assert_eq!(rule_state.draw(0.5, &mut rng), *entry < 0.5);
        }
        assert_eq!(rng, drawn);
    }
}
