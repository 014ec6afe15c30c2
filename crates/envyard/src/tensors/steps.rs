//! How the rollout buffer and the replay buffer read transitions from the results of a pool.

use envyard_core::{ActionSink, Actions, Columns, Event, Result, Rows, RowsMut, Spec, bail};
use envyard_pool::Step;

/// The most rows or transitions in one buffer.
pub(super) const MAX_ROWS: usize = 1 << 28;

/// Fails unless these are results of `rows` envs with this spec.
pub(super) fn expect_shape(spec: &Spec, rows: usize, step: &Step) -> Result<()> {
    let fit = |columns: &Columns| columns.len() == rows && *columns.layout() == spec.observation;
    let fits = fit(&step.observations)
        && step.finals.iter().all(|finals| fit(&finals.observations))
        && [step.rewards.len(), step.terminated.len(), step.truncated.len()] == [rows * spec.slots(); 3]
        && [step.over.len(), step.acted.len(), step.episode_steps.len()] == [rows; 3]
        && step.live.len() == rows * spec.agents.len();
    if !fits {
        bail!(InvalidArgument, "these results are not shaped like those of {rows} of the buffer's envs");
    }
    Ok(())
}

/// Whether an agent, or the only one, acts in the step that follows `before`.
pub(super) fn acts(spec: &Spec, before: &Step, row: usize, agent: usize) -> bool {
    let has_turn = before.agent.get(row).is_none_or(|&mover| mover == agent);
    has_turn && before.live.get(row * spec.slots() + agent) != Some(&false)
}

/// Converts and checks the actions that were chosen from `before`, as the pool does.
pub(super) fn take_actions(
    spec: &Spec,
    before: &Step,
    actions: &(impl Actions + ?Sized),
    is_ignored: &dyn Fn(usize) -> bool,
    out: RowsMut,
) -> Result<()> {
    let acts = |row, agent| acts(spec, before, row, agent);
    actions.write(&mut ActionSink::new(&spec.action, out, is_ignored).for_agents(spec, &acts))
}

/// For each row, whether it holds what an env made of an action.
///
/// It does not where the env was reset or held, nor where it failed and the pool made up a truncation for it.
pub(super) fn real_rows(after: &Step) -> impl Iterator<Item = bool> {
    let is_restart = |event: &Event| matches!(event, Event::Restarted(_));
    let restarted = after.events.iter().any(|(_, event)| is_restart(event)).then(|| after.restarted());
    after.acted.iter().enumerate().map(move |(row, &acted)| {
        // Under same-step autoreset, the step may have gone well and the reset after it have failed.
        let has_failed = restarted.as_ref().is_some_and(|restarted| restarted[row])
            && after.finals.as_ref().is_none_or(|finals| finals.infos.get(row, "restarted").is_some());
        acted && !has_failed
    })
}

/// The batch that has a row's last observation, if same-step autoreset has put the next episode's first in its place.
pub(super) fn final_observations(after: &Step, row: usize) -> Option<&Columns> {
    after.finals.as_ref().filter(|_| after.over[row]).map(|finals| &finals.observations)
}

pub(super) fn row(columns: &Columns, at: usize) -> Rows<'_> {
    columns.rows().slice(at..at + 1)
}
