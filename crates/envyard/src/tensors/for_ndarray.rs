//! `ndarray` views of our memory, and ours of its.

use envyard_core::{Array, Columns, Element, Error, Result, error};
use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Data, Dimension};

use super::view::only_leaf;
use super::{ToArray, View};

fn wrong_axes<D: Dimension>(shape: &[usize]) -> Error {
    error!(WrongType, "expected {} axes, got the shape {shape:?}", D::NDIM.unwrap_or(shape.len()))
}

impl<'a, T: Element, D: Dimension> TryFrom<View<'a>> for ArrayView<'a, T, D> {
    type Error = Error;

    fn try_from(View { elements, shape }: View<'a>) -> Result<Self> {
        let view = ArrayView::from_shape(&shape[..], elements.as_slice()?);
        view.and_then(ArrayView::into_dimensionality).map_err(|_| wrong_axes::<D>(&shape))
    }
}

/// Borrows an array that is in row-major order. [`ToArray`] takes any other.
impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> TryFrom<&'a ArrayBase<S, D>> for View<'a> {
    type Error = Error;

    fn try_from(array: &'a ArrayBase<S, D>) -> Result<Self> {
        let strided =
            || error!(FailedConversion, "the array is not in row-major order; `to_array` copies it");
        Self::new(array.shape(), array.as_slice().ok_or_else(strided)?)
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> ToArray for ArrayBase<S, D> {
    fn to_array(&self) -> Result<Array> {
        Array::new(self.shape(), self.as_standard_layout().as_slice().expect("the layout is standard"))
    }
}

/// Writing into a batch, such as one of actions, through `ndarray` and with no copy.
pub trait AsNdarrayMut {
    /// The only leaf.
    fn as_ndarray_mut<T: Element, D: Dimension>(&mut self) -> Result<ArrayViewMut<'_, T, D>>;

    /// The leaf at a path such as `"arm.torque"`.
    fn leaf_as_ndarray_mut<T: Element, D: Dimension>(&mut self, path: &str)
    -> Result<ArrayViewMut<'_, T, D>>;
}

impl AsNdarrayMut for Columns {
    fn as_ndarray_mut<T: Element, D: Dimension>(&mut self) -> Result<ArrayViewMut<'_, T, D>> {
        column_mut(only_leaf(self)?, self)
    }

    fn leaf_as_ndarray_mut<T: Element, D: Dimension>(
        &mut self,
        path: &str,
    ) -> Result<ArrayViewMut<'_, T, D>> {
        column_mut(self.layout().find(path)?, self)
    }
}

fn column_mut<T: Element, D: Dimension>(
    index: usize,
    columns: &mut Columns,
) -> Result<ArrayViewMut<'_, T, D>> {
    let shape = View::of_column(columns, index)?.shape;
    let view = ArrayViewMut::from_shape(&shape[..], columns.rows_mut().into_mut(index)?);
    view.and_then(ArrayViewMut::into_dimensionality).map_err(|_| wrong_axes::<D>(&shape))
}
