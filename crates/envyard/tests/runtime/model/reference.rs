//! What the manual promises of a pool, written for one env at a time.

use envyard::{Autoreset, Transition};

use super::walk::{LARGE_SEED, Walk};

pub const TIME_LIMIT: u32 = 4;

/// The options that may change results.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub autoreset: Autoreset,
    pub agents: usize,
    pub stack_size: usize,
    pub clips_rewards: bool,
    pub has_statistics: bool,
    pub restarts: u32,
}

/// What one call gives for one env. An agent that is not reported has `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub observations: Vec<Option<Vec<f32>>>,
    pub transitions: Vec<Option<Transition>>,
    pub final_observations: Option<Vec<Option<Vec<f32>>>>,
    pub acted: bool,
    pub restarted: bool,
    /// The return and the length.
    pub episode: Option<(f64, u32)>,
}

#[derive(Clone, Debug)]
pub struct ModelEnv {
    rules: Rules,
    pub walk: Walk,
    frames: Vec<[f32; 3]>,
    present: Vec<bool>,
    live: Vec<bool>,
    episode: (f64, u32),
    pub failures: u32,
    pub is_over: bool,
    /// Rebuilt, and not yet reset.
    pub is_new: bool,
    is_untold: bool,
}

impl ModelEnv {
    pub fn new(rules: Rules) -> Self {
        let (frames, present, live, episode, failures, is_over, is_new, is_untold) = Default::default();
        Self { rules, walk: Walk::NEW, frames, present, live, episode, failures, is_over, is_new, is_untold }
    }

    pub fn observations(&self) -> Vec<Option<Vec<f32>>> {
        self.present.iter().map(|present| present.then(|| self.frames.concat())).collect()
    }

    pub fn reset(&mut self, seed: Option<u64>) -> Report {
        self.walk.begin(seed.or(self.is_new.then_some(LARGE_SEED)));
        self.frames = vec![self.walk.seen(); self.rules.stack_size];
        (self.present, self.live) = (vec![true; self.rules.agents], vec![true; self.rules.agents]);
        (self.episode, self.is_over, self.is_new) = ((0.0, 0), false, false);
        Report {
            observations: self.observations(),
            transitions: vec![Some(Transition::default()); self.rules.agents],
            restarted: std::mem::take(&mut self.is_untold),
            ..Report::default()
        }
    }

    /// Builds the env anew, with what `set_attr` has set.
    pub fn lose(&mut self) {
        (self.is_new, self.is_untold) = (true, true);
    }

    pub fn step(&mut self, action: i64) -> Report {
        if self.is_over {
            return self.reset(None);
        }
        let (played, frame) = match self.is_new {
            true => (
                [Transition { truncated: true, ..Transition::default() }; 2],
                self.frames[self.frames.len() - 1],
            ),
            false => (self.walk.play(action), self.walk.seen()),
        };
        self.frames = [&self.frames[1..], &[frame]].concat();
        self.present = self.live.clone();
        self.episode.1 += 1;
        let mut transitions = vec![None; self.rules.agents];
        for agent in (0..self.rules.agents).filter(|&agent| self.present[agent]) {
            let mut transition = played[agent];
            self.episode.0 += transition.reward;
            // Of many agents, the limit cuts only those that would play on.
            transition.truncated |=
                self.episode.1 == TIME_LIMIT && (self.rules.agents == 1 || !transition.terminated);
            if self.rules.clips_rewards {
                transition.reward = transition.reward.clamp(-1.0, 1.0);
            }
            self.live[agent] = !transition.terminated && !transition.truncated;
            transitions[agent] = Some(transition);
        }
        self.is_over = !self.live.contains(&true);
        let mut report = Report {
            observations: self.observations(),
            transitions,
            final_observations: None,
            acted: true,
            restarted: std::mem::take(&mut self.is_untold),
            episode: (self.is_over && self.rules.has_statistics).then_some(self.episode),
        };
        if self.is_over && self.rules.autoreset == Autoreset::SameStep {
            let first = self.reset(None).observations;
            report.final_observations = Some(std::mem::replace(&mut report.observations, first));
        }
        report
    }
}
