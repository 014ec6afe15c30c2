//! A pickle machine that builds nothing: calls become inert records, and only known classes may be named.

use super::document::{Document, Id, Input, MAX_DEPTH, MAX_VALUES, Node, integer_from_bytes, too_deep};
use crate::error::{Error, Result, ensure};

/// Every class and function that scenario files name, by module.
const ALLOWED: &[(&str, &[&str])] = &[
    ("builtins", &["set"]),
    ("fractions", &["Fraction"]),
    ("numpy", &["dtype", "ndarray"]),
    ("numpy.core.multiarray", &["scalar", "_reconstruct"]),
    ("numpy._core.multiarray", &["scalar", "_reconstruct"]),
    ("flatland.core.grid.grid4", &["Grid4TransitionsEnum"]),
    ("flatland.envs.agent_utils", &["Agent", "RailAgentStatus"]),
    ("flatland.envs.malfunction_generators", &["MalfunctionProcessData"]),
    ("flatland.envs.rail_env", &["RailEnvActions"]),
    ("flatland.envs.rail_env_action", &["RailEnvActions"]),
    ("flatland.envs.rail_trainrun_data_structures", &["Waypoint"]),
    (
        "flatland.envs.stations_links",
        &["StationsLinks", "Station", "Gate", "Pin", "StoppingPoint", "Link", "Fibre"],
    ),
    ("flatland.envs.step_utils.action_saver", &["ActionSaver"]),
    ("flatland.envs.step_utils.malfunction_handler", &["MalfunctionHandler"]),
    ("flatland.envs.step_utils.speed_counter", &["SpeedCounter"]),
    ("flatland.envs.step_utils.state_machine", &["TrainStateMachine"]),
    ("flatland.envs.step_utils.states", &["TrainState", "StateTransitionSignals"]),
    ("flatland.utils.ordered_set", &["OrderedSet"]),
];

/// A few opcodes make each value, and each opcode can add one reference to it.
const MAX_OPCODES: usize = 4 * MAX_VALUES;

/// The opcodes of protocols 3 and 4 that data can need, under the names that `pickletools` gives them.
mod opcode {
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
}

pub(super) fn read(bytes: &[u8]) -> Result<Document<'_>> {
    let mut machine = Machine {
        input: Input(bytes),
        document: Document::default(),
        depths: Vec::new(),
        stack: Vec::new(),
        marks: Vec::new(),
        memo: Vec::new(),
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
            LONG1 => match input.little_endian(1)? {
                size @ ..=16 => Node::Integer(integer_from_bytes(input.take(size)?, true)),
                _ => return Err(Error::File("it holds an integer of more than 128 bits".into())),
            },
            BINFLOAT => Node::Float(f64::from_bits(input.big_endian(8)?)),
            SHORT_BINUNICODE | SHORT_BINBYTES | BINUNICODE | BINBYTES => {
                let size = input.little_endian(if matches!(code, BINUNICODE | BINBYTES) { 4 } else { 1 })?;
                Node::Bytes(input.take(size)?)
            }
            EMPTY_LIST | EMPTY_TUPLE | EMPTY_SET => Node::Sequence(Vec::new()),
            EMPTY_DICT => Node::Map(Vec::new()),
            TUPLE | FROZENSET => Node::Sequence(self.pop_group()?),
            TUPLE1..=TUPLE3 => Node::Sequence(self.pop(usize::from(code - TUPLE1) + 1)?),
            GLOBAL => allowed_class(self.line()?, self.line()?)?,
            STACK_GLOBAL => match self.pop_pair()?.map(|id| &self.document.nodes[id as usize]) {
                [Node::Bytes(module), Node::Bytes(name)] => allowed_class(module, name)?,
                _ => return Err(damaged("the name of a class is not text")),
            },
            REDUCE | NEWOBJ => {
                let [class, arguments] = self.pop_pair()?;
                let Node::Class(class) = self.document.nodes[class as usize] else {
                    return Err(damaged("it calls something that is not a class"));
                };
                Node::Object { class, arguments, state: None }
            }
            _ => return self.execute_without_result(code),
        };
        let depth = match &node {
            Node::Sequence(items) => self.depth_around(items)?,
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
            MEMOIZE | BINPUT | LONG_BINPUT => {
                // Python numbers its memo in order.
                if code != MEMOIZE && self.memo_index(code == BINPUT)? != self.memo.len() {
                    return Err(damaged("its memo is out of order"));
                }
                self.memo.push(self.top()?);
            }
            BINGET | LONG_BINGET => {
                let index = self.memo_index(code == BINGET)?;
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
            // These are the reference's debugging tables, which nothing reads.
            (Node::Object { class: "OrderedSet", .. }, SETITEM | SETITEMS) => {}
            _ => return Err(damaged("it adds to a value that cannot hold more")),
        }
        Ok(())
    }

    fn depth_around(&self, items: &[Id]) -> Result<u8> {
        let depth = items.iter().map(|&id| self.depths[id as usize] + 1).max().unwrap_or(0);
        if usize::from(depth) > MAX_DEPTH { Err(too_deep()) } else { Ok(depth) }
    }

    fn memo_index(&mut self, is_short: bool) -> Result<usize> {
        Ok(self.input.little_endian(if is_short { 1 } else { 4 })? as usize)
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
        self.input.finish()?;
        self.document.root = root;
        Ok(self.document)
    }
}

fn allowed_class(module: &[u8], name: &[u8]) -> Result<Node<'static>> {
    let names = ALLOWED.iter().filter(|entry| entry.0.as_bytes() == module).flat_map(|entry| entry.1);
    names.copied().find(|known| known.as_bytes() == name).map(Node::Class).ok_or_else(|| {
        let [module, name] = [module, name].map(|text| String::from_utf8_lossy(&text[..text.len().min(200)]));
        Error::File(format!("the pickle names {module}.{name}, which is not part of a Flatland scenario"))
    })
}
