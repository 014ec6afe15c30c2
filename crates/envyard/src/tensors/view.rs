//! Borrowed numbers with a shape: the one form through which every tensor library is reached.

use envyard_core::{ActionSink, Actions, Array, ArrayRef, Columns, Element, Result, Value, bail};

/// Borrowed elements in row-major order, with their shape. It can be given to `step`.
#[derive(Clone)]
pub struct View<'a> {
    pub(super) elements: ArrayRef<'a>,
    pub(super) shape: Vec<usize>,
}

impl<'a> View<'a> {
    /// A slice with a shape, such as `[envs, agents]` for rewards.
    pub fn new<T: Element>(shape: &[usize], elements: &'a [T]) -> Result<Self> {
        if shape.iter().try_fold(1, |len: usize, &extent| len.checked_mul(extent)) != Some(elements.len()) {
            bail!(FailedConversion, "{} elements do not fill the shape {shape:?}", elements.len());
        }
        Ok(Self { elements: ArrayRef::new(elements), shape: shape.to_vec() })
    }

    /// The column at a path such as `"camera.left"` or `"0"`, with the env index first.
    pub fn of_leaf(columns: &'a Columns, path: &str) -> Result<Self> {
        Self::of_column(columns, columns.layout().find(path)?)
    }

    pub(super) fn of_column(columns: &'a Columns, index: usize) -> Result<Self> {
        let leaf = &columns.layout().leaves()[index];
        let Some(dtype) = leaf.dtype else {
            bail!(WrongType, "the values of {} have no fixed size, so they make no tensor", leaf.space)
        };
        let elements = ArrayRef { dtype, bytes: columns.rows().bytes(index) };
        Ok(Self { elements, shape: [&[columns.len()], &leaf.shape[..]].concat() })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements and their dtype.
    pub fn elements(&self) -> ArrayRef<'a> {
        self.elements
    }
}

impl std::fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "View({}{:?})", self.elements.dtype, self.shape)
    }
}

impl Actions for View<'_> {
    fn write(&self, sink: &mut ActionSink) -> Result<()> {
        sink.array(&self.shape, self.elements)
    }
}

/// Numbers of ours that a tensor library can take: a batch with one leaf, a [`View`] of one leaf among
/// many, rewards and flags, or one env's observation.
pub trait ToTensor {
    /// The numbers and their shape, with no copy.
    fn as_view(&self) -> Result<View<'_>>;

    /// An `ndarray` view of any number of axes, with no copy. `T` must be the elements' type.
    #[cfg(feature = "ndarray")]
    fn as_ndarray<T: Element, D: ndarray::Dimension>(&self) -> Result<ndarray::ArrayView<'_, T, D>> {
        self.as_view()?.try_into()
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

/// A tensor of another library, on any device and with any strides.
pub trait ToArray {
    /// A copy of the same shape, which can be given to `step`. Floats that NumPy lacks become `f32`.
    fn to_array(&self) -> Result<Array>;
}

/// The place of a batch's only leaf.
pub(super) fn only_leaf(columns: &Columns) -> Result<usize> {
    match columns.layout().leaves() {
        [_] => Ok(0),
        leaves => {
            let paths: Vec<_> = leaves.iter().map(|leaf| &leaf.path).collect();
            bail!(WrongType, "the space has the leaves {paths:?}; ask for one by its path")
        }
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
        Ok(View { elements: self.view(), shape: self.shape().to_vec() })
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
