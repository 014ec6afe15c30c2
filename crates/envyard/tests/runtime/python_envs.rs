//! Gymnasium envs, driven from Rust.

use std::path::Path;

use envyard::{Backend, Dict, ErrorKind, Generator, Value};

use crate::{in_venv, play, within_a_minute};

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn python_envs_equal_native_ones() {
    for env in ["Pendulum-v1", "Blackjack-v1", "Taxi-v4"] {
        let config = in_venv("newest", env);
        let [python, native] = [Backend::Python, Backend::Native].map(|backend| {
            let mut envs = config.clone().num_envs(3).backend(backend).make_vec().unwrap();
            (envs.observation_space().clone(), envs.reset(8).unwrap(), play(&mut envs, 300))
        });
        assert!(python == native, "{env}");
    }
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn boxes_go_in_and_pictures_come_out() {
    let config = in_venv("newest", "BipedalWalker-v3");
    let mut walker = config.make().unwrap();
    walker.reset(0).unwrap();
    let action = walker.action_space().sample(&mut Generator::new(0)).unwrap();
    assert_eq!(action.as_slice::<f32>().unwrap().len(), 4);
    assert_eq!(walker.step(action).unwrap().observation.as_slice::<f32>().unwrap().len(), 24);

    let (screen, info) = in_venv("newest", "ale_py:VideoPinball-v0").make().unwrap().reset(0).unwrap();
    assert_eq!(
        (screen.as_array().unwrap().shape(), screen.as_slice::<u8>().unwrap().len()),
        (&[210, 160, 3][..], 100_800)
    );
    assert_eq!(info.get("lives"), Some(&3.into()));
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn mistakes_have_kinds() {
    let config = in_venv("newest", "CartPole-v1");
    let mut cart_pole = config.make().unwrap();
    cart_pole.reset(0).unwrap();
    assert_eq!(cart_pole.step(500).unwrap_err().kind(), ErrorKind::InvalidAction);
    let (discrete, _) = in_venv("newest", "FrozenLake-v1").make().unwrap().reset(0).unwrap();
    assert_eq!(discrete.as_slice::<f32>().unwrap_err().kind(), ErrorKind::WrongType);
    assert_eq!(config.clone().set("colour", 1).make().unwrap_err().kind(), ErrorKind::UnknownArgument);
    assert_eq!(config.workers(0).make().unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(in_venv("newest", "Nothing-v0").make().unwrap_err().kind(), ErrorKind::UnknownEnv);
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn the_interpreter_and_the_attributes_can_be_asked() {
    let config = in_venv("newest", "CartPole-v1");
    let mut envs = config.num_envs(2).make_vec().unwrap();
    let workers = envs.workers().unwrap();
    assert_eq!((workers.library.as_str(), workers.library_version.as_str()), ("gymnasium", "1.4.0"));
    assert!(
        workers.interpreter.ends_with(".venvs/newest/bin/python")
            && workers.interpreter_version.starts_with("3.")
    );
    envs.set_attr(1, "gravity", 1.5).unwrap();
    assert_eq!([0, 1].map(|env| envs.get_attr(env, "gravity").unwrap()), [9.8, 1.5].map(Value::Float));
    assert_eq!(envs.call(1, "get_wrapper_attr", &["tau".into()], &Dict::new()).unwrap(), Value::Float(0.02));
    assert_eq!(envs.get_attr(0, "nonesuch").unwrap_err().kind(), ErrorKind::MissingAttribute);

    envs.reset(0).unwrap();
    envs.set_attr(1, "gravity", "heavy").unwrap();
    let error = envs.step(&[0, 0]).unwrap_err();
    assert_eq!(
        (error.kind(), error.env_index(), error.call()),
        (ErrorKind::EnvFailure, Some(1), Some("step"))
    );
    assert!(error.traceback().unwrap().contains("cartpole.py"));
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn text_crosses_beside_an_image() {
    let config = in_venv("newest", "MiniGrid-Empty-5x5-v0");
    let observations = config.num_envs(2).make_vec().unwrap().reset(0).unwrap().observations;
    assert_eq!(observations.leaf::<u8>("image").unwrap().len(), 2 * 7 * 7 * 3);
    assert_eq!(
        observations.value(1).as_dict().unwrap().get("mission"),
        Some(&"get to the green goal square".into())
    );
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn a_panicking_caller_leaves_no_worker() {
    let config = in_venv("newest", "CartPole-v1");
    within_a_minute(move || {
        let envs = config.num_envs(2).workers(2).make_vec().unwrap();
        let workers = std::fs::read_to_string("/proc/thread-self/children").unwrap();
        std::thread::spawn(move || panic!("the caller panics, holding {envs:?}")).join().unwrap_err();
        assert_eq!(
            workers.split_whitespace().map(|pid| Path::new("/proc").join(pid).exists()).collect::<Vec<_>>(),
            [false; 2]
        );
    });
}
