//! What a recipe needs of an emulator, be it ours or ale-py in a worker.

use std::borrow::Cow;

use envyard_core::{Infos, Sim, Transition};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Hold,
    /// Reset the game; with a seed, load the ROM again first.
    Restart(Option<u32>),
    /// Play this many frames, or until the episode ends. Losing a life ends it if at least `fewest_lives` are left.
    Run {
        action: usize,
        frames: u32,
        fewest_lives: i32,
    },
}

/// What ale-py puts in every info.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Status {
    pub lives: i64,
    pub episode_frame_number: i64,
    pub frame_number: i64,
}

impl Status {
    pub fn report(self, infos: &mut Infos, env: usize) {
        infos.set(env, "lives", self.lives);
        infos.set(env, "episode_frame_number", self.episode_frame_number);
        infos.set(env, "frame_number", self.frame_number);
    }
}

/// What came of a request.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Report {
    /// How many frames were played.
    pub frames: u32,
    pub transition: Transition,
    pub status: Status,
}

impl Report {
    pub fn has_ended(&self) -> bool {
        self.transition.terminated || self.transition.truncated
    }
}

/// A batch of our own emulators. As a `Sim` it is used only for its action space, attributes, rendering and state.
pub(crate) trait FrameSource: Sim {
    /// The height of the screen.
    fn rows(&self) -> usize;

    /// Lifts an env's limit on frames, and returns it.
    fn take_frame_limit(&mut self, env: usize) -> Option<u64>;

    /// Carries out one env's request.
    fn perform(&mut self, env: usize, request: Request) -> Report;

    /// The palette indices after the latest request's last frame, or after the one before if it ran two or more.
    fn screen(&self, env: usize, is_last: bool) -> Cow<'_, [u8]>;
}
