//! Python values as the pickle opcodes that build them.

use super::pickle::opcode::*;

/// Opcodes that leave one value on the stack.
pub(super) struct Pickled(Vec<u8>);

impl Pickled {
    pub fn none() -> Self {
        Self(vec![NONE])
    }

    pub fn bytes(bytes: &[u8]) -> Self {
        Self::counted(BINBYTES, bytes)
    }

    pub fn tuple<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::between(&[MARK], items, &[TUPLE])
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::between(&[EMPTY_LIST, MARK], items, &[APPENDS])
    }

    pub fn set<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::between(&[EMPTY_SET, MARK], items, &[ADDITEMS])
    }

    pub fn dict<K: Into<Self>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        let items = entries.into_iter().flat_map(|(key, value)| [key.into(), value]);
        Self::between(&[EMPTY_DICT, MARK], items, &[SETITEMS])
    }

    /// `module.name(*arguments)`.
    pub fn call(module: &str, name: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::between(&global(module, name), [Self::tuple(arguments)], &[REDUCE])
    }

    /// The same object, after its `__setstate__(state)`.
    pub fn with_state(self, state: Self) -> Self {
        Self::between(&self.0, [state], &[BUILD])
    }

    /// An object with these fields, whose `__init__` is not called.
    pub fn object<const N: usize>(module: &str, name: &str, fields: [(&str, Self); N]) -> Self {
        Self([&global(module, name)[..], &[EMPTY_TUPLE, NEWOBJ]].concat()).with_state(Self::dict(fields))
    }

    /// The file that holds this value.
    pub fn into_file(self) -> Vec<u8> {
        Self::between(&[PROTO, 4], [self], &[STOP]).0
    }

    fn between<T: Into<Self>>(before: &[u8], items: impl IntoIterator<Item = T>, after: &[u8]) -> Self {
        let mut opcodes = before.to_vec();
        items.into_iter().for_each(|item| opcodes.extend(item.into().0));
        opcodes.extend(after);
        Self(opcodes)
    }

    fn counted(opcode: u8, bytes: &[u8]) -> Self {
        Self([&[opcode][..], &(bytes.len() as u32).to_le_bytes(), bytes].concat())
    }
}

fn global(module: &str, name: &str) -> Vec<u8> {
    [&[GLOBAL], module.as_bytes(), b"\n", name.as_bytes(), b"\n"].concat()
}

impl From<bool> for Pickled {
    fn from(flag: bool) -> Self {
        Self(vec![if flag { NEWTRUE } else { NEWFALSE }])
    }
}

impl From<i64> for Pickled {
    fn from(number: i64) -> Self {
        let bytes = number.to_le_bytes();
        Self(match number {
            0..=0xff => vec![BININT1, bytes[0]],
            0x100..=0xffff => vec![BININT2, bytes[0], bytes[1]],
            _ => [&[LONG1, 8][..], &bytes].concat(),
        })
    }
}

impl From<u32> for Pickled {
    fn from(number: u32) -> Self {
        i64::from(number).into()
    }
}

impl From<f64> for Pickled {
    fn from(number: f64) -> Self {
        Self([&[BINFLOAT][..], &number.to_be_bytes()].concat())
    }
}

impl From<&str> for Pickled {
    fn from(text: &str) -> Self {
        Self::counted(BINUNICODE, text.as_bytes())
    }
}

impl<T: Into<Self>> From<Option<T>> for Pickled {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::none, Into::into)
    }
}
