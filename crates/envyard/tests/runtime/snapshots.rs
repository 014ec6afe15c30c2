//! Snapshots of a pool and of one env.

use envyard::snapshot::{Reader, Writer};
use envyard::{Config, Dict, ErrorKind, Generator, Value};

use crate::{in_venv, play};

#[test]
fn one_env_moves_into_another_slot_for_tree_search() {
    check_moving_one_env(Config::new("Blackjack-v1"));
    check_moving_one_env(Config::new("Taxi-v4").timeout(50.0));
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn python_envs_move_into_another_slot_too() {
    check_moving_one_env(in_venv("newest", "Taxi-v4"));
}

fn check_moving_one_env(config: Config) {
    let mut envs = config.num_envs(3).max_episode_steps(7).make_vec().unwrap();
    envs.reset(0).unwrap();
    let before = play(&mut envs, 4).pop().unwrap();
    let root = envs.snapshot_env(0).unwrap();
    let after = envs.restore_env(2, &root).unwrap();
    assert_eq!(
        [1, 2].map(|env| after.observations.value(env)),
        [1, 0].map(|env| before.observations.value(env))
    );
    assert_eq!(after.infos.of(2), before.infos.of(0));
    for action in (0..40).map(|step| step % 2) {
        let step = envs.step(&[action; 3]).unwrap();
        let [root, copy] =
            [0, 2].map(|env| (step.observations.value(env), step.rewards[env], step.over[env]));
        assert_eq!(root, copy);
    }
    assert_eq!(envs.restore(&root).unwrap_err().kind(), ErrorKind::Snapshot);
}

#[test]
fn a_snapshot_of_format_1_still_opens() {
    // It was taken after three steps of (0, 1) from seed 3. The expected numbers are Gymnasium's.
    let mut envs = Config::new("CartPole-v1")
        .num_envs(2)
        .max_episode_steps(5)
        .episode_statistics(true)
        .make_vec()
        .unwrap();
    envs.restore(include_bytes!("../data/cart_pole.v1.snapshot")).unwrap();
    let steps: Vec<_> = (0..4).map(|_| envs.step(&[1, 1]).unwrap()).collect();
    assert_eq!(steps[1].infos.get_nested("episode").unwrap().get(1, "r"), Some(5.0.into()));
    assert_eq!(
        steps[3].observations.as_slice::<f32>().unwrap(),
        [
            -0.040720884,
            0.18846463,
            -0.0027753923,
            -0.32736924,
            0.010488557,
            0.18232496,
            0.029539177,
            -0.31555405
        ]
    );
}

/// Cuts, overwrites or inserts a few bytes.
fn damaged(bytes: &[u8], rng: &mut Generator) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), rng.integers(0, bytes.len() as i64) as usize);
    match rng.integers(0, 4) {
        0 => bytes.truncate(at),
        1 => bytes[at] ^= 1 << rng.integers(0, 8),
        2 => bytes.insert(at, rng.next_u32() as u8),
        // The headers of MessagePack's longest bytes, text, list and map.
        _ => drop(bytes.splice(at..at + 1, [rng.choice(&[0xc6, 0xdb, 0xdd, 0xdf]), 0xff, 0xff, 0xff, 0xfe])),
    }
    bytes
}

#[test]
fn damaged_bytes_are_an_error_that_changes_nothing() {
    let mut rng = Generator::new(0);
    for env in ["CartPole-v1", "FrozenLake-v1", "Taxi-v4", "mock/StepCount-v0"] {
        let mut envs = Config::new(env).num_envs(3).make_vec().unwrap();
        envs.reset(1).unwrap();
        let other = envs.snapshot().unwrap();
        play(&mut envs, 5);
        let now = envs.snapshot().unwrap();
        for _ in 0..3000 {
            assert_eq!(envs.restore(&damaged(&other, &mut rng)).unwrap_err().kind(), ErrorKind::Snapshot);
            assert_eq!(envs.snapshot().unwrap(), now);

            // With its checksum made right, the damage reaches the reader, and may be another valid state.
            let mut forged = damaged(&other[..other.len() - 4], &mut rng);
            forged.extend(crc32fast::hash(&forged).to_le_bytes());
            if envs.restore(&forged).is_ok() {
                envs.restore(&now).unwrap();
            }
            assert_eq!(envs.snapshot().unwrap(), now);
        }
    }
}

#[test]
fn a_native_snapshot_cannot_smuggle_in_a_pickle() {
    let mut envs = envyard::make_vec("mock/Constant-v0", 1).unwrap();
    envs.reset(0).unwrap();
    let (header, _) = Reader::open(&envs.snapshot().unwrap()).unwrap();
    let mut forged = Writer::with_header(&header).unwrap();
    let info = Dict::new().with("key", Value::Pickled(b"N.".into()));
    let mut state = Writer::default();
    state.put(&(false, 0, (), [[false; 0]; 2], info)).and(state.put(&None::<Dict>)).unwrap();
    forged.put(&(true, [(); 0])).and(forged.put_bytes(state.bytes())).unwrap();
    assert!(envs.restore(&forged.seal()).unwrap_err().message().contains("pickle"));
}
