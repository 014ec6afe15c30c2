//! Borrowed numbers with a shape: the one form through which every tensor library is reached.

use envyard_core::{ActionSink, Actions, Array, ArrayRef, Columns, Element, Result, bail};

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

    pub(super) fn of_array(array: &'a Array) -> Self {
        Self { elements: array.view(), shape: array.shape().to_vec() }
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
