//! Rendering, and the envs' attributes.

use std::ops::Range;

use envyard_core::{Access, Dict, Result, Value, bail};

use super::{State, VecEnv};
use crate::call::{Call, Method};

impl VecEnv {
    /// What each of some envs answers.
    fn values(&mut self, envs: Range<usize>, method: Method) -> Result<Vec<Value>> {
        self.expect_unbroken()?;
        let Some(last) = envs.clone().next_back() else { return Ok(Vec::new()) };
        let chunks = self.locate(envs.start)?.0..=self.locate(last)?.0;
        if self.in_flight.as_ref().is_some_and(|in_flight| in_flight.is_running[chunks].contains(&true)) {
            self.expect_received()?;
        }
        self.ask(Call::new(envs, method)).map(|reply| reply.values)
    }

    fn render_each(&mut self, envs: Range<usize>) -> Result<Vec<Value>> {
        self.expect_running()?;
        if self.viewer.is_some() {
            return envs.map(|env| self.locate(env).map(|_| Value::None)).collect();
        }
        self.values(envs, Method::Render).inspect_err(|error| {
            if error.is_env_fault() && self.options.restarts == 0 {
                self.state = State::Broken(error.clone());
            }
        })
    }

    /// A picture or text of one env, as its `render_mode` argument asked.
    pub fn render(&mut self, env: usize) -> Result<Value> {
        Ok(self.render_each(env..env.saturating_add(1))?.pop().unwrap_or_default())
    }

    /// The pictures or texts of the first `count` envs, which draw side by side.
    pub fn render_first(&mut self, count: usize) -> Result<Vec<Value>> {
        self.render_each(0..count)
    }

    /// Reads, sets or calls an attribute of each of some envs, side by side.
    pub fn attributes(&mut self, envs: Range<usize>, name: &str, access: Access) -> Result<Vec<Value>> {
        if matches!((name, access), ("reset" | "step" | "close", Access::Call(..))) {
            bail!(
                InvalidArgument,
                "calling `{name}` on one env would put it out of step; use the pool's `{name}`"
            );
        }
        self.values(envs, Method::of_attribute(name, access))
    }

    /// Reads, sets or calls an attribute of one env.
    pub fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        Ok(self.attributes(env..env.saturating_add(1), name, access)?.pop().unwrap_or_default())
    }

    /// Reads an attribute of one env.
    pub fn get_attr(&mut self, env: usize, name: &str) -> Result<Value> {
        self.attribute(env, name, Access::Get)
    }

    /// Sets an attribute of one env.
    pub fn set_attr(&mut self, env: usize, name: &str, value: impl Into<Value>) -> Result<()> {
        self.attribute(env, name, Access::Set(&value.into())).map(drop)
    }

    /// Sets an attribute of every env, each to its own value. If one refuses, those after it keep what they had.
    pub fn set_attr_each(&mut self, name: &str, values: impl IntoIterator<Item: Into<Value>>) -> Result<()> {
        let (values, num_envs) = (Vec::from_iter(values.into_iter().map(Into::into)), self.num_envs());
        if values.len() != num_envs {
            bail!(InvalidArgument, "expected {num_envs} values, one for each env, got {}", values.len());
        }
        self.values(0..num_envs, Method::Set(name.into(), values)).map(drop)
    }

    /// Calls a method of one env.
    pub fn call(&mut self, env: usize, name: &str, args: &[Value], kwargs: &Dict) -> Result<Value> {
        self.attribute(env, name, Access::Call(args, kwargs))
    }
}
