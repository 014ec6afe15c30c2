use envyard::tensors::{Rollout, Transitions};
use envyard::{Autoreset, Columns, Config, Dict, ErrorKind, Reset, VecEnv};

use crate::{assert_refused, two_mirrors};

/// Two envs that observe their step count and reward it. Env 0 terminates at 2, and env 1 is truncated at 3.
fn counters(mode: Autoreset) -> VecEnv {
    let lengths = [2, 9].map(|length| Dict::new().with("episode_length", length)).to_vec();
    let config = Config::new("mock/Timestep-v0").num_envs(2).each_env_kwargs(lengths).max_episode_steps(3);
    config.autoreset_mode(mode).make_vec().unwrap()
}

fn filled(mode: Autoreset, steps: usize) -> Rollout {
    let mut envs = counters(mode);
    let (mut rollout, mut step) = (Rollout::new(&envs, steps).unwrap(), envs.reset(0).unwrap());
    while !rollout.is_full() {
        let next = envs.step(&[0, 1]).unwrap();
        rollout.push(&step, &[0, 1], &next).unwrap();
        step = next;
        if mode == Autoreset::Disabled && step.over.contains(&true) {
            step = envs.reset(Reset::unseeded().mask(step.over)).unwrap();
        }
    }
    rollout
}

fn counts(columns: &Columns) -> &[i64] {
    columns.as_slice().unwrap()
}

fn of_env(rollout: &Rollout, env: usize) -> Transitions {
    let rows: Vec<_> = rollout.acted_rows().into_iter().filter(|row| row % 2 == env).take(4).collect();
    rollout.take(&rows).unwrap()
}

#[test]
fn every_autoreset_mode_gives_the_same_transitions() {
    for mode in [Autoreset::NextStep, Autoreset::SameStep, Autoreset::Disabled] {
        let rollout = filled(mode, 5);
        let (short, long) = (of_env(&rollout, 0), of_env(&rollout, 1));
        assert_eq!(counts(&short.observations), [0, 1, 0, 1]);
        assert_eq!(counts(&short.next_observations), [1, 2, 1, 2]);
        assert_eq!((short.terminated, short.truncated), (vec![false, true, false, true], vec![false; 4]));
        assert_eq!(counts(&long.observations), [0, 1, 2, 0]);
        assert_eq!(counts(&long.next_observations), [1, 2, 3, 1]);
        assert_eq!((counts(&long.actions), &long.rewards[..]), (&[1; 4][..], &[1.0, 2.0, 3.0, 1.0][..]));
        assert_eq!((long.terminated, long.truncated), (vec![false; 4], vec![false, false, true, false]));
    }
}

#[test]
fn advantages_bootstrap_truncations_and_stop_at_endings() {
    // With values of 4, next values of 8 and gamma 1/2, an error is the reward, less 4 at a termination.
    // Each advantage adds a quarter of the next one in its episode.
    let (short, long) = ([1.0 - 2.0 / 4.0, -2.0], [1.0 + 2.75 / 4.0, 2.0 + 3.0 / 4.0, 3.0]);
    for (mode, expected) in [
        (Autoreset::SameStep, [short[0], long[0], short[1], long[1], short[0], long[2], short[1], 1.0]),
        (Autoreset::Disabled, [short[0], long[0], short[1], long[1], short[0], long[2], short[1], 1.0]),
        (Autoreset::NextStep, [short[0], long[0], short[1], long[1], 0.0, long[2], 1.0, 0.0]),
    ] {
        assert_eq!(filled(mode, 4).advantages(&[4.0; 8], &[8.0; 8], 0.5, 0.5).unwrap(), expected, "{mode:?}");
    }
}

#[test]
fn a_reset_in_mid_episode_cuts_the_episode() {
    let mut envs = counters(Autoreset::SameStep);
    let mut rollout = Rollout::new(&envs, 2).unwrap();
    for _ in 0..2 {
        rollout.push(&envs.reset(0).unwrap(), &[0, 0], &envs.step(&[0, 0]).unwrap()).unwrap();
    }
    assert_eq!(counts(&rollout.take_all().unwrap().next_observations), [1; 4]);
    assert_eq!(rollout.advantages(&[0.0; 4], &[0.0; 4], 1.0, 1.0).unwrap(), [1.0; 4]);
}

#[test]
fn so_does_a_reset_that_leaves_the_observation_as_it_was() {
    let mut envs = envyard::make_vec("mock/Constant-v0", 1).unwrap();
    let mut rollout = Rollout::new(&envs, 2).unwrap();
    for _ in 0..2 {
        rollout.push(&envs.reset(0).unwrap(), &[0], &envs.step(&[0]).unwrap()).unwrap();
    }
    assert_eq!(rollout.advantages(&[0.0; 2], &[0.0; 2], 1.0, 1.0).unwrap(), [1.0; 2]);
}

#[test]
fn a_masked_reset_changes_nothing_for_the_other_envs() {
    for (mode, at) in [Autoreset::NextStep, Autoreset::SameStep].into_iter().flat_map(|it| [(it, 1), (it, 2)])
    {
        let mut envs = counters(mode);
        let (mut rollout, mut step) = (Rollout::new(&envs, 5).unwrap(), envs.reset(0).unwrap());
        for steps in 1..=5 {
            let next = envs.step(&[0, 1]).unwrap();
            rollout.push(&step, &[0, 1], &next).unwrap();
            // Env 0 is in mid-episode after one step, and has just ended after two.
            step =
                if steps == at { envs.reset(Reset::unseeded().mask([false, true])).unwrap() } else { next };
        }
        let undisturbed = filled(mode, 5);
        assert_eq!(of_env(&rollout, 0), of_env(&undisturbed, 0), "{mode:?}, after {at}");
        let [ours, expected] = [rollout, undisturbed].map(|it| {
            Vec::from_iter(it.advantages(&[4.0; 10], &[8.0; 10], 0.5, 0.5).unwrap().into_iter().step_by(2))
        });
        assert_eq!(ours, expected, "{mode:?}, after {at}");
    }
}

#[test]
fn a_cleared_rollout_keeps_nothing_of_the_old_endings() {
    let (mut rollout, mut envs) = (filled(Autoreset::SameStep, 2), counters(Autoreset::SameStep));
    rollout.clear();
    assert!(rollout.is_empty());
    for _ in 0..2 {
        rollout.push(&envs.reset(0).unwrap(), &[0, 0], &envs.step(&[0, 0]).unwrap()).unwrap();
    }
    assert_eq!(counts(&rollout.take(&[2, 2, 1]).unwrap().next_observations), [1; 3]);
}

#[test]
fn misuse_is_refused_and_changes_nothing() {
    use ErrorKind::*;
    let mut envs = counters(Autoreset::SameStep);
    assert_refused(Rollout::new(&envs, 0), InvalidArgument, "at least one step");
    assert_refused(Rollout::new(&envs, usize::MAX), InvalidArgument, "limit");
    let mut rollout = Rollout::new(&envs, 1).unwrap();
    let (first, second) = (envs.reset(0).unwrap(), envs.step(&[0, 0]).unwrap());
    assert_refused(rollout.push(&first, &[0, 2], &second), InvalidAction, "env 1");
    assert_refused(rollout.push(&first, &[0, 0], &two_mirrors().blank_step()), InvalidArgument, "not shaped");
    assert!(rollout.is_empty());
    rollout.push(&first, &[0, 0], &second).unwrap();
    assert_refused(rollout.push(&first, &[0, 0], &second), InvalidState, "full");
    assert_refused(rollout.take(&[0, 2]), InvalidArgument, "no row 2");
    assert_refused(rollout.advantages(&[0.0; 2], &[0.0], 1.0, 1.0), InvalidArgument, "got 2 and 1");
}

#[cfg(feature = "flatland")]
#[test]
fn agents_have_a_slot_each() {
    let mut envs = envyard::make_parallel_vec("Flatland-v0", 2).unwrap();
    let (mut rollout, mut rng) = (Rollout::new(&envs, 400).unwrap(), envyard::Generator::new(0));
    let (mut step, mut live, mut rewards) = (envs.reset(0).unwrap(), Vec::new(), Vec::new());
    while !rollout.is_full() {
        let actions = envs.sample_actions(&mut rng).unwrap();
        let next = envs.step(&actions).unwrap();
        rollout.push(&step, &actions, &next).unwrap();
        rewards.extend(next.rewards.iter().map(|&reward| reward as f32));
        live.extend(std::mem::replace(&mut step, next).live);
    }
    assert!(live.contains(&false) && rewards.iter().any(|&reward| reward != 0.0));
    assert_eq!(rollout.take_all().unwrap().acted, live);
    let zeros = vec![0.0; live.len()];
    assert_eq!(rollout.advantages(&zeros, &zeros, 0.0, 0.0).unwrap(), rewards);
}
