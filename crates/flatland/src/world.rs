//! An episode in progress: the trains on a scene, stepped in the reference's order.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};
use crate::grid::Place;
use crate::malfunction::{Condition, MalfunctionState};
use crate::motion::MotionCheck;
use crate::network::NONE;
use crate::random::RandomState;
use crate::scene::{Scene, check_step_limit};
use crate::train::{Action, Intent, SavedTrain, Traction, Train, TrainState};

/// The trains at some step of an episode.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub elapsed_steps: u32,
    pub trains: Vec<SavedTrain>,
}

/// Everything that decides future malfunctions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Randomness {
    pub rng: RandomState,
    /// One for each of the scene's rules; missing ones are new.
    #[serde(rename = "lotteries")]
    pub rule_states: Vec<MalfunctionState>,
}

/// A world without anything that can be derived.
#[derive(Serialize, Deserialize)]
struct WorldParts {
    scene: Arc<Scene>,
    traction: Traction,
    progress: Progress,
    #[serde(rename = "chance")]
    randomness: Randomness,
    /// Whether the limit was lowered to a step already taken, so that the next one is the last.
    #[serde(default)]
    is_overdue: bool,
}

/// The dynamics. A clone is independent and has the same future, so a planner can try moves on one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "WorldParts", into = "WorldParts")]
pub struct World {
    scene: Arc<Scene>,
    traction: Traction,
    trains: Vec<Train>,
    elapsed_steps: u32,
    randomness: Randomness,
    is_over: bool,
    probabilities: Vec<f64>,
    intents: Vec<Intent>,
    motion: MotionCheck,
}

impl World {
    /// Starts an episode. Malfunctions are drawn from `rng`.
    pub fn new(scene: Arc<Scene>, traction: Traction, rng: RandomState) -> Result<Self> {
        let trains = scene.journeys().iter().map(SavedTrain::before_departure).collect();
        let randomness = Randomness { rng, rule_states: Vec::new() };
        Self::resume(scene, traction, &Progress { elapsed_steps: 0, trains }, randomness)
    }

    pub(crate) fn resume(
        scene: Arc<Scene>,
        traction: Traction,
        progress: &Progress,
        mut randomness: Randomness,
    ) -> Result<Self> {
        traction.check()?;
        ensure!(
            randomness.rule_states.len() <= scene.malfunctions().len()
                && randomness.rule_states.iter().all(MalfunctionState::is_possible),
            Scene,
            "the state of the malfunctions does not fit their rules"
        );
        let count = scene.journeys().len();
        ensure!(
            progress.trains.len() == count,
            Scene,
            "{} trains have {count} journeys",
            progress.trains.len()
        );
        let trains = restore_trains(progress, &scene, traction)?;
        let network = scene.network();
        let mut is_held = vec![false; network.resource_count()];
        for node in
            trains.iter().filter(|train| train.state.is_on_map()).map(|train| network.node(train.place))
        {
            let was_held = std::mem::replace(&mut is_held[node.resource as usize], true);
            ensure!(!was_held, Scene, "two trains are in cell {}", node.place.cell);
        }
        randomness.rule_states.resize_with(scene.malfunctions().len(), MalfunctionState::default);
        let mut world = Self {
            traction,
            trains,
            elapsed_steps: progress.elapsed_steps,
            randomness,
            is_over: false,
            probabilities: scene.malfunctions().iter().map(|rule| rule.probability()).collect(),
            intents: vec![Intent::default(); count],
            motion: MotionCheck::new(network.resource_count(), count),
            scene,
        };
        world.update_ending();
        Ok(world)
    }

    /// The same scene from its start.
    pub(crate) fn restarted(&self, traction: Traction, rng: RandomState) -> Result<Self> {
        Self::new(self.scene.clone(), traction, rng)
    }

    /// The same scene and traction at another point of an episode.
    pub(crate) fn resumed(&self, progress: &Progress, randomness: Randomness) -> Result<Self> {
        Self::resume(self.scene.clone(), self.traction, progress, randomness)
    }

    /// Replaces the scene's step limit. If that step has been taken, the next is the last, as in the reference.
    pub(crate) fn set_max_steps(&mut self, steps: u32) -> Result<()> {
        check_step_limit(steps)?;
        if steps != self.scene.max_steps {
            Arc::make_mut(&mut self.scene).max_steps = steps;
        }
        Ok(())
    }

    pub(crate) fn traction(&self) -> Traction {
        self.traction
    }

    pub(crate) fn set_traction(&mut self, traction: Traction) -> Result<()> {
        self.trains = restore_trains(&self.progress(), &self.scene, traction)?;
        self.traction = traction;
        Ok(())
    }

    pub(crate) fn progress(&self) -> Progress {
        let trains = self.trains.iter().map(|train| train.save(self.scene.network())).collect();
        Progress { elapsed_steps: self.elapsed_steps, trains }
    }

    /// Advances by one step, with an action for each train in the order of the handles. Trains left
    /// without one do nothing. A world that is over stays as it is.
    pub fn step(&mut self, actions: impl IntoIterator<Item = Action>) {
        if self.is_over {
            return;
        }
        self.elapsed_steps += 1;
        self.draw_malfunctions();
        let (scene, now) = (&*self.scene, self.elapsed_steps);
        let network = scene.network();
        let mut actions = actions.into_iter();
        for (handle, (train, intent)) in self.trains.iter().zip(&mut self.intents).enumerate() {
            *intent = train.intent(actions.next().unwrap_or_default(), now, network);
            let held = if train.state.is_on_map() { network.node(train.place).resource } else { NONE };
            self.motion.request(
                handle,
                held,
                intent.entering.map_or(NONE, |place| network.node(place).resource),
            );
        }
        self.motion.resolve();
        for (handle, (train, &intent)) in self.trains.iter_mut().zip(&self.intents).enumerate() {
            train.advance(intent, self.motion.is_granted(handle), now, scene, handle);
        }
        self.update_ending();
    }

    fn update_ending(&mut self) {
        self.is_over = self.elapsed_steps >= self.scene.max_steps() || self.have_all_arrived();
    }

    fn have_all_arrived(&self) -> bool {
        self.trains.iter().all(|train| train.state == TrainState::Done)
    }

    fn draw_malfunctions(&mut self) {
        let Randomness { rng, rule_states } = &mut self.randomness;
        let scene = &*self.scene;
        for ((rule, rule_state), &probability) in
            scene.malfunctions().iter().zip(rule_states).zip(&self.probabilities)
        {
            if self.elapsed_steps < rule.earliest_step {
                continue;
            }
            let max_count = rule.max_count.unwrap_or(u32::MAX);
            for (train, journey) in self.trains.iter_mut().zip(scene.journeys()) {
                let is_at_risk = match rule.condition {
                    Condition::Always => true,
                    Condition::OnMap => train.state.is_on_map(),
                    Condition::StoppedAtWaypoint => {
                        let place = || scene.network().node(train.place).place;
                        train.state == TrainState::Stopped && journey.has_waypoint(place())
                    }
                };
                if is_at_risk && rule_state.breakdowns < max_count && rule_state.draw(probability, rng) {
                    // The duration is drawn even for a train that is already broken.
                    let duration = rule.draw_duration(rng);
                    if train.malfunction == 0 {
                        train.malfunction = duration;
                        rule_state.breakdowns += 1;
                    }
                }
            }
        }
    }

    /// The rails and journeys.
    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    /// The trains, by handle.
    pub fn trains(&self) -> &[Train] {
        &self.trains
    }

    /// The steps taken so far.
    pub fn elapsed_steps(&self) -> u32 {
        self.elapsed_steps
    }

    /// Whether all trains have arrived or the step limit is reached.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    pub(crate) fn rng(&self) -> &RandomState {
        &self.randomness.rng
    }

    pub(crate) fn set_rng(&mut self, rng: RandomState) {
        self.randomness.rng = rng;
    }

    pub(crate) fn randomness(&self) -> &Randomness {
        &self.randomness
    }

    /// The place that a train tried to enter in the last step.
    pub(crate) fn wanted_place(&self, handle: usize) -> Option<Place> {
        self.intents[handle].entering.map(|place| self.scene.network().node(place).place)
    }

    /// Where a train is: its start before it departs, and its target once it has arrived.
    pub fn place(&self, handle: usize) -> Place {
        self.scene.network().node(self.trains[handle].place).place
    }

    /// The place to which `action` leads a train unless another is in its way; `None` if the action is invalid.
    ///
    /// That is its own [place](Self::place) if it stops there, stays standing or is not yet on the map.
    /// Otherwise it is the one that it enters next, for which a slow train may need several steps.
    pub fn next_place(&self, handle: usize, action: Action) -> Option<Place> {
        let (network, train) = (self.scene.network(), &self.trains[handle]);
        let next = network.node(train.place).moves[action.branch()];
        let moves_on = || train.moves_on(action, self.elapsed_steps, network);
        (next != NONE).then(|| network.node(if moves_on() { next } else { train.place }).place)
    }

    /// The steps that a train still needs at full speed on its shortest path; 0 if there is no path.
    pub fn travel_time(&self, handle: usize) -> i64 {
        let train = &self.trains[handle];
        train.travel_time(self.scene.network().path_length(&self.scene.routes[handle].distances, train.place))
    }
}

fn restore_trains(progress: &Progress, scene: &Scene, traction: Traction) -> Result<Vec<Train>> {
    let trains = progress.trains.iter().enumerate();
    trains.map(|(handle, saved)| Train::restore(saved, scene, handle, traction)).collect()
}

impl TryFrom<WorldParts> for World {
    type Error = Error;

    fn try_from(parts: WorldParts) -> Result<Self> {
        let mut world = Self::resume(parts.scene, parts.traction, &parts.progress, parts.randomness)?;
        if parts.is_overdue {
            let has_step_left = world.is_over && !world.have_all_arrived() && world.elapsed_steps < u32::MAX;
            ensure!(has_step_left, Scene, "the world cannot be past its step limit");
            world.is_over = false;
        }
        Ok(world)
    }
}

impl From<World> for WorldParts {
    fn from(world: World) -> Self {
        let is_overdue = !world.is_over && world.elapsed_steps >= world.scene.max_steps();
        let progress = world.progress();
        Self {
            scene: world.scene,
            traction: world.traction,
            progress,
            randomness: world.randomness,
            is_overdue,
        }
    }
}
