//! A pickle machine that builds nothing: calls become inert records, and only known classes may be named.

use std::borrow::Cow;

use super::classes;
use super::document::{Document, Id, Input, MAX_DEPTH, MAX_VALUES, Node, integer_from_bytes, too_deep};
use crate::error::{Error, Result, ensure};

/// A few opcodes make each value, and each opcode can add one reference to it.
const MAX_OPCODES: usize = 4 * MAX_VALUES;

/// The opcodes that Python 3 writes for data, under the names that `pickletools` gives them.
pub(super) mod opcode {
    pub const PROTO: u8 = 0x80;
    pub const FRAME: u8 = 0x95;
    pub const STOP: u8 = b'.';
    pub const MARK: u8 = b'(';
    pub const NONE: u8 = b'N';
    pub const NEWTRUE: u8 = 0x88;
    pub const NEWFALSE: u8 = 0x89;
    pub const BININT: u8 = b'J';
    pub const BININT1: u8 = b'K';
    pub const BININT2: u8 = b'M';
    pub const LONG1: u8 = 0x8a;
    pub const BINFLOAT: u8 = b'G';
    pub const SHORT_BINUNICODE: u8 = 0x8c;
    pub const BINUNICODE: u8 = b'X';
    pub const SHORT_BINBYTES: u8 = b'C';
    pub const BINBYTES: u8 = b'B';
    pub const EMPTY_LIST: u8 = b']';
    pub const EMPTY_TUPLE: u8 = b')';
    pub const EMPTY_SET: u8 = 0x8f;
    pub const EMPTY_DICT: u8 = b'}';
    pub const TUPLE: u8 = b't';
    pub const TUPLE1: u8 = 0x85;
    pub const TUPLE3: u8 = 0x87;
    pub const FROZENSET: u8 = 0x91;
    pub const APPEND: u8 = b'a';
    pub const APPENDS: u8 = b'e';
    pub const ADDITEMS: u8 = 0x90;
    pub const SETITEM: u8 = b's';
    pub const SETITEMS: u8 = b'u';
    pub const GLOBAL: u8 = b'c';
    pub const STACK_GLOBAL: u8 = 0x93;
    pub const REDUCE: u8 = b'R';
    pub const NEWOBJ: u8 = 0x81;
    pub const BUILD: u8 = b'b';
    pub const MEMOIZE: u8 = 0x94;
    pub const BINPUT: u8 = b'q';
    pub const LONG_BINPUT: u8 = b'r';
    pub const BINGET: u8 = b'h';
    pub const LONG_BINGET: u8 = b'j';
    pub const LONG4: u8 = 0x8b;
    pub const BYTEARRAY8: u8 = 0x96;
    pub const INT: u8 = b'I';
    pub const LONG: u8 = b'L';
    pub const FLOAT: u8 = b'F';
    pub const UNICODE: u8 = b'V';
    pub const LIST: u8 = b'l';
    pub const DICT: u8 = b'd';
    pub const PUT: u8 = b'p';
    pub const GET: u8 = b'g';
}

pub(super) fn read(bytes: &[u8]) -> Result<Document<'_>> {
    let mut machine = Machine {
        input: Input(bytes),
        document: Document::default(),
        depths: Vec::new(),
        stack: Vec::new(),
        marks: Vec::new(),
        memo: Vec::new(),
        bytes_left: 8 * bytes.len(),
    };
    for _ in 0..MAX_OPCODES {
        match machine.input.byte()? {
            opcode::STOP => return machine.finish(),
            code => machine.execute(code)?,
        }
    }
    Err(Error::File(format!("it has more than {MAX_OPCODES} pickle opcodes")))
}

fn damaged(reason: &str) -> Error {
    Error::File(format!("the pickle is damaged: {reason}"))
}

struct Machine<'a> {
    input: Input<'a>,
    document: Document<'a>,
    /// How deeply each value nests.
    depths: Vec<u8>,
    stack: Vec<Id>,
    /// The heights of the stack at which open groups begin.
    marks: Vec<usize>,
    memo: Vec<Id>,
    /// What calls may still copy. A pickle can repeat a call on one large argument at no cost in size.
    bytes_left: usize,
}

impl<'a> Machine<'a> {
    fn execute(&mut self, code: u8) -> Result<()> {
        use opcode::*;
        let input = &mut self.input;
        let node = match code {
            NONE => Node::None,
            NEWTRUE | NEWFALSE => Node::Integer((code == NEWTRUE).into()),
            BININT => Node::Integer(integer_from_bytes(input.take(4)?, true)),
            BININT1 => Node::Integer(input.little_endian(1)?.into()),
            BININT2 => Node::Integer(input.little_endian(2)?.into()),
            LONG1 | LONG4 => match input.little_endian(if code == LONG1 { 1 } else { 4 })? {
                size @ ..=16 => Node::Integer(integer_from_bytes(input.take(size)?, true)),
                // Nothing that is played is this large, but a seed may be.
                size => Node::Bytes(input.take(size)?.into()),
            },
            INT | LONG => {
                let digits = self.line()?;
                let number = ascii(digits)?.trim_end_matches('L').parse();
                number.map_or(Node::Bytes(digits.into()), Node::Integer)
            }
            FLOAT => Node::Float(self.parse_line()?),
            UNICODE => Node::Bytes(unescape(self.line()?)?.into()),
            BINFLOAT => Node::Float(f64::from_bits(input.big_endian(8)?)),
            SHORT_BINUNICODE | SHORT_BINBYTES | BINUNICODE | BINBYTES | BYTEARRAY8 => {
                let size = input.little_endian(match code {
                    BYTEARRAY8 => 8,
                    BINUNICODE | BINBYTES => 4,
                    _ => 1,
                })?;
                Node::Bytes(input.take(size)?.into())
            }
            EMPTY_LIST | EMPTY_TUPLE | EMPTY_SET => Node::Sequence(Vec::new()),
            EMPTY_DICT => Node::Map(Vec::new()),
            DICT => Node::Map(self.pop_group()?),
            TUPLE | FROZENSET | LIST => Node::Sequence(self.pop_group()?),
            TUPLE1..=TUPLE3 => Node::Sequence(self.pop(usize::from(code - TUPLE1) + 1)?),
            GLOBAL => classes::named(self.line()?, self.line()?)?,
            STACK_GLOBAL => match self.pop_pair()?.map(|id| &self.document.nodes[id as usize]) {
                [Node::Bytes(module), Node::Bytes(Cow::Borrowed(name))] => classes::named(module, name)?,
                _ => return Err(damaged("the name of a class is not text")),
            },
            REDUCE | NEWOBJ => {
                let [class, arguments] = self.pop_pair()?;
                let Node::Class(class) = self.document.nodes[class as usize] else {
                    return Err(damaged("it calls something that is not a class"));
                };
                classes::call(class, arguments, &self.document, &mut self.bytes_left)?
            }
            _ => return self.execute_without_result(code),
        };
        let depth = match &node {
            Node::Sequence(items) | Node::Map(items) => self.depth_around(items)?,
            Node::Object { arguments, .. } => self.depth_around(&[*arguments])?,
            _ => 0,
        };
        self.stack.push(self.document.add(node)?);
        self.depths.push(depth);
        Ok(())
    }

    fn execute_without_result(&mut self, code: u8) -> Result<()> {
        use opcode::*;
        match code {
            PROTO => {
                let protocol = self.input.byte()?;
                ensure!((2..=5).contains(&protocol), File, "pickle protocol {protocol} is not supported");
            }
            FRAME => {
                let size = self.input.little_endian(8)?;
                Input(self.input.0).take(size)?;
            }
            MARK if self.marks.len() == MAX_DEPTH => return Err(too_deep()),
            MARK => self.marks.push(self.stack.len()),
            APPEND | BUILD => self.pop(1).and_then(|items| self.fill_top(code, items))?,
            SETITEM => self.pop(2).and_then(|items| self.fill_top(code, items))?,
            APPENDS | ADDITEMS | SETITEMS => self.pop_group().and_then(|items| self.fill_top(code, items))?,
            MEMOIZE | PUT | BINPUT | LONG_BINPUT => {
                // Python numbers its memo in order.
                if code != MEMOIZE && self.memo_index(code)? != self.memo.len() {
                    return Err(damaged("its memo is out of order"));
                }
                self.memo.push(self.top()?);
            }
            GET | BINGET | LONG_BINGET => {
                let index = self.memo_index(code)?;
                self.stack
                    .push(*self.memo.get(index).ok_or_else(|| damaged("it refers to a missing value"))?);
            }
            _ => {
                return Err(Error::File(format!(
                    "the pickle opcode {code:#04x} does not occur in scenarios"
                )));
            }
        }
        Ok(())
    }

    /// Gives the value on top of the stack its items, its entries or its state.
    fn fill_top(&mut self, code: u8, items: Vec<Id>) -> Result<()> {
        use opcode::*;
        let top = self.top()? as usize;
        self.depths[top] = self.depths[top].max(self.depth_around(&items)?);
        match (&mut self.document.nodes[top], code) {
            (Node::Sequence(existing), APPEND | APPENDS | ADDITEMS) => existing.extend(items),
            (Node::Map(existing), SETITEM | SETITEMS) if items.len().is_multiple_of(2) => {
                existing.extend(items)
            }
            (Node::Object { state, .. }, BUILD) => *state = items.first().copied(),
            // Nothing reads the items of other containers, such as the reference's debugging tables.
            (Node::Object { .. }, _) => {}
            _ => return Err(damaged("it adds to a value that cannot hold more")),
        }
        Ok(())
    }

    fn depth_around(&self, items: &[Id]) -> Result<u8> {
        let depth = items.iter().map(|&id| self.depths[id as usize] + 1).max().unwrap_or(0);
        if usize::from(depth) > MAX_DEPTH { Err(too_deep()) } else { Ok(depth) }
    }

    fn memo_index(&mut self, code: u8) -> Result<usize> {
        match code {
            opcode::PUT | opcode::GET => self.parse_line(),
            opcode::BINPUT | opcode::BINGET => Ok(self.input.byte()?.into()),
            _ => Ok(self.input.little_endian(4)? as usize),
        }
    }

    fn parse_line<T: std::str::FromStr>(&mut self) -> Result<T> {
        ascii(self.line()?)?.parse().map_err(|_| damaged("a number cannot be read"))
    }

    fn line(&mut self) -> Result<&'a [u8]> {
        let length = self.input.0.iter().position(|&byte| byte == b'\n').unwrap_or(self.input.0.len());
        Ok(&self.input.take(length as u64 + 1)?[..length])
    }

    /// The index of the `count`th value from the top, which must belong to the innermost open group.
    fn below_top(&self, count: usize) -> Result<usize> {
        let floor = self.marks.last().copied().unwrap_or(0);
        let index = self.stack.len().checked_sub(count).filter(|&index| index >= floor);
        index.ok_or_else(|| damaged("it uses a value that is not there"))
    }

    fn top(&self) -> Result<Id> {
        Ok(self.stack[self.below_top(1)?])
    }

    fn pop(&mut self, count: usize) -> Result<Vec<Id>> {
        Ok(self.stack.split_off(self.below_top(count)?))
    }

    fn pop_pair(&mut self) -> Result<[Id; 2]> {
        self.pop(2).map(|pair| [pair[0], pair[1]])
    }

    fn pop_group(&mut self) -> Result<Vec<Id>> {
        let start = self.marks.pop().ok_or_else(|| damaged("it closes a group that is not open"))?;
        Ok(self.stack.split_off(start))
    }

    fn finish(mut self) -> Result<Document<'a>> {
        let (&[root], []) = (&self.stack[..], &self.marks[..]) else {
            return Err(damaged("it does not end with exactly one value"));
        };
        self.document.root = root;
        Ok(self.document)
    }
}

/// The text of protocol 0, which is Latin-1 with `\uXXXX` and `\UXXXXXXXX` for other characters.
fn unescape(mut escaped: &[u8]) -> Result<Vec<u8>> {
    let mut text = String::new();
    while let [byte, rest @ ..] = escaped {
        let (letter, length) = match (byte, rest) {
            (b'\\', [kind @ (b'u' | b'U'), digits @ ..]) => {
                let count = if *kind == b'u' { 4 } else { 8 };
                let code = u32::from_str_radix(ascii(Input(digits).take(count)?)?, 16).ok();
                (code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER), 2 + count as usize)
            }
            _ => (char::from(*byte), 1),
        };
        text.push(letter);
        escaped = &escaped[length..];
    }
    Ok(text.into_bytes())
}

fn ascii(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|_| damaged("a number is not text"))
}
