mod files;
mod model;

use envyard::tensors::{ReplayBuffer, ReplayOptions};
use envyard::{Config, ErrorKind, FilterConfig, Generator, Reset, Result, Step, VecEnv};

use crate::{assert_refused, two_mirrors};

fn holding(capacity: usize) -> ReplayOptions {
    ReplayOptions { capacity, gamma: 0.5, ..ReplayOptions::default() }
}

/// An env that observes its step count and rewards it.
fn counter(length: i64) -> Config {
    Config::new("mock/Timestep-v0").set("episode_length", length)
}

fn play(envs: &mut VecEnv, buffer: &mut ReplayBuffer, mut step: Step, steps: usize) -> Step {
    let mut rng = Generator::new(0);
    for _ in 0..steps {
        let actions = envs.sample_actions(&mut rng).unwrap();
        let next = envs.step(&actions).unwrap();
        buffer.push(&step, &actions, &next).unwrap();
        step = next;
    }
    step
}

fn filled(envs: &mut VecEnv, options: ReplayOptions, steps: usize) -> ReplayBuffer {
    let (mut buffer, step) = (ReplayBuffer::new(envs, options).unwrap(), envs.reset(0).unwrap());
    play(envs, &mut buffer, step, steps);
    buffer
}

#[test]
fn returns_stop_at_a_termination_and_bootstrap_at_a_truncation() -> Result<()> {
    for (config, discounts) in
        [(counter(3), [0.25, 0.0, 0.0, 0.5]), (counter(9).max_episode_steps(3), [0.25, 0.25, 0.5, 0.5])]
    {
        let buffer = filled(&mut config.make_vec()?, ReplayOptions { n_steps: 2, ..holding(9) }, 5);
        let batch = buffer.take(&Vec::from_iter(buffer.ids()))?;
        assert_eq!(batch.observations.as_slice::<i64>()?, [0, 1, 2, 0]);
        assert_eq!(batch.next_observations.as_slice::<i64>()?, [2, 3, 3, 1]);
        assert_eq!((batch.rewards, batch.discounts), (vec![2.0, 3.5, 3.0, 1.0], discounts.to_vec()));
    }
    Ok(())
}

#[test]
fn each_frame_is_stored_once_and_goes_with_its_last_transition() -> Result<()> {
    for padding in ["reset", "zero"] {
        let stack = FilterConfig::new("frame_stack").set("padding_type", padding);
        let mut envs = model::make_dice(Config::new("Dice-v0").set("sides", 256).filter(stack));
        let buffer = filled(&mut envs, holding(30), 2000);
        let batch = buffer.take(&Vec::from_iter(buffer.ids()))?;
        let mut distinct = std::collections::HashSet::new();
        // Only the screens are large enough to be split into their frames.
        let sizes = [(0, 64), (1, 32), (2, 64)];
        for (columns, kind, sizes) in [
            (&batch.observations, 0, &sizes[..]),
            (&batch.next_observations, 0, &sizes),
            (&batch.actions, 1, &[(0, 8), (1, 8)]),
        ] {
            for &(leaf, size) in sizes {
                distinct.extend(columns.rows().bytes(leaf).chunks(size).map(|frame| (kind, leaf, frame)));
            }
        }
        assert_eq!(buffer.stored_bytes(), distinct.iter().map(|it| it.2.len()).sum::<usize>());
    }
    Ok(())
}

#[test]
fn transitions_are_drawn_in_proportion_to_their_priorities() -> Result<()> {
    const DRAWS: usize = 40_000;
    let assert_shares = |buffer: &ReplayBuffer, odds: &[f64]| {
        let batch = buffer.sample(DRAWS, &mut Generator::new(0)).unwrap();
        for (id, odd) in buffer.ids().zip(odds) {
            let share = batch.ids.iter().filter(|&&drawn| drawn == id).count() as f64 / DRAWS as f64;
            assert!((share - odd / odds.iter().sum::<f64>()).abs() < 0.01, "{id}: {share}");
        }
    };
    let mut envs = counter(99).make_vec()?;
    assert_shares(&filled(&mut envs, holding(5), 7), &[1.0; 5]);

    let mut buffer = ReplayBuffer::new(&envs, ReplayOptions { alpha: 0.5, beta: 1.0, ..holding(5) })?;
    let first = envs.reset(0)?;
    let step = play(&mut envs, &mut buffer, first, 4);
    buffer.set_priorities(&[0, 1, 2, 3], &[0.0, 16.0, 4.0, 9.0])?;
    assert_shares(&buffer, &[0.0, 4.0, 2.0, 3.0]);
    // New transitions get the largest priority so far. Transition 5 takes the place of 0, whose news comes too late.
    play(&mut envs, &mut buffer, step, 2);
    buffer.set_priorities(&[0, 1], &[100.0, 1.0])?;
    assert_shares(&buffer, &[1.0, 2.0, 3.0, 4.0, 4.0]);
    for (beta, expected) in [(1.0, [1.0, 0.5, 0.25]), (0.5, [1.0, 0.5f32.sqrt(), 0.5])] {
        buffer.set_beta(beta)?;
        let weights = buffer.take(&[1, 2, 5])?.weights;
        assert!(
            weights.iter().zip(expected).all(|(ours, theirs)| (ours - theirs).abs() < 1e-5),
            "{weights:?}"
        );
    }
    Ok(())
}

#[test]
fn a_batch_is_overwritten_in_place() -> Result<()> {
    let buffer = filled(&mut counter(3).num_envs(2).make_vec()?, holding(9), 9);
    let mut batch = buffer.sample(6, &mut Generator::new(0))?;
    let address = batch.observations.as_slice::<i64>()?.as_ptr();
    buffer.sample_into(&mut batch, &mut Generator::new(1))?;
    assert_eq!(batch, buffer.sample(6, &mut Generator::new(1))?);
    assert_eq!(batch.observations.as_slice::<i64>()?.as_ptr(), address);
    Ok(())
}

#[test]
fn misuse_is_refused_and_changes_nothing() -> Result<()> {
    use ErrorKind::*;
    let (mut envs, mut rng) = (counter(9).num_envs(2).make_vec()?, Generator::new(0));
    for (options, words) in [
        (holding(0), "`capacity`"),
        (holding(usize::MAX), "`capacity`"),
        (ReplayOptions { n_steps: 0, ..holding(9) }, "`n_steps`"),
        (ReplayOptions { gamma: f64::NAN, ..holding(9) }, "`gamma`"),
        (ReplayOptions { alpha: -1.0, ..holding(9) }, "`alpha`"),
    ] {
        assert_refused(ReplayBuffer::new(&envs, options), InvalidArgument, words);
    }
    assert_refused(ReplayBuffer::new(&envs, holding(9))?.set_priorities(&[], &[]), InvalidState, "`alpha`");

    let mut buffer = ReplayBuffer::new(&envs, ReplayOptions { alpha: 1.0, ..holding(9) })?;
    let (first, second) = (envs.reset(0)?, envs.step(&[0, 0])?);
    assert_refused(buffer.sample(1, &mut rng), InvalidState, "empty");
    assert_refused(buffer.push_received(&second, &[0, 1]), InvalidState, "`push_sent`");
    assert_refused(buffer.push(&first, &[0, 2], &second), InvalidAction, "env 1");
    assert_refused(buffer.push_sent(&first, &[0, 2], &[1, 0]), InvalidAction, "env 0");
    assert_refused(buffer.push_sent(&first, &[0, 0], &[1, 1]), InvalidArgument, "twice");
    assert_refused(buffer.push_sent(&first, &[0, 0], &[0, 2]), InvalidArgument, "no env 2");
    assert_refused(buffer.push(&first, &[0, 0], &two_mirrors().blank_step()), InvalidArgument, "not shaped");
    envs.reset(Reset::unseeded().mask([false, true]))?;
    assert_refused(
        buffer.push(&second, &[0, 0], &envs.step(&[0, 0])?),
        InvalidArgument,
        "env 1 goes from step 1",
    );
    assert!(buffer.is_empty());

    buffer.push(&first, &[0, 0], &second)?;
    for bad in [f32::NAN, f32::INFINITY, -1.0] {
        assert_refused(buffer.set_priorities(&[0, 1], &[5.0, bad]), InvalidArgument, "transition 1");
    }
    assert_refused(buffer.set_priorities(&[0, 2], &[5.0, 5.0]), InvalidArgument, "no transition 2");
    assert_refused(buffer.set_priorities(&[0, 1], &[5.0]), InvalidArgument, "expected 2");
    assert_refused(buffer.set_beta(2.0), InvalidArgument, "`beta`");
    assert_eq!(buffer.take(&[0, 1])?.weights, [1.0; 2]);
    assert_refused(buffer.take(&[2]), InvalidArgument, "no transition 2");
    assert_refused(buffer.sample(usize::MAX, &mut rng), InvalidArgument, "limit");
    let mut foreign = ReplayBuffer::new(&two_mirrors(), holding(9))?.blank_batch(1)?;
    assert_refused(buffer.sample_into(&mut foreign, &mut rng), InvalidArgument, "not shaped");
    Ok(())
}

#[cfg(feature = "board-games")]
#[test]
fn agents_that_take_turns_are_refused() {
    let games = envyard::make_aec_vec("classic/tictactoe-v3", 2).unwrap();
    assert_refused(ReplayBuffer::new(&games, holding(9)), ErrorKind::Unsupported, "take turns");
}

#[cfg(feature = "flatland")]
#[test]
fn each_live_agent_has_transitions_of_its_own() -> Result<()> {
    let mut envs = Config::new("Flatland-v0")
        .num_envs(2)
        .autoreset_mode(envyard::Autoreset::SameStep)
        .make_parallel_vec()?;
    let mut buffer = ReplayBuffer::new(&envs, ReplayOptions { n_steps: 2, ..holding(100_000) })?;
    let (mut steps, slots) = (vec![envs.reset(0)?], 2 * envs.spec().slots());
    for at in 0..400 {
        steps.push(play(&mut envs, &mut buffer, steps[at].clone(), 1));
    }
    let share = |columns: &envyard::Columns, slot: usize| {
        let bytes = columns.rows().bytes(0);
        bytes[slot * bytes.len() / slots..][..bytes.len() / slots].to_vec()
    };
    let mut ids = buffer.ids();
    for (at, slot) in
        (0..399).flat_map(|at| (0..slots).map(move |slot| (at, slot))).filter(|it| steps[it.0].live[it.1])
    {
        let (ours, next) = (buffer.take(&[ids.next().unwrap()])?, &steps[at + 1]);
        let ends = next.terminated[slot] || next.truncated[slot];
        let (last, later) = if ends { (next, 0.0) } else { (&steps[at + 2], steps[at + 2].rewards[slot]) };
        let finals = last.finals.as_ref().filter(|_| last.over[slot / (slots / 2)]);
        assert_eq!(ours.observations.rows().bytes(0), share(&steps[at].observations, slot));
        assert_eq!(
            ours.next_observations.rows().bytes(0),
            share(finals.map_or(&last.observations, |it| &it.observations), slot)
        );
        assert_eq!(ours.rewards, [(next.rewards[slot] + later / 2.0) as f32]);
        assert_eq!((ours.terminated[0], ours.truncated[0]), (last.terminated[slot], last.truncated[slot]));
    }
    assert_eq!(ids.count(), steps[399].live.iter().filter(|&&live| live).count());
    assert!(steps.iter().any(|step| step.live.contains(&false)) && steps.iter().any(|step| step.over[0]));
    Ok(())
}
