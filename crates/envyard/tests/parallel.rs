//! Worlds with many agents, driven from Rust.

use envyard::{Config, ErrorKind, Value};

#[test]
#[ignore = "needs an ENVYARD_PYTHON that has mpe2, as under scripts/test"]
fn rust_drives_python_envs_of_pettingzoo() -> envyard::Result<()> {
    let mut env = Config::new("mpe/simple_speaker_listener-v4").set("max_cycles", 3).make_parallel()?;
    assert_eq!(env.possible_agents(), ["speaker_0", "listener_0"].map(Value::from));
    assert_eq!([env.action_space("speaker_0")?.n()?, env.action_space("listener_0")?.n()?], [3, 5]);
    env.reset(0)?;
    for step in 1..=3 {
        let reports = env.step([("speaker_0", 1), ("listener_0", 4)])?;
        // The listener's last three numbers are what the speaker says.
        assert_eq!(reports[1].observation.as_slice::<f32>()?[8..], [0.0, 1.0, 0.0]);
        assert!(reports.iter().all(|report| report.reward < 0.0 && report.truncated == (step == 3)));
    }
    assert!(env.agents().is_empty());
    Ok(())
}

#[cfg(all(feature = "classic", feature = "flatland"))]
#[test]
fn each_kind_of_env_has_its_own_calls() {
    assert_eq!(envyard::make_parallel("CartPole-v1").unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert!(envyard::make_parallel_vec("CartPole-v1", 2).unwrap_err().message().contains("single agent"));
    assert!(envyard::make("Flatland-v0").is_err_and(|error| error.message().contains("make_parallel")));
}
