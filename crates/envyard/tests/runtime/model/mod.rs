//! Pools with random options get random calls, and must answer as a plain model of the manual does.

mod reference;
mod shards;
mod walk;

use std::ops::Range;
use std::path::Path;

use envyard::{
    Autoreset, CallerContext, Columns, Config, ErrorKind, Event, FilterConfig, Generator, Reset, Result,
    Step, Transition, VecEnv,
};

use self::reference::{ModelEnv, Report, Rules, TIME_LIMIT};
use self::walk::{CRASH, FAIL};

struct Dice(Generator);

impl Dice {
    fn below(&mut self, count: usize) -> usize {
        self.0.integers(0, count as i64) as usize
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }
}

/// A pool beside its model.
struct Trial {
    dice: Dice,
    rules: Rules,
    envs: VecEnv,
    model: Vec<ModelEnv>,
    saved: Option<(Vec<u8>, Vec<ModelEnv>)>,
    /// The envs that a crash takes with it. Empty where that is not known.
    crash_groups: Vec<Range<usize>>,
    /// The options and the calls so far.
    story: String,
}

impl Trial {
    fn new(seed: u64, is_python: bool) -> Self {
        let mut dice = Dice(Generator::new(seed));
        let rules = Rules {
            autoreset: [Autoreset::NextStep, Autoreset::SameStep, Autoreset::Disabled][dice.below(3)],
            agents: 1 + dice.below(2),
            stack_size: 1 + dice.below(2),
            clips_rewards: dice.one_in(2),
            has_statistics: dice.one_in(2),
            restarts: [0, 2, 100][dice.below(3)],
        };
        let mut config = match (is_python, rules.agents) {
            (false, agents) => Config::new(["Walk-v0", "Pair-v0"][agents - 1]),
            (true, agents) => crate::in_venv("newest", ["walk:Walk-v0", "walk"][agents - 1]),
        };
        let num_envs = 1 + dice.below(6);
        config = config.num_envs(num_envs).workers(1 + dice.below(3)).max_episode_steps(TIME_LIMIT.into());
        config = config
            .autoreset_mode(rules.autoreset)
            .episode_statistics(rules.has_statistics)
            .restarts(rules.restarts);
        config.timeout = dice.one_in(3).then_some(60.0);
        if dice.one_in(3) {
            config.batch_size = Some(1 + dice.below(num_envs));
        } else if dice.one_in(2) {
            // This mixes envs, and so gathers all chunks, but changes nothing.
            config = config
                .filter(FilterConfig::new("normalize_observation").set("frozen", true).set("epsilon", 1e-30));
        }
        if rules.clips_rewards {
            config = config.filter("clip_reward");
        }
        if rules.stack_size > 1 {
            config =
                config.filter(FilterConfig::new("frame_stack").set("stack_size", rules.stack_size as i64));
        }
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/runtime/model");
        let mut caller =
            CallerContext { sys_path: Some(vec!["*".into(), folder.into()]), ..CallerContext::default() };
        let has_shards = num_envs > 1 && dice.one_in(4);
        if has_shards {
            caller =
                shards::in_two_shards(walk::registry(), config.clone(), caller, 1 + dice.below(num_envs - 1));
        }
        let story = format!("seed {seed}, shards {has_shards}, {rules:?}, {config:?}");
        let envs = walk::registry()
            .make_embedded(&config, &caller)
            .unwrap_or_else(|error| panic!("{error}\n{story}"));
        let crash_groups = match envs.workers() {
            None => (0..num_envs).map(|env| env..env + 1).collect(),
            Some(_) if has_shards => Vec::new(),
            Some(workers) => workers.chunks.clone(),
        };
        Self {
            dice,
            rules,
            envs,
            model: vec![ModelEnv::new(rules); num_envs],
            saved: None,
            crash_groups,
            story,
        }
    }

    fn tell(&mut self, call: std::fmt::Arguments) {
        self.story += &format!("\n{call}");
    }

    fn expect_ok<T>(&self, result: Result<T>) -> T {
        result.unwrap_or_else(|error| panic!("{error}\n{}", self.story))
    }

    /// What `step` says of the env in `row`.
    fn report(&self, step: &Step, row: usize) -> Report {
        let slots = row * self.rules.agents..(row + 1) * self.rules.agents;
        let is_present = |slot: usize| step.present.get(slot).is_none_or(|&present| present);
        let frames = |columns: &Columns, slot: usize| {
            columns.as_slice::<f32>().unwrap().chunks(3 * self.rules.stack_size).nth(slot).unwrap().to_vec()
        };
        let finals = step.finals.as_ref().filter(|_| step.over[row]);
        let is_seen = |slot: usize| finals.is_some() || is_present(slot);
        let transition = |slot: usize| Transition {
            reward: step.rewards[slot],
            terminated: step.terminated[slot],
            truncated: step.truncated[slot],
        };
        Report {
            observations: slots
                .clone()
                .map(|slot| is_seen(slot).then(|| frames(&step.observations, slot)))
                .collect(),
            transitions: slots.clone().map(|slot| is_present(slot).then(|| transition(slot))).collect(),
            final_observations: finals.map(|finals| {
                slots.map(|slot| is_present(slot).then(|| frames(&finals.observations, slot))).collect()
            }),
            acted: step.acted[row],
            restarted: step
                .events
                .iter()
                .any(|event| matches!(event, (env, Event::Restarted(_)) if *env == row)),
            episode: step.events.iter().find_map(|(env, event)| match event {
                Event::Episode { episode_return, length, .. } if *env == row => {
                    Some((*episode_return, *length))
                }
                _ => None,
            }),
        }
    }

    /// Resets the envs in `mask`.
    fn reset(&mut self, mask: Vec<bool>, is_seeded: bool) {
        let seed = is_seeded.then(|| self.dice.below(100) as u64);
        self.tell(format_args!("reset {mask:?} {seed:?}"));
        let step = self.envs.reset(Reset::from(seed).mask(mask.clone()));
        let step = self.expect_ok(step);
        for (env, resets) in mask.into_iter().enumerate() {
            let report = self.report(&step, env);
            if resets {
                assert_eq!(
                    report,
                    self.model[env].reset(seed.map(|seed| seed + env as u64)),
                    "env {env}: {}",
                    self.story
                );
            } else {
                assert_eq!(report.observations, self.model[env].observations(), "env {env}: {}", self.story);
            }
        }
    }

    /// Steps all envs: together, or with a `batch_size` in two lots that are received as they come.
    fn step_all(&mut self, actions: &[i64]) -> Result<Vec<Report>> {
        let of_agents = |actions: &[i64]| {
            Vec::from_iter(actions.iter().flat_map(|&action| vec![action; self.rules.agents]))
        };
        let ids = Vec::from_iter(0..actions.len());
        if self.envs.options().batch_size.is_none() || self.dice.one_in(4) {
            let step = self.envs.step(&of_agents(actions))?;
            return Ok(ids.iter().map(|&env| self.report(&step, env)).collect());
        }
        // Which envs of a worker have moved before it crashes would depend on timing.
        let edge = if actions.contains(&CRASH) { 0 } else { self.dice.below(actions.len()) };
        for lot in [edge..ids.len(), 0..edge].into_iter().filter(|lot| !lot.is_empty()) {
            self.envs.send(&of_agents(&actions[lot.clone()]), &ids[lot])?;
        }
        let mut reports = vec![Report::default(); ids.len()];
        while self.envs.in_flight() > 0 {
            let (step, ids) = self.envs.recv()?;
            ids.into_iter().enumerate().for_each(|(row, env)| reports[env] = self.report(&step, row));
        }
        Ok(reports)
    }

    fn step(&mut self, plants_failure: bool) {
        let over = Vec::from_iter(self.model.iter().map(|env| env.is_over));
        if self.rules.autoreset == Autoreset::Disabled && over.contains(&true) {
            self.reset(over, false);
        }
        let mut actions: Vec<i64> = self.model.iter().map(|_| self.dice.below(3) as i64).collect();
        let (victim, mut is_fatal) = (self.dice.below(actions.len()), false);
        if plants_failure && !self.model[victim].is_over {
            let crashed = self
                .crash_groups
                .iter()
                .find(|group| group.contains(&victim))
                .filter(|_| self.dice.one_in(3));
            actions[victim] = if crashed.is_some() { CRASH } else { FAIL };
            is_fatal = self.model[victim].failures >= self.rules.restarts;
            if !is_fatal {
                self.model[victim].failures += 1;
                self.model[crashed.cloned().unwrap_or(victim..victim + 1)]
                    .iter_mut()
                    .for_each(ModelEnv::lose);
            }
        }
        self.tell(format_args!("step {actions:?}"));
        let reports = self.step_all(&actions);
        if is_fatal {
            let error = reports.expect_err(&self.story);
            assert_eq!(
                (error.kind(), error.env_index()),
                (ErrorKind::EnvFailure, Some(victim)),
                "{}",
                self.story
            );
            return self.recover();
        }
        for (env, report) in self.expect_ok(reports).into_iter().enumerate() {
            assert_eq!(report, self.model[env].step(actions[env]), "env {env}: {}", self.story);
        }
    }

    fn recover(&mut self) {
        let refused = self.envs.step(&vec![0; self.model.len() * self.rules.agents]);
        assert_eq!(refused.expect_err(&self.story).kind(), ErrorKind::InvalidState, "{}", self.story);
        match self.saved.is_some() && self.dice.one_in(2) {
            true => self.restore(),
            false => self.reset(vec![true; self.model.len()], true),
        }
    }

    fn set_gain(&mut self) {
        let (env, gain) = (self.dice.below(self.model.len()), self.dice.below(9) as i64);
        // Whether an observation shows a write before the next step is left open, so the env is reset too.
        self.tell(format_args!("set the gain of {env} to {gain}"));
        let set = self.envs.set_attr(env, "gain", gain);
        self.expect_ok(set);
        self.model[env].walk.gain = gain;
        let mask = (0..self.model.len()).map(|other| other == env || self.dice.one_in(3)).collect();
        self.reset(mask, false);
    }

    fn snapshot(&mut self) {
        self.tell(format_args!("snapshot"));
        let bytes = self.envs.snapshot();
        if self.model.iter().any(|env| env.is_new) {
            return assert_eq!(bytes.expect_err(&self.story).kind(), ErrorKind::Snapshot);
        }
        self.saved = Some((self.expect_ok(bytes), self.model.clone()));
    }

    fn restore(&mut self) {
        let Some((bytes, model)) = self.saved.clone() else { return };
        self.tell(format_args!("restore"));
        let step = self.envs.restore(&bytes);
        let step = self.expect_ok(step);
        self.model = model;
        for (env, model) in self.model.iter().enumerate() {
            assert_eq!(
                self.report(&step, env).observations,
                model.observations(),
                "env {env}: {}",
                self.story
            );
        }
    }

    fn run(mut self, calls: usize) {
        self.reset(vec![true; self.model.len()], true);
        for _ in 0..calls {
            match self.dice.below(14) {
                0 => {
                    let (sure, is_seeded) = (self.dice.below(self.model.len()), self.dice.one_in(2));
                    let mask = (0..self.model.len()).map(|env| env == sure || self.dice.one_in(2)).collect();
                    self.reset(mask, is_seeded);
                }
                1 => self.set_gain(),
                2 => self.snapshot(),
                3 => self.restore(),
                kind => self.step(kind < 6),
            }
        }
    }
}

#[test]
fn native_pools_follow_the_model() {
    (0..600).for_each(|seed| Trial::new(seed, false).run(60));
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn python_envs_follow_the_model() {
    (0..24).for_each(|seed| Trial::new(seed, true).run(50));
}
