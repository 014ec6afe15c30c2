//! A model, and the sorting of its states into blocks of lanes.

use std::cell::RefCell;

use fearless_simd::Level;
use smallvec::SmallVec;

use crate::description::{Description, Fields};
use crate::state::State;
use crate::stepper::Engine;

/// How many envs are sorted into blocks at a time.
const WINDOW: usize = 64;
/// From this size on even a lone env is faster in lanes, whose instructions are fewer.
const DOFS_OF_A_LARGE_MODEL: usize = 14;

/// One of Gymnasium's models, with the engine that is specialised to it.
pub struct Model {
    pub(crate) index: usize,
    pub(crate) lanes: usize,
    /// A step is made in this many parts, and the envs are sorted into blocks before each.
    pub(crate) sorts_per_step: u64,
    pub(crate) description: Description,
    pub(crate) scalar: fn(&'static Description, f64) -> Box<dyn Engine>,
    #[cfg(target_arch = "x86_64")]
    pub(crate) wide: fn(&'static Description, fearless_simd::Avx2) -> Box<dyn Engine>,
}

/// One model's engines, which are made on first use.
#[derive(Default)]
struct Engines {
    scalar: Option<Box<dyn Engine>>,
    wide: Option<Box<dyn Engine>>,
}

thread_local! {
    /// An engine is only working memory, so all envs of a thread share one, which then stays in its cache.
    static ENGINES: RefCell<Vec<Engines>> = RefCell::default();
}

impl Model {
    /// Where each array lies in [`State::values`].
    #[inline]
    pub fn fields(&self) -> &Fields {
        &self.description.fields
    }

    /// The seconds in one time step.
    #[inline]
    pub fn timestep(&self) -> f64 {
        self.description.timestep
    }

    /// The seconds by which [`Model::step`] advances `state`.
    #[inline]
    pub fn seconds_per_step(&self, state: &State) -> f64 {
        self.timestep() * f64::from(state.frame_skip)
    }

    /// The positions at rest.
    #[inline]
    pub fn qpos0(&self) -> &'static [f64] {
        self.description.qpos0
    }

    /// The mass of each body, the world's zero first.
    #[inline]
    pub fn body_masses(&self) -> &'static [f64] {
        self.description.body_masses
    }

    /// The least and the greatest control of each motor.
    pub fn control_ranges(&self) -> &'static [[f64; 2]] {
        self.description.control_ranges
    }

    /// How many envs step together where the CPU has SIMD.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// The state of a new `MjData`: the positions at rest, and zeros.
    pub fn new_state(&self, frame_skip: u32) -> State {
        let mut state =
            State { values: vec![0.0; self.description.layout.state_len].into(), frame_skip, rows: 0 };
        self.reset(&mut state);
        state
    }

    /// `mj_resetData`.
    pub fn reset(&self, state: &mut State) {
        let (positions, rest) = state.values.split_at_mut(self.qpos0().len());
        positions.copy_from_slice(self.qpos0());
        rest.fill(0.0);
        state.rows = 0;
    }

    /// `mj_forward`: renews what follows from the positions and the velocities.
    pub fn forward(&'static self, state: &mut State, simd: Level) {
        if self.fields().ctrl.end < state.values.len() {
            self.run(&mut [state], 0, simd);
        }
    }

    /// `mj_step` for each state's `frame_skip`, and then `mj_rnePostConstraint`.
    ///
    /// A state's result depends neither on the other states nor on `simd`.
    pub fn step(&'static self, states: &mut dyn Iterator<Item = &mut State>, simd: Level) {
        loop {
            let mut window: SmallVec<[_; WINDOW]> = (&mut *states).take(WINDOW).collect();
            if window.is_empty() {
                return;
            }
            let parts = if window.len() > 2 * self.lanes { self.sorts_per_step } else { 1 };
            for part in 0..parts {
                // A block takes as long as its busiest env, so envs with about as many constraints go together.
                window.sort_unstable_by_key(|state| (state.frame_skip, std::cmp::Reverse(state.rows)));
                for alike in window.chunk_by_mut(|a, b| a.frame_skip == b.frame_skip) {
                    let frames = ((u64::from(alike[0].frame_skip) + part) / parts) as u32;
                    alike
                        .chunks_mut(self.lanes)
                        .filter(|_| frames > 0)
                        .for_each(|block| self.run(block, frames, simd));
                }
            }
        }
    }

    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    fn run(&'static self, block: &mut [&mut State], frames: u32, simd: Level) {
        let is_worth_lanes = block.len() > 1 || self.fields().qvel.len() >= DOFS_OF_A_LARGE_MODEL;
        ENGINES.with_borrow_mut(|engines| {
            engines.resize_with(engines.len().max(self.index + 1), Engines::default);
            let Engines { scalar, wide } = &mut engines[self.index];
            #[cfg(target_arch = "x86_64")]
            if let Some(simd) = simd.as_avx2().filter(|_| is_worth_lanes) {
                return wide.get_or_insert_with(|| (self.wide)(&self.description, simd)).run(block, frames);
            }
            let scalar = scalar.get_or_insert_with(|| (self.scalar)(&self.description, 0.0));
            block.chunks_mut(1).for_each(|state| scalar.run(state, frames));
        });
    }
}
