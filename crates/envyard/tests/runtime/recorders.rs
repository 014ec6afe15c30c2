//! Records, and the recorders that `evaluate` feeds.

use std::ops::ControlFlow;
use std::process::Command;

use envyard::{
    Action, Array, Autoreset, Budget, Columns, Config, Context, CsvRecorder, Dict, Env, Evaluation,
    EvaluationOptions, FromConfig, MemoryRecorder, Observation, RandomPolicy, Record, Recorder, Registry,
    Result, Space, Step, TensorBoardRecorder, Transition, VecEnv, evaluate,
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
fn text_stays_text_wherever_a_spreadsheet_splits_the_row() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("steps.csv");
    let mut recorder = CsvRecorder::steps(&path)?;
    for before in ["", "a;", "a\t", "a\n", "a\r", "a; ", "a;\"", "a,b;\t"] {
        for formula in ["=1+1", "+1+1", "-1+1", "@A1"] {
            let text = format!("{before}{formula}");
            recorder.step(&Record::at(0).with(&text, text.as_str()))?;
        }
    }
    recorder.step(&Record::at(1).with("plain", "a;b\tc-d").with("number", -1.5))?;
    drop(recorder);
    let file = std::fs::read_to_string(&path)?;
    let (guarded, plain) = file.split_once("\n1,,").unwrap();
    assert_eq!(plain, "plain,\"a;b\tc-d\"\n1,,number,-1.5\n");
    assert_eq!(guarded.matches(['=', '-', '@']).count(), 8 * 3 * 2);
    for cell in guarded.split([',', ';', '\t', '\r', '\n']) {
        assert!(!cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']), "{cell:?}");
    }
    Ok(())
}

#[test]
fn a_run_that_fails_at_once_leaves_files_as_they_were() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [old, new, board] = ["old.csv", "new.csv", "runs/1"].map(|name| folder.path().join(name));
    std::fs::write(&old, "an earlier run, longer than a header")?;
    let mut envs = Config::new("CartPole-v1").episode_statistics(true).make_vec()?;
    let mut recorders =
        ((CsvRecorder::episodes(&old)?, CsvRecorder::steps(&new)?), TensorBoardRecorder::new(board)?);
    let mut broken = |_: &Step, _: &mut Columns| Err(envyard::error!(InvalidArgument, "no weights"));
    evaluate(&mut envs, &mut broken, 0, Budget::Steps(1), &mut recorders).unwrap_err();
    drop(recorders);
    assert_eq!(std::fs::read_dir(&folder)?.count(), 1);
    assert_eq!(std::fs::read_to_string(&old)?, "an earlier run, longer than a header");

    evaluate(
        &mut envs,
        &mut RandomPolicy::new(None),
        0,
        Budget::Steps(0),
        &mut CsvRecorder::episodes(&old)?,
    )?;
    assert_eq!(std::fs::read_to_string(&old)?, "episode,env,return,length\n");
    Ok(())
}

#[test]
fn episodes_may_go_to_the_recorder_alone() -> Result<()> {
    let mut envs = Config::new("CartPole-v1").num_envs(2).episode_statistics(true).make_vec()?;
    let (options, mut recorder) = (EvaluationOptions::new(Budget::Episodes(5)), MemoryRecorder::new());
    let kept = evaluate(&mut envs, &mut RandomPolicy::new(Some(0)), 0, options, &mut ())?;
    let passed =
        evaluate(&mut envs, &mut RandomPolicy::new(Some(0)), 0, options.keep_episodes(false), &mut recorder)?;
    assert_eq!((passed.episodes.len(), passed.steps, recorder.episodes), (0, kept.steps, kept.episodes));
    Ok(())
}

#[test]
fn evaluating_teaches_the_filters_nothing_unless_asked_to() -> Result<()> {
    let frozen = envyard::FilterConfig::new("normalize_reward").set("frozen", true);
    let config = Config::new("CartPole-v1").num_envs(2).filter("normalize_observation").filter(frozen);
    let mut envs = config.episode_statistics(true).make_vec()?;
    envs.reset(0)?;
    let (learnt, options) = (envs.filter_statistics()?, EvaluationOptions::new(Budget::Steps(5)));
    evaluate(&mut envs, &mut RandomPolicy::new(Some(0)), 1, options, &mut ())?;
    let mut broken = |_: &Step, _: &mut Columns| Err(envyard::error!(InvalidArgument, "no weights"));
    evaluate(&mut envs, &mut broken, 1, options, &mut ()).unwrap_err();
    assert_eq!(envs.filter_statistics()?, learnt);

    // Each filter is as frozen as it was before.
    evaluate(&mut envs, &mut RandomPolicy::new(Some(0)), 1, options.update_filters(true), &mut ())?;
    let after = envs.filter_statistics()?;
    assert_eq!([after[0] == learnt[0], after[1] == learnt[1]], [false, true]);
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
