//! The rules that every backend shares.

mod same_step;
mod statistics;
mod time_limit;

pub(crate) use same_step::SameStep;
pub(crate) use statistics::EpisodeStatistics;
pub(crate) use time_limit::TimeLimit;
