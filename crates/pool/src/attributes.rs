//! Calls to one env: rendering, and its attributes.

use envyard_core::{Access, Dict, Errand, ErrorKind, Result, Sim, Value, bail};

use crate::VecEnv;
use crate::vec_env::State;

impl VecEnv {
    fn with_env<T>(
        &mut self,
        row: usize,
        call: &str,
        work: impl FnOnce(&mut dyn Sim, usize) -> Result<T>,
    ) -> Result<T> {
        self.expect_unbroken()?;
        let (chunk, env) = self.locate(row)?;
        if self.is_flying(chunk) {
            self.expect_landed()?;
        }
        let result = self.chunks[chunk].with_env(env, call, |sim| work(sim, env));
        if let Err(error) = &result {
            let spoiled = call == "render" && error.is_env_fault() && self.options.restarts == 0;
            if spoiled || error.kind() == ErrorKind::Interrupted {
                self.state = State::Broken(error.clone());
            }
        }
        result
    }

    /// A picture or text of one env, as its `render_mode` argument asked.
    pub fn render(&mut self, env: usize) -> Result<Value> {
        self.expect_running()?;
        if self.viewer.is_some() {
            return self.locate(env).map(|_| Value::None);
        }
        self.with_env(env, "render", |sim, env| sim.render(env))
    }

    /// The pictures or texts of the first `count` envs. Workers draw side by side.
    pub fn render_first(&mut self, count: usize) -> Result<Vec<Value>> {
        self.expect_running()?;
        let each = |envs: &mut Self| (0..count).map(|env| envs.render(env)).collect();
        if self.viewer.is_some() || self.in_flight() > 0 {
            each(self)
        } else {
            self.on_errand(Errand::Render, count, each)
        }
    }

    /// Runs `work`, which asks `errand` of the first `count` envs.
    pub(crate) fn on_errand<T>(
        &mut self,
        errand: Errand,
        count: usize,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let announce = |envs: &mut Self, errand| {
            let end = envs.options.first_env + count;
            let announced = envs.chunks.iter_mut().try_for_each(|chunk| {
                let own = end.saturating_sub(chunk.envs().start).min(chunk.envs().len());
                chunk.with_env(0, "a call to all envs", |sim| sim.foresee(errand, own))
            });
            announced.inspect_err(|error| envs.state = State::Broken(error.clone()))
        };
        match announce(self, Some(errand)).and_then(|()| work(self)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {
                self.settle(Err(error.clone())).and(Err(error))
            }
            done => {
                let ended = announce(self, None);
                done.and_then(|value| ended.map(|()| value))
            }
        }
    }

    /// Reads, sets or calls an attribute of one env.
    pub fn attribute(&mut self, env: usize, name: &str, access: Access) -> Result<Value> {
        if matches!((name, access), ("reset" | "step" | "close", Access::Call(..))) {
            bail!(
                InvalidArgument,
                "calling `{name}` on one env would put it out of step; use the pool's `{name}`"
            );
        }
        self.with_env(env, &format!("attribute `{name}`"), |sim, env| sim.attribute(env, name, access))
    }

    /// Reads an attribute of one env.
    pub fn get_attr(&mut self, env: usize, name: &str) -> Result<Value> {
        self.attribute(env, name, Access::Get)
    }

    /// Sets an attribute of one env.
    pub fn set_attr(&mut self, env: usize, name: &str, value: impl Into<Value>) -> Result<()> {
        self.attribute(env, name, Access::Set(&value.into())).map(drop)
    }

    /// Calls a method of one env.
    pub fn call(&mut self, env: usize, name: &str, args: &[Value], kwargs: &Dict) -> Result<Value> {
        self.attribute(env, name, Access::Call(args, kwargs))
    }
}
