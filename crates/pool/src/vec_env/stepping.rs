//! A step: takes the actions in, runs the chunks, and gathers what they report.

use std::time::Instant;

use envyard_core::{
    ActionSink, Actions, Autoreset, Error, Result, Rows, RowsMut, SideBySide, Spec, bail, error,
};
use smallvec::SmallVec;

use super::{VecEnv, locate};
use crate::episodes::Episodes;
use crate::step::{Step, StepView, Targets};

impl VecEnv {
    /// Steps every env, and returns results in fresh memory.
    pub fn step(&mut self, actions: &(impl Actions + ?Sized)) -> Result<Step> {
        let mut step = self.blank_step();
        self.step_into(actions, &mut step).map(|()| step)
    }

    /// Steps the marked envs. The others keep their observations, with no reward, flag or info, and ignore their actions.
    pub fn step_masked(&mut self, actions: &(impl Actions + ?Sized), mask: &[bool]) -> Result<Step> {
        let mut step = self.blank_step();
        self.stage_masked(actions, mask)?.step_masked(mask, step.targets())?;
        complete(&self.chunks, &mut step);
        Ok(step)
    }

    /// Steps every env, and overwrites the results of an earlier call. Native envs then allocate nothing.
    pub fn step_into(&mut self, actions: &(impl Actions + ?Sized), step: &mut Step) -> Result<()> {
        if !step.fits(&self.spec, self.num_envs(), self.options.autoreset == Autoreset::SameStep) {
            bail!(InvalidArgument, "the results to overwrite are not shaped like this pool's");
        }
        self.stage(actions)?.step(step.targets())?;
        complete(&self.chunks, step);
        Ok(())
    }

    /// Zeroed results, for [`VecEnv::step_into`].
    pub fn blank_step(&self) -> Step {
        Step::zeros(&self.spec, self.num_envs(), self.options.autoreset == Autoreset::SameStep)
    }

    /// Whether the latest call has given no info, final observation or agents. A binding can then spare itself
    /// [`VecEnv::view`], which gathers flags of every env from the other threads' caches.
    #[inline]
    #[doc(hidden)]
    pub fn has_only_targets(&self) -> bool {
        let is_bare = |it: StepView| it.infos.is_empty() && it.finals.is_none() && it.live.is_empty();
        self.chunks.iter().map(Episodes::view).all(is_bare)
    }

    /// What the latest call has given besides what went to its targets, for bindings.
    #[inline]
    #[doc(hidden)]
    pub fn view(&mut self) -> StepView<'_> {
        if self.chunks.len() == 1 && self.chunks[0].chosen.is_none() {
            return self.chunks[0].view();
        }
        // Its observations are never written, so they take no memory.
        let mut merged = self.merged.take().unwrap_or_else(|| self.blank_step());
        complete(&self.chunks, &mut merged);
        self.merged.insert(merged).view()
    }

    /// The first half of a step, for bindings: checks the actions and takes a copy. No env moves.
    #[inline]
    #[doc(hidden)]
    pub fn stage(&mut self, actions: &(impl Actions + ?Sized)) -> Result<Staged<'_>> {
        self.accept_actions(actions, None).map(|()| Staged(self))
    }

    /// The same for a step of the envs in `mask`, whose second half is [`Staged::step_masked`].
    #[doc(hidden)]
    pub fn stage_masked(&mut self, actions: &(impl Actions + ?Sized), mask: &[bool]) -> Result<Staged<'_>> {
        self.accept_actions(actions, Some(mask)).map(|()| Staged(self))
    }

    /// Checks and takes the actions of the envs in `mask`, or of all.
    #[inline(always)]
    fn accept_actions(&mut self, actions: &(impl Actions + ?Sized), mask: Option<&[bool]>) -> Result<()> {
        self.expect_running()?;
        self.expect_received()?;
        let (chunks, options) = (&self.chunks, &self.options);
        if let Some(mask) = mask.filter(|mask| mask.len() != options.num_envs) {
            bail!(
                InvalidArgument,
                "a mask needs {} entries, one for each env, not {}",
                options.num_envs,
                mask.len()
            );
        }
        if options.autoreset == Autoreset::Disabled {
            for chunk in chunks.iter().filter(|chunk| chunk.outcome.over.contains(&true)) {
                let mut rows = chunk.chunk.rows.clone().zip(&chunk.outcome.over);
                if let Some((row, _)) = rows.find(|&(row, &over)| over && mask.is_none_or(|mask| mask[row])) {
                    return Err(needs_reset(options.first_env + row));
                }
            }
        }
        let mut side_by_side = |mut rows: RowsMut, work: &(dyn Fn(usize, RowsMut) -> bool + Sync)| {
            let part = |it: &Episodes| (it.chunk.rows.start, rows.take_front(it.chunk.rows.len()), false);
            let mut parts: SmallVec<[_; 16]> = chunks.iter().map(part).collect();
            self.scheduler.for_each(&mut parts, |(first, rows, has_succeeded)| {
                *has_succeeded = work(*first, rows.take_front(rows.view().len()))
            });
            parts.iter().all(|part| part.2)
        };
        let rows = self.actions.rows_mut();
        take_actions(chunks, &self.spec, actions, rows, mask, |row| row, Some(&mut side_by_side))
            .map_err(|error| error.offset_env(options.first_env))
    }

    /// Takes every chunk through a plan, and writes the results.
    #[inline]
    pub(super) fn run(
        &mut self,
        plan: impl Fn(&mut Episodes) + Sync,
        has_actions: bool,
        mut targets: Targets,
    ) -> Result<()> {
        let (actions, slots, started) = (self.actions.rows(), self.spec.slots(), self.start_waiting());
        let share_of = |rows: std::ops::Range<usize>| {
            (
                targets.take_front(rows.len(), slots),
                if has_actions { actions.slice(rows) } else { Rows::NONE },
            )
        };
        let result = self.scheduler.step(&mut self.chunks, share_of, |chunk, (targets, actions), resumed| {
            if !resumed {
                plan(chunk);
            }
            chunk.advance(*actions, resumed).map(|advanced| advanced.and_then(|()| chunk.deliver(targets)))
        });
        self.stop_waiting(started);
        self.settle(result)?;
        if self.viewer.is_some() { self.show() } else { Ok(()) }
    }

    #[inline]
    pub(super) fn start_waiting(&self) -> Option<Instant> {
        self.waiting.map(|_| Instant::now())
    }

    #[inline]
    pub(super) fn stop_waiting(&mut self, started: Option<Instant>) {
        if let Some(started) = started {
            self.waiting = self.waiting.map(|waiting| waiting + started.elapsed());
        }
    }
}

/// Fills in what chunks do not write to their targets.
#[inline]
pub(super) fn complete(chunks: &[Episodes], step: &mut Step) {
    step.clear();
    chunks.iter().for_each(|chunk| chunk.report(chunk.chunk.rows.start, step));
}

#[cold]
pub(super) fn needs_reset(env: usize) -> Error {
    error!(InvalidState, "the episode has ended and autoreset is off, so reset it first")
        .at_env(env)
        .during("step")
}

/// Checks actions and copies them into `out`. `row_of` gives the pool's row that a row of `out` is for.
#[inline]
pub(super) fn take_actions(
    chunks: &[Episodes],
    spec: &Spec,
    actions: &(impl Actions + ?Sized),
    out: RowsMut,
    mask: Option<&[bool]>,
    row_of: impl Fn(usize) -> usize,
    side_by_side: Option<SideBySide>,
) -> Result<()> {
    let ignored = |at: usize| {
        let (chunk, env) = locate(chunks, row_of(at));
        chunks[chunk].awaits_reset(env) || mask.is_some_and(|mask| !mask[at])
    };
    let is_live = |at: usize, agent: usize| {
        let (chunk, env) = locate(chunks, row_of(at));
        chunks[chunk].acts(env, agent)
    };
    let sink = ActionSink::new(&spec.action, out, &ignored).for_agents(spec, &is_live);
    let written = actions.write(&mut sink.sharing_work(side_by_side.map(|run| run as _)));
    written.map_err(|error| error.env_index().map(&row_of).into_iter().fold(error, Error::at_env))
}

/// A pool that holds valid actions.
pub struct Staged<'a>(&'a mut VecEnv);

impl Staged<'_> {
    /// The second half of a step. [`VecEnv::view`] has the rest afterwards.
    #[inline]
    pub fn step(self, targets: Targets) -> Result<()> {
        self.0.run(|chunk| chunk.plan_step(None), true, targets)
    }

    /// The same, with the mask that the actions were staged with.
    pub fn step_masked(self, mask: &[bool], targets: Targets) -> Result<()> {
        self.0.run(|chunk| chunk.plan_step(Some(&mask[chunk.chunk.rows.clone()])), true, targets)
    }
}
