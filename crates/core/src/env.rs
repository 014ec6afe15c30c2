//! What the author of a native env writes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{
    Access, Command, Dict, Element, Generator, Infos, Layout, Orders, Outcome, Progress, Result, Rows,
    RowsMut, Seed, Space, Transition, Value, bail,
};

/// The dynamics of one env. Seeding, autoreset, time limits and batching are done for it.
///
/// Its serde form is its snapshot.
pub trait Env: Serialize + DeserializeOwned + Send + 'static {
    /// Whether an infinity in a Box action is refused before any env moves, as NaN always is.
    const NEEDS_FINITE_ACTIONS: bool = false;

    /// Whether every env of this type has the same spaces, so that a large batch need not ask each one.
    const HAS_FIXED_SPACES: bool = false;

    /// The observation space and the action space.
    fn spaces(&self) -> (Space, Space);

    /// Starts an episode. `context.rng` has been seeded if the caller gave a seed.
    fn reset(&mut self, context: &mut Context) -> Result<()>;

    /// Takes an action, which is in the space unless it is outside a Box's bounds.
    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition>;

    /// Writes every leaf of the current observation, in order.
    fn observe(&self, out: &mut Observation) -> Result<()>;

    /// Refuses reset options before any env moves.
    fn check_options(&self, _options: &Dict) -> Result<()> {
        Ok(())
    }

    /// Gymnasium's `metadata`.
    fn metadata(&self) -> Dict {
        Dict::new()
    }

    /// An RGB array of shape `[height, width, 3]` or text, as the `render_mode` argument asked.
    fn render(&self) -> Result<Value> {
        Ok(Value::None)
    }

    /// Reads, sets or calls an attribute.
    fn attribute(&mut self, _name: &str, _access: Access) -> Result<Value> {
        bail!(
            MissingAttribute,
            "the native env has no such attribute; backend=\"python\" has all of the reference's"
        )
    }

    /// Becomes the `saved` env. Override this to keep fields that serde skips, or to refuse a state.
    fn restore(&mut self, saved: Self) -> Result<()> {
        *self = saved;
        Ok(())
    }

    /// Steps all envs whose command is [`Command::Step`] at once, as SIMD needs, and returns true.
    /// By default it returns false, and they step one by one.
    fn step_together(
        _envs: &mut [Self],
        _commands: &[Command],
        _actions: Rows,
        _out: &mut Outcome,
    ) -> Result<bool> {
        Ok(false)
    }

    /// As [`Env::step_together`], which it calls by default, for envs that need their generators or infos, or
    /// that reset in SIMD lanes too. After an error or a panic in it, all envs of the batch are built anew.
    #[inline(always)]
    fn advance_together(envs: &mut [Self], batch: &mut Batch) -> Result<Advanced> {
        let Orders { commands, actions, .. } = batch.orders;
        let have_stepped =
            !actions.is_empty() && Self::step_together(envs, commands, actions, batch.outcome)?;
        Ok(if have_stepped { Advanced::Steps } else { Advanced::None })
    }
}

/// Which commands [`Env::advance_together`] has carried out. The envs get the others one by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advanced {
    /// None.
    None,
    /// Every step.
    Steps,
    /// Every step and every reset.
    All,
}

/// What [`Env::step`] and [`Env::reset`] take and give, for many envs at once.
pub struct Batch<'a> {
    pub(crate) orders: Orders<'a>,
    pub(crate) layout: &'a Layout,
    pub(crate) rngs: &'a mut [Generator],
    pub(crate) outcome: &'a mut Outcome,
    pub(crate) progress: &'a Progress,
}

impl<'a> Batch<'a> {
    /// Each env's command. An env that holds must be left as it is.
    #[inline(always)]
    pub fn commands(&self) -> &'a [Command] {
        self.orders.commands
    }

    /// The action of an env whose command is a step.
    #[inline(always)]
    pub fn action(&self, env: usize) -> Action<'a> {
        Action::new(self.layout, self.orders.actions, env)
    }

    /// An env's generator, seed, options and info. A panic is blamed on the env that was asked for last.
    #[inline(always)]
    pub fn context(&mut self, env: usize) -> Context<'_> {
        self.progress.enter(env);
        Context::of(env, &self.orders, &mut self.rngs[env], &mut self.outcome.infos)
    }

    /// Takes the result of an env's step.
    #[inline(always)]
    pub fn record(&mut self, env: usize, transition: Transition) -> Result<()> {
        self.outcome.record(env, transition)
    }
}

/// What an env may use during a reset or a step.
pub struct Context<'a> {
    /// The env's own generator.
    pub rng: &'a mut Generator,
    /// The seed of this reset, if it has one.
    pub seed: Option<&'a Seed>,
    /// The options of this reset, if it has any.
    pub options: Option<&'a Dict>,
    infos: &'a mut Infos,
    env: usize,
    recording: bool,
}

impl<'a> Context<'a> {
    #[inline(always)]
    pub(crate) fn of(env: usize, orders: &Orders<'a>, rng: &'a mut Generator, infos: &'a mut Infos) -> Self {
        Self {
            rng,
            seed: orders.seed(env),
            options: orders.options(env),
            infos,
            env,
            recording: orders.recording,
        }
    }

    /// Records a named value for this step. While no one records, `value` is not called.
    #[inline(always)]
    pub fn record<V: Into<Value>>(&mut self, name: &str, value: impl FnOnce() -> V) {
        if self.recording {
            self.infos.record(self.env, name, value().into());
        }
    }

    /// Reports one number for each agent in the info.
    #[inline(always)]
    pub fn info_each<T: Element>(&mut self, key: &str, values: impl ExactSizeIterator<Item = T>) {
        self.infos.set_each(self.env, key, values);
    }

    /// Reports a number in the info.
    #[inline(always)]
    pub fn info<T: Element>(&mut self, key: &str, value: T) {
        self.infos.set(self.env, key, value);
    }

    /// Reports an array in the info, of the same length on every step.
    #[inline(always)]
    pub fn info_slice<T: Element>(&mut self, key: &str, elements: &[T]) {
        self.infos.set_slice(self.env, key, elements);
    }

    /// Reports any value in the info.
    pub fn info_value(&mut self, key: &str, value: impl Into<Value>) {
        self.infos.set_value(self.env, key, value);
    }
}

/// One env's action.
#[derive(Clone, Copy)]
pub struct Action<'a> {
    layout: &'a Layout,
    row: Rows<'a>,
}

impl<'a> Action<'a> {
    /// The action of one env among `rows`.
    #[inline(always)]
    pub fn new(layout: &'a Layout, rows: Rows<'a>, env: usize) -> Self {
        Self { layout, row: rows.slice(env..env + 1) }
    }

    /// The action of a Discrete space.
    #[inline(always)]
    pub fn discrete(self) -> Result<i64> {
        match self.slice()? {
            [action] => Ok(*action),
            _ => bail!(WrongType, "{} is not a Discrete space", self.layout.space()),
        }
    }

    /// The elements of the action of a Box, MultiDiscrete or MultiBinary space.
    #[inline(always)]
    pub fn slice<T: Element>(self) -> Result<&'a [T]> {
        self.leaf(0)
    }

    /// The elements of one leaf of a Tuple or Dict action, counted depth first.
    #[inline(always)]
    pub fn leaf<T: Element>(self, index: usize) -> Result<&'a [T]> {
        self.row.get(index)
    }

    /// The whole action as a value, which allocates.
    pub fn value(self) -> Value {
        self.row.value(self.layout, 0)
    }
}

/// Where one env's observation goes, leaf after leaf.
pub struct Observation<'a> {
    layout: &'a Layout,
    row: RowsMut<'a>,
    written: usize,
    /// Set by a filter's default methods, which leave the value as it is.
    pub(crate) is_unchanged: bool,
}

impl<'a> Observation<'a> {
    /// Has `observe` write the observation of one env among `rows`, and checks that it wrote all of it.
    #[inline(always)]
    pub fn fill(
        layout: &'a Layout,
        rows: &'a mut RowsMut,
        env: usize,
        observe: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut out = Self { layout, row: rows.slice(env..env + 1), written: 0, is_unchanged: false };
        observe(&mut out)?;
        let (written, leaves) = (out.written, out.row.view().leaves());
        if written != leaves {
            return Err(miscounted("leaves", leaves, written));
        }
        Ok(())
    }

    /// Writes the next leaf.
    #[inline(always)]
    pub fn write<T: Element>(&mut self, elements: &[T]) -> Result<()> {
        let leaf = self.next_leaf()?;
        if leaf.len() != elements.len() {
            return Err(miscounted("elements", leaf.len(), elements.len()));
        }
        leaf.copy_from_slice(elements);
        Ok(())
    }

    /// Writes the next leaf, which is a Discrete.
    #[inline(always)]
    pub fn write_discrete(&mut self, value: i64) -> Result<()> {
        self.write(&[value])
    }

    /// Writes the next leaf, which is a Text. Text that the row holds already is not copied again.
    #[inline(always)]
    pub fn write_text(&mut self, text: &str) -> Result<()> {
        let leaf = self.advance()?;
        let [value] = self.row.values_mut(leaf) else { bail!(WrongType, "expected numbers, got text") };
        value.set_text(text);
        Ok(())
    }

    /// The next leaf, to fill in place. It holds arbitrary values: write every element.
    #[inline(always)]
    pub fn next_leaf<T: Element>(&mut self) -> Result<&mut [T]> {
        let leaf = self.advance()?;
        self.row.get_mut(leaf)
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<usize> {
        self.written += 1;
        if self.written > self.row.view().leaves() {
            return Err(miscounted("leaves", self.written - 1, self.written));
        }
        Ok(self.written - 1)
    }

    /// Writes the whole observation from a value.
    pub fn write_value(&mut self, value: &Value) -> Result<()> {
        self.written = self.layout.leaves().len();
        self.row.set(self.layout, 0, value)
    }
}

#[cold]
fn miscounted(what: &str, expected: usize, written: usize) -> crate::Error {
    crate::error!(MalformedResult, "expected {expected} {what} in the observation, got {written}")
}
