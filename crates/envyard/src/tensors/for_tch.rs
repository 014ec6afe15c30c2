//! To and from tch's tensors.

use envyard_core::{Array, DType, Error, ErrorKind, Result, bail};
use tch::{Device, Kind, TchError, Tensor};

use super::{ToArray, View};

/// The dtypes that both sides have.
const KINDS: [(DType, Kind); 9] = [
    (DType::Bool, Kind::Bool),
    (DType::UInt8, Kind::Uint8),
    (DType::Int8, Kind::Int8),
    (DType::Int16, Kind::Int16),
    (DType::Int32, Kind::Int),
    (DType::Int64, Kind::Int64),
    (DType::Float16, Kind::Half),
    (DType::Float32, Kind::Float),
    (DType::Float64, Kind::Double),
];

fn refused(error: TchError) -> Error {
    Error::other(error).with_kind(ErrorKind::FailedConversion).context("tch")
}

pub(super) fn tensor(view: &View, device: Device) -> Result<Tensor> {
    let dtype = view.elements.dtype;
    let Some(&(_, kind)) = KINDS.iter().find(|(ours, _)| *ours == dtype) else {
        let wider = if dtype == DType::UInt16 { DType::Int32 } else { DType::Int64 };
        let widened = Array::from_ref(&view.shape, view.elements)?.cast(wider)?;
        return tensor(&View::of_array(&widened), device);
    };
    let shape: Vec<i64> = view.shape.iter().map(|&extent| extent as i64).collect();
    Tensor::f_from_data_size(view.elements.bytes, &shape, kind)
        .and_then(|tensor| tensor.f_to_device(device))
        .map_err(refused)
}

impl ToArray for Tensor {
    fn to_array(&self) -> Result<Array> {
        let kind = self.f_kind().map_err(refused)?;
        let Some(&(dtype, _)) = KINDS.iter().find(|(_, theirs)| *theirs == kind) else {
            if !self.f_is_floating_point().map_err(refused)? {
                bail!(FailedConversion, "a tensor of kind {kind:?} holds no plain numbers");
            }
            return self.f_to_kind(Kind::Float).map_err(refused)?.to_array();
        };
        let shape: Vec<usize> = self.size().into_iter().map(|extent| extent as usize).collect();
        let mut array = Array::try_zeros(dtype, &shape)?;
        self.f_copy_data_u8(array.bytes_mut(), self.numel()).map_err(refused)?;
        Ok(array)
    }
}
