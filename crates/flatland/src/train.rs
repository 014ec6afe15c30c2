//! One train: its state machine, its speed and its visits to stops.

use num_integer::Integer;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};
use crate::grid::Place;
use crate::network::{NONE, Network, PlaceId};
use crate::scene::{Journey, Scene};
use crate::speed::{Fraction, quotient};

/// What a train is told to do. The numbers are the reference's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Action {
    /// Keep the speed, and go straight at a switch.
    #[default]
    Nothing = 0,
    /// Start if stopped, and take the left branch if there is one.
    Left = 1,
    /// Start or speed up, and go straight at a switch.
    Forward = 2,
    /// Start if stopped, and take the right branch if there is one.
    Right = 3,
    /// Brake.
    Stop = 4,
}

impl Action {
    /// Every action, at the index of its number.
    pub const ALL: [Self; 5] = [Self::Nothing, Self::Left, Self::Forward, Self::Right, Self::Stop];

    pub(crate) fn is_move(self) -> bool {
        matches!(self, Self::Left | Self::Forward | Self::Right)
    }

    /// The index into a node's moves.
    pub(crate) fn branch(self) -> usize {
        [1, 0, 1, 2, 1][self as usize]
    }
}

/// The stages of a train's life. The numbers are the reference's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TrainState {
    /// Before its earliest departure.
    Waiting = 0,
    /// Enters the map when told to move.
    ReadyToDepart = 1,
    /// Broken down before entering the map.
    MalfunctionOffMap = 2,
    /// Under way.
    Moving = 3,
    /// Halted by an action or by another train.
    Stopped = 4,
    /// Broken down on the map.
    Malfunction = 5,
    /// Arrived, and removed from the map.
    Done = 6,
}

impl TrainState {
    /// Whether the train has yet to enter the map.
    pub fn is_off_map(self) -> bool {
        (self as u8) < Self::Moving as u8
    }

    /// Whether the train occupies a cell.
    pub fn is_on_map(self) -> bool {
        !self.is_off_map() && self != Self::Done
    }
}

/// How quickly trains change speed, in cells per step per step.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Traction {
    /// Added by a moving action; not negative.
    pub acceleration_delta: Fraction,
    /// Added by the stop action; not positive.
    pub braking_delta: Fraction,
}

impl Default for Traction {
    fn default() -> Self {
        Self { acceleration_delta: 1.into(), braking_delta: (-1).into() }
    }
}

impl Traction {
    pub(crate) fn check(self) -> Result<()> {
        let [(gain, gain_steps), (loss, loss_steps)] =
            [self.acceleration_delta, self.braking_delta].map(Fraction::into_raw);
        ensure!(
            gain >= 0 && loss <= 0 && gain_steps > 0 && loss_steps > 0,
            Parameters,
            "acceleration_delta must not be negative, and braking_delta not positive"
        );
        Ok(())
    }
}

/// What happened to a train in the last step, as far as rewards care.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event {
    /// It reached its target.
    Arrived,
    /// Another train or an invalid action forced it to stop.
    Collided {
        /// Its speed before the step.
        speed: f64,
    },
}

/// One stay at a place that belongs to an intermediate stop.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Visit {
    /// Where.
    pub place: Place,
    /// The step in which the train came, unless it was already there when its scenario was saved.
    pub arrival: Option<u32>,
    /// The step in which it left, once it has.
    pub departure: Option<u32>,
    /// Whether it was [`TrainState::Stopped`] there.
    pub halted: bool,
}

/// A train's logical state, as scenario files and snapshots hold it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedTrain {
    pub state: TrainState,
    /// Ignored before departure.
    pub place: Option<Place>,
    pub speed: Fraction,
    pub progress: Fraction,
    pub malfunction: u32,
    pub arrival_time: Option<u32>,
    pub visits: Vec<Visit>,
}

impl SavedTrain {
    pub fn before_departure(journey: &Journey) -> Self {
        Self {
            state: TrainState::Waiting,
            place: None,
            speed: journey.max_speed,
            progress: 0.into(),
            malfunction: 0,
            arrival_time: None,
            visits: Vec::new(),
        }
    }
}

/// What a train would do in this step if no other were in its way.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Intent {
    pub action: Action,
    pub is_valid: bool,
    pub speed: i64,
    /// The place that it wants to enter, if any.
    pub entering: Option<PlaceId>,
}

/// A train during an episode.
#[derive(Debug, Clone)]
pub struct Train {
    pub(crate) state: TrainState,
    /// The start before departure, and the target after arrival.
    pub(crate) place: PlaceId,
    pub(crate) malfunction: u32,
    // Lengths and speeds are whole numbers of ticks, which makes the reference's fractions exact.
    ticks_per_cell: i64,
    speed: i64,
    max_speed: i64,
    acceleration: i64,
    braking: i64,
    progress: i64,
    earliest_departure: i64,
    arrival_time: Option<u32>,
    event: Option<Event>,
    visits: Vec<Visit>,
}

impl Train {
    pub(crate) fn restore(
        saved: &SavedTrain,
        scene: &Scene,
        handle: usize,
        traction: Traction,
    ) -> Result<Self> {
        let journey = &scene.journeys()[handle];
        let Traction { acceleration_delta, braking_delta } = traction;
        let fractions = [saved.speed, journey.max_speed, acceleration_delta, braking_delta, saved.progress];
        let mut ticks_per_cell: i64 = 1;
        for &denominator in fractions.iter().map(Fraction::denom) {
            ensure!(denominator > 0, Scene, "train {handle}: a speed has the denominator {denominator}");
            ticks_per_cell = (ticks_per_cell / ticks_per_cell.gcd(&denominator)).saturating_mul(denominator);
            ensure!(ticks_per_cell < 1 << 61, Scene, "train {handle}: its speeds have too many digits");
        }
        // Speeds lie between 0 and 1, so a larger change has the same effect as one of 1.
        let [speed, max_speed, acceleration, braking, progress] = fractions.map(|fraction| {
            let (numerator, denominator) = fraction.into_raw();
            numerator.clamp(-denominator, denominator) * (ticks_per_cell / denominator)
        });
        ensure!(
            (0..=max_speed).contains(&speed) && saved.speed.numer() <= saved.speed.denom(),
            Scene,
            "train {handle}: the speed {} is out of range",
            saved.speed
        );
        // The reference reads a saved 0.99 as a whole cell.
        ensure!(
            (0..=*saved.progress.denom()).contains(saved.progress.numer()),
            Scene,
            "train {handle}: {} is not a distance within a cell",
            saved.progress
        );
        let place = match saved.state {
            state if state.is_off_map() => Some(journey.start),
            TrainState::Done => saved.place.or(journey.targets.first().copied()),
            _ => saved.place.filter(|&place| scene.grid().is_usable(place)),
        };
        let place = place.and_then(|place| scene.network().id(place));
        let mut visits = saved.visits.clone();
        visits.reserve(2 * journey.stops.len());
        Ok(Self {
            state: saved.state,
            place: place.ok_or_else(|| Error::Scene(format!("train {handle} is not on the rails")))?,
            malfunction: saved.malfunction,
            ticks_per_cell,
            speed,
            max_speed,
            acceleration,
            braking,
            progress,
            earliest_departure: journey.earliest_departure,
            arrival_time: saved.arrival_time,
            event: None,
            visits,
        })
    }

    pub(crate) fn save(&self, network: &Network) -> SavedTrain {
        SavedTrain {
            state: self.state,
            place: Some(network.node(self.place).place),
            speed: Fraction::new(self.speed, self.ticks_per_cell),
            progress: Fraction::new(self.progress, self.ticks_per_cell),
            malfunction: self.malfunction,
            arrival_time: self.arrival_time,
            visits: self.visits.clone(),
        }
    }

    /// The stage of its life.
    pub fn state(&self) -> TrainState {
        self.state
    }

    /// In cells per step. Before departure this is the speed at which it will start.
    #[inline]
    pub fn speed(&self) -> f64 {
        self.in_cells(self.speed)
    }

    /// In cells per step.
    pub fn max_speed(&self) -> f64 {
        self.in_cells(self.max_speed)
    }

    /// The part of its cell that it has crossed.
    pub fn progress(&self) -> f64 {
        self.in_cells(self.progress)
    }

    /// The steps for which it stays broken down.
    pub fn malfunction(&self) -> u32 {
        self.malfunction
    }

    /// The step in which it reached its target.
    pub fn arrival_time(&self) -> Option<u32> {
        self.arrival_time
    }

    /// What the last step did to it.
    pub fn event(&self) -> Option<Event> {
        self.event
    }

    /// Its stays at intermediate stops, oldest first.
    pub fn visits(&self) -> &[Visit] {
        &self.visits
    }

    /// Whether it can depart, or would leave its cell in the next step at full speed.
    #[inline]
    pub fn action_required(&self) -> bool {
        self.state == TrainState::ReadyToDepart
            || (self.state.is_on_map() && self.leaves_cell_at(self.max_speed))
    }

    /// Whether it needs more than one step to stop from full speed.
    pub(crate) fn brakes_slowly(&self) -> bool {
        self.max_speed + self.braking > 0
    }

    /// The whole steps that it needs for `cells` cells at full speed.
    pub(crate) fn travel_time(&self, cells: u32) -> i64 {
        let ticks = u128::from(cells) * self.ticks_per_cell as u128;
        ticks.div_ceil(self.max_speed as u128).try_into().unwrap_or(i64::MAX)
    }

    #[inline]
    fn in_cells(&self, ticks: i64) -> f64 {
        quotient(ticks.into(), self.ticks_per_cell.into())
    }

    fn leaves_cell_at(&self, speed: i64) -> bool {
        self.progress + speed >= self.ticks_per_cell
    }

    #[inline]
    pub(crate) fn intent(&self, action: Action, now: u32, network: &Network) -> Intent {
        use TrainState::*;
        if matches!(self.state, Waiting | Done) {
            return Intent::default();
        }
        let node = network.node(self.place);
        let next = node.moves[action.branch()];
        if next == NONE {
            return Intent { action, ..Intent::default() };
        }
        let is_straight = || (network.node(next).place.heading ^ node.place.heading) & 1 == 0;
        let is_standing = matches!(self.state, Stopped | Malfunction);
        let change = match action {
            Action::Stop => self.braking,
            _ if is_standing && action.is_move() => self.acceleration,
            Action::Forward if is_straight() => self.acceleration,
            _ => 0,
        };
        let speed = (self.speed + change).max(0).min(self.max_speed);
        let is_sound = self.malfunction == 0;
        let entering = match self.state {
            // Even one that has just broken down claims its start, and keeps higher handles out of it.
            ReadyToDepart => action.is_move().then_some(self.place),
            MalfunctionOffMap => {
                (is_sound && self.is_due(now) && action != Action::Nothing).then_some(self.place)
            }
            _ => {
                (is_sound && self.leaves_cell_at(speed) && (!is_standing || action.is_move())).then_some(next)
            }
        };
        Intent { action, is_valid: true, speed, entering }
    }

    /// Whether `action`, which is valid, takes it towards the next cell. Under the stop action that is
    /// only so if it cannot brake within this one.
    pub(crate) fn moves_on(&self, action: Action, now: u32, network: &Network) -> bool {
        let intent = self.intent(action, now, network);
        let is_driven = self.state == TrainState::Moving || (self.state.is_on_map() && action.is_move());
        let keeps_rolling = intent.speed > 0 && (action != Action::Stop || intent.entering.is_some());
        self.malfunction == 0 && is_driven && keeps_rolling
    }

    pub(crate) fn is_due(&self, now: u32) -> bool {
        i64::from(now) >= self.earliest_departure
    }

    /// Carries out `intent`. `may_enter` is the verdict of the motion check.
    #[inline]
    pub(crate) fn advance(
        &mut self,
        intent: Intent,
        may_enter: bool,
        now: u32,
        scene: &Scene,
        handle: usize,
    ) {
        use TrainState::*;
        let (before, origin) = (self.state, self.place);
        let is_allowed =
            intent.is_valid && (may_enter || (before.is_on_map() && !self.leaves_cell_at(intent.speed)));
        let halts = intent.action == Action::Stop && intent.speed == 0;
        let sets_off = is_allowed && intent.action.is_move();
        self.state = match before {
            Done => Done,
            Waiting | ReadyToDepart | MalfunctionOffMap if self.malfunction > 0 => MalfunctionOffMap,
            _ if self.malfunction > 0 => Malfunction,
            Waiting | MalfunctionOffMap if !self.is_due(now) => Waiting,
            Moving if is_allowed && !halts => Moving,
            Moving => Stopped,
            _ if sets_off => Moving,
            MalfunctionOffMap if is_allowed && intent.action == Action::Stop => Stopped,
            Waiting | ReadyToDepart | MalfunctionOffMap => ReadyToDepart,
            Stopped | Malfunction => Stopped,
        };
        self.malfunction = self.malfunction.saturating_sub(1);
        self.event = None;
        match self.state {
            Moving => self.drive(intent, before.is_on_map(), now, scene, handle),
            Stopped | Malfunction => {
                if before == Moving && self.state == Stopped && !(halts && is_allowed) {
                    self.event = Some(Event::Collided { speed: self.speed() });
                }
                self.speed = 0;
            }
            _ => return,
        }
        let journey = &scene.journeys()[handle];
        if !journey.stops.is_empty() {
            let has_moved = self.place != origin || before.is_off_map();
            self.record_visit(journey, scene.network().node(self.place).place, has_moved, now);
        }
    }

    #[inline]
    fn drive(&mut self, intent: Intent, was_on_map: bool, now: u32, scene: &Scene, handle: usize) {
        if was_on_map {
            self.speed = intent.speed;
            self.progress += intent.speed;
            if let Some(next) = intent.entering {
                self.place = next;
                self.progress -= self.ticks_per_cell;
                if self.progress == self.ticks_per_cell {
                    self.progress = 0;
                }
            }
        }
        if scene.network().distance(&scene.routes[handle].distances, self.place) == 0 {
            self.state = TrainState::Done;
            self.arrival_time = Some(now);
            self.event = Some(Event::Arrived);
        }
    }

    fn record_visit(&mut self, journey: &Journey, place: Place, has_moved: bool, now: u32) {
        let open = self.visits.last_mut().filter(|visit| visit.departure.is_none());
        let halted = self.state == TrainState::Stopped;
        match open {
            Some(visit) if has_moved || self.state == TrainState::Done => visit.departure = Some(now),
            Some(visit) => return visit.halted |= halted,
            None => {}
        }
        let is_stop = || journey.stops.iter().any(|stop| stop.places.contains(&place));
        if self.state.is_on_map() && (has_moved || halted) && is_stop() {
            self.visits.push(Visit { place, arrival: has_moved.then_some(now), departure: None, halted });
        }
    }
}
