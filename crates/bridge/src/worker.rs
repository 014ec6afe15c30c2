//! What is said to one worker. `server.py` is the other end.
//!
//! A message is its length and then its bytes. A request is `C` and a tuple of a method, an env and
//! arguments, which `V` and a value answer; or `A` and each env's command, perhaps followed by seeds,
//! options and actions of no fixed size. That is answered for each env that moves: `r`, or `s` with the
//! reward and two flags; the info; the leaves of no fixed size. `E` and an error end any answer.

use std::ops::Range;
use std::sync::Arc;

use envyard_core::{
    Access, Command, Error, Orders, Outcome, Result, RowsMut, Spec, Transition, Value, error,
};
use envyard_pool::{Call, Method, Reply, States, Transport};

use crate::channel::Channel;
use crate::codec::{Decoder, encode, garbled};
use crate::parallel::read_world;
use crate::polling::Polling;
use crate::recipe::Launch;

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
}

/// What the reply to the latest request is to be.
enum Awaits {
    /// The report of `build`, after which the columns are shared.
    Report,
    /// Nothing of use, and then this is the answer.
    Confirmation(Result<Reply>),
    /// No request was needed for this answer.
    Nothing(Reply),
    Values,
    /// The pickles of some envs, to append to these states.
    Pickles(Range<usize>, States),
    Outcome,
    Closing,
}

fn gone() -> Error {
    error!(InvalidState, "the worker has gone")
}

impl Worker {
    /// A worker that has not started yet.
    pub fn new(launch: Arc<Launch>, envs: Range<usize>) -> Self {
        Self { launch, envs, channel: None, spec: None, request: Vec::new(), awaits: Awaits::Outcome }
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
        self.ask("attach", 0, places.into_iter().chain(axes.map(|axis| axis.is_stacked().into())))?;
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
}

impl Transport for Worker {
    fn spec(&self) -> &Spec {
        self.launch.first.get().map(|first| &first.1).expect("a pool gets workers that have started")
    }

    fn send(&mut self, Call { envs, method, mut states }: Call) -> Result<()> {
        let done = |rebuilt: Range<usize>| {
            Awaits::Confirmation(Ok(Reply { rebuilt: rebuilt.collect(), ..Reply::default() }))
        };
        let alike = |arguments: Vec<Value>| std::iter::repeat_n(arguments, envs.len());
        self.awaits = match (&method, method.access()) {
            (_, Some((name, access))) => {
                let (method, arguments) = match access {
                    Access::Get => ("get", vec![name.into()]),
                    Access::Set(value) => ("set", vec![name.into(), value.clone()]),
                    Access::Call(args, kwargs) => {
                        ("call", vec![name.into(), args.to_vec().into(), kwargs.clone().into()])
                    }
                };
                self.ask_each(method, envs.start, alike(arguments)).map(|()| Awaits::Values)?
            }
            (Method::Start, _) => {
                // The old one goes first, so that what its envs hold is free for those that replace them.
                self.channel = None;
                let chunks = &self.launch.chunks;
                let polling =
                    Polling::new(chunks.partition_point(|chunk| chunk.end <= self.envs.start), chunks.len());
                self.channel = Some(Channel::open(&self.launch.host, polling)?);
                self.ask("build", 0, self.launch.recipes(self.envs.clone())).map(|()| Awaits::Report)?
            }
            (Method::Render, _) => {
                self.ask_each("render", envs.start, alike(Vec::new())).map(|()| Awaits::Values)?
            }
            (Method::Save, _) => self
                .ask_each("save", envs.start, alike(Vec::new()))
                .map(|()| Awaits::Pickles(envs.clone(), states))?,
            // The worker keeps the envs that it replaces, and `None` stands for one.
            (Method::Backup, _) => {
                Awaits::Nothing(self.saved(envs.clone(), states, &vec![Value::None; envs.len()])?)
            }
            (Method::Load { .. }, _) => {
                let ((channel, spec), mut pickles) = (self.parts()?, Vec::new());
                states.read_each(envs.start, true, |env, state| {
                    pickles.push(vec![state.take()?]);
                    channel.memory.observations().set(&spec.observation, env, &state.take()?)
                })?;
                self.ask_each("load", envs.start, pickles).map(|()| done(0..0))?
            }
            (Method::Commit, _) => self.ask("forget", 0, []).map(|()| done(0..0))?,
            (&Method::Repair(Some(env)), _) => self.ask("rebuild", env, []).map(|()| done(env..env + 1))?,
            (Method::Close, _) => match self.channel.as_mut().map(Channel::hang_up) {
                Some(false) => self.ask("close", 0, []).map(|()| Awaits::Closing)?,
                Some(true) => Awaits::Closing,
                None => Awaits::Nothing(Reply::default()),
            },
            _ => Awaits::Nothing(Reply::default()),
        };
        Ok(())
    }

    fn send_orders(&mut self, orders: &Orders) -> Result<()> {
        let (Some(channel), Some(spec)) = (&mut self.channel, &self.spec) else { return Err(gone()) };
        self.request.clear();
        self.request.push(b'A');
        self.request.extend(orders.commands.iter().map(|&command| command as u8));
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
        if !sent.is_empty() || orders.commands.contains(&Command::Reset) {
            let envs = || 0..self.envs.len();
            let seeds = envs().map(|env| orders.seed(env).map(|seed| Value::Bytes(seed.to_le_bytes())));
            let options = envs().map(|env| orders.options(env).cloned());
            let extras =
                vec![seeds.collect::<Vec<_>>().into(), options.collect::<Vec<_>>().into(), sent.into()];
            encode(&Value::Tuple(extras), &mut self.request);
        }
        self.awaits = Awaits::Outcome;
        channel.send(&self.request)
    }

    fn has_answered(&mut self) -> Result<bool> {
        let Some(channel) = &mut self.channel else { return Ok(true) };
        match (channel.has_replied(), &self.awaits) {
            (Ok(true), Awaits::Report) => {
                let attached = self.attach();
                let has_failed = attached.is_err();
                self.awaits = Awaits::Confirmation(attached);
                return Ok(has_failed);
            }
            // One that had died before it was told to close has no more to lose.
            (Err(_), Awaits::Closing) if channel.memory.running().is_none() => {
                self.awaits = Awaits::Nothing(Reply::default())
            }
            (replied, _) => return replied,
        }
        Ok(true)
    }

    fn reply(&mut self) -> Result<Reply> {
        match std::mem::replace(&mut self.awaits, Awaits::Outcome) {
            Awaits::Nothing(reply) => Ok(reply),
            Awaits::Confirmation(reply) => reply.and_then(|reply| self.returned().map(|_| reply)),
            Awaits::Closing => (self.returned().map(|_| Reply::default()), self.kill()).0,
            awaited => match (self.returned()?, awaited) {
                (Value::List(pickles), Awaits::Pickles(envs, states)) => self.saved(envs, states, &pickles),
                (Value::List(values), _) => Ok(Reply { values, ..Reply::default() }),
                _ => Err(garbled()),
            },
        }
    }

    fn outcome(&mut self, commands: &[Command], outcome: &mut Outcome) -> Result<()> {
        let (channel, spec) = self.parts()?;
        let (mut reply, mut observations) = (Decoder(&channel.reply), channel.memory.observations());
        for env in Orders::bare(commands).moving() {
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
            if let Some(roster) = &spec.roster {
                read_world(&mut reply, (&spec.agents, roster), env, outcome, &mut observations)
                    .map_err(|error| error.at_env(env))?;
                continue;
            }
            reply.info(&mut outcome.infos, env)?;
            for leaf in 0..spec.observation.leaves().len() {
                if let Some(value) = observations.values_mut(leaf).get_mut(env) {
                    *value = reply.value()?;
                }
            }
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        self.parts().map(|(channel, _)| out.copy_from(channel.memory.observations().view(), which))
    }

    fn running(&self) -> Option<usize> {
        self.channel.as_ref()?.memory.running()
    }

    fn token(&self) -> usize {
        self.channel.as_ref().and_then(Channel::token).unwrap_or(NOTHING_DUE)
    }

    fn wait_any(&mut self, tokens: &[usize]) -> Result<bool> {
        Ok(tokens.contains(&NOTHING_DUE)
            || self.channel.as_ref().is_none_or(|channel| channel.wait_any(tokens)))
    }

    fn kill(&mut self) {
        self.channel = None;
    }
}
