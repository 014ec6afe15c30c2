//! A recipe's frames over our own emulators.

use std::sync::Arc;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Access, Dict, Orders, Outcome, Progress, Result, RowsMut, Sim, Spec, Value};

use super::frames::Frames;
use super::settings::{Library, Recipe};
use super::source::{FrameSource, Request};

pub(super) struct NativeFrames<S> {
    games: S,
    frames: Frames,
}

impl<S: FrameSource> NativeFrames<S> {
    pub fn new(mut games: S, recipe: &Recipe) -> Result<Self> {
        let meanings = games.attribute(0, "get_action_meanings", Access::Call(&[], &Dict::new()))?;
        let (count, metadata) = (games.num_envs(), games.spec().metadata.clone());
        let limit = |env| if recipe.library == Library::Ale { games.take_frame_limit(env) } else { None };
        let limits = (0..count).map(limit).collect();
        Ok(Self { frames: Frames::new(recipe, games.rows(), meanings.as_items()?, metadata, limits)?, games })
    }
}

impl<S: FrameSource> Sim for NativeFrames<S> {
    fn spec(&self) -> &Spec {
        &self.frames.spec
    }

    fn num_envs(&self) -> usize {
        self.games.num_envs()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        for env in orders.moving() {
            let mut request = self.frames.begin(env, orders)?;
            while request != Request::Hold {
                let done = (request, self.games.perform(env, request));
                request = self.frames.go_on(
                    env,
                    done,
                    &|is_last| self.games.screen(env, is_last),
                    orders,
                    outcome,
                )?;
            }
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        self.frames.observe(which, out)
    }

    fn progress(&mut self) -> Option<Arc<Progress>> {
        self.games.progress()
    }

    fn render(&mut self, env: usize) -> Result<Value> {
        self.games.render(env)
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        self.games.attribute(env, name, access)
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        self.frames.save(env, state)?;
        self.games.save(env, state)
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.frames.load(env, state)?;
        self.games.load(env, state)
    }
}
