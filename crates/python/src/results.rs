//! NumPy arrays that envs write their results straight into.
#![allow(unsafe_code)]

use std::collections::VecDeque;

use envyard::{DType, Flags, Layout, Leaf, RawColumn, RowsMut, Space, Spec, Targets, Value};
use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_CARRAY};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

use crate::arrays;
use crate::texts::TextColumn;
use crate::values::to_python;

type Array<'py> = Bound<'py, PyUntypedArray>;

/// Initialised memory for results. Small arrays are zeroed each time. A large one is a view of a block that was
/// zeroed once, and that is used again when nothing but this refers to it any more.
pub struct ResultMemory {
    blocks: VecDeque<Py<PyUntypedArray>>,
    /// Enough for the results of three steps.
    most_blocks: usize,
    /// By leaf.
    texts: Vec<TextColumn>,
}

impl ResultMemory {
    const LARGE_BYTES: usize = 1 << 14;

    pub fn new(layout: &Layout) -> Self {
        let texts = layout.leaves().iter().map(|_| TextColumn::default()).collect();
        Self { blocks: VecDeque::new(), most_blocks: 3 * (layout.leaves().len() + 3), texts }
    }

    #[inline(always)]
    fn array<'py>(&mut self, py: Python<'py>, dtype: DType, shape: &[usize]) -> PyResult<Array<'py>> {
        let size = shape.iter().product::<usize>() * dtype.size();
        if size < Self::LARGE_BYTES {
            arrays::zeros(py, dtype, shape)
        } else {
            arrays::view_of(self.block(py, size)?, dtype, shape)
        }
    }

    #[inline(never)]
    fn block<'py>(&mut self, py: Python<'py>, size: usize) -> PyResult<Array<'py>> {
        let is_free =
            |block: &Py<PyUntypedArray>| arrays::is_unshared(block.bind(py)) && block.bind(py).len() == size;
        let block = match self.blocks.iter().rposition(is_free).and_then(|at| self.blocks.remove(at)) {
            Some(block) => block.into_bound(py),
            None => py.import("numpy")?.call_method1("zeros", (size, "u1"))?.cast_into()?,
        };
        self.blocks.push_back(block.clone().unbind());
        if self.blocks.len() > self.most_blocks {
            self.blocks.pop_front();
        }
        Ok(block)
    }
}

enum Column<'py> {
    Array(Array<'py>),
    Values(Vec<Value>),
}

/// A batch of observations on its way to Python.
pub struct Observations<'py> {
    columns: SmallVec<[Column<'py>; 3]>,
    raw: SmallVec<[RawColumn; 3]>,
    len: usize,
}

fn batch_shape(len: usize, row: &[usize]) -> SmallVec<[usize; 6]> {
    let mut shape = SmallVec::from_buf_and_len([len; 6], 1);
    shape.extend(row.iter().copied());
    shape
}

/// Checks that Rust may write a caller's array as it lies.
fn writable<'py>(object: &Bound<'py, PyAny>, dtype: DType, shape: &[usize]) -> PyResult<Array<'py>> {
    let fits = |array: &&Array| {
        // SAFETY: the object is a live array.
        let flags = unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags };
        let wanted = NPY_ARRAY_CARRAY;
        flags & wanted == wanted && array.shape() == shape && arrays::dtype_of(array) == Some(dtype)
    };
    let unfit = || {
        PyValueError::new_err(format!(
            "expected a writable, contiguous {dtype} array of shape {shape:?} to write to"
        ))
    };
    object.cast::<PyUntypedArray>().ok().filter(fits).cloned().ok_or_else(unfit)
}

impl<'py> Observations<'py> {
    #[inline(always)]
    fn with(
        layout: &Layout,
        len: usize,
        mut column: impl FnMut(usize, &Leaf) -> PyResult<Column<'py>>,
    ) -> PyResult<Self> {
        let mut made = Self { columns: SmallVec::new(), raw: SmallVec::new(), len };
        for (index, leaf) in layout.leaves().iter().enumerate() {
            let mut column = column(index, leaf)?;
            let start = match &mut column {
                Column::Array(array) => arrays::start(array),
                Column::Values(values) => values.as_mut_ptr().cast(),
            };
            made.raw.push(RawColumn::new(leaf, start));
            made.columns.push(column);
        }
        Ok(made)
    }

    /// New arrays for `len` envs.
    #[inline(always)]
    pub fn fresh(py: Python<'py>, memory: &mut ResultMemory, layout: &Layout, len: usize) -> PyResult<Self> {
        Self::with(layout, len, |index, leaf| match leaf.dtype {
            Some(dtype) => memory.array(py, dtype, &batch_shape(len, &leaf.shape)).map(Column::Array),
            None => Ok(Column::Values(memory.texts[index].take_rows(len))),
        })
    }

    /// The caller's own arrays, nested as the space is.
    pub fn lent(given: &Bound<'py, PyAny>, layout: &Layout, len: usize) -> PyResult<Self> {
        fn leaves<'py>(
            space: &Space,
            given: Bound<'py, PyAny>,
            found: &mut Vec<Bound<'py, PyAny>>,
        ) -> PyResult<()> {
            match space {
                Space::Tuple(parts) => parts
                    .iter()
                    .enumerate()
                    .try_for_each(|(at, part)| leaves(part, given.get_item(at)?, found)),
                Space::Dict(entries) => entries.iter().try_for_each(|(key, part)| {
                    leaves(part, given.get_item(to_python(given.py(), key)?)?, found)
                }),
                _ => {
                    found.push(given);
                    Ok(())
                }
            }
        }
        let mut found = Vec::new();
        leaves(layout.space(), given.clone(), &mut found)?;
        Self::with(layout, len, |index, leaf| match leaf.dtype {
            Some(dtype) => writable(&found[index], dtype, &batch_shape(len, &leaf.shape)).map(Column::Array),
            None => Err(PyValueError::new_err(format!("values of {} fit in no array", leaf.space))),
        })
    }

    /// Where to write them.
    #[inline(always)]
    pub fn rows(&mut self) -> RowsMut<'_> {
        // SAFETY: `raw` points to the `len` rows of each column, which are aligned and which `self` keeps
        // alive. New arrays are known to nobody else, and lent ones have passed `Results::expect_apart`.
        unsafe { RowsMut::from_raw(&self.raw, self.len) }
    }

    /// The arrays, nested as the space is.
    #[inline(always)]
    pub fn into_python(
        mut self,
        py: Python<'py>,
        memory: &mut ResultMemory,
        space: &Space,
    ) -> PyResult<Bound<'py, PyAny>> {
        fn nest<'py>(
            py: Python<'py>,
            space: &Space,
            columns: &mut impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
        ) -> PyResult<Bound<'py, PyAny>> {
            let tuple = |items: PyResult<SmallVec<[_; 4]>>| Ok(PyTuple::new(py, items?)?.into_any());
            match space {
                Space::Tuple(parts) => tuple(parts.iter().map(|part| nest(py, part, columns)).collect()),
                Space::Dict(entries) => {
                    let dict = PyDict::new(py);
                    for (key, part) in entries {
                        dict.set_item(to_python(py, key)?, nest(py, part, columns)?)?;
                    }
                    Ok(dict.into_any())
                }
                _ => columns.next().expect("there is a column for each leaf"),
            }
        }
        let mut columns =
            self.columns.iter_mut().zip(&mut memory.texts).map(|(column, texts)| match column {
                Column::Array(array) => Ok(array.clone().into_any()),
                Column::Values(rows) => texts.give_rows(py, std::mem::take(rows)).map(Bound::into_any),
            });
        nest(py, space, &mut columns)
    }
}

/// Spares the infos of many envs a page fault for each page on every step.
///
/// glibc hands freed memory back to the system until it has once freed a larger block, of up to 32 MiB.
pub fn keep_memory_for(num_envs: usize) {
    drop(std::hint::black_box(Vec::<u8>::with_capacity((128 * num_envs).min(31 << 20))));
}

/// The arrays of a step.
pub struct Results<'py> {
    pub observations: Observations<'py>,
    /// Rewards, terminated and truncated.
    pub scalars: [Array<'py>; 3],
    slots: usize,
}

const SCALAR_DTYPES: [DType; 3] = [DType::Float64, DType::Bool, DType::Bool];

/// With many agents, rewards and flags have an axis for them.
fn axes(spec: &Spec) -> usize {
    1 + usize::from(!spec.agents.is_empty())
}

impl<'py> Results<'py> {
    /// New arrays for `len` envs.
    #[inline(always)]
    pub fn fresh(py: Python<'py>, memory: &mut ResultMemory, spec: &Spec, len: usize) -> PyResult<Self> {
        let (shape, [a, b, c]) = (&[len, spec.slots()][..axes(spec)], SCALAR_DTYPES);
        let scalars = [memory.array(py, a, shape)?, memory.array(py, b, shape)?, memory.array(py, c, shape)?];
        let observations = Observations::fresh(py, memory, &spec.observation, len)?;
        Ok(Self { observations, scalars, slots: len * spec.slots() })
    }

    /// The caller's own arrays.
    pub fn lent(
        observations: &Bound<'py, PyAny>,
        scalars: [&Bound<'py, PyAny>; 3],
        spec: &Spec,
        len: usize,
    ) -> PyResult<Self> {
        let [a, b, c] =
            [0, 1, 2].map(|at| writable(scalars[at], SCALAR_DTYPES[at], &[len, spec.slots()][..axes(spec)]));
        let observations = Observations::lent(observations, &spec.observation, len)?;
        let results = Self { observations, scalars: [a?, b?, c?], slots: len * spec.slots() };
        results.expect_apart().map(|()| results)
    }

    fn expect_apart(&self) -> PyResult<()> {
        let leaves = self.observations.columns.iter().filter_map(|column| match column {
            Column::Array(array) => Some(array),
            Column::Values(_) => None,
        });
        let span =
            |array: &Array| arrays::with_elements(array, |all| (all.bytes.as_ptr().addr(), all.bytes.len()));
        let mut spans: SmallVec<[_; 6]> = leaves.chain(&self.scalars).filter_map(span).collect();
        spans.sort_unstable();
        if spans.windows(2).any(|pair| pair[0].0 + pair[0].1 > pair[1].0) {
            return Err(PyValueError::new_err("the arrays to write to overlap"));
        }
        Ok(())
    }

    /// Where to write them.
    #[inline(always)]
    pub fn targets(&mut self) -> Targets<'_> {
        let [rewards, terminated, truncated] = self.scalars.each_ref().map(arrays::start);
        // SAFETY: the three arrays are alive, aligned and apart, with `slots` initialised elements each.
        unsafe {
            Targets {
                observations: self.observations.rows(),
                rewards: std::slice::from_raw_parts_mut(rewards.cast(), self.slots),
                terminated: Flags::Bytes(std::slice::from_raw_parts_mut(terminated, self.slots)),
                truncated: Flags::Bytes(std::slice::from_raw_parts_mut(truncated, self.slots)),
            }
        }
    }
}
