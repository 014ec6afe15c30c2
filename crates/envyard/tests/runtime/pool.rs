//! Stepping, configuration and evaluation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use envyard::{
    Autoreset, Budget, CallerContext, Columns, Config, ErrorKind, Registry, Reset, Step, Value, evaluate,
};

use crate::play;

#[test]
fn results_do_not_depend_on_threads_or_on_a_timeout() {
    for (env, mode) in [("Acrobot-v1", Autoreset::NextStep), ("Taxi-v4", Autoreset::SameStep)] {
        let config = Config::new(env).num_envs(1001).autoreset_mode(mode).max_episode_steps(9);
        let run = |config: Config| {
            let mut envs = config.make_vec().unwrap();
            (envs.reset(3).unwrap(), play(&mut envs, 40))
        };
        let alone = run(config.clone().workers(1));
        for other in [config.clone().workers(2), config.clone().workers(7), config.timeout(50.0).restarts(1)]
        {
            assert!(run(other) == alone);
        }
    }
}

#[test]
fn a_shard_seeds_and_names_its_envs_as_the_whole_pool_does() {
    let embedding = CallerContext { first_env: 5, ..CallerContext::default() };
    let mut shard =
        Registry::standard().make_embedded(&Config::new("CartPole-v1").num_envs(2), &embedding).unwrap();
    let whole = envyard::make_vec("CartPole-v1", 7).unwrap().reset(1).unwrap();
    assert_eq!(shard.reset(1).unwrap().observations.value(1), whole.observations.value(6));
    assert_eq!(shard.step(&[0, 9]).unwrap_err().env_index(), Some(6));
}

#[test]
fn same_step_keeps_the_last_observation_beside_the_first() {
    let config = Config::new("mock/Timestep-v0").num_envs(2).set("episode_length", 2);
    let mut envs = config.autoreset_mode(Autoreset::SameStep).make_vec().unwrap();
    envs.reset(None).unwrap();
    envs.step(&[0, 0]).unwrap();
    envs.reset(Reset::unseeded().mask([false, true])).unwrap();
    let step = envs.step(&[0u8, 0]).unwrap();
    let finals = step.finals.as_ref().unwrap();
    assert_eq!(
        (step.observations.as_slice::<i64>().unwrap(), &step.over[..]),
        (&[0, 1][..], &[true, false][..])
    );
    assert_eq!((finals.observations.value(0), finals.infos.get(0, "timestep")), (2.into(), Some(2.into())));
    assert_eq!(step.infos.get(0, "timestep"), Some(0.into()));
    assert_eq!(serde_json::from_str::<Step>(&serde_json::to_string(&step).unwrap()).unwrap(), step);
}

struct Counting;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

#[allow(unsafe_code)]
// SAFETY: every call goes straight to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn stepping_into_the_callers_buffers_equals_stepping_and_allocates_nothing() {
    for env in ["CartPole-v1", "Taxi-v4", "Blackjack-v1", "LunarLander-v3", "BabyAI-GoToRedBallGrey-v0"] {
        let config = Config::new(env).num_envs(500).workers(2).max_episode_steps(3);
        let (mut fresh, mut reusing) = (config.make_vec().unwrap(), config.make_vec().unwrap());
        let (mut step, actions) = (reusing.reset(0).unwrap(), vec![1; 500]);
        fresh.reset(0).unwrap();
        for index in 0..50 {
            let before = ALLOCATIONS.get();
            reusing.step_into(&actions, &mut step).unwrap();
            assert!(index < 5 || ALLOCATIONS.get() == before, "{env} allocated");
            assert!(step == fresh.step(&actions).unwrap());
        }
        let error = envyard::make_vec(env, 1).unwrap().step_into(&[0], &mut step).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    }
}

#[test]
fn a_configuration_reads_and_writes_plainly() {
    let written =
        r#"{"env": "FrozenLake-v1", "num_envs": 3, "backend": "native", "env_kwargs": {"desc": ["SG"]}}"#;
    let config: Config = serde_json::from_str(written).unwrap();
    assert_eq!(
        config,
        Config::new("FrozenLake-v1").num_envs(3).backend(envyard::Backend::Native).set("desc", vec!["SG"])
    );
    assert_eq!(serde_json::from_value::<Config>(serde_json::to_value(&config).unwrap()).unwrap(), config);
    assert_eq!(config.make_vec().unwrap().observation_space().n().unwrap(), 2);
    assert!(serde_json::from_str::<Config>(r#"{"num_env": 3}"#).unwrap_err().to_string().contains("num_env"));
}

#[test]
fn evaluation_gives_each_env_its_share_however_short_its_episodes_are() {
    let lengths = [1, 50].map(|length| envyard::Dict::new().with("episode_length", length));
    let config = Config::new("mock/Constant-v0").num_envs(2).each_env_kwargs(lengths.into());
    let mut envs = config.episode_statistics(true).make_vec().unwrap();
    let mut policy = |_: &Step, _: &mut Columns| Ok(());
    let played = evaluate(&mut envs, &mut policy, 0, Budget::Episodes(5), &mut ()).unwrap();
    assert_eq!(played.episodes.iter().map(|episode| episode.length).collect::<Vec<_>>(), [1, 1, 1, 50, 50]);
    assert_eq!(played.mean_return(), Some(20.6));
}

#[test]
fn bad_actions_move_no_env() {
    let mut envs = envyard::make_vec("mock/StepCount-v0", 2).unwrap();
    assert_eq!(envs.step(&[0, 0]).unwrap_err().kind(), ErrorKind::InvalidState);
    envs.reset(0).unwrap();
    let values = [Value::Int(0), "left".into()];
    for refused in [
        envs.step(&[0]),
        envs.step(&[0, 99]),
        envs.step(&[0.0, 0.5]),
        envs.step(&[f32::NAN, 0.0]),
        envs.step(&values),
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidAction);
    }
    assert_eq!(envs.step(&[0, 1]).unwrap().observations.as_slice::<i64>().unwrap(), [1, 1]);
    envs.close().unwrap();
    assert_eq!(envs.step(&[0, 0]).unwrap_err().kind(), ErrorKind::InvalidState);
}

#[test]
fn every_registered_env_passes_the_check() {
    // Of a family with hundreds of ids, the ordinary run takes every twentieth.
    check_registered(20);
}

#[test]
#[ignore = "every id; run by scripts/test --full"]
fn every_last_registered_env_passes_the_check() {
    check_registered(1);
}

fn check_registered(stride: usize) {
    let is_small = |id: &str| {
        id.starts_with("mock/")
            || id == "Flatland-v0"
            || envyard_classic::ENVS.iter().any(|(other, _)| *other == id)
    };
    for (_, id) in
        Registry::standard().ids().enumerate().filter(|(index, id)| is_small(id) || index % stride == 0)
    {
        let report = envyard::check(id).unwrap();
        // As in its reference, the order of a walker's contacts survives a seeded reset.
        let is_expected = |check: &str| id.starts_with("BipedalWalker") && check == "determinism";
        let mut failures = report.findings.iter().filter(|found| found.verdict == envyard::Verdict::Fail);
        assert!(failures.all(|found| is_expected(&found.check)), "{id}:\n{report}");
    }
}

#[test]
fn first_ready_batches_give_each_env_its_own_trajectory() {
    let config =
        Config::new("Acrobot-v1").num_envs(500).max_episode_steps(7).autoreset_mode(Autoreset::SameStep);
    let (mut together, mut apart) = (config.make_vec().unwrap(), config.batch_size(64).make_vec().unwrap());
    assert!(together.reset(0).unwrap() == apart.reset(0).unwrap());
    let expected: Vec<Step> = (0..20).map(|step| together.step(&[step % 3; 500]).unwrap()).collect();
    let (mut taken, mut ids) = (vec![0; 500], (0..500).collect::<Vec<_>>());
    while !ids.is_empty() || apart.in_flight() > 0 {
        apart.send(&ids.iter().map(|&env| taken[env] as i64 % 3).collect::<Vec<_>>(), &ids).unwrap();
        let batch;
        (batch, ids) = apart.recv().unwrap();
        for (at, &env) in ids.iter().enumerate() {
            let seen = |step: &Step, row: usize| {
                let last = step.over[row].then(|| step.finals.as_ref().unwrap().observations.value(row));
                (step.observations.value(row), step.rewards[row], step.truncated[row], last)
            };
            assert_eq!(seen(&batch, at), seen(&expected[taken[env]], env));
            taken[env] += 1;
        }
        ids.retain(|&env| taken[env] < expected.len());
    }
    assert_eq!(taken, [20; 500]);
}
