//! What is said to one worker. `server.py` is the other end.
//!
//! A message is its length and then its bytes. A request is `C` and a tuple of a method, an env and
//! arguments, which `V` and a value answer; or `A` and each env's command, perhaps followed by seeds,
//! options and actions of no fixed size. That is answered for each env that moves: `r`, or `s` with the
//! reward and two flags; the info; the leaves of no fixed size. `E` and an error end any answer.
//! Before `r` may come `o` and the state that the reset has started from, for the env's record.

use std::ops::Range;
use std::sync::Arc;

use envyard_core::{
    Access, Command, Dict, Error, Orders, Outcome, Result, RowsMut, Spec, Transition, Value, error,
};
use envyard_pool::{Call, Method, Reply, States, Transport};

use crate::channel::Channel;
use crate::codec::{Decoder, encode, garbled};
use crate::crash::Crash;
use crate::parallel::read_world;
use crate::polling::Polling;
use crate::recipe::Launch;
use crate::record::row_bytes;
use crate::recorder::{Recorder, seed_of};
use crate::trial::{Spare, Trial};

/// The token of a worker that need not be waited for.
const NOTHING_DUE: usize = usize::MAX;

/// The envs of one worker.
pub struct Worker {
    launch: Arc<Launch>,
    envs: Range<usize>,
    /// `None` until the worker starts, and after it has gone.
    channel: Option<Channel>,
    /// Its envs' own, once they have been built.
    spec: Option<Spec>,
    request: Vec<u8>,
    awaits: Awaits,
    recorder: Recorder,
    /// The arguments of the worker's `attach`.
    columns: Vec<Value>,
}

/// What the reply to the latest request is to be.
enum Awaits {
    /// The report of `build`, after which the columns are shared.
    Report,
    /// Nothing of use, and then this is the answer.
    Confirmation(Result<Reply>),
    /// No request was needed for this answer.
    Nothing(Result<Reply>),
    Values,
    /// The pickles of some envs, to append to these states.
    Pickles(Range<usize>, States),
    /// The end of a spare worker, which replays the envs that have no pickles.
    Trial(Box<Trial<Worker>>),
    Outcome,
    Closing,
}

fn gone() -> Error {
    error!(InvalidState, "the worker has gone")
}

/// Reads one env's info and what follows it, and returns the reply from the end of the info on.
#[inline]
fn read_rest<'a>(
    reply: &mut Decoder<'a>,
    spec: &Spec,
    env: usize,
    outcome: &mut Outcome,
    observations: &mut RowsMut,
) -> Result<&'a [u8]> {
    if let Some(roster) = &spec.roster {
        let (infos, after_info) = (reply.value()?, reply.0);
        let read = read_world((infos, reply), (&spec.agents, roster), env, outcome, observations);
        return read.map(|()| after_info).map_err(|error| error.at_env(env));
    }
    reply.info(&mut outcome.infos, env)?;
    let after_info = reply.0;
    for leaf in 0..spec.observation.leaves().len() {
        if let Some(value) = observations.values_mut(leaf).get_mut(env) {
            *value = reply.value()?;
        }
    }
    Ok(after_info)
}

impl Worker {
    /// A worker that has not started yet.
    pub fn new(launch: Arc<Launch>, envs: Range<usize>) -> Self {
        let (request, recorder, columns) = Default::default();
        Self { launch, envs, channel: None, spec: None, request, awaits: Awaits::Outcome, recorder, columns }
    }

    fn parts(&mut self) -> Result<(&mut Channel, &Spec)> {
        self.channel.as_mut().zip(self.spec.as_ref()).ok_or_else(gone)
    }

    /// Asks for a method of the worker's `Server`, about one env.
    fn ask(&mut self, method: &str, env: usize, arguments: impl IntoIterator<Item = Value>) -> Result<()> {
        let mut request = vec![b'C'];
        encode(
            &Value::Tuple([method.into(), (env as i64).into()].into_iter().chain(arguments).collect()),
            &mut request,
        );
        self.channel.as_mut().ok_or_else(gone)?.send(&request)
    }

    /// The same for each env from `first` on, with its own arguments.
    fn ask_each(
        &mut self,
        method: &str,
        first: usize,
        each: impl IntoIterator<Item = Vec<Value>>,
    ) -> Result<()> {
        self.ask("each", first, [method.into(), each.into_iter().collect::<Vec<_>>().into()])
    }

    /// Asks some envs for their pictures or attributes, and notes that in their records.
    fn ask_values(&mut self, envs: Range<usize>, method: &Method) -> Result<Awaits> {
        let request = |at| match method.access(at) {
            None => ("render", Vec::new()),
            Some((name, Access::Get)) => ("get", vec![name.into()]),
            Some((name, Access::Set(value))) => ("set", vec![name.into(), value.clone()]),
            Some((name, Access::Call(args, kwargs))) => {
                ("call", vec![name.into(), args.to_vec().into(), kwargs.clone().into()])
            }
        };
        let (asked, each) = (request(0).0, Vec::from_iter((0..envs.len()).map(|at| request(at).1)));
        self.recorder.note_call(envs.clone(), asked, &each);
        self.ask_each(asked, envs.start, each).map(|()| Awaits::Values)
    }

    fn returned(&self) -> Result<Value> {
        Decoder(&self.channel.as_ref().ok_or_else(gone)?.reply).returned()
    }

    /// Shares the columns with a worker that has built its envs, and returns its report.
    fn attach(&mut self) -> Result<Reply> {
        let report = self.returned().map_err(|error| self.launch.explain(error))?;
        let built = report.as_dict()?.require("identities")?.as_items()?.len();
        if self.spec.is_some() && built != self.envs.len() {
            return Err(
                error!(EnvFailure, "it now needs a process to itself").at_env(built.saturating_sub(1))
            );
        }
        let spec = self.launch.spec_in(report.as_dict()?)?;
        spec.observation.check_batch(self.launch.chunks.iter().map(Range::len).sum())?;
        self.envs.end = self.envs.start + built;
        let places = self.channel.as_mut().ok_or_else(gone)?.memory.lay_out(&spec, built)?;
        let axes = spec.roster.iter().flat_map(|roster| [&roster.observations, &roster.actions]);
        self.columns = places.into_iter().chain(axes.map(|axis| axis.is_stacked().into())).collect();
        let action_bytes = row_bytes(self.channel.as_mut().ok_or_else(gone)?.memory.actions().view(), 0)
            .map(<[u8]>::len)
            .sum();
        self.recorder.start(report.as_dict()?.require("generator_seeds")?.as_items()?, action_bytes);
        self.ask("attach", 0, self.columns.clone())?;
        self.spec = Some(spec);
        Ok(Reply { values: vec![report], rebuilt: (0..built).collect(), ..Reply::default() })
    }

    /// Appends each env's pickle and its observation.
    fn saved(&mut self, envs: Range<usize>, mut states: States, pickles: &[Value]) -> Result<Reply> {
        let (channel, spec) = self.parts()?;
        states.append_each(envs.start, |env, state| {
            state.put(pickles.get(env - envs.start).ok_or_else(garbled)?)?;
            state.put(&channel.memory.observations().view().value(&spec.observation, env))
        })?;
        Ok(Reply { states, ..Reply::default() })
    }

    /// Reads the envs' pickles. For those that have none it takes their records, and starts to try them out.
    fn finish_saving(&mut self, envs: Range<usize>, states: States) -> Result<Awaits> {
        let Value::List(answers) = self.returned()? else { return Err(garbled()) };
        let reason = answers.iter().find_map(|answer| answer.as_items().ok()?.first()?.as_str().ok());
        let reason = reason.map(str::to_owned);
        let saved: Vec<_> = envs.clone().zip(answers).map(|(env, it)| self.recorder.saved(env, it)).collect();
        let reply = self.saved(envs.clone(), states, &saved)?;
        let Some(reason) = reason else { return Ok(Awaits::Nothing(Ok(reply))) };
        let records =
            saved.into_iter().map(|it| matches!(it, Value::Tuple(_)).then_some(it).into()).collect();
        let spare = Self::new(self.launch.clone(), self.envs.start + envs.start..self.envs.start + envs.end);
        let trial = Trial::start(spare, (envs.start, records), reply, reason, self.launch.limits.timeout)?;
        Ok(Awaits::Trial(Box::new(trial)))
    }

    #[inline]
    fn read_outcome(&mut self, commands: &[Command], outcome: &mut Outcome) -> Result<()> {
        let (Some(channel), Some(spec)) = (&mut self.channel, &self.spec) else { return Err(gone()) };
        let seconds = self.recorder.seconds_each();
        let (mut reply, mut observations) = (Decoder(&channel.reply), channel.memory.observations());
        for env in Orders::bare(commands).moving() {
            while let [b'o', rest @ ..] = reply.0 {
                reply.0 = rest;
                self.recorder.note_start(env, &reply.value()?)?;
            }
            let from_head = reply.0;
            match reply.byte()? {
                b'r' => {}
                b's' => {
                    let (reward, [terminated, truncated]) =
                        (f64::from_ne_bytes(reply.array()?), reply.array()?);
                    let (terminated, truncated) = (terminated != 0, truncated != 0);
                    match spec.roster {
                        Some(_) => outcome.over[env] = terminated,
                        None => outcome.record(env, Transition { reward, terminated, truncated })?,
                    }
                }
                b'E' => return Err(reply.error()?),
                _ => return Err(garbled()),
            }
            // The info is left out of the checksum, since it often holds times.
            let (head, from_tail) = (
                &from_head[..from_head.len() - reply.0.len()],
                read_rest(&mut reply, spec, env, outcome, &mut observations)?,
            );
            let (tail, record) =
                (&from_tail[..from_tail.len() - reply.0.len()], &mut self.recorder.records[env]);
            record.confirm([head, tail].into_iter().chain(row_bytes(observations.view(), env)));
            record.seconds += seconds;
        }
        Ok(())
    }

    /// Notes that a request has ended in `error`.
    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        let error = self.explain(error);
        self.recorder.settle(Some(error.env_index().unwrap_or(0))).err().unwrap_or(error)
    }

    /// What it takes to reproduce the failure of `env`.
    fn crash(&self, env: usize, error: &Error) -> Option<Crash> {
        let (Launch { first, limits, token, .. }, mut recipes) = (&*self.launch, Vec::new());
        let (report, index) = (&first.get()?.0, self.envs.start + env);
        encode(&self.launch.recipes(index..index + 1).to_vec().into(), &mut recipes);
        let fields = Dict::new()
            .with("python", report.get("interpreter")?.as_items().ok()?.first()?.clone())
            .with("sys_path", report.get("sys_path")?.clone())
            .with("token", token.as_deref())
            .with("place", (index - self.launch.arguments.first_env) as i64)
            .with("recipes", Value::Bytes(recipes))
            .with("columns", self.columns.clone())
            .with("record", Value::Bytes(self.recorder.records[env].bytes.clone()))
            .with("timeout", limits.timeout.map(|it| it.as_secs_f64()).filter(|&seconds| seconds < 1e9))
            .with("error", error.message());
        Some(Crash(fields))
    }
}

impl Spare for Worker {
    fn load(&mut self, first: usize, saved: Vec<Value>) -> Result<()> {
        (first..).zip(&saved).try_for_each(|(env, saved)| self.recorder.load(env, saved))?;
        self.awaits = Awaits::Confirmation(Ok(Reply::default()));
        self.ask_each("load", first, saved.into_iter().map(|saved| vec![saved]))
    }
}

impl Transport for Worker {
    fn spec(&self) -> &Spec {
        self.launch.first.get().map(|first| &first.1).expect("a pool gets workers that have started")
    }

    fn send(&mut self, Call { envs, method, mut states }: Call) -> Result<()> {
        let done = |rebuilt: Range<usize>| {
            Awaits::Confirmation(Ok(Reply { rebuilt: rebuilt.collect(), ..Reply::default() }))
        };
        self.recorder.begin();
        self.awaits = match (&method, method.access(0)) {
            (Method::Render, _) | (_, Some(_)) => self.ask_values(envs, &method)?,
            (Method::Start, _) => {
                // The old one goes first, so that what its envs hold is free for those that replace them.
                self.channel = None;
                let chunks = &self.launch.chunks;
                let polling =
                    Polling::new(chunks.partition_point(|chunk| chunk.end <= self.envs.start), chunks.len());
                self.channel = Some(Channel::open(&self.launch.host, polling)?);
                self.recorder = Recorder::new(self.envs.len());
                let arguments = self.launch.recipes(self.envs.clone()).into_iter();
                self.ask("build", 0, arguments.chain([self.recorder.entropy.clone().into()]))?;
                Awaits::Report
            }
            (Method::Save, _) => self
                .ask_each("save", envs.start, vec![Vec::new(); envs.len()])
                .map(|()| Awaits::Pickles(envs.clone(), states))?,
            // The worker keeps the envs that it replaces, and `None` stands for one.
            (Method::Backup, _) => {
                Awaits::Nothing(self.saved(envs.clone(), states, &vec![Value::None; envs.len()]))
            }
            (Method::Load { .. }, _) => {
                let ((channel, spec), mut pickles) = (self.parts()?, Vec::new());
                states.read_each(envs.start, true, |env, state| {
                    pickles.push(state.take()?);
                    channel.memory.observations().set(&spec.observation, env, &state.take()?)
                })?;
                return self.load(envs.start, pickles);
            }
            (Method::Commit, _) => {
                self.recorder.commit();
                self.ask("forget", 0, []).map(|()| done(0..0))?
            }
            (&Method::Repair(Some(env)), _) => {
                let entropy = self.recorder.start_again(env);
                self.ask("rebuild", env, [entropy]).map(|()| done(env..env + 1))?
            }
            (Method::Close, _) => match self.channel.as_mut().map(Channel::hang_up) {
                Some(false) => self.ask("close", 0, []).map(|()| Awaits::Closing)?,
                Some(true) => Awaits::Closing,
                None => Awaits::Nothing(Ok(Reply::default())),
            },
            _ => Awaits::Nothing(Ok(Reply::default())),
        };
        Ok(())
    }

    fn send_orders(&mut self, orders: &Orders) -> Result<()> {
        let (Some(channel), Some(spec)) = (&mut self.channel, &self.spec) else { return Err(gone()) };
        self.request.clear();
        self.request.push(b'A');
        self.recorder.note_orders(orders, self.launch.replay_seconds, &mut self.request)?;
        let mut sent = Vec::new();
        if orders.commands.contains(&Command::Step) {
            let mut shared = channel.memory.actions();
            for (index, leaf) in spec.action.leaves().iter().enumerate() {
                match leaf.dtype {
                    Some(_) => shared.bytes_mut(index).copy_from_slice(orders.actions.bytes(index)),
                    None => sent.push(Value::List(orders.actions.values(index).to_vec())),
                }
            }
        }
        let has_options = !orders.options.is_empty() && orders.commands.contains(&Command::NextEpisode);
        if !sent.is_empty() || has_options || orders.commands.contains(&Command::Reset) {
            let envs = || 0..self.envs.len();
            let seeds = envs().map(|env| seed_of(orders, env));
            let options = envs().map(|env| orders.options(env).cloned());
            let extras =
                vec![seeds.collect::<Vec<_>>().into(), options.collect::<Vec<_>>().into(), sent.into()];
            encode(&Value::Tuple(extras), &mut self.request);
        }
        self.awaits = Awaits::Outcome;
        channel.send(&self.request)
    }

    fn has_answered(&mut self) -> Result<bool> {
        if let Awaits::Trial(trial) = &mut self.awaits {
            return Ok(trial.has_ended());
        }
        let Some(channel) = &mut self.channel else { return Ok(true) };
        match (channel.has_replied(), &mut self.awaits) {
            (Ok(true), Awaits::Pickles(envs, states)) => {
                let (envs, states) = (envs.clone(), std::mem::take(states));
                self.awaits = self.finish_saving(envs, states).unwrap_or_else(|it| Awaits::Nothing(Err(it)));
                return self.has_answered();
            }
            (Ok(true), Awaits::Report) => {
                let attached = self.attach();
                let has_failed = attached.is_err();
                self.awaits = Awaits::Confirmation(attached);
                return Ok(has_failed);
            }
            // One that had died before it was told to close has no more to lose.
            (Err(_), Awaits::Closing) if channel.memory.running().is_none() => {
                self.awaits = Awaits::Nothing(Ok(Reply::default()))
            }
            (replied, _) => return replied,
        }
        Ok(true)
    }

    fn reply(&mut self) -> Result<Reply> {
        match std::mem::replace(&mut self.awaits, Awaits::Outcome) {
            Awaits::Nothing(reply) => reply,
            Awaits::Trial(trial) => trial.answer,
            Awaits::Confirmation(reply) => reply.and_then(|reply| self.returned().map(|_| reply)),
            Awaits::Closing => (self.returned().map(|_| Reply::default()), self.kill()).0,
            _ => match self.returned().map_err(|error| self.fail(error))? {
                Value::List(values) => {
                    self.recorder.settle(None).map(|()| Reply { values, ..Reply::default() })
                }
                _ => Err(garbled()),
            },
        }
    }

    fn outcome(&mut self, commands: &[Command], outcome: &mut Outcome) -> Result<()> {
        self.read_outcome(commands, outcome).map_err(|error| self.fail(error))
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        self.parts().map(|(channel, _)| out.copy_from(channel.memory.observations().view(), which))
    }

    fn running(&self) -> Option<usize> {
        self.channel.as_ref()?.memory.running()
    }

    fn progress(&self) -> u64 {
        match &self.awaits {
            // A trial minds its own time, since the envs themselves must not be lost over it.
            Awaits::Trial(trial) => trial.looks,
            _ => self.channel.as_ref().map_or(0, |channel| channel.memory.progress()),
        }
    }

    fn explain(&self, error: Error) -> Error {
        let env = error.env_index().filter(|&env| error.is_env_fault() && self.recorder.has_asked(env));
        match env.and_then(|env| self.crash(env, &error)) {
            Some(crash) => error.with_record(Some(crash.write())),
            None => error,
        }
    }

    fn token(&self) -> usize {
        if let Awaits::Trial(trial) = &self.awaits {
            return trial.spare.token();
        }
        self.channel.as_ref().and_then(Channel::token).unwrap_or(NOTHING_DUE)
    }

    fn wait_any(&mut self, tokens: &[usize]) -> Result<bool> {
        if let Awaits::Trial(trial) = &mut self.awaits {
            return trial.spare.wait_any(tokens);
        }
        Ok(tokens.contains(&NOTHING_DUE)
            || self.channel.as_ref().is_none_or(|channel| channel.wait_any(tokens)))
    }

    fn kill(&mut self) {
        (self.channel, self.awaits) = (None, Awaits::Nothing(Err(gone())));
    }
}
