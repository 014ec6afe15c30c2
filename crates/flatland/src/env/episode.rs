//! The episode under way.

use serde::{Deserialize, Serialize};

use super::history::History;
use super::memory::Memory;
use super::setup::Setup;
use crate::{Action, Evaluator, Event, Penalties, RandomState, Rewards, TrainState, World, score};

/// Under a vast step limit, deadlocked trains would keep a call from returning. Real episodes are shorter.
const MAX_STEPS_IN_A_CALL: u32 = 10_000;

#[derive(Serialize, Deserialize)]
pub(super) struct Episode {
    pub world: World,
    pub returns: Vec<f64>,
    pub memory: Option<Memory>,
    /// A snapshot of format 2 may have the stream from which the rails were drawn, in place of their cities.
    #[serde(default)]
    pub rails_rng: Option<RandomState>,
    #[serde(default)]
    pub history: Option<History>,
    /// Whether the score is the online evaluator's, which does not limit what one train can lose.
    #[serde(default)]
    pub is_uncapped: bool,
    /// Which of its source's maps it is played on.
    #[serde(default)]
    pub map: usize,
    #[serde(default)]
    pub scenario_path: Option<String>,
}

impl Episode {
    /// Starts an episode on one of the maps of `setup`'s source.
    pub fn new(world: World, map: usize, setup: &mut Setup) -> envyard_core::Result<Self> {
        setup.start(&world)?;
        let mut episode = Self {
            returns: vec![0.0; world.trains().len()],
            memory: None,
            rails_rng: None,
            history: Some(History::new(&world)),
            is_uncapped: setup.source.scenario(map).and_then(|it| it.evaluator()) == Some(Evaluator::Online),
            map,
            scenario_path: setup.source.files.get(map).map(|file| file.path.clone()),
            world,
        };
        // A reset reports no rewards and no endings. There are none while no train has departed, but at the limit.
        let first = episode.world.elapsed_steps();
        while episode.may_skip(setup, first) && episode.is_before_departures() {
            episode.advance(setup, None);
        }
        if let Some(steps) = setup.step_memory {
            let (parts, world) = (setup.parts.clone(), &episode.world);
            episode.memory = Some(Memory::new(steps, &parts, world, setup.prepared_observer(world)));
        }
        Ok(episode)
    }

    fn is_before_departures(&self) -> bool {
        self.world.elapsed_steps().saturating_add(1) < self.world.scene().max_steps()
            && self.world.trains().iter().all(|train| train.state().is_off_map())
    }

    /// `first` is the step at which the call began.
    #[inline]
    fn may_skip(&self, setup: &mut Setup, first: u32) -> bool {
        setup.skips_to_choice
            && !self.world.is_over()
            && self.world.elapsed_steps() - first < MAX_STEPS_IN_A_CALL
            && !setup.choices(&self.world).has_choice().contains(&true)
    }

    /// One step of the env, with the actions in `setup`. `written` replaces its rewards.
    pub fn step(&mut self, setup: &mut Setup, written: Option<&Penalties>) {
        setup.earned.fill(0.0);
        setup.terms.fill(Default::default());
        let first = self.world.elapsed_steps();
        self.advance(setup, written);
        while self.may_skip(setup, first) {
            setup.actions.fill(Action::Nothing);
            self.advance(setup, written);
        }
    }

    /// One step of the world.
    #[inline]
    fn advance(&mut self, setup: &mut Setup, written: Option<&Penalties>) {
        let world = &mut self.world;
        for handle in 0..if setup.skips_to_choice { setup.actions.len() } else { 0 } {
            if setup.actions[handle] == Action::Nothing && !setup.choices(world).has_choice()[handle] {
                setup.actions[handle] = world.driving_on(handle);
            }
        }
        self.history.iter_mut().for_each(|history| history.record(&setup.actions));
        world.step(setup.actions.iter().copied());
        setup.note_change_of_world();
        let rewards = written.map_or(&*setup.rewards, |written| written as &dyn Rewards);
        rewards.assign(world, &mut setup.assigned);
        let sums = self.returns.iter_mut().zip(&mut setup.earned);
        for ((train, reward), (total, earned)) in world.trains().iter().zip(&setup.assigned).zip(sums) {
            if train.state() != TrainState::Done || train.event() == Some(Event::Arrived) {
                (*total, *earned) = (*total + reward, *earned + reward);
            }
        }
        if let Some(penalties) = (!setup.terms.is_empty()).then(|| rewards.penalties()).flatten() {
            for (handle, sums) in setup.terms.iter_mut().enumerate() {
                sums.iter_mut().zip(penalties.terms(world, handle)).for_each(|(sum, term)| *sum += term);
            }
        }
    }

    pub fn score(&self) -> f64 {
        let limit = self.world.scene().max_steps();
        match self.is_uncapped {
            true => self.returns.iter().sum::<f64>() / (f64::from(limit) * self.returns.len() as f64) + 1.0,
            false => score(&self.returns, limit),
        }
    }
}
