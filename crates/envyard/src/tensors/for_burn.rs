//! To and from burn's `TensorData`, which every backend of burn reads and writes.

use burn_std::{BoolStore, DType as Theirs, DataError, TensorData};
use envyard_core::{Array, DType, Element, Error, ErrorKind, Result, f16, with_element};

use super::{ToArray, View};

fn refused(error: DataError) -> Error {
    Error::other(error).with_kind(ErrorKind::FailedConversion).context("burn")
}

pub(super) fn data(view: &View) -> Result<TensorData> {
    with_element!(view.elements.dtype, T => {
        Ok(TensorData::new(view.elements.as_slice::<T>()?.to_vec(), view.shape.clone()))
    })
}

impl ToArray for TensorData {
    fn to_array(&self) -> Result<Array> {
        fn of<T: Element + burn_std::Element>(data: &TensorData) -> Result<Array> {
            Array::new(data.shape().as_slice(), data.as_slice::<T>().map_err(refused)?)
        }
        let widened = |dtype| self.clone().try_cast(dtype).map_err(refused)?.to_array();
        match self.dtype() {
            Theirs::Bool(BoolStore::Native) => of::<bool>(self),
            Theirs::Bool(_) => widened(Theirs::U32)?.cast(DType::Bool),
            Theirs::I8 => of::<i8>(self),
            Theirs::I16 => of::<i16>(self),
            Theirs::I32 => of::<i32>(self),
            Theirs::I64 => of::<i64>(self),
            Theirs::U8 => of::<u8>(self),
            Theirs::U16 => of::<u16>(self),
            Theirs::U32 => of::<u32>(self),
            Theirs::U64 => of::<u64>(self),
            Theirs::F16 => of::<f16>(self),
            Theirs::F32 => of::<f32>(self),
            Theirs::F64 => of::<f64>(self),
            Theirs::BF16 | Theirs::Flex32 | Theirs::QFloat(_) => widened(Theirs::F32),
        }
    }
}
