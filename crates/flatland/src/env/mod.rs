//! `Flatland-v0`: a generator, rewards and an observer, put together as a multi-agent env.

mod arguments;
mod episode;
mod episode_arguments;
mod export;
mod history;
mod infos;
mod memory;
mod reset;
mod scenarios;
mod settings;
mod setup;
mod source;
mod state;
mod stations;
mod views;

use envyard_core::{
    Access, Context, Dict, Error, ErrorKind, MultiAgentEnv, Observation, Result, Space, Transition, Turn,
    Value,
};

use self::arguments::RENDER_MODES;
pub use self::arguments::blueprint;
use self::episode::Episode;
pub use self::state::Flatland;
use crate::{Action, Part, TrainState};

impl MultiAgentEnv for Flatland {
    fn agents(&self) -> Vec<Value> {
        (0..self.setup.largest.trains as i64).map(Value::Int).collect()
    }

    fn spaces(&self) -> (Vec<Space>, Vec<Space>) {
        let space = |part: &Part| {
            let shape: Vec<usize> =
                self.setup.step_memory.into_iter().chain(part.shape.iter().copied()).collect();
            Space::uniform(&shape, part.low, part.high)
        };
        let observation = match &self.setup.parts[..] {
            [part] => space(part),
            parts => Space::Tuple(parts.iter().map(space).collect()),
        };
        (vec![observation], vec![Space::discrete(Action::ALL.len() as i64)])
    }

    fn reset(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        let (mut world, map) = self.next_world(context)?;
        self.max_steps().map_or(Ok(()), |steps| world.set_max_steps(steps))?;
        let episode = self.episode.insert(Episode::new(world, map, &mut self.setup)?);
        self.has_outdated_rails = false;
        for (handle, train) in episode.world.trains().iter().enumerate() {
            if train.state() != TrainState::Done {
                turn.join(handle)?;
            }
        }
        infos::write(episode, &mut self.setup, context);
        Ok(())
    }

    fn step(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        let Self { setup, episode: Some(episode), written, .. } = self else { return Err(not_reset()) };
        for (handle, action) in setup.actions.iter_mut().enumerate() {
            let number = if turn.is_live(handle) { turn.action(handle)?.discrete()? } else { 0 };
            *action = Action::ALL.get(number as usize).copied().unwrap_or_default();
        }
        episode.step(setup, written.penalties.as_ref());
        let world = &episode.world;
        if let Some(memory) = &mut episode.memory {
            memory.record(world, setup.prepared_observer(world), |handle| turn.is_live(handle));
        }
        for (handle, (train, &reward)) in world.trains().iter().zip(&setup.earned).enumerate() {
            turn.report(
                handle,
                Transition::new(reward, train.state() == TrainState::Done || world.is_over()),
            );
        }
        infos::write(episode, setup, context);
        Ok(())
    }

    #[inline]
    fn observe(&mut self, agent: usize, out: &mut Observation) -> Result<()> {
        let Self { setup, episode: Some(Episode { world, memory, .. }), .. } = self else {
            return Err(not_reset());
        };
        if agent >= world.trains().len() {
            return Err(Error::new(
                ErrorKind::InvalidState,
                "a train is reported that the episode does not have",
            ));
        }
        for part in 0..setup.parts.len() {
            match memory {
                Some(memory) => memory.write(agent, part, out.next_leaf()?),
                None => setup.prepared_observer(world).write(world, agent, part, out.next_leaf()?),
            }
        }
        Ok(())
    }

    fn idle_action(&self) -> Option<Value> {
        Some(Value::Int(Action::Nothing as i64))
    }

    fn check_options(&self, options: &Dict) -> Result<()> {
        reset::Redraw::from_options(options).map(drop)
    }

    fn metadata(&self) -> Dict {
        Dict::new()
            .with("name", "Flatland-v0")
            .with("render_modes", RENDER_MODES.to_vec())
            .with("render_fps", 10)
    }

    #[cfg(feature = "draw")]
    fn render(&self) -> Result<Value> {
        let (Some(renderer), Some(world)) = (&self.setup.renderer, self.world()) else {
            return Ok(Value::None);
        };
        Ok(renderer.borrow_mut().render(world)?.into())
    }

    fn attribute(&mut self, name: &str, access: Access) -> Result<Value> {
        if let Some(result) = self.export(name, access) {
            return result;
        }
        match (access, self.read_setting(name)) {
            (Access::Set(value), _) => self.write_setting(name, value).map(|()| Value::None),
            (Access::Get, Some(value)) => Ok(value),
            (Access::Call([], named), Some(value)) if named.is_empty() => Ok(value),
            // The pool's masks have a row for every possible agent.
            _ if name == "action_masks" => {
                views::action_masks(self.world().ok_or_else(not_reset)?, self.setup.largest.trains)
            }
            _ => views::read(self.episode.as_ref(), name, access),
        }
    }

    fn restore(&mut self, mut saved: Self) -> Result<()> {
        let refusal = |error: Error| error.with_kind(ErrorKind::Snapshot);
        let is_under_ours =
            saved.episode_arguments == self.episode_arguments && saved.scenario == self.scenario;
        let source = match is_under_ours {
            true => self.setup.source.clone(),
            false => self.source_under(&saved.episode_arguments).map_err(refusal)?,
        };
        self.check_saved(&saved, &source).map_err(refusal)?;
        if let Some(Episode { world, map, scenario_path, .. }) = &mut saved.episode {
            if !saved.has_outdated_rails {
                *scenario_path = source.files.get(*map).map(|file| file.path.clone());
            }
            // In a snapshot of envyard 0.1.0, `max_episode_steps` has not reached the scene.
            if let Some(steps) = saved.written.max_steps.or(self.setup.max_steps).filter(|_| !world.is_over())
            {
                world.set_max_steps(steps)?;
            }
            self.setup.start(world).map_err(refusal)?;
        }
        (self.episode, self.written) = (saved.episode, saved.written);
        (self.episode_arguments, self.has_outdated_rails) =
            (saved.episode_arguments, saved.has_outdated_rails);
        (self.scenario, self.setup.source) = (source.fingerprint(), source);
        Ok(())
    }
}

#[cold]
fn not_reset() -> Error {
    Error::new(ErrorKind::InvalidState, "reset the env first")
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::new(ErrorKind::InvalidArgument, error.to_string())
    }
}
