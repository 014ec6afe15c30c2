//! One worker's envs as a [`Sim`]. `server.py` is the other end.
//!
//! A message is its length and then its bytes. A request is `C` and a tuple of a method, an env and
//! arguments, which `V` and a value answer; or `A` and each env's command, perhaps followed by seeds,
//! options and actions of no fixed size. That is answered for each env that moves: `r`, or `s` with the
//! reward and two flags; the info; the leaves of no fixed size. `E` and an error end any answer.

use std::ops::Range;
use std::sync::Arc;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    Access, Command, Errand, Orders, Outcome, Remote, Result, RowsMut, Sim, Spec, Transition, Value,
};

use crate::channel::{Channel, read_error};
use crate::codec::{encode, garbled};
use crate::launch::{Launch, spec_of};
use crate::parallel::read_world;

/// The envs of one worker.
pub struct Worker {
    launch: Arc<Launch>,
    channel: Channel,
    envs: Range<usize>,
    spec: Spec,
    request: Vec<u8>,
    /// Whether `start` has sent the orders of the coming `advance`.
    started: bool,
    errand: Option<Errand>,
    /// Whether the errand's request is out, and the answers that have come, by env.
    is_fetching: bool,
    fetched: Vec<Option<Value>>,
}

impl Worker {
    /// Shares the columns with a worker that has built its envs.
    pub fn attach(launch: Arc<Launch>, mut channel: Channel, envs: Range<usize>, spec: Spec) -> Result<Self> {
        let places = channel.memory()?.lay_out(&spec, envs.len())?;
        let axes = spec.roster.iter().flat_map(|roster| [&roster.observations, &roster.actions]);
        channel.call("attach", 0, places.into_iter().chain(axes.map(|axis| axis.is_stacked().into())))?;
        channel
            .set_place(launch.chunks.partition_point(|chunk| chunk.end <= envs.start), launch.chunks.len());
        Ok(Self {
            launch,
            channel,
            envs,
            spec,
            request: Vec::new(),
            started: false,
            errand: None,
            is_fetching: false,
            fetched: Vec::new(),
        })
    }

    /// Starts a worker in the place of one that is lost.
    pub fn start_anew(launch: Arc<Launch>, envs: Range<usize>, spec: Spec) -> Result<Self> {
        let mut channel = launch.open(&envs)?;
        spec.expect_same(&spec_of(&launch.report(&mut channel)?)?)?;
        Self::attach(launch, channel, envs, spec)
    }

    /// Calls a method for one env, unless the errand has.
    fn fetch(&mut self, method: &str, env: usize) -> Result<Value> {
        if std::mem::take(&mut self.is_fetching) {
            let Value::List(answers) = self.channel.returned()? else { return Err(garbled()) };
            self.fetched = answers.into_iter().map(Some).collect();
        }
        self.fetched
            .get_mut(env)
            .and_then(Option::take)
            .map_or_else(|| self.channel.call(method, env, []), Ok)
    }

    /// The indices of its envs in the pool.
    pub fn envs(&self) -> Range<usize> {
        self.envs.clone()
    }
}

impl Sim for Worker {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.envs.len()
    }

    fn start(&mut self, orders: &Orders) -> Result<()> {
        self.request.clear();
        self.request.push(b'A');
        self.request.extend(orders.commands.iter().map(|&command| command as u8));
        let mut sent = Vec::new();
        if orders.commands.contains(&Command::Step) {
            let mut shared = self.channel.memory()?.actions();
            for (index, leaf) in self.spec.action.leaves().iter().enumerate() {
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
        self.channel.send(&self.request)?;
        self.started = true;
        Ok(())
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        self.channel.is_remote().then_some(&mut self.channel)
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        if !self.started {
            self.start(orders)?;
        }
        self.started = false;
        let (mut reply, memory) = self.channel.reply()?;
        let mut observations = memory.observations();
        for env in (0..self.envs.len()).filter(|&env| orders.commands[env] != Command::Hold) {
            match reply.byte()? {
                b'r' => {}
                b's' => {
                    let (reward, [terminated, truncated]) =
                        (f64::from_ne_bytes(reply.array()?), reply.array()?);
                    let (terminated, truncated) = (terminated != 0, truncated != 0);
                    match self.spec.roster {
                        Some(_) => outcome.over[env] = terminated,
                        None => outcome.record(env, Transition { reward, terminated, truncated })?,
                    }
                }
                b'E' => return Err(read_error(&mut reply)?),
                _ => return Err(garbled()),
            }
            if let Some(roster) = &self.spec.roster {
                read_world(&mut reply, (&self.spec.agents, roster), env, outcome, &mut observations)
                    .map_err(|error| error.at_env(env))?;
                continue;
            }
            reply.info(&mut outcome.infos, env)?;
            for leaf in 0..self.spec.observation.leaves().len() {
                if let Some(value) = observations.values_mut(leaf).get_mut(env) {
                    *value = reply.value()?;
                }
            }
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        out.copy_from(self.channel.memory()?.observations().view(), which);
        Ok(())
    }

    fn foresee(&mut self, errand: Option<Errand>, envs: usize) -> Result<()> {
        self.fetched.clear();
        let ended = match (std::mem::replace(&mut self.errand, errand), errand) {
            (_, Some(errand @ (Errand::Render | Errand::Save))) if envs > 0 => {
                let method = if errand == Errand::Render { "render" } else { "save" };
                self.is_fetching = true;
                return self.channel.send_call("each", 0, [method.into(), (envs as i64).into()]);
            }
            (Some(Errand::Restore), None) => self.channel.call("forget", 0, []).map(drop),
            _ if std::mem::take(&mut self.is_fetching) => self.channel.reply().map(drop),
            _ => Ok(()),
        };
        // A worker that is lost meanwhile shows in the next call, where it can be restarted.
        ended.or_else(|error| if error.is_env_fault() { Ok(()) } else { Err(error) })
    }

    fn render(&mut self, env: usize) -> Result<Value> {
        self.fetch("render", env)
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        match access {
            Access::Get => self.channel.call("get", env, [name.into()]),
            Access::Set(value) => self.channel.call("set", env, [name.into(), value.clone()]),
            Access::Call(args, kwargs) => {
                self.channel.call("call", env, [name.into(), args.to_vec().into(), kwargs.clone().into()])
            }
        }
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        // During a restore the worker keeps the envs that it replaces, and `None` stands for one.
        state.put(&if self.errand == Some(Errand::Restore) {
            Value::None
        } else {
            self.fetch("save", env)?
        })?;
        state.put(&self.channel.memory()?.observations().view().value(&self.spec.observation, env))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        let (pickle, observation): (Value, Value) = (state.take()?, state.take()?);
        self.channel.call("load", env, [pickle, (self.errand == Some(Errand::Restore)).into()])?;
        self.channel.memory()?.observations().set(&self.spec.observation, env, &observation)
    }

    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        (self.started, self.errand, self.is_fetching) = (false, None, false);
        self.fetched.clear();
        if !self.channel.settle()? {
            self.channel.abandon();
            *self = Self::start_anew(self.launch.clone(), self.envs(), self.spec.clone())?;
            return Ok(0..self.envs.len());
        }
        let Some(env) = failed else { return Ok(0..0) };
        self.channel.call("rebuild", env, []).map_err(|error| error.during("its constructor"))?;
        Ok(env..env + 1)
    }

    fn start_closing(&mut self) {
        self.channel.start_closing();
    }

    fn close(&mut self) -> Result<()> {
        self.channel.close()
    }
}
