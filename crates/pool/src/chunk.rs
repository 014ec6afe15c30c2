//! Some envs, their layers and the place where they run. A step goes down here once, and comes up once.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use envyard_core::filters::Learner;
use envyard_core::{
    Access, Flow, Inner, Layer, LayerFactory, Orders, Outcome, Progress, Result, RowsMut, Spec, Value,
    catch_panic,
};

use crate::call::{Call, Method, Reply};
use crate::remote::{MayWait, Remote, finish};
use crate::supervisor::Supervisor;

/// Envs that one thread at a time works on. Its errors count envs from its own first.
// Aligned so that threads on neighbouring chunks never write to one cache line.
#[repr(align(128))]
pub(crate) struct Chunk {
    /// Its envs' rows in the pool's batches.
    pub rows: Range<usize>,
    /// From the outside in.
    layers: Vec<Box<dyn Layer>>,
    /// The spec below the layers that are here.
    pub bare_spec: Spec,
    /// In a cell, so that legal actions can be sampled through a shared reference.
    supervisor: RefCell<Supervisor>,
}

/// A chunk from one of its layers inwards.
pub(crate) struct Stack<'a> {
    layers: &'a mut [Box<dyn Layer>],
    supervisor: &'a mut Supervisor,
    num_envs: usize,
}

impl Stack<'_> {
    #[inline]
    fn split(&mut self) -> Option<(&mut dyn Layer, Stack<'_>)> {
        let (layer, layers) = self.layers.split_first_mut()?;
        Some((&mut **layer, Stack { layers, supervisor: self.supervisor, num_envs: self.num_envs }))
    }

    #[inline]
    pub fn advance(&mut self, orders: &Orders, outcome: &mut Outcome, resumed: bool) -> Poll<Result<()>> {
        match self.split() {
            Some((layer, mut inner)) => inner.advance_below(layer, orders, outcome, resumed),
            None => self.supervisor.advance(orders, outcome, resumed),
        }
    }

    /// Takes orders down through `layer` and their outcome up, and again for as long as the layer asks.
    /// What is `resumed` has gone down already, and is waiting for remote envs.
    pub fn advance_below<L: Layer + ?Sized>(
        &mut self,
        layer: &mut L,
        orders: &Orders,
        outcome: &mut Outcome,
        mut resumed: bool,
    ) -> Poll<Result<()>> {
        if !resumed {
            layer.down(orders)?;
        }
        loop {
            ready!(self.advance(layer.orders(orders).as_ref().unwrap_or(orders), outcome, resumed))?;
            if layer.up(orders, outcome, self)? == Flow::Done {
                return Poll::Ready(Ok(()));
            }
            resumed = false;
        }
    }

    /// Lets the layers do their part of a call, and returns the reply if they have all of it.
    fn answer(&mut self, Call { envs, method, states }: &mut Call) -> Result<Option<Reply>> {
        let layers = &mut *self.layers;
        if method.access(0).is_some() {
            let mut answers = layers.iter_mut().map(|layer| {
                let answer =
                    |(at, env)| method.access(at).and_then(|(name, it)| layer.attribute(env, name, it));
                envs.clone().enumerate().map(answer).collect()
            });
            let values: Option<Result<_>> = answers.find_map(|values| values);
            return Ok(values.transpose()?.map(|values| Reply { values, ..Reply::default() }));
        }
        match method {
            _ if layers.is_empty() => Ok(()),
            Method::Load { .. } => states.read_each(envs.start, false, |env, state| {
                layers.iter_mut().try_for_each(|it| it.load(env, state))
            }),
            Method::Save | Method::Backup => states
                .append_each(envs.start, |env, state| layers.iter().try_for_each(|it| it.save(env, state))),
            _ => Ok(()),
        }
        .map(|()| None)
    }
}

impl Inner for Stack<'_> {
    fn spec(&self) -> &Spec {
        self.layers.iter().find_map(|layer| layer.spec()).unwrap_or_else(|| self.supervisor.driver.spec())
    }

    fn num_envs(&self) -> usize {
        self.num_envs
    }

    #[inline]
    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        match self.split() {
            Some((layer, mut inner)) => layer.observe(which, out, &mut inner),
            None => self.supervisor.observe(which, out),
        }
    }

    fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        let mut call = Call::new(env..env + 1, Method::of_attribute(name, access));
        let reply = self.answer(&mut call)?.map_or_else(|| self.supervisor.call_now(call), Ok)?;
        Ok(reply.values.into_iter().next().unwrap_or_default())
    }
}

impl Chunk {
    pub fn new(supervisor: Supervisor, rows: Range<usize>) -> Self {
        Self {
            rows,
            layers: Vec::new(),
            bare_spec: supervisor.driver.spec().clone(),
            supervisor: supervisor.into(),
        }
    }

    /// Adds layers, from the inside out.
    pub fn wrap<'a>(&mut self, layers: impl IntoIterator<Item = &'a LayerFactory>) -> Result<()> {
        for build in layers {
            let layer = catch_panic(None, || build(&mut self.stack()))?;
            self.layers.insert(0, layer);
        }
        Ok(())
    }

    #[inline]
    pub fn stack(&mut self) -> Stack<'_> {
        Stack { layers: &mut self.layers, supervisor: self.supervisor.get_mut(), num_envs: self.rows.len() }
    }

    pub fn spec(&self) -> &Spec {
        self.layers.iter().find_map(|layer| layer.spec()).unwrap_or(&self.bare_spec)
    }

    /// The observations below the layers.
    pub fn observe_bare(&self, out: &mut RowsMut) -> Result<()> {
        catch_panic(None, || self.supervisor.borrow_mut().observe(None, out))
    }

    /// Makes a call below the layers, and waits for it.
    pub fn call_bare(&self, method: Method) -> Result<Reply> {
        self.supervisor.borrow_mut().call_now(Call::new(0..self.rows.len(), method))
    }

    pub fn progress(&self) -> Option<Arc<Progress>> {
        self.supervisor.borrow().driver.progress()
    }

    /// What the filters have learnt from all envs together, innermost first, with the filters' names.
    pub fn learners(&mut self) -> Vec<(&str, &mut dyn Learner)> {
        self.layers.iter_mut().rev().filter_map(|layer| layer.learner()).collect()
    }

    #[inline]
    pub fn advance(&mut self, orders: &Orders, outcome: &mut Outcome, resumed: bool) -> Poll<Result<()>> {
        catch_panic(None, || Ok(self.stack().advance(orders, outcome, resumed)))?
    }

    pub fn advance_now(&mut self, orders: &Orders, outcome: &mut Outcome) -> Result<()> {
        finish(self, |chunk, resumed| chunk.advance(orders, outcome, resumed))
    }

    #[inline]
    pub fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        catch_panic(None, || self.stack().observe(which, out))
    }

    /// Makes a call or, given none, resumes the last.
    pub fn call(&mut self, mut call: Option<Call>) -> Poll<Result<Reply>> {
        match catch_panic(None, || call.as_mut().map_or(Ok(None), |call| self.stack().answer(call)))? {
            Some(reply) => Poll::Ready(Ok(reply)),
            None => self.supervisor.get_mut().call(call),
        }
    }

    pub fn call_now(&mut self, call: Call) -> Result<Reply> {
        let mut call = Some(call);
        finish(self, |it, _| it.call(call.take()))
    }
}

impl AsMut<Chunk> for Chunk {
    fn as_mut(&mut self) -> &mut Chunk {
        self
    }
}

impl<C: AsMut<Chunk>> MayWait for C {
    fn remote(&mut self) -> Option<&mut Remote> {
        self.as_mut().supervisor.get_mut().remote()
    }
}
