//! Native envs that misbehave.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use envyard::{
    Action, Advanced, Args, Batch, Blueprint, Command, Config, Context, Dict, Env, ErrorKind, Observation,
    Registry, Result, Space, Transition, VecEnv, Verdict,
};
use serde::{Deserialize, Serialize};

use crate::within_a_minute;

/// Counts its steps, and misbehaves on the second if its action is 1.
#[derive(Serialize, Deserialize)]
struct Faulty {
    fault: String,
    steps: i64,
    #[serde(skip)]
    unsaved: i64,
}

impl Faulty {
    fn new(args: &mut Args) -> Result<Self> {
        let fault = args.text("fault", "")?.to_owned();
        assert!(fault != "constructor", "the toy broke");
        Ok(Self { fault, steps: 0, unsaved: 0 })
    }
}

impl Env for Faulty {
    fn spaces(&self) -> (Space, Space) {
        (Space::discrete(1000), Space::discrete(2))
    }

    fn reset(&mut self, _: &mut Context) -> Result<()> {
        (self.steps, self.unsaved) = (0, 0);
        Ok(())
    }

    fn step(&mut self, action: Action, _: &mut Context) -> Result<Transition> {
        static GLOBAL: AtomicU64 = AtomicU64::new(0);
        (self.steps, self.unsaved) = (self.steps + 1, self.unsaved + 1);
        let reward = match self.fault.as_str() {
            "global" => GLOBAL.fetch_add(1, Ordering::Relaxed) as f64,
            "unsaved" => self.unsaved as f64,
            _ if self.steps != 2 || action.discrete()? == 0 => 1.0,
            "panic" => panic!("the toy broke"),
            "nan" => f64::NAN,
            "error" => action.slice::<f32>()?[0].into(),
            "hang" => (std::thread::sleep(Duration::from_secs(3600)), 1.0).1,
            _ => 1.0,
        };
        Ok(Transition::new(reward, false))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        match (self.fault.as_str(), self.steps) {
            ("shape", 2) => out.write(&[0i64, 0]),
            ("dtype", 2) => out.write(&[0f32]),
            ("silent", 2) => Ok(()),
            ("observe", 2) => panic!("the toy broke"),
            ("outside", _) => out.write_discrete(-1),
            _ => out.write_discrete(self.steps),
        }
    }
}

fn registry() -> Registry {
    let mut registry = Registry::default();
    registry.register("Faulty-v0", Faulty::new);
    registry
}

const ENVS: usize = 50;
const CULPRIT: usize = 30;

/// A pool in which one env has the fault, one step before that shows.
fn on_the_brink(fault: &str, configure: impl Fn(Config) -> Config) -> Result<VecEnv> {
    let own = |env| if env == CULPRIT { Dict::new().with("fault", fault) } else { Dict::new() };
    let config =
        Config::new("Faulty-v0").num_envs(ENVS).workers(2).each_env_kwargs((0..ENVS).map(own).collect());
    let mut envs = registry().make_vec(&configure(config))?;
    envs.reset(100)?;
    envs.step(&[1; ENVS]).map(|_| envs)
}

const FAULTS: [(&str, ErrorKind, &str); 7] = [
    ("panic", ErrorKind::EnvFailure, "env 30 in step (seed 130, step count 1): panicked: the toy broke"),
    ("error", ErrorKind::EnvFailure, "expected float32 elements, got int64"),
    ("observe", ErrorKind::EnvFailure, "the toy broke"),
    ("nan", ErrorKind::MalformedResult, "got NaN"),
    ("shape", ErrorKind::MalformedResult, "expected 1 elements in the observation, got 2"),
    ("dtype", ErrorKind::MalformedResult, "float32"),
    ("silent", ErrorKind::MalformedResult, "expected 1 leaves in the observation, got 0"),
];

#[test]
fn a_fault_is_an_error_with_an_address_until_a_reset() {
    within_a_minute(|| {
        for ((fault, kind, words), timeout) in
            FAULTS.into_iter().flat_map(|fault| [(fault, None), (fault, Some(50.0))])
        {
            let mut envs =
                on_the_brink(fault, |config| timeout.into_iter().fold(config, Config::timeout)).unwrap();
            let error = envs.step(&[1; ENVS]).unwrap_err();
            assert_eq!((error.kind(), error.env_index()), (kind, Some(CULPRIT)), "{error}");
            assert!(error.to_string().contains(words), "{error}");
            assert_eq!(envs.step(&[0; ENVS]).unwrap_err().kind(), ErrorKind::InvalidState);
            envs.reset(0).unwrap();
            assert_eq!(envs.step(&[0; ENVS]).unwrap().observations.as_slice::<i64>().unwrap(), [1; ENVS]);
        }
        let error = on_the_brink("constructor", |config| config).unwrap_err();
        assert_eq!(error.to_string(), "env 30 in its constructor: panicked: the toy broke");
    });
}

#[test]
fn with_restarts_only_the_env_at_fault_is_truncated() {
    within_a_minute(|| {
        for (fault, ..) in FAULTS {
            let mut envs = on_the_brink(fault, |config| config.restarts(1)).unwrap();
            let step = envs.step(&[1; ENVS]).unwrap();
            for env in 0..ENVS {
                let marked = step.infos.get(env, "restarted").is_some();
                let expected =
                    if env == CULPRIT { (1.into(), 0.0, true, true) } else { (2.into(), 1.0, false, false) };
                assert_eq!(
                    (step.observations.value(env), step.rewards[env], step.truncated[env], marked),
                    expected,
                    "{fault}"
                );
            }
            let next = envs.step(&[0; ENVS]).unwrap().observations;
            assert_eq!((next.value(CULPRIT), next.value(CULPRIT + 1)), (0.into(), 3.into()));
        }
    });
}

#[test]
fn a_stuck_env_times_out_and_its_thread_is_abandoned() {
    within_a_minute(|| {
        let mut envs = on_the_brink("hang", |config| config.timeout(1.0)).unwrap();
        for _ in 0..3 {
            let error = envs.step(&[1; ENVS]).unwrap_err();
            assert_eq!((error.kind(), error.env_index()), (ErrorKind::Timeout, Some(CULPRIT)));
            assert_eq!(envs.step(&[0; ENVS]).unwrap_err().kind(), ErrorKind::InvalidState);
            envs.reset(0).unwrap();
            assert_eq!(envs.step(&[1; ENVS]).unwrap().rewards, [1.0; ENVS]);
        }
        envs.step(&[1; ENVS]).unwrap_err();
        let closing = Instant::now();
        envs.close().unwrap();
        assert!(closing.elapsed() < Duration::from_secs(2));
    });
}

#[test]
fn the_check_catches_broken_native_envs() {
    for (fault, check) in
        [("outside", "spaces"), ("shape", "runs"), ("global", "determinism"), ("unsaved", "snapshots")]
    {
        let report = registry().check(&Config::new("Faulty-v0").set("fault", fault)).unwrap();
        let failed = report.findings.iter().filter(|finding| finding.verdict == Verdict::Fail);
        assert_eq!(failed.map(|finding| finding.check.as_str()).collect::<Vec<_>>(), [check], "{report}");
    }
}

#[test]
fn envs_that_have_stepped_together_do_not_step_again_after_a_neighbours_reset_fails() {
    /// Env 0 ends on its first step, and cannot start a second episode.
    #[derive(Serialize, Deserialize)]
    struct Lane {
        is_first: bool,
        steps: i64,
    }

    impl Env for Lane {
        fn spaces(&self) -> (Space, Space) {
            (Space::discrete(9), Space::discrete(2))
        }

        fn reset(&mut self, _: &mut Context) -> Result<()> {
            if self.steps > 0 { Err(envyard::error!(EnvFailure, "the toy broke")) } else { Ok(()) }
        }

        fn step(&mut self, _: Action, _: &mut Context) -> Result<Transition> {
            self.steps += 1;
            Ok(Transition::new(1.0, self.is_first))
        }

        fn observe(&self, out: &mut Observation) -> Result<()> {
            out.write_discrete(self.steps)
        }

        fn advance_together(envs: &mut [Self], batch: &mut Batch) -> Result<Advanced> {
            for env in
                (0..envs.len()).filter(|&env| batch.commands()[env] == Command::Step).collect::<Vec<_>>()
            {
                let transition = envs[env].step(batch.action(env), &mut batch.context(env))?;
                batch.record(env, transition)?;
            }
            Ok(Advanced::Steps)
        }
    }

    let mut registry = Registry::standard().clone();
    registry.register_blueprint("Lane-v0", |_| {
        Ok(Blueprint::of_envs(|env| Ok(Lane { is_first: env == 0, steps: 0 })))
    });
    let mut envs = registry.make_vec(&Config::new("Lane-v0").num_envs(3).workers(1).restarts(1)).unwrap();
    let step = envs.reset(0).and_then(|_| envs.step(&[0; 3])).and_then(|_| envs.step(&[0; 3])).unwrap();
    assert_eq!(
        (step.observations.as_slice::<i64>().unwrap(), &step.rewards[..]),
        (&[0, 2, 2][..], &[0.0, 1.0, 1.0][..])
    );
}
