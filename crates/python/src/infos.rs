//! Infos as Gymnasium's vector envs shape them: an array and a mask for each key.

use std::cell::RefCell;

use envyard::{ArrayRef, Batched, Infos, Value};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays;
use crate::values::to_python;

/// A key, its Python object, and that of its mask.
type Key = (Value, Py<PyAny>, Py<PyAny>);

/// Keys and their masks' keys as Python strings, since making and hashing them anew would cost much of a step.
#[derive(Default)]
pub struct Keys(RefCell<Vec<Key>>);

impl Keys {
    const KEPT: usize = 64;

    /// A key, and the key of its mask.
    pub fn get<'py>(&self, py: Python<'py>, key: &Value) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        if let Some((_, name, mask)) = self.0.borrow().iter().find(|(held, ..)| held == key) {
            return Ok((name.bind(py).clone(), mask.bind(py).clone()));
        }
        let name = to_python(py, key)?;
        let mask = to_python(py, &format!("_{name}").into())?;
        if self.0.borrow().len() < Self::KEPT {
            self.0.borrow_mut().push((key.clone(), name.clone().unbind(), mask.clone().unbind()));
        }
        Ok((name, mask))
    }

    /// The infos of all envs as one dict.
    #[inline]
    pub fn batched<'py>(&self, py: Python<'py>, infos: &Infos) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        if infos.is_empty() {
            return Ok(dict);
        }
        for (key, mask, values) in infos.batched() {
            let values = match values {
                Batched::Numbers(array) => arrays::copied(py, array.shape(), array.view())?,
                Batched::Values(values) => {
                    arrays::of_objects(py, values.iter().map(|value| to_python(py, value)))?
                }
                Batched::Nested(nested) => self.batched(py, &nested)?.into_any(),
            };
            self.put(&dict, key, values, &mask)?;
        }
        Ok(dict)
    }

    /// Sets a key and its mask. An env's own key that looks like that mask keeps its values.
    pub fn put(
        &self,
        dict: &Bound<'_, PyDict>,
        key: &Value,
        values: Bound<'_, PyAny>,
        mask: &[bool],
    ) -> PyResult<()> {
        let (name, mask_name) = self.get(dict.py(), key)?;
        dict.set_item(name, values)?;
        if !dict.contains(&mask_name)? {
            dict.set_item(mask_name, arrays::copied(dict.py(), &[mask.len()], ArrayRef::new(mask))?)?;
        }
        Ok(())
    }

    /// Adds what same-step autoreset reports of the envs that are `over`.
    pub fn put_finals(
        &self,
        dict: &Bound<'_, PyDict>,
        observations: Bound<'_, PyAny>,
        infos: &Infos,
        over: &[bool],
    ) -> PyResult<()> {
        self.put(dict, &"final_obs".into(), observations, over)?;
        self.put(dict, &"final_info".into(), self.batched(dict.py(), infos)?.into_any(), over)
    }

    /// One env's info.
    pub fn one<'py>(&self, py: Python<'py>, infos: &Infos, env: usize) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        for (key, value) in infos.entries(env) {
            dict.set_item(self.get(py, key)?.0, to_python(py, &value)?)?;
        }
        Ok(dict)
    }
}
