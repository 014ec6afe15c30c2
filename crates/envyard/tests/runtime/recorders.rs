//! Records, and the recorders that `evaluate` feeds.

use std::ops::ControlFlow;
use std::process::Command;

use envyard::{
    Action, Array, Autoreset, Budget, Config, Context, CsvRecorder, Dict, Env, Evaluation, FromConfig,
    MemoryRecorder, Observation, RandomPolicy, Record, Recorder, Registry, Result, Space,
    TensorBoardRecorder, Transition, VecEnv, evaluate,
};
use serde::{Deserialize, Serialize};

/// Episodes of two steps, with a record of each kind. It fails if they are made for no one.
#[derive(Serialize, Deserialize)]
struct Chatty {
    steps: i64,
    is_heard: bool,
}

impl Env for Chatty {
    fn spaces(&self) -> (Space, Space) {
        (Space::discrete(3), Space::discrete(2))
    }

    fn reset(&mut self, _: &mut Context) -> Result<()> {
        self.steps = 0;
        Ok(())
    }

    fn step(&mut self, _: Action, context: &mut Context) -> Result<Transition> {
        self.steps += 1;
        context.info("steps", self.steps);
        context.record("pair", || Array::from([1.0, 2.5]));
        context.record("note", || {
            assert!(self.is_heard);
            "=1+1, *twice*"
        });
        Ok(Transition::new(-5.0, self.steps == 2))
    }

    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_discrete(self.steps)
    }
}

fn play(mode: Autoreset, episodes: u64, recorder: &mut impl Recorder) -> Result<Evaluation> {
    let mut registry = Registry::default();
    registry.register("Chatty-v0", |args| Ok(Chatty { steps: 0, is_heard: args.bool("is_heard", false)? }));
    let config = Config::new("Chatty-v0").set("is_heard", recorder.wants_steps()).filter("clip_reward");
    let mut envs = registry.make_vec(&config.num_envs(2).autoreset_mode(mode).episode_statistics(true))?;
    evaluate(&mut envs, &mut RandomPolicy::new(None), 0, Budget::Episodes(episodes), recorder)
}

#[test]
fn records_merge_the_env_and_its_filters_and_are_made_only_when_wanted() -> Result<()> {
    for mode in [Autoreset::NextStep, Autoreset::SameStep] {
        let mut both = (MemoryRecorder::new(), MemoryRecorder::with_steps());
        let played = play(mode, 3, &mut both)?;
        assert_eq!(
            played.episodes.iter().map(|it| (it.episode_return, it.length)).collect::<Vec<_>>(),
            [(-10.0, 2); 3]
        );
        assert_eq!((&both.0.episodes, both.0.records.len(), both.1.records.len()), (&played.episodes, 0, 6));
        let expected = Dict::new().with("reward", -1.0).with("terminated", true).with("truncated", false);
        let expected = expected.with("pair", Array::from([1.0, 2.5])).with("note", "=1+1, *twice*");
        let values = expected.with("clip_reward.reward", -5.0).with("info.steps", 2);
        assert_eq!(both.1.records[3], Record { step: 1, env: Some(1), values });
        assert_eq!(play(mode, 3, &mut MemoryRecorder::new())?.episodes, played.episodes);
    }
    Ok(())
}

#[test]
fn a_recorder_may_end_the_run() -> Result<()> {
    struct Impatient;
    impl Recorder for Impatient {
        fn watch(&mut self, _: &mut VecEnv, _: &Evaluation) -> Result<ControlFlow<()>> {
            Ok(ControlFlow::Break(()))
        }
    }
    assert_eq!(play(Autoreset::NextStep, 9, &mut ((), Some(Impatient)))?.steps, 2);
    Ok(())
}

#[test]
fn text_stays_text_in_a_csv_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("steps.csv");
    play(Autoreset::NextStep, 1, &mut CsvRecorder::steps(&path)?)?;
    let first_step = "step,env,name,value\n0,0,reward,-1.0\n0,0,terminated,0\n0,0,truncated,0\n0,0,pair.0,1.0\n\
        0,0,pair.1,2.5\n0,0,note,\"'=1+1, *twice*\"\n0,0,clip_reward.reward,-5.0\n0,0,info.steps,1\n1,0,";
    assert_eq!(&std::fs::read_to_string(&path)?[..first_step.len()], first_step);
    Ok(())
}

#[test]
fn tensorboard_reads_the_log() -> Result<()> {
    const READER: &str = r#"
import sys
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
log = EventAccumulator(sys.argv[1]).Reload()
assert [(it.step, it.value) for it in log.Scalars("episode/return")] == [(0, -10), (1, -10), (2, -10)]
assert [(it.step, it.value) for it in log.Scalars("env_1/info.steps")] == [(0, 1), (1, 2)]
assert [(it.step, it.value) for it in log.Scalars("loss")] == [(700, 0.25)]
pair = log.Histograms("env_0/pair")[0].histogram_value
assert (pair.min, pair.max, pair.sum, sum(pair.bucket)) == (1, 2.5, 3.5, 2)
assert "env_0/note" in log.PluginTagToContent("text")
assert "<code>=1+1, *twice*" in markdown_to_safe_html(log.Tensors("env_0/note")[0].tensor_proto.string_val[0])
"#;
    let folder = tempfile::tempdir()?;
    let mut recorder = TensorBoardRecorder::new(folder.path())?.with_steps();
    play(Autoreset::NextStep, 3, &mut recorder)?;
    recorder.step(&Record::at(700).with("loss", 0.25))?;
    let read =
        Command::new(envyard::find_interpreter(None)?).args(["-c", READER]).arg(folder.path()).output()?;
    assert!(read.status.success(), "{}", String::from_utf8_lossy(&read.stderr));
    Ok(())
}

#[test]
fn a_policy_is_built_from_a_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("policy.toml");
    let mut envs = Config::new("CartPole-v1").episode_statistics(true).make_vec()?;
    std::fs::write(&path, "seed = 4")?;
    let policies = [RandomPolicy::from_file(&path, envs.spec())?, RandomPolicy::new(Some(4))];
    let [filed, seeded] =
        policies.map(|mut it| evaluate(&mut envs, &mut it, 0, Budget::Episodes(5), &mut ()));
    assert_eq!(filed?.episodes, seeded?.episodes);
    std::fs::write(&path, "sead = 4")?;
    let error = RandomPolicy::from_file(&path, envs.spec()).unwrap_err().to_string();
    assert!(error.contains("`sead`") && error.contains("`seed`"), "{error}");
    Ok(())
}
