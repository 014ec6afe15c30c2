//! Masked steps, copies, changes to running envs, and records.

use envyard::{Autoreset, Config, Dict, ErrorKind, Value};

use crate::{in_venv, play};

#[test]
fn copies_move_under_a_mask_and_differ_once_reseeded() {
    let config = Config::new("FrozenLake8x8-v1").num_envs(40).autoreset_mode(Autoreset::SameStep);
    let mut envs = config.timings(true).make_vec().unwrap();
    envs.reset(0).unwrap();
    let start = play(&mut envs, 5)[4].observations.as_slice::<i64>().unwrap()[3];
    envs.copy_env(3, &Vec::from_iter(0..40)).unwrap();
    let mask = Vec::from_iter((0..40).map(|env| env > 0));
    let places = |envs: &mut envyard::VecEnv| {
        let step = envs.step_masked(&[2; 40], &mask).unwrap();
        assert_eq!(step.acted, mask);
        step.observations.as_slice::<i64>().unwrap().to_vec()
    };
    let alike = places(&mut envs);
    assert!(alike[0] == start && alike[1..].iter().all(|&place| place == alike[1]));
    envs.reseed(1).unwrap();
    let apart = places(&mut envs);
    assert!(apart[0] == start && apart[1..].iter().any(|&place| place != apart[1]));
    assert_eq!(envs.timings().unwrap().parts[0].steps.count, 7);
}

#[test]
fn autoresets_take_their_options() {
    let mut envs = Config::new("CartPole-v1").num_envs(2).max_episode_steps(1).make_vec().unwrap();
    envs.set_autoreset_options(&[Some(Dict::new().with("low", 0.25).with("high", 0.25))]).unwrap();
    envs.reset(0).unwrap();
    assert_eq!(play(&mut envs, 2)[1].observations.as_slice::<f32>().unwrap(), [0.25; 8]);
    assert_eq!(envs.apply(0..2, "id").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn python_envs_are_restored_by_a_replay_and_their_failures_are_reproduced() {
    let mut envs = in_venv("newest", "LunarLander-v3").num_envs(2).make_vec().unwrap();
    envs.reset(None).unwrap();
    play(&mut envs, 150);
    let snapshot = envs.snapshot().unwrap();
    let expected = play(&mut envs, 150);
    envs.restore(&snapshot).unwrap();
    assert_eq!(play(&mut envs, 150), expected);

    assert_eq!(envs.apply(1..2, "lambda env: env.unwrapped.gravity").unwrap(), [Value::Float(-10.0)]);
    envs.set_attr(1, "lander", 3).unwrap();
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("lander.crash");
    envs.step(&[0, 0]).unwrap_err().save(&path).unwrap();
    assert_eq!(envyard::Crash::replay(&path, None, false).unwrap().code(), Some(1));
}
