//! Steps bodies of four numbers many at a time, with the SIMD that the CPU has.

use envyard_core::{Command, Outcome, Result, Rows, Transition};
use fearless_simd::Simd;

use super::parameters::{Changed, Named, Parameters, any_env_is_changed};

/// `N` lanes of each of `K` quantities.
pub type Block<const K: usize, const N: usize> = [[f64; N]; K];

/// An env whose physics is written once, for any number of lanes.
///
/// `K` counts what the physics works out: the next state, and then anything else that the env keeps.
pub trait Body<const K: usize> {
    /// What scripts can set.
    type Parameters: Parameters;

    /// This body's own.
    fn changed(&self) -> &Changed<Self::Parameters>;

    /// The state.
    fn state(&self) -> [f64; 4];

    /// One step of `N` bodies. See [`Math`](envyard_core::math::Math) for `WIDE`.
    fn physics<const N: usize, const WIDE: bool>(
        state: &Block<4, N>,
        action: &[f64; N],
        parameters: &Self::Parameters,
    ) -> Block<K, N>;

    /// Takes one lane of the physics' result.
    fn accept(&mut self, next: [f64; K], parameters: &Self::Parameters) -> Transition;

    /// Steps this body alone.
    #[inline]
    fn step_alone(&mut self, action: i64) -> Transition {
        match self.changed().get() {
            None => self.step_with(action, &Self::Parameters::DEFAULT),
            Some(own) => self.step_with(action, &own),
        }
    }

    /// Steps this body alone, with these parameters.
    #[inline(always)]
    fn step_with(&mut self, action: i64, parameters: &Self::Parameters) -> Transition {
        let next = Self::physics::<1, false>(&self.state().map(|x| [x]), &[action as f64], parameters);
        self.accept(next.map(|[x]| x), parameters)
    }
}

/// Steps the bodies whose command is a step, and returns true; or returns false if SIMD would not pay, or
/// some body has parameters of its own.
pub fn step_together<const K: usize, B: Body<K>>(
    bodies: &mut [B],
    commands: &[Command],
    actions: Rows,
    outcome: &mut Outcome,
) -> Result<bool> {
    if bodies.len() < 4 || !cfg!(all(target_os = "linux", target_env = "gnu")) {
        return Ok(false);
    }
    if any_env_is_changed() && bodies.iter().any(|body| body.changed().is_any()) {
        return Ok(false);
    }
    #[cfg(target_arch = "x86_64")]
    {
        // Only the levels that have fused multiply-add.
        let level = envyard_core::simd_level();
        if let Some(simd) = level.as_avx512() {
            return step_wide(simd, bodies, commands, actions, outcome);
        } else if let Some(simd) = level.as_avx2() {
            return step_wide(simd, bodies, commands, actions, outcome);
        }
    }
    // NEON is the baseline there, so the level alone does not tell whether it is wanted.
    #[cfg(target_arch = "aarch64")]
    if let Some(simd) = envyard_core::simd_level().as_neon().filter(|_| envyard_core::simd_allowed()) {
        return step_wide(simd, bodies, commands, actions, outcome);
    }
    Ok(false)
}

fn step_wide<const K: usize, B: Body<K>>(
    simd: impl Simd,
    bodies: &mut [B],
    commands: &[Command],
    actions: Rows,
    outcome: &mut Outcome,
) -> Result<bool> {
    let actions = actions.get(0)?;
    simd.vectorize(
        #[inline(always)]
        || step_blocks(bodies, commands, actions, outcome),
    );
    Ok(true)
}

#[inline(always)]
fn step_blocks<const K: usize, B: Body<K>>(
    bodies: &mut [B],
    commands: &[Command],
    actions: &[i64],
    outcome: &mut Outcome,
) {
    let mut first = 0;
    while first < bodies.len() {
        first += match bodies.len() - first {
            32.. => step_block::<K, 32, B>(first, bodies, commands, actions, outcome),
            _ => step_block::<K, 8, B>(first, bodies, commands, actions, outcome),
        };
    }
}

/// Steps up to `N` bodies from `first` on. Spare lanes repeat the last body.
#[inline(always)]
fn step_block<const K: usize, const N: usize, B: Body<K>>(
    first: usize,
    bodies: &mut [B],
    commands: &[Command],
    actions: &[i64],
    outcome: &mut Outcome,
) -> usize {
    let count = if N > 8 { N } else { N.min(bodies.len() - first) };
    let envs = first..first + count;
    let (bodies, commands, actions) =
        (&mut bodies[envs.clone()], &commands[envs.clone()], &actions[envs.clone()]);
    let (mut state, mut action) = ([[0.0; N]; 4], [0.0; N]);
    for lane in 0..N {
        let env = lane.min(count - 1);
        [state[0][lane], state[1][lane], state[2][lane], state[3][lane]] = bodies[env].state();
        action[lane] = f64::from(actions[env] as i32);
    }
    let next = B::physics::<N, true>(&state, &action, &B::Parameters::DEFAULT);
    let rewards = &mut outcome.rewards[envs.clone()];
    let (terminated, over) = (&mut outcome.terminated[envs.clone()], &mut outcome.over[envs]);
    for lane in 0..count {
        // A body that is about to be reset may step too, which spares a branch that is hard to predict.
        if commands[lane] != Command::Hold {
            let mut own = [0.0; K];
            for quantity in 0..K {
                own[quantity] = next[quantity][lane];
            }
            let (transition, steps) =
                (bodies[lane].accept(own, &B::Parameters::DEFAULT), commands[lane] == Command::Step);
            rewards[lane] = f64::from_bits(transition.reward.to_bits() * u64::from(steps));
            terminated[lane] = steps & transition.terminated;
            over[lane] = terminated[lane];
        }
    }
    count
}
