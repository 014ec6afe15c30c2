//! The rules for many agents, on a toy world.

use envyard_core::{
    Autoreset, Blueprint, Context, Dict, ErrorKind, MultiAgentEnv, Observation, Result, Space, Transition,
    Turn, Value,
};
use envyard_pool::{AgentStep, ParallelEnv, PoolOptions, Step, VecEnv};
use serde::{Deserialize, Serialize};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// Each agent takes part between two steps, observes the step count and is rewarded with its action.
#[derive(Clone, Serialize, Deserialize)]
struct Shifts {
    shifts: Vec<(i64, i64)>,
    /// Gives the agents action spaces of different sizes.
    uneven: bool,
    now: i64,
}

impl Shifts {
    fn admit(&self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        context.info_each("end", self.shifts.iter().map(|shift| shift.1));
        (0..self.shifts.len())
            .filter(|&agent| self.shifts[agent].0 == self.now)
            .try_for_each(|it| turn.join(it))
    }
}

impl MultiAgentEnv for Shifts {
    fn agents(&self) -> Vec<Value> {
        NAMES[..self.shifts.len()].iter().map(|&name| name.into()).collect()
    }

    fn spaces(&self) -> (Vec<Space>, Vec<Space>) {
        let actions =
            (0..self.shifts.len() as i64).map(|agent| Space::discrete(5 + agent * i64::from(self.uneven)));
        (vec![Space::discrete(100)], actions.collect())
    }

    fn reset(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        self.now = 0;
        self.admit(turn, context)
    }

    fn step(&mut self, turn: &mut Turn, context: &mut Context) -> Result<()> {
        self.now += 1;
        self.admit(turn, context)?;
        for (agent, &(start, end)) in self.shifts.iter().enumerate() {
            let reward = if start < self.now { turn.action(agent)?.discrete()? as f64 } else { 0.0 };
            turn.report(agent, Transition::new(reward, self.now == end));
        }
        Ok(())
    }

    fn observe(&mut self, _: usize, out: &mut Observation) -> Result<()> {
        out.write_discrete(self.now)
    }
}

fn blueprint(shifts: &[(i64, i64)], uneven: bool) -> Blueprint {
    let world = Shifts { shifts: shifts.to_vec(), uneven, now: 0 };
    Blueprint::of_worlds(move |_| Ok(world.clone()))
}

fn pool(blueprint: Blueprint, num_envs: usize, autoreset: Autoreset) -> VecEnv {
    VecEnv::new(blueprint, PoolOptions { num_envs, autoreset, ..Default::default() }).unwrap()
}

fn started(blueprint: Blueprint) -> ParallelEnv {
    let mut env = ParallelEnv::new(pool(blueprint, 1, Autoreset::Disabled)).unwrap();
    env.reset(0).unwrap();
    env
}

/// Steps every live agent with action 1. A report reads `a2` with `!` if terminated and `?` if truncated.
fn step(env: &mut ParallelEnv) -> String {
    let describe = |report: AgentStep| {
        let ending = ["", "!", "?", "!?"][usize::from(report.terminated) + 2 * usize::from(report.truncated)];
        format!("{}{}{ending}", report.agent.as_str().unwrap(), report.observation)
    };
    let reports = env.step(env.agents().into_iter().map(|agent| (agent, 1))).unwrap();
    reports.into_iter().map(describe).collect::<Vec<_>>().join(" ")
}

fn episode(blueprint: Blueprint) -> Vec<String> {
    let mut env = started(blueprint);
    std::iter::from_fn(|| (!env.agents().is_empty()).then(|| step(&mut env))).collect()
}

#[test]
fn an_agent_is_reported_on_the_step_that_ends_it_and_never_after() {
    assert_eq!(episode(blueprint(&[(0, 2), (0, 4)], false)), ["a1 b1", "a2! b2", "b3", "b4!"]);
}

#[test]
fn a_time_limit_truncates_those_who_play_on() {
    let limited = blueprint(&[(0, 1), (0, 3), (0, 9)], false).max_episode_steps(3);
    assert_eq!(episode(limited), ["a1! b1 c1", "b2 c2", "b3! c3?"]);
}

#[test]
fn agents_may_join_late_and_end_at_once() {
    assert_eq!(episode(blueprint(&[(0, 3), (1, 2), (2, 2)], true)), ["a1 b1", "a2 b2! c2!", "a3!"]);
}

#[test]
fn each_agent_gets_its_own_reward_and_info() {
    for uneven in [false, true] {
        let reports = started(blueprint(&[(0, 2), (0, 4)], uneven)).step([("b", 3), ("a", 4)]).unwrap();
        let seen: Vec<_> = reports.into_iter().map(|report| (report.reward, report.info)).collect();
        assert_eq!(seen, [(4.0, Dict::new().with("end", 2)), (3.0, Dict::new().with("end", 4))]);
    }
}

#[test]
fn bad_actions_are_refused_before_the_world_moves() {
    for uneven in [false, true] {
        let mut env = started(blueprint(&[(0, 1), (0, 4)], uneven));
        let cases = [
            (vec![("a", 1), ("z", 1)], "no agent"),
            (vec![("a", 1)], "no action"),
            (vec![("a", 1), ("b", 9)], "9 is not"),
        ];
        for (actions, cause) in cases {
            let error = env.step(actions).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidAction);
            assert!(error.message().contains(cause) && error.message().contains('b'), "{error}");
        }
        assert_eq!(step(&mut env), "a1! b1");
        assert_eq!(env.step([("a", 99), ("b", 1)]).unwrap().len(), 1);
    }
}

#[test]
fn a_batch_marks_who_is_reported_and_who_acts_next() {
    let masks = |step: &Step| [&step.present, &step.live].map(|mask| [u8::from(mask[2]), u8::from(mask[3])]);
    let observed = |step: &Step| step.observations.as_slice::<i64>().unwrap()[2..].to_vec();
    for autoreset in [Autoreset::NextStep, Autoreset::SameStep] {
        let mut envs = pool(blueprint(&[(0, 1), (1, 2)], false), 2, autoreset);
        assert_eq!(masks(&envs.reset(0).unwrap()), [[1, 0], [1, 0]]);
        // The action of an agent that is not live is not checked.
        let first = envs.step(&[1, -1, 2, -1]).unwrap();
        assert_eq!((masks(&first), &first.rewards[..]), ([[1, 1], [0, 1]], &[1.0, 0.0, 2.0, 0.0][..]));
        assert_eq!(envs.step(&[0, 0, 0, 7]).unwrap_err().env_index(), Some(1));
        let last = envs.step(&[-1, 3, -1, 4]).unwrap();
        assert_eq!((&last.over[..], &last.terminated[2..]), (&[true, true][..], &[false, true][..]));
        if let Some(finals) = &last.finals {
            assert_eq!((masks(&last), observed(&last)), ([[0, 1], [1, 0]], vec![0, 0]));
            assert_eq!(finals.observations.as_slice::<i64>().unwrap(), [0, 2, 0, 2]);
        } else {
            assert_eq!((masks(&last), observed(&last)), ([[0, 1], [0, 0]], vec![0, 2]));
            assert_eq!(masks(&envs.step(&[-1; 4]).unwrap()), [[1, 0], [1, 0]]);
        }
    }
}

#[test]
fn a_snapshot_remembers_who_has_just_ended() {
    let shifts = [(0, 1), (0, 2), (0, 3)];
    let mut env = started(blueprint(&shifts, false));
    (0..2).for_each(|_| drop(step(&mut env)));
    let snapshot = env.pool().snapshot().unwrap();
    let mut other = ParallelEnv::new(pool(blueprint(&shifts, false), 1, Autoreset::Disabled)).unwrap();
    let reported: Vec<Value> =
        other.restore(&snapshot).unwrap().into_iter().map(|report| report.agent).collect();
    assert_eq!((reported, other.agents()), (vec!["b".into(), "c".into()], vec!["c".into()]));
    assert_eq!(step(&mut other), "c3!");
}
