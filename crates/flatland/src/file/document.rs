//! The inert values that both file formats are read into, and typed access to them.
//!
//! Values refer to each other by index, so sharing costs nothing and cycles cannot make anything recurse.

use std::borrow::Cow;

use crate::error::{Error, Result, ensure};

/// The largest Flatland 3 map takes a third of this when it is saved with its distance map.
pub(super) const MAX_FILE_BYTES: u64 = 1 << 30;
/// A file with 6,256 trains and the reference's debugging tables has about a quarter as many.
pub(super) const MAX_VALUES: usize = 1 << 24;
/// Real files nest about 12 deep.
pub(super) const MAX_DEPTH: usize = 64;
/// Keeps look-ups by name quick. Real records have fewer than 30 fields.
const MAX_FIELDS: usize = 256;

pub(super) type Id = u32;

#[derive(Debug)]
pub(super) enum Node<'a> {
    None,
    Integer(i128),
    Float(f64),
    /// Text too, since old msgpack does not tell them apart.
    Bytes(Cow<'a, [u8]>),
    /// A list, tuple or set.
    Sequence(Vec<Id>),
    /// Keys and values by turns.
    Map(Vec<Id>),
    /// An allowed class, by its bare name.
    Class(&'a str),
    /// What a pickle would have built from a class, its arguments and its state.
    Object {
        class: &'a str,
        arguments: Id,
        state: Option<Id>,
    },
}

#[derive(Debug, Default)]
pub(super) struct Document<'a> {
    pub nodes: Vec<Node<'a>>,
    pub root: Id,
}

impl<'a> Document<'a> {
    pub fn add(&mut self, node: Node<'a>) -> Result<Id> {
        ensure!(self.nodes.len() < MAX_VALUES, File, "it holds more than {MAX_VALUES} values");
        self.nodes.push(node);
        Ok(self.nodes.len() as Id - 1)
    }

    pub fn root(&self) -> Value<'_> {
        Value { nodes: &self.nodes, id: self.root }
    }
}

pub(super) fn too_deep() -> Error {
    Error::File(format!("its values nest more than {MAX_DEPTH} deep"))
}

/// The unread rest of a file.
pub(super) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, count: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(count).ok().and_then(|count| self.0.split_off(..count));
        taken.ok_or_else(|| Error::File("it ends too early".into()))
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn little_endian(&mut self, size: u64) -> Result<u64> {
        Ok(self.take(size)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn big_endian(&mut self, size: u64) -> Result<u64> {
        Ok(self.take(size)?.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.0.is_empty(), File, "{} bytes follow its end", self.0.len());
        Ok(())
    }
}

/// A little-endian integer of at most 16 bytes.
pub(super) fn integer_from_bytes(bytes: &[u8], is_signed: bool) -> i128 {
    let is_negative = is_signed && bytes.last().is_some_and(|&byte| byte >= 0x80);
    bytes.iter().rev().fold(-i128::from(is_negative), |value, &byte| value << 8 | i128::from(byte))
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn to_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn to_integer<T: TryFrom<i128>>(self) -> Result<T> {
        let integer = match self {
            Self::Integer(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        };
        integer.and_then(|value| value.try_into().ok()).ok_or_else(|| {
            let (kind, found) = (std::any::type_name::<T>(), self.to_float());
            Error::File(format!("expected an integer that fits {kind}, found {found}"))
        })
    }
}

/// One value of a document.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    nodes: &'a [Node<'a>],
    id: Id,
}

impl<'a> Value<'a> {
    fn node(self) -> &'a Node<'a> {
        &self.nodes[self.id as usize]
    }

    fn at(self, id: Id) -> Self {
        Self { id, ..self }
    }

    pub fn mismatch(self, expected: &str) -> Error {
        let found = match self.node() {
            Node::None => "None".into(),
            Node::Integer(value) => value.to_string(),
            Node::Float(value) => format!("{value:?}"),
            Node::Bytes(_) => "a string".into(),
            Node::Sequence(items) => format!("a list of {}", items.len()),
            Node::Map(_) => "a dict".into(),
            Node::Class(class) => format!("the class {class}"),
            Node::Object { class, .. } => format!("an object of class {class}"),
        };
        Error::File(format!("expected {expected}, found {found}"))
    }

    pub fn class(self) -> Option<&'a str> {
        if let Node::Object { class, .. } = *self.node() { Some(class) } else { None }
    }

    /// Nothing for Python's `None`.
    pub fn present(self) -> Option<Self> {
        (!matches!(self.node(), Node::None)).then_some(self)
    }

    /// The items of a sequence, or the arguments of an object, which for a named tuple are its fields.
    pub fn items(self) -> Result<impl ExactSizeIterator<Item = Self> + use<'a>> {
        let sequence = match *self.node() {
            Node::Object { arguments, .. } => Some(arguments),
            _ => None,
        };
        Ok(sequence.map_or(self, |id| self.at(id)).direct_items()?.iter().map(move |&id| self.at(id)))
    }

    fn direct_items(self) -> Result<&'a [Id]> {
        if let Node::Sequence(items) = self.node() { Ok(items) } else { Err(self.mismatch("a list")) }
    }

    pub fn item(self, index: usize) -> Result<Self> {
        self.items()?.nth(index).ok_or_else(|| self.mismatch(&format!("at least {} items", index + 1)))
    }

    /// The item at `index`, unless it is missing or `None`.
    pub fn optional_item(self, index: usize) -> Option<Self> {
        self.items().ok()?.nth(index)?.present()
    }

    /// The state of an object that has one, or else the value itself.
    pub fn state(self) -> Self {
        if let Node::Object { state: Some(state), .. } = *self.node() { self.at(state) } else { self }
    }

    /// The entry of a dict or the attribute of an object, unless it is missing or `None`.
    pub fn field(self, name: &str) -> Result<Option<Self>> {
        let Node::Map(entries) = self.state().node() else { return Err(self.mismatch("a dict")) };
        ensure!(entries.len() <= 2 * MAX_FIELDS, File, "a record has more than {MAX_FIELDS} fields");
        let is_name = |key: Id| matches!(self.at(key).node(), Node::Bytes(key) if **key == *name.as_bytes());
        let entry = entries.as_chunks().0.iter().rev().find(|[key, _]| is_name(*key));
        Ok(entry.and_then(|&[_, value]| self.at(value).present()))
    }

    /// Converts a field that may be missing. Errors name the field.
    pub fn optional<T>(self, name: &str, convert: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        self.field(name)?.map(convert).transpose().map_err(|error| Error::File(format!("{name}: {error}")))
    }

    /// Converts a field that must be there.
    pub fn read<T>(self, name: &str, convert: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        self.optional(name, convert)?.ok_or_else(|| Error::File(format!("{name} is missing")))
    }

    pub fn bytes(self) -> Result<&'a [u8]> {
        if let Node::Bytes(bytes) = self.node() { Ok(bytes) } else { Err(self.mismatch("a string")) }
    }

    pub fn text(self) -> Result<&'a str> {
        let text = self.bytes()?;
        std::str::from_utf8(text)
            .ok()
            .filter(|_| text.len() < 1000)
            .ok_or_else(|| self.mismatch("a short text"))
    }

    /// A Python or NumPy number, or the value of an enum.
    pub fn number(self) -> Result<Number> {
        match *self.node() {
            Node::Integer(value) => Ok(Number::Integer(value)),
            Node::Float(value) => Ok(Number::Float(value)),
            Node::Object { class: "Grid4TransitionsEnum" | "TrainState", .. } => match self.item(0)?.node() {
                Node::Integer(value) => Ok(Number::Integer(*value)),
                _ => Err(self.mismatch("a number")),
            },
            _ => {
                let scalar = self.array()?.filter(|array| array.shape.is_empty());
                scalar.map(|array| array.number(0)).ok_or_else(|| self.mismatch("a number"))
            }
        }
    }

    pub fn integer<T: TryFrom<i128>>(self) -> Result<T> {
        self.number()?.to_integer()
    }

    pub fn float(self) -> Result<f64> {
        self.number().map(Number::to_float)
    }

    /// Whether it is an instance of Python's `int`, as NumPy's integers are not.
    pub fn is_python_int(self) -> bool {
        matches!(self.node(), Node::Integer(_))
    }

    /// Whether it is an instance of Python's `float`, as of NumPy's floats only `float64` is.
    pub fn is_python_float(self) -> bool {
        let is_double = || self.array().is_ok_and(|array| array.is_some_and(|array| array.is_double()));
        matches!(self.node(), Node::Float(_)) || (self.class() == Some("scalar") && is_double())
    }
}
