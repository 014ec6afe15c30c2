//! Closures as constructors, errors of one's own, and Python factories and wrappers by name.

use std::error::Error as _;
use std::num::ParseIntError;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use envyard::{
    Action, Backend, Config, Context, Env, Error, ErrorKind, Observation, PythonWrapper, Registry, Result,
    Space, Transition,
};
use serde::{Deserialize, Serialize};

use crate::{in_venv, play};

#[derive(Debug, PartialEq)]
struct Derailed(ParseIntError);

impl std::fmt::Display for Derailed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("derailed")
    }
}

impl std::error::Error for Derailed {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

fn derailed() -> Derailed {
    Derailed("x".parse::<u8>().unwrap_err())
}

/// Observes its length, and fails on the action 1.
#[derive(Serialize, Deserialize)]
struct Track(usize);

impl Env for Track {
    fn spaces(&self) -> (Space, Space) {
        (Space::discrete(100), Space::discrete(2))
    }

    fn reset(&mut self, _: &mut Context) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        if action.discrete()? == 1 { Err(Error::other(derailed())) } else { Ok(Transition::new(0.0, false)) }
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_discrete(self.0.try_into()?)
    }
}

#[test]
fn a_closure_builds_each_env_and_an_error_keeps_its_source_across_threads() {
    let (mut registry, built) = (Registry::default(), Arc::new(AtomicUsize::new(0)));
    let counter = built.clone();
    registry.register("Track-v0", move |args| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(Track(args.get("length", 5)? + args.text("more", "0")?.parse::<usize>()?))
    });
    let config = Config::new("Track-v0").num_envs(3).timeout(60.0);
    let mut envs = registry.make_vec(&config.clone().set("length", 7usize)).unwrap();
    assert_eq!(envs.reset(0).unwrap().observations.read::<usize>(2).unwrap(), 7);
    assert!(built.load(Ordering::Relaxed) >= 3);

    let error = envs.step(&[0, 1, 0]).unwrap_err();
    assert_eq!((error.kind(), error.env_index()), (ErrorKind::EnvFailure, Some(1)));
    assert_eq!(error.message(), "derailed: invalid digit found in string");
    assert_eq!(error.source().unwrap().downcast_ref(), Some(&derailed()));

    let error = registry.make_vec(&config.clone().set("more", "many")).unwrap_err();
    assert!(error.kind() == ErrorKind::Other && error.source().unwrap().is::<ParseIntError>());
    let error = registry.make_vec(&config.set("length", -1)).unwrap_err();
    assert_eq!(error.message(), "argument `length`: -1 does not fit the type usize");
}

#[test]
fn boxed_errors_keep_their_causes_and_ours_their_kinds() {
    let local: Box<dyn std::error::Error> = derailed().into();
    let error = Error::from(local);
    let causes = std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string);
    assert_eq!(causes.collect::<Vec<_>>(), ["derailed", "invalid digit found in string"]);

    let ours = || envyard::error!(Timeout, "late");
    let boxed: Box<dyn std::error::Error> = ours().into();
    assert_eq!([Error::other(ours()).kind(), Error::from(boxed).kind()], [ErrorKind::Timeout; 2]);
    let missing = Error::from(std::fs::read("/nonesuch").unwrap_err());
    assert!(missing.kind() == ErrorKind::System && missing.source().unwrap().is::<std::io::Error>());
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn python_envs_come_from_a_named_factory_with_arguments_and_wrappers() {
    let stack = PythonWrapper::new("gymnasium.wrappers:FrameStackObservation").set("stack_size", 3);
    let factory = in_venv("newest", "gymnasium:make").set("id", "Pendulum-v1").set("g", 3.5f32);
    let factory = factory.python_wrapper("gymnasium.wrappers:ClipAction").python_wrapper(stack.clone());
    let by_id = in_venv("newest", "Pendulum-v1").backend(Backend::Auto).set("g", 3.5).python_wrapper(stack);
    let native = Config::new("Pendulum-v1").set("g", 3.5).filter(envyard::BuiltinFilter::FrameStack(3));
    assert_eq!(Config::from_toml(&factory.to_toml().unwrap()).unwrap(), factory);

    let [factory, by_id, native] = [factory, by_id, native].map(|config| {
        let mut envs = config.num_envs(2).workers(1).make_vec().unwrap();
        envs.reset(3).unwrap();
        (envs.backend(), Vec::from_iter((0..205).map(|_| envs.step(&[0.5, -1.0]).unwrap())))
    });
    assert_eq!([factory.0, by_id.0, native.0], ["python", "python", "native"]);
    assert!(factory.1 == native.1 && by_id.1 == native.1 && native.1[199].truncated == [true; 2]);
}

#[test]
#[ignore = "needs the Python environments that scripts/test makes"]
fn legacy_gym_keeps_the_users_limit_inside_wrappers() {
    let config = in_venv("gym-0.17.3", "MountainCar-v0").python_wrapper("gym.wrappers:FlattenObservation");
    let mut envs = config.max_episode_steps(230).make_vec().unwrap();
    envs.reset(0).unwrap();
    assert_eq!(play(&mut envs, 231).iter().position(|step| step.truncated[0]), Some(229));
}
