//! To and from candle's tensors.

use candle_core::{DType as Theirs, Device, Tensor, WithDType};
use envyard_core::{Array, DType, Element, Error, ErrorKind, Result, f16};

use super::{ToArray, View};

fn refused(error: candle_core::Error) -> Error {
    Error::other(error).with_kind(ErrorKind::FailedConversion).context("candle")
}

pub(super) fn tensor(view: &View, device: &Device) -> Result<Tensor> {
    fn of<T: Element + WithDType>(view: &View, device: &Device) -> Result<Tensor> {
        if view.elements.dtype != <T as Element>::DTYPE {
            let widened = Array::from_ref(&view.shape, view.elements)?.cast(<T as Element>::DTYPE)?;
            return of::<T>(&View::of_array(&widened), device);
        }
        Tensor::from_slice(view.elements.as_slice::<T>()?, &view.shape[..], device).map_err(refused)
    }
    match view.elements.dtype {
        DType::Bool | DType::UInt8 => of::<u8>(view, device),
        DType::Int8 | DType::Int16 => of::<i16>(view, device),
        DType::UInt16 | DType::UInt32 => of::<u32>(view, device),
        DType::Int32 => of::<i32>(view, device),
        DType::Int64 | DType::UInt64 => of::<i64>(view, device),
        DType::Float16 => of::<f16>(view, device),
        DType::Float32 => of::<f32>(view, device),
        DType::Float64 => of::<f64>(view, device),
    }
}

impl ToArray for Tensor {
    fn to_array(&self) -> Result<Array> {
        fn of<T: Element + WithDType>(tensor: &Tensor) -> Result<Array> {
            let elements = tensor.flatten_all().and_then(|flat| flat.to_vec1::<T>()).map_err(refused)?;
            Array::new(tensor.dims(), &elements)
        }
        match self.dtype() {
            Theirs::U8 => of::<u8>(self),
            Theirs::U32 => of::<u32>(self),
            Theirs::I16 => of::<i16>(self),
            Theirs::I32 => of::<i32>(self),
            Theirs::I64 => of::<i64>(self),
            Theirs::F16 => of::<f16>(self),
            Theirs::F64 => of::<f64>(self),
            _ => of::<f32>(&self.to_dtype(Theirs::F32).map_err(refused)?),
        }
    }
}
