//! Infos as Gymnasium's vector envs shape them: an array and a mask for each key.

use std::cell::RefCell;

use envyard::{ArrayRef, Batched, Infos, StepView, Value, VecEnv};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays;
use crate::flat_infos::FlatInfos;
use crate::values::to_python;

/// A key, its Python object, and that of its mask.
type Key = (Value, Py<PyAny>, Py<PyAny>);

/// Keys and their masks' keys as Python strings, since making and hashing them anew would cost much of a step.
#[derive(Default)]
pub struct Keys {
    kept: RefCell<Vec<Key>>,
    /// Set where batches have the shape of Gymnasium 0.29's.
    pub flat: Option<FlatInfos>,
}

impl Keys {
    const KEPT: usize = 64;

    /// A key, and the key of its mask.
    pub fn get<'py>(&self, py: Python<'py>, key: &Value) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        if let Some((_, name, mask)) = self.kept.borrow().iter().find(|(held, ..)| held == key) {
            return Ok((name.bind(py).clone(), mask.bind(py).clone()));
        }
        let name = to_python(py, key)?;
        let mask = to_python(py, &format!("_{name}").into())?;
        if self.kept.borrow().len() < Self::KEPT {
            self.kept.borrow_mut().push((key.clone(), name.clone().unbind(), mask.clone().unbind()));
        }
        Ok((name, mask))
    }

    /// The infos of all envs as one dict.
    #[inline]
    fn batched<'py>(&self, py: Python<'py>, infos: &Infos) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        if infos.is_empty() {
            return Ok(dict);
        }
        for (key, mask, values) in infos.batched() {
            self.put(&dict, key, self.column(py, values)?, &mask)?;
        }
        Ok(dict)
    }

    /// The values of one key.
    #[inline]
    pub fn column<'py>(&self, py: Python<'py>, values: Batched) -> PyResult<Bound<'py, PyAny>> {
        match values {
            Batched::Numbers(array) => arrays::copied(py, array.shape(), array.view()),
            Batched::Values(values) => {
                arrays::of_objects(py, values.iter().map(|value| to_python(py, value)))
            }
            Batched::Nested(nested) => Ok(self.batched(py, &nested)?.into_any()),
        }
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

    /// Sets a key of the runtime's, and perhaps its mask.
    pub fn add(
        &self,
        dict: &Bound<'_, PyDict>,
        key: &str,
        values: Bound<'_, PyAny>,
        mask: Option<&[bool]>,
    ) -> PyResult<()> {
        let key = key.into();
        let name = self.get(dict.py(), &key)?.0;
        keep_own(dict, &name)?;
        match mask {
            Some(mask) => self.put(dict, &key, values, mask),
            None => dict.set_item(name, values),
        }
    }

    /// The infos of a call, with the masks of many agents and what same-step autoreset adds.
    #[inline]
    pub fn of_step<'py>(&self, py: Python<'py>, step: StepView) -> PyResult<Bound<'py, PyDict>> {
        if let Some(flat) = self.flat {
            return flat.of_step(py, self, step);
        }
        let (infos, envs) = (self.batched(py, step.infos)?, step.over.len());
        if !step.live.is_empty() {
            let shape = [envs, step.live.len() / envs];
            for (key, mask, axes) in
                [("present", step.present, 2), ("live", step.live, 2), ("over", step.over, 1)]
            {
                self.add(&infos, key, arrays::copied(py, &shape[..axes], ArrayRef::new(mask))?, None)?;
            }
            if !step.agent.is_empty() {
                let movers = Vec::from_iter(step.agent.iter().map(|&mover| mover as i64));
                self.add(&infos, "agent", arrays::copied(py, &[envs], ArrayRef::new(&movers))?, None)?;
            }
        }
        if let Some(finals) = step.finals {
            let last =
                |env: usize| to_python(py, &step.over[env].then(|| finals.observations.value(env)).into());
            self.add(&infos, "final_obs", arrays::of_objects(py, (0..envs).map(last))?, Some(step.over))?;
            self.add(&infos, "final_info", self.batched(py, &finals.infos)?.into_any(), Some(step.over))?;
        }
        Ok(infos)
    }

    /// The same for a pool's latest step.
    #[inline]
    pub fn of_latest<'py>(&self, py: Python<'py>, envs: &mut VecEnv) -> PyResult<Bound<'py, PyDict>> {
        if envs.has_only_targets() { Ok(PyDict::new(py)) } else { self.of_step(py, envs.view()) }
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

/// Frees a key for the runtime. An env's own value, and its mask, go under `own_` and the key.
#[inline]
pub fn keep_own(dict: &Bound<'_, PyDict>, key: &Bound<'_, PyAny>) -> PyResult<()> {
    let Some(value) = dict.get_item(key)? else { return Ok(()) };
    let own = to_python(dict.py(), &format!("own_{key}").into())?;
    keep_own(dict, &own)?;
    if let Some(mask) = dict.get_item(format!("_{key}"))? {
        dict.del_item(format!("_{key}"))?;
        dict.set_item(format!("_{own}"), mask)?;
    }
    dict.set_item(own, value)
}
