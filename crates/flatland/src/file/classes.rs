//! The classes that a pickle may name, and the inert values that calls of them become.

use super::document::{Document, Id, Node};
use crate::error::{Error, Result, ensure};

const BUILT_IN: &[&str] = &[
    "bytearray",
    "bytes",
    "complex",
    "dict",
    "float",
    "frozenset",
    "getattr",
    "int",
    "list",
    "long",
    "object",
    "range",
    "set",
    "slice",
    "str",
    "tuple",
    "unicode",
    "xrange",
];

/// What plain data is made of, by module. Every class of flatland-rl is allowed too.
const ALLOWED: &[(&[&str], &[&str])] = &[
    (&["builtins", "__builtin__"], BUILT_IN),
    (&["_codecs"], &["encode"]),
    (&["collections"], &["Counter", "OrderedDict", "defaultdict", "deque"]),
    (&["copyreg", "copy_reg"], &["_reconstructor"]),
    (&["datetime"], &["date", "datetime", "time", "timedelta", "timezone"]),
    (&["decimal"], &["Decimal"]),
    (&["fractions"], &["Fraction"]),
    (&["numpy"], &["dtype", "ndarray"]),
    (&["numpy.core.multiarray", "numpy._core.multiarray"], &["scalar", "_reconstruct"]),
    (&["numpy.core.numeric", "numpy._core.numeric"], &["_frombuffer"]),
    (&["pathlib", "pathlib._local"], &["PosixPath", "PurePosixPath", "PureWindowsPath"]),
    (&["uuid"], &["UUID"]),
];

/// The members of the enums that are read, in the order of their values.
const ENUMS: &[(&str, &[&str])] = &[
    ("Grid4TransitionsEnum", &["NORTH", "EAST", "SOUTH", "WEST"]),
    (
        "TrainState",
        &["WAITING", "READY_TO_DEPART", "MALFUNCTION_OFF_MAP", "MOVING", "STOPPED", "MALFUNCTION", "DONE"],
    ),
];

pub(super) fn named<'a>(module: &[u8], name: &'a [u8]) -> Result<Node<'a>> {
    let has = |names: &[&str], name: &[u8]| names.iter().any(|known| known.as_bytes() == name);
    let is_flatlands = module.starts_with(b"flatland.")
        && name.first().is_some_and(u8::is_ascii_uppercase)
        && name.len() < 100
        && name.iter().all(u8::is_ascii_alphanumeric);
    let is_allowed =
        is_flatlands || ALLOWED.iter().any(|(modules, names)| has(modules, module) && has(names, name));
    is_allowed.then(|| std::str::from_utf8(name).ok()).flatten().map(Node::Class).ok_or_else(|| {
        let [module, name] = [module, name].map(|text| String::from_utf8_lossy(&text[..text.len().min(200)]));
        Error::File(format!("the pickle names {module}.{name}, which is not part of a Flatland scenario"))
    })
}

/// What `class(*arguments)` stands for. `bytes_left` bounds what all calls of a file may copy.
pub(super) fn call<'a>(
    class: &'a str,
    arguments: Id,
    document: &Document<'a>,
    bytes_left: &mut usize,
) -> Result<Node<'a>> {
    let node = |id: Id| &document.nodes[id as usize];
    let given = if let Node::Sequence(given) = node(arguments) { &given[..] } else { &[] };
    let object = |class, arguments| Node::Object { class, arguments, state: None };
    let mut spend = |bytes: usize| {
        ensure!(bytes <= *bytes_left, File, "it copies more data than it holds");
        *bytes_left -= bytes;
        Ok(())
    };
    let [first, second] = [0, 1].map(|index| given.get(index).map(|&id| node(id)));
    Ok(match (class, first, second) {
        ("OrderedDict" | "defaultdict", ..) => Node::Map(Vec::new()),
        // Before protocol 4, a set is a call with a list.
        ("set" | "frozenset", Some(_), _) => object(class, given[0]),
        // Before protocol 3, bytes are text with a letter for each.
        ("encode", Some(Node::Bytes(text)), _) => {
            spend(text.len())?;
            Node::Bytes(String::from_utf8_lossy(text).chars().map(|letter| letter as u8).collect())
        }
        // Before protocol 2, an object is made from its class, a base and the base's value.
        ("_reconstructor", Some(&Node::Class(class)), _) if given.len() == 3 => object(class, given[2]),
        // Early releases of Python 3.11 save an enum's member by its name.
        ("getattr", Some(&Node::Class(class)), Some(Node::Bytes(name))) => {
            let members = ENUMS.iter().filter(|known| known.0 == class).flat_map(|known| known.1);
            let value = members.into_iter().position(|member| *member.as_bytes() == **name);
            value.map_or(object("getattr", arguments), |value| Node::Integer(value as i128))
        }
        _ => object(class, arguments),
    })
}
