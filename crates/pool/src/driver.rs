//! Where a chunk's envs run.

use std::sync::Arc;
use std::task::Poll;

use envyard_core::{Orders, Outcome, Progress, Result, RowsMut, Spec};

use crate::call::{Call, Reply};
use crate::remote::Remote;

/// Takes requests to the envs. One that returns `Pending` is resumed, with the same arguments, until it is ready.
pub(crate) trait Driver: Send {
    fn spec(&self) -> &Spec;

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome, resumed: bool) -> Poll<Result<()>>;

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()>;

    /// Makes a call or, given none, resumes the last.
    fn call(&mut self, call: Option<Call>) -> Poll<Result<Reply>>;

    /// What to wait for while a request is pending.
    fn remote(&mut self) -> Option<&mut Remote> {
        None
    }

    /// Where envs in this process note which of them is running.
    fn progress(&self) -> Option<Arc<Progress>> {
        None
    }
}

impl Driver for Remote {
    fn spec(&self) -> &Spec {
        self.transport.spec()
    }

    fn advance(&mut self, orders: &Orders, outcome: &mut Outcome, resumed: bool) -> Poll<Result<()>> {
        Remote::advance(self, orders, outcome, resumed)
    }

    fn observe(&mut self, which: Option<&[bool]>, out: &mut RowsMut) -> Result<()> {
        self.transport.observe(which, out)
    }

    fn call(&mut self, call: Option<Call>) -> Poll<Result<Reply>> {
        Remote::call(self, call)
    }

    fn remote(&mut self) -> Option<&mut Remote> {
        Some(self)
    }
}
