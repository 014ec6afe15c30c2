//! A user's own filters. The built-in ones are compared with Gymnasium's from Python.

use envyard::filters::{Below, Input, Output, Records};
use envyard::{
    Args, Autoreset, Backend, Config, ErrorKind, Filter, FilterConfig, Registry, Reset, Result, Space, VecEnv,
};
use serde::{Deserialize, Serialize};

use crate::play;

/// Observes the sum of an episode's observations, and halves rewards.
#[derive(Serialize, Deserialize)]
struct Sum(f64);

impl Filter for Sum {
    fn observation_space(&self) -> Option<Space> {
        Some(Space::bounded([0.0], [f64::INFINITY]))
    }

    fn reset(&mut self) {
        self.0 = 0.0;
    }

    fn observation(&mut self, seen: Input, out: &mut Output, records: &mut Records) -> Result<()> {
        self.0 += seen.discrete()? as f64;
        records.record("seen", || seen.value());
        out.write(&[self.0])
    }

    fn reward(&mut self, reward: f64, _: &mut Records) -> f64 {
        reward / 2.0
    }
}

/// Passes on the action before the one that it is given, plus `offset`.
#[derive(Serialize, Deserialize)]
struct Delay {
    held: i64,
    offset: i64,
}

impl Filter for Delay {
    fn action_space(&self) -> Option<Space> {
        Some(Space::discrete(2))
    }

    fn action(&mut self, given: Input, out: &mut Output) -> Result<()> {
        assert!(self.offset >= 0, "a negative offset");
        out.write_discrete(std::mem::replace(&mut self.held, given.discrete()?) + self.offset)
    }
}

fn make(config: &Config) -> VecEnv {
    let mut registry = Registry::standard().clone();
    registry.register_filter("sum", |_, _| Ok(Sum(0.0)));
    registry.register_filter("delay", |_: &Below, args: &mut Args| {
        Ok(Delay { held: 0, offset: args.int("offset", 0)? })
    });
    registry.make_vec(config).unwrap()
}

fn counting() -> Config {
    Config::new("mock/StepCount-v0").set("episode_length", 3).num_envs(2).filter("sum")
}

#[test]
fn a_filter_is_reset_with_exactly_its_env_and_sees_final_observations() -> Result<()> {
    let mut envs = make(&counting().autoreset_mode(Autoreset::SameStep));
    assert_eq!(envs.observation_space(), &Space::bounded([0.0], [f64::INFINITY]));
    envs.reset(0)?;
    assert_eq!(play(&mut envs, 2)[1].observations.as_slice::<f64>()?, [3.0, 3.0]);
    let step = envs.reset(Reset { mask: Some(vec![true, false]), ..Reset::default() })?;
    assert_eq!(step.observations.as_slice::<f64>()?, [0.0, 3.0]);
    let step = envs.step(&[0, 0])?;
    assert_eq!(
        (step.observations.as_slice::<f64>()?, &step.rewards[..]),
        (&[1.0, 0.0][..], &[50.0, 50.0][..])
    );
    assert_eq!(step.finals.unwrap().observations.as_slice::<f64>()?[1], 6.0);
    Ok(())
}

#[test]
fn a_filter_is_part_of_a_snapshot_of_the_pool_and_of_one_env() -> Result<()> {
    let config = counting().filter("normalize_reward");
    let (mut envs, mut other) = (make(&config), make(&config));
    envs.reset(0)?;
    play(&mut envs, 2);
    assert_eq!(other.restore(&envs.snapshot()?)?.observations.as_slice::<f64>()?, [3.0, 3.0]);
    let one = envs.snapshot_env(0)?;
    assert_eq!(play(&mut other, 6), play(&mut envs, 6));
    let learnt = envs.filter_statistics()?;
    assert_eq!(envs.restore_env(1, &one)?.observations.as_slice::<f64>()?, [0.0, 3.0]);
    assert_eq!(envs.filter_statistics()?, learnt);
    Ok(())
}

#[test]
fn an_action_is_filtered_once_on_every_backend() -> Result<()> {
    let config = Config::new("CartPole-v1").num_envs(2);
    let mut plain = config.make_vec()?;
    plain.reset(0)?;
    let expected = [[0, 0], [1, 0], [1, 1]].map(|actions| plain.step(&actions).unwrap());
    for config in [config.clone(), config.clone().timeout(60.0), config.backend(Backend::Python)] {
        let mut envs = make(&config.filter("delay"));
        envs.reset(0)?;
        assert_eq!([[1, 0], [1, 1], [0, 0]].map(|actions| envs.step(&actions).unwrap()), expected);
    }
    Ok(())
}

#[test]
fn a_filter_that_panics_or_makes_an_invalid_action_is_named() {
    for (offset, kind, cause) in
        [(2, ErrorKind::MalformedResult, "not in Discrete(2)"), (-1, ErrorKind::EnvFailure, "negative")]
    {
        let mut envs =
            make(&Config::new("CartPole-v1").filter(FilterConfig::new("delay").set("offset", offset)));
        envs.reset(0).unwrap();
        let error = envs.step(&[0]).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains("filter `delay`"), "{error:?}");
        assert!(error.message().contains(cause) && envs.reset(0).is_ok(), "{error:?}");
    }
}

#[test]
fn a_configuration_with_filters_survives_toml_and_json() -> Result<()> {
    let resize = FilterConfig::new("resize").set("shape", vec![84, 64]);
    let config =
        counting().filter(resize).timeout(1.5).each_env_kwargs(vec![envyard::Dict::new().with("a", 1); 2]);
    assert_eq!(Config::from_toml(&config.to_toml()?)?, config);
    let json = serde_json::to_value(&config).unwrap();
    assert!(json.as_object().unwrap().keys().eq(Config::OPTIONS));
    assert_eq!(serde_json::from_value::<Config>(json).unwrap(), config);
    Ok(())
}

#[test]
fn a_filter_that_declares_no_space_still_runs() {
    #[derive(Serialize, Deserialize)]
    struct Mirror;

    impl Filter for Mirror {
        fn observation(&mut self, seen: Input, out: &mut Output, _: &mut Records) -> Result<()> {
            out.write(&Vec::from_iter(seen.slice::<f32>()?.iter().map(|number| -number)))
        }

        fn action(&mut self, given: Input, out: &mut Output) -> Result<()> {
            out.write_discrete(1 - given.discrete()?)
        }
    }

    let mut registry = Registry::standard().clone();
    registry.register_filter("mirror", |_, _| Ok(Mirror));
    let [plain, mirrored] =
        [(Config::new("CartPole-v1"), 0), (Config::new("CartPole-v1").filter("mirror"), 1)].map(
            |(config, action)| {
                let mut envs = registry.make_vec(&config).unwrap();
                envs.reset(0)
                    .and_then(|_| envs.step(&[action]))
                    .unwrap()
                    .observations
                    .as_slice::<f32>()
                    .unwrap()
                    .to_vec()
            },
        );
    assert_eq!(mirrored, Vec::from_iter(plain.iter().map(|number| -number)));
}
