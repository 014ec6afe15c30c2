//! Reads msgpack into a document.

use rmp::Marker;

use super::document::{Document, Id, Input, MAX_DEPTH, MAX_VALUES, Node, too_deep};
use crate::error::{Error, Result, ensure};

pub(super) fn read(bytes: &[u8]) -> Result<Document<'_>> {
    let (mut input, mut document) = (Input(bytes), Document::default());
    document.root = read_value(&mut input, &mut document, 0)?;
    input.finish()?;
    Ok(document)
}

fn read_value<'a>(input: &mut Input<'a>, document: &mut Document<'a>, depth: usize) -> Result<Id> {
    use Marker::*;
    if depth > MAX_DEPTH {
        return Err(too_deep());
    }
    let marker = Marker::from_u8(input.byte()?);
    // The number that follows the marker or is packed into it: a value or a length.
    let number = match marker {
        FixPos(number) | FixStr(number) | FixArray(number) | FixMap(number) => number.into(),
        U8 | I8 | Str8 | Bin8 => input.big_endian(1)?,
        U16 | I16 | Str16 | Bin16 | Array16 | Map16 => input.big_endian(2)?,
        U32 | I32 | F32 | Str32 | Bin32 | Array32 | Map32 => input.big_endian(4)?,
        U64 | I64 | F64 => input.big_endian(8)?,
        _ => u64::from(marker == True),
    };
    let mut children = |input: &mut Input<'a>, count: u64| {
        ensure!(count <= MAX_VALUES as u64, File, "it announces more than {MAX_VALUES} values");
        (0..count).map(|_| read_value(input, document, depth + 1)).collect()
    };
    let node = match marker {
        Null => Node::None,
        True | False | FixPos(_) | U8 | U16 | U32 | U64 => Node::Integer(number.into()),
        FixNeg(value) => Node::Integer(value.into()),
        I8 => Node::Integer((number as i8).into()),
        I16 => Node::Integer((number as i16).into()),
        I32 => Node::Integer((number as i32).into()),
        I64 => Node::Integer((number as i64).into()),
        F32 => Node::Float(f32::from_bits(number as u32).into()),
        F64 => Node::Float(f64::from_bits(number)),
        FixStr(_) | Str8 | Str16 | Str32 | Bin8 | Bin16 | Bin32 => Node::Bytes(input.take(number)?.into()),
        FixArray(_) | Array16 | Array32 => Node::Sequence(children(input, number)?),
        FixMap(_) | Map16 | Map32 => Node::Map(children(input, 2 * number)?),
        _ => return Err(Error::File(format!("the msgpack type {marker:?} does not occur in scenarios"))),
    };
    document.add(node)
}
