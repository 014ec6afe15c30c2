//! Keeps actions, observations and rewards within bounds.

use super::leafwise::{BOXES, Kernel, Leafwise, Side, choose, elementwise};
use super::{BatchFilter, Below, Moves, bounds, no_state_by_row};
use crate::{Args, Array, Command, Element, Result, Space, with_element};

const UNBOUNDED: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// As `np.clip`, which leaves NaN.
#[inline(always)]
fn clamp<T: PartialOrd>(x: T, low: T, high: T) -> T {
    let x = if x < low { low } else { x };
    if x > high { high } else { x }
}

fn clamping(low: &Array, high: &Array) -> Result<Kernel> {
    with_element!(low.dtype(), T => Ok(elementwise::<T>(low.as_slice()?, high.as_slice()?, clamp)))
}

pub(super) fn action(below: &Below, args: &mut Args) -> Result<Leafwise> {
    Leafwise::new(Side::Action, below.action, &choose(below.action, args, BOXES)?, |leaf| {
        let ((low, high), [least, most]) =
            (bounds::of(&leaf.space)?, UNBOUNDED.map(|x| Array::full(&leaf.shape, x)));
        Ok((bounds::to_box(&least, &most, low.dtype())?, clamping(&low, &high)?))
    })
}

pub(super) fn observation(below: &Below, args: &mut Args) -> Result<Leafwise> {
    fn within<T: Element>(bound: &mut Array, low: &Array, high: &Array) -> Result<()> {
        let limits = low.as_slice::<T>()?.iter().zip(high.as_slice::<T>()?);
        bound.as_slice_mut()?.iter_mut().zip(limits).for_each(|(x, (&low, &high))| *x = clamp(*x, low, high));
        Ok(())
    }
    let given = bounds::Given::read(args, ["min_obs", "max_obs"], UNBOUNDED)?;
    Leafwise::new(Side::Observation, below.observation, &choose(below.observation, args, BOXES)?, |leaf| {
        let ((mut low, mut high), [least, most]) = (bounds::of(&leaf.space)?, given.shaped(&leaf.shape)?);
        let (least, most) = (bounds::cast(&least, low.dtype())?, bounds::cast(&most, low.dtype())?);
        for bound in [&mut low, &mut high] {
            with_element!(least.dtype(), T => within::<T>(bound, &least, &most))?;
        }
        Ok((Space::Box { low, high }, clamping(&least, &most)?))
    })
}

/// Clamps each reward. For whole rewards, -1 to 1 gives their sign.
pub struct ClipReward {
    /// The least reward.
    pub low: f64,
    /// The greatest reward.
    pub high: f64,
}

impl ClipReward {
    pub(super) fn from_arguments(_: &Below, args: &mut Args) -> Result<Self> {
        let names = ["min_reward", "max_reward"];
        let is_bare = names.iter().all(|name| args.value(name).is_none());
        let given = bounds::Given::read(args, names, if is_bare { [-1.0, 1.0] } else { UNBOUNDED })?;
        let [low, high] = given.shaped(&[])?.map(|bound| bound.view().number(0).to_f64());
        Ok(Self { low, high })
    }
}

impl BatchFilter for ClipReward {
    no_state_by_row!();

    fn update(&mut self, moves: &mut Moves) -> Result<()> {
        moves.record_rewards();
        for (reward, &command) in moves.rewards.iter_mut().zip(moves.commands) {
            *reward = if command == Command::Hold { *reward } else { clamp(*reward, self.low, self.high) };
        }
        Ok(())
    }
}
