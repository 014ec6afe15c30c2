//! Arrays whose dtype is known only at run time.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smallvec::SmallVec;

use crate::dtype::{convert, read};
use crate::limits::MAX_BATCH_BYTES;
use crate::{DType, Element, Number, Result, bail, error, with_element};

/// An owned array in row-major order.
#[derive(Clone, PartialEq)]
pub struct Array {
    dtype: DType,
    shape: SmallVec<[usize; 3]>,
    len: usize,
    /// Words, so that the bytes are aligned for every dtype.
    words: SmallVec<[u64; 2]>,
}

/// Borrowed elements in row-major order, at any alignment.
#[derive(Clone, Copy)]
pub struct ArrayRef<'a> {
    /// The type of the elements.
    pub dtype: DType,
    /// The elements, in the machine's byte order.
    pub bytes: &'a [u8],
}

impl<'a> ArrayRef<'a> {
    /// Borrows a slice.
    pub fn new<T: Element>(elements: &'a [T]) -> Self {
        Self { dtype: T::DTYPE, bytes: bytemuck::cast_slice(elements) }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The elements, if they are of type `T` and aligned for it.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T]> {
        typed(Some(self.dtype), self.bytes)
    }

    /// The element at a flat index.
    #[inline]
    pub fn number(&self, index: usize) -> Number {
        with_element!(self.dtype, T => read::<T>(&self.bytes[index * size_of::<T>()..][..size_of::<T>()]))
    }

    /// Whether some element is infinite.
    #[inline]
    pub(crate) fn has_infinity(self) -> bool {
        match self.dtype {
            // The usual case, as a loop without branches.
            DType::Float32 => {
                let all = self.bytes.as_chunks().0.iter().map(|bytes| f32::from_ne_bytes(*bytes));
                all.fold(false, |seen, x| seen | x.is_infinite())
            }
            dtype => dtype.is_float() && self.numbers().any(|number| number.to_f64().is_infinite()),
        }
    }

    /// The places of the finite numbers that are infinite in `narrowed`, their copy in another dtype.
    pub(crate) fn overflows(self, narrowed: Self) -> impl Iterator<Item = usize> + 'a {
        let is_infinite = |array: Self, at: usize| array.number(at).to_f64().is_infinite();
        (0..self.len()).filter(move |&at| is_infinite(narrowed, at) && !is_infinite(self, at))
    }

    /// Every element.
    pub fn numbers(self) -> impl Iterator<Item = Number> + 'a {
        (0..self.len()).map(move |index| self.number(index))
    }
}

/// Bytes that an array would take, or an error past the limit.
pub(crate) fn byte_size(dtype: DType, shape: &[usize]) -> Result<usize> {
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent));
    bytes.filter(|&bytes| bytes <= MAX_BATCH_BYTES).ok_or_else(|| {
        error!(
            InvalidArgument,
            "{dtype} of shape {shape:?} is over the limit of {} GiB",
            MAX_BATCH_BYTES >> 30
        )
    })
}

impl Array {
    /// An array of zeros.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Self {
        let len = shape.iter().product();
        let words = SmallVec::from_elem(0, usize::div_ceil(len * dtype.size(), 8));
        Self { dtype, shape: shape.into(), len, words }
    }

    /// An array of zeros, or an error past the size limit.
    pub fn try_zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        byte_size(dtype, shape).map(|_| Self::zeros(dtype, shape))
    }

    /// An array with one value everywhere.
    pub fn full<T: Element>(shape: &[usize], value: T) -> Self {
        let mut array = Self::zeros(T::DTYPE, shape);
        bytemuck::checked::cast_slice_mut(array.bytes_mut()).fill(value);
        array
    }

    /// Copies elements into an array of the given shape.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Result<Self> {
        Self::from_ref(shape, ArrayRef::new(elements))
    }

    /// Copies borrowed elements into an array of the given shape.
    pub fn from_ref(shape: &[usize], elements: ArrayRef) -> Result<Self> {
        if byte_size(elements.dtype, shape)? != elements.bytes.len() {
            bail!(FailedConversion, "{} elements do not fill the shape {shape:?}", elements.len());
        }
        let mut array = Self::zeros(elements.dtype, shape);
        convert(elements.dtype, elements.bytes, elements.dtype, array.bytes_mut(), &mut |_| ());
        Ok(array)
    }

    /// Builds an array from numbers, each of which must fit the dtype.
    pub fn from_numbers(dtype: DType, shape: &[usize], numbers: &[Number]) -> Result<Self> {
        with_element!(dtype, T => {
            let fit = |&number| T::from_number(number).ok_or_else(|| error!(FailedConversion, "{number} is not a {dtype}"));
            Self::new(shape, &numbers.iter().map(fit).collect::<Result<Vec<T>>>()?)
        })
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The elements' bytes.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len * self.dtype.size()]
    }

    /// The elements' bytes, to write.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len * self.dtype.size()]
    }

    /// The elements, borrowed.
    #[inline]
    pub fn view(&self) -> ArrayRef<'_> {
        ArrayRef { dtype: self.dtype, bytes: self.bytes() }
    }

    /// The elements, if they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        typed(Some(self.dtype), self.bytes())
    }

    /// The elements, to write, if they are of type `T`.
    pub fn as_slice_mut<T: Element>(&mut self) -> Result<&mut [T]> {
        typed_mut(Some(self.dtype), self.bytes_mut())
    }

    /// A copy in another dtype. Floats round; anything else that would change a value is an error.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        let (mut copy, mut misfit) = (Self::zeros(dtype, &self.shape), None);
        convert(self.dtype, self.bytes(), dtype, copy.bytes_mut(), &mut |index| {
            misfit = misfit.or(Some(index))
        });
        match misfit {
            Some(index) => bail!(FailedConversion, "{} is not a {dtype}", self.view().number(index)),
            None => Ok(copy),
        }
    }

    /// `count` copies along a new first axis.
    pub fn repeat(&self, count: usize) -> Self {
        let mut repeated = Self::zeros(self.dtype, &[&[count], self.shape()].concat());
        if !self.is_empty() {
            repeated
                .bytes_mut()
                .chunks_mut(self.bytes().len())
                .for_each(|row| row.copy_from_slice(self.bytes()));
        }
        repeated
    }
}

#[cold]
fn wrong_dtype(held: Option<DType>, wanted: DType) -> crate::Error {
    match held {
        Some(held) => error!(WrongType, "expected {wanted} elements, got {held}"),
        None => error!(WrongType, "expected {wanted} elements, got values of no fixed size"),
    }
}

#[inline(always)]
pub(crate) fn typed<T: Element>(dtype: Option<DType>, bytes: &[u8]) -> Result<&[T]> {
    let elements = (dtype == Some(T::DTYPE)).then(|| bytemuck::checked::try_cast_slice(bytes).ok());
    elements.flatten().ok_or_else(|| wrong_dtype(dtype, T::DTYPE))
}

#[inline(always)]
pub(crate) fn typed_mut<T: Element>(dtype: Option<DType>, bytes: &mut [u8]) -> Result<&mut [T]> {
    if dtype != Some(T::DTYPE) {
        return Err(wrong_dtype(dtype, T::DTYPE));
    }
    if T::DTYPE == DType::Bool {
        // Fresh memory from NumPy holds any bytes.
        bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
    }
    bytemuck::checked::try_cast_slice_mut(bytes).map_err(|_| wrong_dtype(dtype, T::DTYPE))
}

impl<T: Element> From<&[T]> for Array {
    fn from(elements: &[T]) -> Self {
        let mut array = Self::zeros(T::DTYPE, &[elements.len()]);
        array.bytes_mut().copy_from_slice(bytemuck::cast_slice(elements));
        array
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Array {
    fn from(elements: [T; N]) -> Self {
        elements.as_slice().into()
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        let shown: Vec<_> = self.view().numbers().take(SHOWN).map(|number| number.to_string()).collect();
        let more = if self.len > SHOWN { ", ..." } else { "" };
        write!(f, "{}{:?} [{}{more}]", self.dtype, self.shape(), shown.join(", "))
    }
}

/// An array as serde sees it: numbers in text formats, bytes in binary ones.
#[derive(Serialize, Deserialize)]
struct Written<Data> {
    dtype: DType,
    shape: Vec<usize>,
    data: Data,
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (dtype, shape) = (self.dtype, self.shape.to_vec());
        if serializer.is_human_readable() {
            Written { dtype, shape, data: self.view().numbers().collect::<Vec<_>>() }.serialize(serializer)
        } else {
            Written { dtype, shape, data: serde_bytes::Bytes::new(self.bytes()) }.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let array = if deserializer.is_human_readable() {
            let Written { dtype, shape, data } = Written::<Vec<Number>>::deserialize(deserializer)?;
            Self::from_numbers(dtype, &shape, &data)
        } else {
            let Written { dtype, shape, data } = Written::<serde_bytes::ByteBuf>::deserialize(deserializer)?;
            Self::from_ref(&shape, ArrayRef { dtype, bytes: &data })
        };
        array.map_err(de::Error::custom)
    }
}
