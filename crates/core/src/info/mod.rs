//! The infos of many envs, kept by key so that numbers cost no allocation.

mod columnar;
mod merge;

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Array, ArrayRef, Command, DType, Dict, Element, Number, Value};

/// One info dict for each env.
#[derive(Clone, Debug, Default)]
pub struct Infos {
    len: usize,
    /// A key has one field for each type that it was given, so no value is ever converted on the way in.
    fields: Vec<Field>,
    /// The field at which the next search starts.
    next: usize,
}

/// What Python type a number, or several, had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    /// A `bool`, `int` or `float`.
    Plain,
    /// A NumPy scalar.
    Scalar,
    /// A NumPy array.
    Array,
}

#[derive(Clone, Debug)]
struct Field {
    key: Value,
    /// Whether another field has had the same key.
    has_namesake: bool,
    /// Whether any row has been set since the last clearing.
    used: bool,
    mask: Vec<bool>,
    data: Data,
}

#[derive(Clone, Debug)]
enum Data {
    Numbers(Form, Array),
    Values(Vec<Value>),
    Nested(Infos),
}

/// One key's values for all envs.
#[derive(Debug)]
pub enum Batched<'a> {
    /// One array, env index first, with zeros for envs that lack the key.
    Numbers(Cow<'a, Array>),
    /// Values that no array holds exactly, with `None` for envs that lack the key.
    Values(Vec<Value>),
    /// Dicts.
    Nested(Cow<'a, Infos>),
}

/// Unused fields are kept for reuse up to this many, so that ever new keys take no ever more memory.
const KEPT_FIELDS: usize = 256;

impl Data {
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Numbers(..), Self::Numbers(form, array)) => {
                self.holds(*form, array.dtype(), &array.shape()[1..])
            }
            (Self::Values(_), Self::Values(_)) | (Self::Nested(_), Self::Nested(_)) => true,
            _ => false,
        }
    }

    #[inline]
    fn holds(&self, form: Form, dtype: DType, shape: &[usize]) -> bool {
        matches!(self, Self::Numbers(held, array)
            if *held == form && array.dtype() == dtype && array.shape()[1..].iter().eq(shape))
    }

    fn numbers(len: usize, form: Form, dtype: DType, shape: &[usize]) -> Self {
        Self::Numbers(form, Array::zeros(dtype, &[&[len], shape].concat()))
    }

    fn empty_like(&self, len: usize) -> Self {
        match self {
            Self::Numbers(form, array) => Self::numbers(len, *form, array.dtype(), &array.shape()[1..]),
            Self::Values(_) => Self::Values(vec![Value::None; len]),
            Self::Nested(_) => Self::Nested(Infos::new(len)),
        }
    }
}

impl Field {
    fn is_set(&self) -> bool {
        self.used && self.mask.contains(&true)
    }

    fn value(&self, env: usize) -> Value {
        let (form, array) = match &self.data {
            Data::Values(values) => return values[env].clone(),
            Data::Nested(infos) => return infos.of(env).into(),
            Data::Numbers(form, array) => (form, array),
        };
        let width = array.bytes().len() / self.mask.len();
        let row = ArrayRef { dtype: array.dtype(), bytes: &array.bytes()[env * width..][..width] };
        let owned = || Box::new(Array::from_ref(&array.shape()[1..], row).expect("a row fills its shape"));
        match form {
            Form::Scalar => Value::Scalar(owned()),
            Form::Array => Value::Array(owned()),
            Form::Plain => match row.number(0) {
                Number::Int(bit) if row.dtype == DType::Bool => Value::Bool(bit != 0),
                Number::Int(value) => Value::Int(value as i64),
                Number::Float(value) => Value::Float(value),
            },
        }
    }

    fn unset(&mut self, env: usize) {
        if std::mem::take(&mut self.mask[env]) {
            match &mut self.data {
                Data::Numbers(_, array) => {
                    let width = array.bytes().len() / self.mask.len();
                    array.bytes_mut()[env * width..][..width].fill(0);
                }
                Data::Values(values) => values[env] = Value::None,
                Data::Nested(infos) => infos.clear_env(env),
            }
        }
    }
}

impl Infos {
    /// The key of the dict that holds a step's records.
    pub const RECORDS: &str = "records";

    /// `len` empty dicts.
    pub fn new(len: usize) -> Self {
        Self { len, fields: Vec::new(), next: 0 }
    }

    /// The number of envs.
    pub fn num_envs(&self) -> usize {
        self.len
    }

    /// Whether every env's info is empty.
    #[inline]
    pub fn is_empty(&self) -> bool {
        !self.fields.iter().any(Field::is_set)
    }

    /// One env's info.
    pub fn of(&self, env: usize) -> Dict {
        self.entries(env).fold(Dict::new(), |dict, (key, value)| dict.with(key.clone(), value))
    }

    /// The keys and values of one env's info.
    pub fn entries(&self, env: usize) -> impl Iterator<Item = (&Value, Value)> {
        self.fields
            .iter()
            .filter(move |field| field.mask[env])
            .map(move |field| (&field.key, field.value(env)))
    }

    /// One env's value under a key.
    pub fn get(&self, env: usize, key: &str) -> Option<Value> {
        self.fields.iter().rfind(|field| field.mask[env] && field.key == *key).map(|field| field.value(env))
    }

    /// One env's value at a key, or at a path such as `"episode.r"`, as a [type of Rust's](crate::FromValue).
    pub fn read_at<T: crate::FromValue>(&self, env: usize, path: &str) -> crate::Result<T> {
        if env >= self.num_envs() {
            crate::bail!(InvalidArgument, "there is no env {env} among {}", self.num_envs());
        }
        self.of(env).read_at(path)
    }

    /// The dicts that [`Infos::nested`] has put under a key, if any env has one.
    pub fn get_nested(&self, key: &str) -> Option<&Infos> {
        self.fields.iter().find_map(|field| match &field.data {
            Data::Nested(infos) if field.used && field.key == *key => Some(infos),
            _ => None,
        })
    }

    /// The envs that have a key. One that has it twice comes twice.
    pub fn holders(&self, key: &str) -> impl Iterator<Item = usize> {
        let fields = self.fields.iter().filter(move |field| field.used && field.key == *key);
        fields.flat_map(|field| (0..self.len).filter(|&env| field.mask[env]))
    }

    #[inline(always)]
    fn field<K: ?Sized>(
        &mut self,
        key: &K,
        owned_key: impl FnOnce() -> Value,
        fits: impl Fn(&Data) -> bool,
        make: impl FnOnce(usize) -> Data,
    ) -> &mut Field
    where
        Value: PartialEq<K>,
    {
        // Envs report their keys in the same order each time, so the search starts after the last one found.
        // A plain loop, since `find` is not inlined, and a constant key would then cost a call to `memcmp`.
        let (count, mut index, mut found) = (self.fields.len(), self.next, None);
        for _ in 0..count {
            index = if index < count { index } else { 0 };
            if fits(&self.fields[index].data) && self.fields[index].key == *key {
                found = Some(index);
                break;
            }
            index += 1;
        }
        let index = found.unwrap_or_else(|| self.add_field(owned_key(), make(self.len)));
        self.next = index + 1;
        let field = &mut self.fields[index];
        field.used = true;
        field
    }

    #[cold]
    fn add_field(&mut self, key: Value, data: Data) -> usize {
        let namesakes = self.fields.iter_mut().filter(|field| field.key == key);
        let has_namesake = namesakes.map(|field| field.has_namesake = true).count() > 0;
        self.fields.push(Field { key, has_namesake, used: false, mask: vec![false; self.len], data });
        self.fields.len() - 1
    }

    /// Sets a key to a `bool`, `i64` or `f64`, or to any other number as a NumPy scalar.
    #[inline(always)]
    pub fn set<T: Element>(&mut self, env: usize, key: &str, value: T) {
        let plain = matches!(T::DTYPE, DType::Bool | DType::Int64 | DType::Float64);
        self.set_numbers(
            env,
            key,
            if plain { Form::Plain } else { Form::Scalar },
            &[],
            ArrayRef::new(&[value]),
        );
    }

    /// Sets a key to a one-dimensional array, of the same length for every env.
    #[inline(always)]
    pub fn set_slice<T: Element>(&mut self, env: usize, key: &str, elements: &[T]) {
        self.set_numbers(env, key, Form::Array, &[elements.len()], ArrayRef::new(elements));
    }

    /// As [`Infos::set_slice`], for elements that are not in a slice.
    #[inline(always)]
    pub fn set_each<T: Element>(&mut self, env: usize, key: &str, values: impl ExactSizeIterator<Item = T>) {
        let shape = [values.len()];
        let make = |len| Data::numbers(len, Form::Array, T::DTYPE, &shape);
        let field = self.field(key, || key.into(), |data| data.holds(Form::Array, T::DTYPE, &shape), make);
        field.mask[env] = true;
        if let Data::Numbers(_, array) = &mut field.data {
            // As bytes, since a typed view of booleans would check every env's.
            let row = array.bytes_mut()[env * shape[0] * size_of::<T>()..].chunks_exact_mut(size_of::<T>());
            values.zip(row).for_each(|(value, to)| to.copy_from_slice(ArrayRef::new(&[value]).bytes));
        }
    }

    /// Sets a key to numbers that fill `shape`.
    #[inline(always)]
    pub fn set_numbers(&mut self, env: usize, key: &str, form: Form, shape: &[usize], numbers: ArrayRef) {
        let ArrayRef { dtype, bytes } = numbers;
        assert_eq!(
            bytes.len(),
            shape.iter().product::<usize>() * dtype.size(),
            "the numbers must fill the shape"
        );
        let make = |len| Data::numbers(len, form, dtype, shape);
        let field = self.field(key, || key.into(), |data| data.holds(form, dtype, shape), make);
        field.mask[env] = true;
        if let Data::Numbers(_, array) = &mut field.data {
            array.bytes_mut()[env * bytes.len()..][..bytes.len()].copy_from_slice(bytes);
        }
    }

    /// Sets a key to any value.
    pub fn set_value(&mut self, env: usize, key: impl Into<Value>, value: impl Into<Value>) {
        let key = key.into();
        let make = |len| Data::Values(vec![Value::None; len]);
        let field = self.field(&key, || key.clone(), |data| matches!(data, Data::Values(_)), make);
        field.mask[env] = true;
        if let Data::Values(values) = &mut field.data {
            values[env] = value.into();
        }
    }

    /// Adds a named value to an env's records.
    #[cold]
    pub fn record(&mut self, env: usize, name: &str, value: Value) {
        self.nested(env, Self::RECORDS).set_value(env, name, value);
    }

    /// Sets every key of a dict.
    pub fn extend(&mut self, env: usize, info: Dict) {
        info.into_iter().for_each(|(key, value)| self.set_value(env, key, value));
    }

    /// Makes a key a dict for this env, and returns the infos in which to set that dict's keys.
    pub fn nested(&mut self, env: usize, key: &str) -> &mut Infos {
        let make = |len| Data::Nested(Infos::new(len));
        let field = self.field(key, || key.into(), |data| matches!(data, Data::Nested(_)), make);
        field.mask[env] = true;
        match &mut field.data {
            Data::Nested(infos) => infos,
            _ => unreachable!("the field was chosen for being nested"),
        }
    }

    /// Empties every env's info, keeping the memory.
    #[inline]
    pub fn clear(&mut self) {
        if self.fields.len() > KEPT_FIELDS {
            self.fields.retain(|field| field.used);
        }
        for field in self.fields.iter_mut().filter(|field| field.used) {
            field.used = false;
            field.mask.fill(false);
            match &mut field.data {
                Data::Numbers(_, array) => array.bytes_mut().fill(0),
                Data::Values(values) => values.fill(Value::None),
                Data::Nested(infos) => infos.clear(),
            }
        }
    }

    /// Empties one env's info.
    #[inline]
    pub fn clear_env(&mut self, env: usize) {
        self.fields.iter_mut().for_each(|field| field.unset(env));
    }

    /// Removes those keys of one env's info that `unwanted` picks.
    #[inline]
    pub fn remove(&mut self, env: usize, unwanted: impl Fn(&Value) -> bool) {
        self.fields.iter_mut().filter(|field| unwanted(&field.key)).for_each(|field| field.unset(env));
    }

    /// Frees a key for the runtime in the envs that did not hold. Their own values go under `own_` and the key.
    #[inline]
    pub fn reserve(&mut self, key: &str, commands: &[Command]) {
        for at in 0..self.fields.len() {
            let Field { used, key: held, data, .. } = &self.fields[at];
            // Records are the only dicts of the runtime's that are written before this.
            if !(*used && *held == *key) || (key == Self::RECORDS && matches!(data, Data::Nested(_))) {
                continue;
            }
            let own = format!("own_{key}");
            self.reserve(&own, commands);
            for env in (0..self.len).filter(|&env| commands[env] != Command::Hold) {
                if self.fields[at].mask[env] {
                    self.set_value(env, own.as_str(), self.fields[at].value(env));
                    self.fields[at].unset(env);
                }
            }
        }
    }

    /// Adds the infos of `source`, whose env 0 is our env `offset`: those marked in `which`, or all.
    #[inline]
    pub fn copy_from(&mut self, source: &Infos, offset: usize, which: Option<&[bool]>) {
        for field in source.fields.iter().filter(|field| field.used) {
            match which {
                None => self.copy_field(field, 0..source.len, offset),
                Some(which) => {
                    for env in (0..source.len).filter(|&env| which[env] && field.mask[env]) {
                        self.copy_field(field, env..env + 1, offset + env);
                    }
                }
            }
        }
    }

    /// Adds the info of env `from` of `source` to that of our env `to`.
    pub fn copy_env(&mut self, to: usize, source: &Infos, from: usize) {
        for field in source.fields.iter().filter(|field| field.mask[from]) {
            self.copy_field(field, from..from + 1, to);
        }
    }

    fn copy_field(&mut self, source: &Field, from: std::ops::Range<usize>, to: usize) {
        let Field { key, mask, data, .. } = source;
        let target = self.field(key, || key.clone(), |held| held.is_like(data), |len| data.empty_like(len));
        let to = to..to + from.len();
        target.mask[to.clone()].copy_from_slice(&mask[from.clone()]);
        match (&mut target.data, data) {
            (Data::Numbers(_, ours), Data::Numbers(_, theirs)) => {
                let width = theirs.bytes().len() / mask.len();
                let bytes = &theirs.bytes()[from.start * width..from.end * width];
                ours.bytes_mut()[to.start * width..to.end * width].copy_from_slice(bytes);
            }
            (Data::Values(ours), Data::Values(theirs)) => ours[to].clone_from_slice(&theirs[from]),
            (Data::Nested(ours), Data::Nested(theirs)) => {
                for field in theirs.fields.iter().filter(|field| field.used) {
                    ours.copy_field(field, from.clone(), to.start);
                }
            }
            _ => unreachable!("the field was chosen for being alike"),
        }
    }

    /// Each key that some env has, the mask of those envs, and the values in one piece.
    pub fn batched(&self) -> impl Iterator<Item = (&Value, Cow<'_, [bool]>, Batched<'_>)> {
        let set: smallvec::SmallVec<[&Field; 8]> =
            self.fields.iter().filter(|field| field.is_set()).collect();
        (0..set.len()).filter_map(move |index| {
            let Field { key, has_namesake, mask, data, .. } = set[index];
            let (earlier, later) =
                if *has_namesake { set.split_at(index) } else { (&[][..], &set[index..=index]) };
            if earlier.iter().any(|earlier| earlier.key == *key) {
                return None;
            }
            let same: smallvec::SmallVec<[&Field; 2]> =
                later.iter().copied().filter(|field| field.key == *key).collect();
            Some(match (data, same.len()) {
                (Data::Numbers(_, array), 1) => (key, mask.into(), Batched::Numbers(Cow::Borrowed(array))),
                (Data::Nested(infos), 1) => (key, mask.into(), Batched::Nested(Cow::Borrowed(infos))),
                _ => {
                    let (mask, batched) = merge::fields(&same, self.len);
                    (key, mask.into(), batched)
                }
            })
        })
    }
}

impl PartialEq for Infos {
    fn eq(&self, other: &Self) -> bool {
        let same =
            |a: Dict, b: Dict| a.len() == b.len() && a.iter().all(|(key, value)| b.get(key) == Some(value));
        self.len == other.len && (0..self.len).all(|env| same(self.of(env), other.of(env)))
    }
}

impl Serialize for Infos {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.len).map(|env| self.of(env)))
    }
}

impl<'de> Deserialize<'de> for Infos {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let dicts = Vec::<Dict>::deserialize(deserializer)?;
        let mut infos = Self::new(dicts.len());
        dicts.into_iter().enumerate().for_each(|(env, info)| infos.extend(env, info));
        Ok(infos)
    }
}
