//! NumPy's arrays and scalars, as pickle and msgpack-numpy write them.

use super::document::{Number, Value, integer_from_bytes};
use crate::error::{Result, ensure};

/// An array of numbers, whose bytes are known to fill its shape.
pub(super) struct Array<'a> {
    pub shape: Vec<usize>,
    bytes: &'a [u8],
    /// The letter of the dtype, and its size in bytes.
    dtype: (u8, usize),
    is_big_endian: bool,
    is_column_major: bool,
}

impl Array<'_> {
    pub fn is_double(&self) -> bool {
        self.dtype == (b'f', 8)
    }

    fn len(&self) -> usize {
        self.bytes.len() / self.dtype.1
    }

    /// The element at `index`, counted row by row.
    pub fn number(&self, mut index: usize) -> Number {
        if let (true, &[rows, columns]) = (self.is_column_major, &self.shape[..]) {
            index = index % columns * rows + index / columns;
        }
        let (size, mut bytes) = (self.dtype.1, [0; 8]);
        bytes[..size].copy_from_slice(&self.bytes[index * size..][..size]);
        if self.is_big_endian {
            bytes[..size].reverse();
        }
        match self.dtype {
            (b'f', 8) => Number::Float(f64::from_le_bytes(bytes)),
            (b'f', _) => Number::Float(f32::from_bits(u64::from_le_bytes(bytes) as u32).into()),
            (kind, _) => Number::Integer(integer_from_bytes(&bytes[..size], kind == b'i')),
        }
    }
}

impl<'a> Value<'a> {
    /// The array or scalar that this is, if it is one.
    pub fn array(self) -> Result<Option<Array<'a>>> {
        let pickled = |dtype: Self| Ok((dtype.item(0)?.text()?, dtype.state().item(1)?.text()? == ">"));
        let state = self.state();
        let ((code, is_big_endian), shape, is_column_major, bytes) = match self.class() {
            Some("scalar") => (pickled(self.item(0)?)?, None, false, self.item(1)?),
            Some("_reconstruct") => (
                pickled(state.item(2)?)?,
                Some(state.item(1)?),
                state.item(3)?.plain_integer()? != 0,
                state.item(4)?,
            ),
            Some("_frombuffer") => {
                (pickled(self.item(1)?)?, Some(self.item(2)?), self.item(3)?.text()? == "F", self.item(0)?)
            }
            None if self.field("nd").is_ok_and(|flag| flag.is_some()) => {
                let code = self.read("type", Self::text)?;
                let dtype = (code.trim_start_matches(['<', '>', '|']), code.starts_with('>'));
                (dtype, self.field("shape")?, false, self.read("data", Ok)?)
            }
            _ => return Ok(None),
        };
        let dtype = match *code.as_bytes() {
            [kind @ b'f', size @ (b'4' | b'8')] | [kind @ (b'i' | b'u' | b'b'), size @ b'1'..=b'8'] => {
                (kind, usize::from(size - b'0'))
            }
            _ => return Err(self.mismatch("numbers")),
        };
        let shape: Vec<usize> = shape
            .map_or(Ok(Vec::new()), |shape| shape.items()?.take(3).map(Self::plain_integer).collect())?;
        let (bytes, size) =
            (bytes.bytes()?, shape.iter().fold(dtype.1, |size, &axis| size.saturating_mul(axis)));
        ensure!(shape.len() <= 2 && bytes.len() == size, File, "an array does not fit the shape {shape:?}");
        Ok(Some(Array { shape, bytes, dtype, is_big_endian, is_column_major }))
    }

    /// Takes no NumPy scalar, so that reading an array which refers to itself ends.
    fn plain_integer(self) -> Result<usize> {
        if self.is_python_int() { self.integer() } else { Err(self.mismatch("an integer")) }
    }

    /// The elements of a list or an array, of which there may be `most`.
    pub fn numbers<T>(self, most: usize, convert: fn(Number) -> Result<T>) -> Result<Vec<T>> {
        let array = self.array()?;
        let count =
            array.as_ref().map_or_else(|| self.items().map(|items| items.len()), |array| Ok(array.len()))?;
        ensure!(count <= most, File, "expected at most {most} numbers, found {count}");
        match array {
            Some(array) => (0..count).map(|index| convert(array.number(index))).collect(),
            None => self.items()?.map(|item| convert(item.number()?)).collect(),
        }
    }

    pub fn integers<T: TryFrom<i128>>(self, most: usize) -> Result<Vec<T>> {
        self.numbers(most, Number::to_integer)
    }
}
