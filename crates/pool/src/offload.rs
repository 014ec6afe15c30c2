//! Runs a native batch on another thread, so that the caller can stop waiting for it.

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use envyard_core::snapshot::Reader;
use envyard_core::{
    Columns, Command, Dict, Error, Orders, Outcome, Patience, Progress, Remote, Result, RowsMut, Seed, Sim,
    SimFactory, Spec, Wait, bail,
};

use crate::buffered::Buffered;
use crate::crew::stay_awake_until;

/// A batch with its own copy of everything that it reads and writes, so that it can be abandoned.
struct Parcel {
    batch: Buffered,
    commands: Vec<Command>,
    actions: Columns,
    seeds: Vec<Option<Seed>>,
    options: Option<Dict>,
    recording: bool,
}

impl Parcel {
    fn new(sim: Box<dyn Sim>) -> Box<Self> {
        Box::new(Self {
            commands: vec![Command::Hold; sim.num_envs()],
            actions: Columns::zeros(&sim.spec().action, sim.num_envs()),
            seeds: Vec::new(),
            options: None,
            recording: false,
            batch: Buffered::new(sim),
        })
    }

    fn run(&mut self) {
        let Self { batch, commands, actions, seeds, options, recording } = self;
        batch.run(&Orders {
            commands,
            actions: actions.rows(),
            seeds,
            options: options.as_ref(),
            recording: *recording,
        });
    }
}

/// A parcel and the token of the batch that sent it.
type Numbered = (usize, Box<Parcel>);

/// Where finished parcels wait.
#[derive(Default)]
struct Returns {
    parcels: Mutex<Vec<Numbered>>,
    arrived: Condvar,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Threads that run parcels in the order in which they were sent. They end when this is dropped.
pub struct Couriers {
    outbox: Sender<Numbered>,
    inbox: Arc<Mutex<Receiver<Numbered>>>,
    returns: Arc<Returns>,
    tokens: Mutex<usize>,
}

impl Couriers {
    /// Starts the threads.
    pub fn new(threads: usize) -> Result<Arc<Self>> {
        let (outbox, inbox) = channel();
        let couriers =
            Self { outbox, inbox: Arc::new(inbox.into()), returns: Arc::default(), tokens: 0.into() };
        (0..threads).try_for_each(|_| couriers.hire())?;
        Ok(Arc::new(couriers))
    }

    fn hire(&self) -> Result<()> {
        let (inbox, returns) = (self.inbox.clone(), self.returns.clone());
        let next = move || {
            let (inbox, mut found) = (lock(&inbox), None);
            stay_awake_until(|| {
                found = inbox.try_recv().ok();
                found.is_some()
            });
            found.or_else(|| inbox.recv().ok())
        };
        thread::Builder::new().name("envyard-courier".into()).spawn(move || {
            while let Some((token, mut parcel)) = next() {
                parcel.run();
                lock(&returns.parcels).push((token, parcel));
                returns.arrived.notify_all();
            }
        })?;
        Ok(())
    }

    fn new_token(&self) -> usize {
        let mut tokens = lock(&self.tokens);
        *tokens += 1;
        *tokens
    }
}

/// A native batch as remote work.
pub struct Offloaded {
    /// `None` while a courier has it.
    parcel: Option<Box<Parcel>>,
    /// The clock of an advance that has started and not been collected.
    wait: Option<Wait>,
    overdue: Option<Error>,
    token: usize,
    spec: Spec,
    progress: Option<Arc<Progress>>,
    couriers: Arc<Couriers>,
    patience: Patience,
    build: SimFactory,
    envs: Range<usize>,
}

impl Offloaded {
    /// Builds the batch of the pool's `envs`.
    pub fn new(
        build: SimFactory,
        envs: Range<usize>,
        couriers: Arc<Couriers>,
        patience: Patience,
    ) -> Result<Self> {
        let mut sim = build(envs.clone())?;
        let (spec, progress, token) = (sim.spec().clone(), sim.progress(), couriers.new_token());
        let parcel = Some(Parcel::new(sim));
        Ok(Self { parcel, wait: None, overdue: None, token, spec, progress, couriers, patience, build, envs })
    }

    fn parcel(&mut self) -> Result<&mut Parcel> {
        match &mut self.parcel {
            Some(parcel) => Ok(parcel),
            None => bail!(InvalidState, "the envs have not returned from their last call"),
        }
    }

    fn collect(&mut self) -> bool {
        if self.parcel.is_none() {
            let mut parcels = lock(&self.couriers.returns.parcels);
            let ours = parcels.iter().position(|(token, _)| *token == self.token);
            self.parcel = ours.map(|index| parcels.swap_remove(index).1);
        }
        self.parcel.is_some()
    }
}

impl Remote for Offloaded {
    fn is_ready(&mut self) -> bool {
        if !self.collect() && self.overdue.is_none() {
            let env = self.progress.as_ref().map_or(0, |progress| progress.env());
            let overdue = self.wait.as_mut().and_then(|wait| wait.overdue(self.envs.start + env));
            self.overdue = overdue.map(|error| error.at_env(env));
        }
        self.parcel.is_some() || self.overdue.is_some()
    }

    fn token(&self) -> usize {
        self.token
    }

    fn wait_any(&mut self, tokens: &[usize]) -> Result<()> {
        let Returns { parcels, arrived } = &*self.couriers.returns;
        let none = |parcels: &mut Vec<(usize, _)>| !parcels.iter().any(|(token, _)| tokens.contains(token));
        let waited = arrived.wait_timeout_while(lock(parcels), Patience::SLICE, none);
        let timed_out = waited.is_ok_and(|(_, waited)| waited.timed_out());
        if timed_out { self.patience.check_interrupt() } else { Ok(()) }
    }
}

impl Sim for Offloaded {
    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn num_envs(&self) -> usize {
        self.envs.len()
    }

    fn inner(&mut self) -> Option<&mut dyn Sim> {
        Some(&mut *self.parcel.as_mut()?.batch.sim)
    }

    fn start(&mut self, orders: &Orders) -> Result<()> {
        let parcel = self.parcel()?;
        parcel.commands.copy_from_slice(orders.commands);
        parcel.actions.rows_mut().copy_from(orders.actions, None);
        orders.seeds.clone_into(&mut parcel.seeds);
        (parcel.options, parcel.recording) = (orders.options.cloned(), orders.recording);
        self.wait = Some(self.patience.wait());
        // The couriers own the receiver, so this cannot fail.
        self.parcel
            .take()
            .into_iter()
            .for_each(|parcel| drop(self.couriers.outbox.send((self.token, parcel))));
        Ok(())
    }

    fn remote(&mut self) -> Option<&mut dyn Remote> {
        Some(self)
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        if self.wait.is_none() {
            self.start(orders)?;
        }
        while !self.is_ready() {
            self.wait_any(&[self.token])?;
        }
        self.wait = None;
        self.overdue.take().map_or(Ok(()), Err)?;
        self.parcel()?.batch.report(0, outcome)
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        self.parcel()?.batch.observations().map(|rows| out.copy_from(rows, which))
    }

    fn load(&mut self, env: usize, state: &mut Reader) -> Result<()> {
        self.parcel()?.batch.load(env, state)
    }

    fn repair(&mut self, failed: Option<usize>) -> Result<Range<usize>> {
        const GRACE: Duration = Duration::from_millis(500);
        let grace = self.wait.take().map(|_| self.patience.wait());
        while !self.collect() && grace.is_some_and(|grace| grace.elapsed() < GRACE) {
            self.wait_any(&[self.token])?;
        }
        self.overdue = None;
        if let Some(parcel) = &mut self.parcel {
            return parcel.batch.repair(failed);
        }
        // A thread cannot be stopped. It keeps the old batch, and another takes its place.
        self.couriers.hire()?;
        *self =
            Self::new(self.build.clone(), self.envs.clone(), self.couriers.clone(), self.patience.clone())?;
        Ok(0..self.envs.len())
    }
}
