//! NumPy arrays of any dtype, through the C API: making one must cost a few dozen nanoseconds.
#![allow(unsafe_code)]

use std::ptr;

use envyard::{ArrayRef, DType, with_element};
use numpy::npyffi::{
    _PyArray_GET_ITEM_DATA, NPY_ARRAY_CARRAY, NpyTypes, PY_ARRAY_API, get_type_object, npy_intp,
};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// NumPy's object for a dtype.
#[inline]
pub fn descriptor(py: Python<'_>, dtype: DType) -> &Bound<'_, PyArrayDescr> {
    static ALL: PyOnceLock<[Py<PyArrayDescr>; 12]> = PyOnceLock::new();
    let make = || DType::ALL.map(|dtype| with_element!(dtype, T => numpy::dtype::<T>(py).unbind()));
    ALL.get_or_init(py, make)[dtype as usize].bind(py)
}

/// The dtype of an array, if it is one of ours in the machine's byte order.
#[inline]
pub fn dtype_of(array: &Bound<'_, PyUntypedArray>) -> Option<DType> {
    let (py, theirs) = (array.py(), array.dtype());
    let usual = [DType::Int64, DType::Float32].into_iter().find(|&dtype| descriptor(py, dtype).is(&theirs));
    usual.or_else(|| DType::ALL.into_iter().find(|&dtype| descriptor(py, dtype).is_equiv_to(&theirs)))
}

/// The address of an array's first element.
#[inline]
pub fn start(array: &Bound<'_, PyUntypedArray>) -> *mut u8 {
    // SAFETY: the object is a live array.
    unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast() }
}

/// Lends the elements of an array in row-major order, if they lie so. `read` must run no Python code.
#[inline]
pub fn with_elements<T>(array: &Bound<'_, PyUntypedArray>, read: impl FnOnce(ArrayRef) -> T) -> Option<T> {
    let dtype = dtype_of(array).filter(|_| array.is_c_contiguous())?;
    // SAFETY: the array is contiguous, and the GIL keeps it from being resized meanwhile.
    let bytes = unsafe { std::slice::from_raw_parts(start(array), array.len() * dtype.size()) };
    Some(read(ArrayRef { dtype, bytes }))
}

/// A new array over `data` or, if that is null, with uninitialised memory of its own.
#[inline]
fn new_array<'py>(
    py: Python<'py>,
    dtype: DType,
    shape: &[usize],
    data: *mut u8,
) -> PyResult<Bound<'py, PyUntypedArray>> {
    let (descriptor, extents) =
        (descriptor(py, dtype).clone().into_dtype_ptr(), shape.as_ptr() as *mut npy_intp);
    // SAFETY: the call takes over the descriptor's reference and only reads the shape, whose type has the
    // layout of `npy_intp`. It returns a new array, or null with an exception set.
    unsafe {
        let (class, none) = (get_type_object(py, NpyTypes::PyArray_Type), ptr::null_mut());
        let axes = shape.len() as _;
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            class,
            descriptor,
            axes,
            extents,
            none,
            data.cast(),
            if data.is_null() { 0 } else { NPY_ARRAY_CARRAY },
            none.cast(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}

/// A new array of zeros, which owns its memory.
#[inline]
pub fn zeros<'py>(py: Python<'py>, dtype: DType, shape: &[usize]) -> PyResult<Bound<'py, PyUntypedArray>> {
    let array = new_array(py, dtype, shape, ptr::null_mut())?;
    // SAFETY: the array is new and has just that many bytes.
    unsafe { start(&array).write_bytes(0, shape.iter().product::<usize>() * dtype.size()) };
    Ok(array)
}

/// A new array of zeros, of which `write` may change the bytes.
#[inline]
pub fn written<'py>(
    py: Python<'py>,
    dtype: DType,
    shape: &[usize],
    write: impl FnOnce(&mut [u8]),
) -> PyResult<Bound<'py, PyAny>> {
    let array = zeros(py, dtype, shape)?;
    // SAFETY: the array is new and has just that many bytes, all initialised.
    write(unsafe { std::slice::from_raw_parts_mut(start(&array), array.len() * dtype.size()) });
    Ok(array.into_any())
}

/// An array over a contiguous block of bytes, which must be just enough.
pub fn view_of<'py>(
    block: Bound<'py, PyUntypedArray>,
    dtype: DType,
    shape: &[usize],
) -> PyResult<Bound<'py, PyUntypedArray>> {
    assert_eq!(shape.iter().product::<usize>() * dtype.size(), block.len());
    let (py, array) = (block.py(), new_array(block.py(), dtype, shape, start(&block))?);
    // SAFETY: the array is new and has no base. The call takes over the block's reference, which keeps it alive.
    match unsafe { PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), block.into_ptr()) } {
        0 => Ok(array),
        _ => Err(PyErr::fetch(py)),
    }
}

/// Whether this is the only reference to an array. Every view of it holds one.
pub fn is_unshared(array: &Bound<'_, PyUntypedArray>) -> bool {
    // SAFETY: the object is live.
    unsafe { pyo3::ffi::Py_REFCNT(array.as_ptr()) == 1 }
}

/// A new array with a copy of `elements`, which must fill the shape.
#[inline]
pub fn copied<'py>(py: Python<'py>, shape: &[usize], elements: ArrayRef) -> PyResult<Bound<'py, PyAny>> {
    assert_eq!(shape.iter().product::<usize>() * elements.dtype.size(), elements.bytes.len());
    let array = new_array(py, elements.dtype, shape, ptr::null_mut())?;
    // SAFETY: the array is new and has just that many bytes.
    unsafe { start(&array).copy_from_nonoverlapping(elements.bytes.as_ptr(), elements.bytes.len()) };
    Ok(array.into_any())
}

/// A new array of Python objects.
pub fn of_objects<'py>(
    py: Python<'py>,
    items: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
) -> PyResult<Bound<'py, PyAny>> {
    let items = items.map(|item| item.map(Bound::unbind)).collect::<PyResult<Vec<_>>>()?;
    // The copy owns its objects in the way that NumPy expects, so the caller may edit it.
    numpy::PyArray1::from_vec(py, items).call_method0(pyo3::intern!(py, "copy"))
}
