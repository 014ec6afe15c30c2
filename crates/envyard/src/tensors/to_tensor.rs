//! From our batches and values to the tensor libraries.

use envyard_core::{Array, Columns, Element, Result, Value, bail};

use super::view::{View, only_leaf};

/// Numbers of ours that a tensor library can take: a batch with one leaf, a [`View`] of one leaf among
/// many, rewards and flags, or one env's observation.
///
/// ```
/// use envyard::tensors::ToTensor;
///
/// let step = envyard::make_vec("mock/Constant-v0", 8)?.reset(0)?;
/// assert_eq!(step.observations.as_view()?.shape(), [8]);
/// # Ok::<(), envyard::Error>(())
/// ```
pub trait ToTensor {
    /// The numbers and their shape, with no copy.
    fn as_view(&self) -> Result<View<'_>>;

    /// An `ndarray` view of any number of axes, with no copy. `T` must be the elements' type.
    #[cfg(feature = "ndarray")]
    fn as_ndarray<T: Element, D: ndarray::Dimension>(&self) -> Result<ndarray::ArrayView<'_, T, D>> {
        self.as_view()?.try_into()
    }

    /// A copy for burn's `Tensor::from_data`, in its own dtype.
    #[cfg(feature = "burn")]
    fn to_burn(&self) -> Result<burn_std::TensorData> {
        super::for_burn::data(&self.as_view()?)
    }

    /// A copy for candle. Dtypes that it lacks are widened: `bool` to `u8`, `i8` to `i16`, `u16` to `u32`,
    /// and `u64` to `i64` if the values fit.
    #[cfg(feature = "candle")]
    fn to_candle(&self, device: &candle_core::Device) -> Result<candle_core::Tensor> {
        super::for_candle::tensor(&self.as_view()?, device)
    }

    /// A copy for tch. Dtypes that it lacks are widened: `u16` to `i32`, and `u32` and `u64` to `i64` if the
    /// values fit.
    #[cfg(feature = "tch")]
    fn to_tch(&self, device: tch::Device) -> Result<tch::Tensor> {
        super::for_tch::tensor(&self.as_view()?, device)
    }
}

impl ToTensor for View<'_> {
    fn as_view(&self) -> Result<View<'_>> {
        Ok(self.clone())
    }
}

impl ToTensor for Columns {
    fn as_view(&self) -> Result<View<'_>> {
        View::of_column(self, only_leaf(self)?)
    }
}

impl ToTensor for Array {
    fn as_view(&self) -> Result<View<'_>> {
        Ok(View::of_array(self))
    }
}

impl<T: Element> ToTensor for [T] {
    fn as_view(&self) -> Result<View<'_>> {
        View::new(&[self.len()], self)
    }
}

impl ToTensor for Value {
    fn as_view(&self) -> Result<View<'_>> {
        match self {
            Self::Bool(value) => View::new(&[], std::slice::from_ref(value)),
            Self::Int(value) => View::new(&[], std::slice::from_ref(value)),
            Self::Float(value) => View::new(&[], std::slice::from_ref(value)),
            Self::Scalar(array) | Self::Array(array) => array.as_view(),
            _ => bail!(WrongType, "expected a number or an array, got {self}"),
        }
    }
}
