//! The caller's end: a shard as a [`Sim`].

use std::collections::VecDeque;
use std::ops::Range;

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{
    Access, Command, Dict, ErrorKind, Orders, Outcome, Remote, Result, RowsMut, Sim, Spec, Value,
};

use super::Link;
use super::wire::{self, Description, Failure, Request};

pub struct Shard {
    link: Box<dyn Link>,
    index: usize,
    spec: Spec,
    num_envs: usize,
    reply: Vec<u8>,
    /// Whether `start` has sent the orders of the coming `advance`.
    started: bool,
    /// Where an outcome is read to when some envs hold, and must be left alone.
    spare: Outcome,
    /// The env that a snapshot under way comes to next, and the states from there on.
    saved: Option<(usize, VecDeque<Vec<u8>>)>,
    /// The env that a restore under way comes to next.
    loading: Option<usize>,
}

/// The answer in a reply, or its error.
fn answer(reply: &[u8]) -> Result<Reader<'_>> {
    let mut input = Reader::new(reply);
    input.take::<Option<Failure>>()?.map_or(Ok(input), |failure| Err(failure.into_error()))
}

impl Shard {
    pub fn new(link: Box<dyn Link>, index: usize, spec: Spec, num_envs: usize) -> Self {
        let (spare, reply) = (Outcome::new(&spec, num_envs), Vec::new());
        Self { link, index, spec, num_envs, reply, started: false, spare, saved: None, loading: None }
    }

    fn send(&mut self, request: &Request, more: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        (self.saved, self.loading) = (None, None);
        let mut out = Writer::default();
        out.put(request)?;
        more(&mut out)?;
        self.link.send(out.bytes())
    }

    fn ask(&mut self, request: &Request) -> Result<Reader<'_>> {
        self.send(request, |_| Ok(()))?;
        self.link.receive(&mut self.reply)?;
        answer(&self.reply)
    }

    /// Waits for a reply that begins with observed rows. Returns where the rest of it begins.
    fn receive_rows(&mut self) -> Result<usize> {
        self.link.receive(&mut self.reply)?;
        let mut input = answer(&self.reply)?;
        let rows = input.take()?;
        wire::take_rows(&mut input, self.link.observations(&self.spec, self.num_envs)?.slice(rows), false)?;
        Ok(self.reply.len() - input.rest().len())
    }
}

impl Sim for Shard {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.num_envs
    }

    fn start(&mut self, orders: &Orders) -> Result<()> {
        if orders.commands.iter().all(|&command| command == Command::Hold) {
            return Ok(());
        }
        let seeds =
            if orders.commands.contains(&Command::Reset) { orders.seeds.to_vec() } else { Vec::new() };
        let (options, recording) = (orders.options.cloned(), orders.recording);
        self.send(&Request::Advance { seeds, options, recording }, |out| {
            wire::put_commands(out, orders.commands)?;
            match orders.commands.contains(&Command::Step) {
                true => wire::put_rows(out, orders.actions, true),
                false => Ok(()),
            }
        })?;
        self.started = true;
        Ok(())
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        Some(self)
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        if !self.started {
            self.start(orders)?;
        }
        if !std::mem::take(&mut self.started) {
            return Ok(());
        }
        let rest = self.receive_rows()?;
        let (mut input, mut next) = (Reader::new(&self.reply[rest..]), 0);
        let some_hold = orders.commands.contains(&Command::Hold);
        let whole = if some_hold { &mut self.spare } else { &mut *outcome };
        whole.infos.clear();
        while next < self.num_envs {
            next = wire::take_outcome(&mut input, whole, next)?;
        }
        for env in (0..if some_hold { next } else { 0 }).filter(|&env| orders.commands[env] != Command::Hold)
        {
            outcome.copy_env(env, &self.spare, env);
        }
        Ok(())
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        out.copy_from(self.link.observations(&self.spec, self.num_envs)?.view(), which);
        Ok(())
    }

    fn check_options(&mut self, options: &Dict) -> Result<()> {
        match self.ask(&Request::CheckOptions(options.clone())) {
            // The reset that follows finds the loss again, and can deal with it.
            Err(error) if error.kind() != ErrorKind::Lost => Err(error),
            _ => Ok(()),
        }
    }

    fn render(&mut self, env: usize) -> Result<Value> {
        self.ask(&Request::Render(env))?.take()
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        let request = match access {
            Access::Get => Request::Get(env, name.into()),
            Access::Set(value) => Request::Set(env, name.into(), value.clone()),
            Access::Call(args, kwargs) => Request::Call(env, name.into(), args.into(), kwargs.clone()),
        };
        self.ask(&request)?.take()
    }

    fn save(&mut self, env: usize, state: &mut Writer) -> Result<()> {
        let mut states = match self.saved.take() {
            Some((next, states)) if next == env && !states.is_empty() => states,
            _ => {
                let (mut input, mut states) = (self.ask(&Request::Save(env))?, VecDeque::new());
                while !input.rest().is_empty() {
                    states.push_back(input.take_bytes()?);
                }
                states
            }
        };
        state.append(&states.pop_front().unwrap_or_default());
        self.saved = Some((env + 1, states));
        Ok(())
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        // Only the env knows where its state ends.
        let (rest, is_new) = (state.rest(), self.loading != Some(env));
        self.send(&Request::Load { env, left: rest.len(), is_new }, |out| {
            out.append(if is_new { rest } else { &[] });
            Ok(())
        })?;
        let answer = self.receive_rows()?;
        let left: usize = Reader::new(&self.reply[answer..]).take()?;
        (*state, self.loading) = (Reader::new(&rest[rest.len().saturating_sub(left)..]), Some(env + 1));
        Ok(())
    }

    fn repair(&mut self, _failed: Option<usize>) -> Result<Range<usize>> {
        self.started = false;
        // A shard may have been lost since the failure, unnoticed.
        if !self.link.mend()? {
            match self.ask(&Request::Repair).map(drop) {
                Err(error) if error.kind() == ErrorKind::Lost => self.link.mend()?,
                repaired => return repaired.map(|()| 0..0),
            };
        }
        self.spec.expect_same(&Description::read(&mut Reader::new(&self.link.description()?))?.spec()?)?;
        Ok(0..self.num_envs)
    }

    fn start_closing(&mut self) {
        self.link.start_closing();
    }

    fn close(&mut self) -> Result<()> {
        self.link.close()
    }
}

impl Remote for Shard {
    fn is_ready(&mut self) -> bool {
        !self.started || self.link.is_ready()
    }

    fn token(&self) -> usize {
        self.index
    }

    fn wait_any(&mut self, tokens: &[usize]) -> Result<()> {
        self.link.wait_any(tokens)
    }
}
