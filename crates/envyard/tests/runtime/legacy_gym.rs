//! Gym 0.17 to 0.26.

use envyard::{Generator, Space, Value};

use crate::{in_venv, play};

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn frozen_lake_seeds_steps_renders_and_closes() {
    let config = in_venv("gym-0.17.3", "FrozenLake-v0");
    let mut lake = config.render_mode("ansi").make().unwrap();
    let workers = lake.pool().workers().unwrap();
    assert_eq!((workers.library.as_str(), workers.library_version.as_str()), ("gym", "0.17.3"));
    assert_eq!(lake.reset(1002).unwrap().0, Value::Int(0));
    assert_eq!(lake.step(1).unwrap().observation, Value::Int(4));
    let text = lake.render().unwrap();
    assert!(text.as_str().unwrap().contains("(Down)\nSFFF\n"), "{text}");
    lake.close().unwrap();
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn tuples_cross_in_both_directions() {
    let config = in_venv("gym-0.17.3", "Blackjack-v0");
    let mut blackjack = config.make().unwrap();
    let (hand, _) = blackjack.reset(0).unwrap();
    assert_eq!(*blackjack.observation_space(), Space::Tuple([32, 11, 2].map(Space::discrete).into()));
    assert!(matches!(hand, Value::Tuple(_)) && blackjack.observation_space().contains(&hand));

    let mut copier = in_venv("gym-0.17.3", "RepeatCopy-v0").make().unwrap();
    copier.reset(0).unwrap();
    let action = copier.action_space().sample(&mut Generator::new(0)).unwrap();
    assert_eq!(action.as_items().unwrap().len(), 3);
    let step = copier.step(action.clone()).unwrap();
    assert!(copier.observation_space().contains(&step.observation));
    let taken = copier.pool().get_attr(0, "last_action").unwrap();
    assert_eq!(
        taken.to_array(envyard::DType::Int64).unwrap(),
        action.to_array(envyard::DType::Int64).unwrap()
    );
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn every_version_seeds_and_tells_truncation_from_termination_beside_a_modern_pool() {
    ["0.17.3", "0.25.2", "0.26.2"].into_iter().for_each(check_seeds_and_endings);
}

#[test]
#[ignore = "needs Python 3.8, with which scripts/test makes its environment"]
fn so_does_gym_0_21() {
    check_seeds_and_endings("0.21.0");
}

fn check_seeds_and_endings(version: &str) {
    let mut modern = in_venv("newest", "CartPole-v1").num_envs(2).make_vec().unwrap();
    let venv = format!("gym-{version}");

    let mut poles = in_venv(&venv, "CartPole-v1").num_envs(2).workers(1).make_vec().unwrap();
    assert_eq!(poles.workers().unwrap().library_version, version);
    let start = poles.reset(5).unwrap().observations;
    let steps = play(&mut poles, 100);
    assert!(steps.iter().any(|step| step.terminated[0]) && !steps.iter().any(|step| step.truncated[0]));
    assert_eq!(poles.reset(6).unwrap().observations.value(0), start.value(1));
    // Gym has drawn from NumPy's PCG64, as Gymnasium does, since 0.22.
    assert_eq!(modern.reset(5).unwrap().observations.value(0) == start.value(0), version > "0.22");

    let mut car = in_venv(&venv, "MountainCar-v0").make_vec().unwrap();
    car.reset(0).unwrap();
    let steps = play(&mut car, 201);
    assert_eq!(steps.iter().position(|step| step.over[0]), Some(199));
    assert_eq!((steps[199].terminated[0], steps[199].truncated[0]), (false, true));
}
