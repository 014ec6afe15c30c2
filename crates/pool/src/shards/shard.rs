//! The caller's end of a shard.

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Blueprint, Command, Error, Orders, Outcome, Result, RowsMut, Spec, bail};

use super::wire::{self, Description};
use crate::assemble::Envs;
use crate::call::{Call, Method, Reply};
use crate::deadline::WaitLimits;
use crate::remote::{Remote, Transport};

/// Carries bytes to one [`ShardHost`](crate::ShardHost) and back. A host that is gone gives `ErrorKind::Lost`.
pub trait ShardLink: Send {
    /// What [`ShardHost::describe`](crate::ShardHost::describe) returned.
    fn description(&mut self) -> Result<Vec<u8>>;

    /// Sends a request, and does not wait. A loss shows in the reply.
    fn send(&mut self, request: &[u8]) -> Result<()>;

    /// Whether `receive` would not have to wait long.
    fn is_ready(&mut self) -> bool;

    /// Sleeps until one of the shards with these indices may be ready.
    fn wait_any(&mut self, shards: &[usize]) -> Result<()>;

    /// Waits for the reply, and for the rows of observations that go with it.
    fn receive(&mut self, reply: &mut Vec<u8>) -> Result<()>;

    /// The observations as the host has written them. Values of no fixed size are for the caller to fill in.
    fn observations(&mut self, spec: &Spec, num_envs: usize) -> Result<RowsMut<'_>>;

    /// Makes the link usable after a loss or an abandoned request. Returns whether that took a new host.
    fn reconnect(&mut self) -> Result<bool>;

    /// Tells the host to close its envs. `close` follows.
    fn start_closing(&mut self);

    /// Ends the host.
    fn close(&mut self) -> Result<()>;
}

/// The shards of one pool, with their envs built.
pub struct Shards {
    /// What the pool is built from.
    pub envs: Envs,
    /// For each env, a text for the arguments that only it has, as in [`PoolOptions`](crate::PoolOptions).
    pub own_settings: Vec<String>,
}

impl Shards {
    /// Takes the links in the order of their envs.
    pub fn new(links: Vec<Box<dyn ShardLink>>, limits: WaitLimits) -> Result<Self> {
        // Each shard's own pool applies the timeout, since only it knows which env is running.
        let limits = WaitLimits { timeout: None, ..limits };
        let (mut envs, mut own_settings) =
            (Envs { are_shards: true, ..Blueprint::of_remote_envs().into() }, Vec::new());
        for (index, mut link) in links.into_iter().enumerate() {
            let described = Description::read(&link.description()?)?;
            let (spec, num_envs) = (described.spec.build()?, described.envs.len());
            spec.observation
                .check_batch(described.envs.end)
                .and(spec.action.check_batch(described.envs.end))?;
            let spare = Outcome::new(&spec, num_envs);
            let shard =
                Shard { link, index, spec, num_envs, awaits: Awaits::Nothing, reply: Vec::new(), spare };
            envs.remotes.push(Remote::started(shard, described.envs, limits.clone()));
            own_settings.extend(described.own_settings);
            (envs.blueprint.max_episode_steps, envs.blueprint.checked_by_env) =
                (described.max_episode_steps, described.checked_by_env);
            (envs.blueprint.reward_threshold, envs.workers) = (described.reward_threshold, described.workers);
        }
        if envs.remotes.is_empty() {
            bail!(InvalidArgument, "there must be at least one shard");
        }
        Ok(Self { envs, own_settings })
    }
}

#[derive(PartialEq)]
enum Awaits {
    /// A new host has been started, which needs no reply.
    Nothing,
    Reply,
    Closing,
}

struct Shard {
    link: Box<dyn ShardLink>,
    index: usize,
    spec: Spec,
    num_envs: usize,
    awaits: Awaits,
    reply: Vec<u8>,
    /// Where an outcome is read to when some envs hold, and must be left alone.
    spare: Outcome,
}

impl Shard {
    fn request(&mut self, call: Option<Call>, more: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let mut out = Writer::default();
        out.put(&call).and_then(|()| more(&mut out))?;
        self.awaits = Awaits::Reply;
        self.link.send(out.bytes())
    }

    /// Reads the error in the reply, or its answer and then the observations' values of no fixed size.
    fn read<T>(&mut self, answer: impl FnOnce(&mut Reader, &mut Outcome) -> Result<T>) -> Result<T> {
        let mut input = Reader::new(&self.reply);
        input.take::<Option<Error>>()?.map_or(Ok(()), Err)?;
        let (answer, rows) = (answer(&mut input, &mut self.spare)?, input.take()?);
        let mut observations = self.link.observations(&self.spec, self.num_envs)?;
        wire::take_rows(&mut input, observations.slice(rows), false).map(|()| answer)
    }
}

impl Transport for Shard {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn send(&mut self, mut call: Call) -> Result<()> {
        match call.method {
            Method::Close => {
                self.awaits = Awaits::Closing;
                self.link.start_closing();
                return Ok(());
            }
            Method::Start if self.link.reconnect()? => {
                self.awaits = Awaits::Nothing;
                return self.spec.expect_same(&Description::read(&self.link.description()?)?.spec.build()?);
            }
            Method::Start => call.method = Method::Repair(None),
            _ => {}
        }
        self.request(Some(call), |_| Ok(()))
    }

    fn send_orders(&mut self, orders: &Orders) -> Result<()> {
        self.request(None, |out| wire::put_orders(out, orders))
    }

    fn has_answered(&mut self) -> Result<bool> {
        match self.awaits {
            Awaits::Reply if !self.link.is_ready() => Ok(false),
            Awaits::Reply => self.link.receive(&mut self.reply).map(|()| true),
            _ => Ok(true),
        }
    }

    fn reply(&mut self) -> Result<Reply> {
        match self.awaits {
            Awaits::Nothing => Ok(Reply { rebuilt: (0..self.num_envs).collect(), ..Reply::default() }),
            Awaits::Reply => self.read(|input, _| input.take()),
            Awaits::Closing => self.link.close().map(|()| Reply::default()),
        }
    }

    fn outcome(&mut self, commands: &[Command], outcome: &mut Outcome) -> Result<()> {
        self.read(|input, spare| {
            if !commands.contains(&Command::Hold) {
                return wire::take_outcome(input, outcome);
            }
            spare.clear();
            wire::take_outcome(input, spare).map(|()| outcome.copy_from(0, spare, commands))
        })
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        self.link.observations(&self.spec, self.num_envs).map(|rows| out.copy_from(rows.view(), which))
    }

    fn running(&self) -> Option<usize> {
        None
    }

    fn token(&self) -> usize {
        self.index
    }

    fn wait_any(&mut self, tokens: &[usize]) -> Result<bool> {
        if self.awaits == Awaits::Reply {
            self.link.wait_any(tokens)?;
        }
        Ok(true)
    }

    /// `reconnect` ends a host that is stuck.
    fn kill(&mut self) {}
}
