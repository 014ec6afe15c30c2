//! Infos as the vector envs of Gymnasium 0.29 shape them: only numbers are batched, and all else is an object.

use envyard::{ArrayRef, Batched, StepView, Value};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays;
use crate::infos::Keys;
use crate::values::to_python;

type Object<'py> = Bound<'py, PyAny>;

/// That shape, for one pool.
#[derive(Clone, Copy)]
pub struct FlatInfos {
    /// Whether `episode` is ours, and so has the form that `RecordEpisodeStatistics` gives it.
    pub has_statistics: bool,
}

impl FlatInfos {
    /// The infos of a call, with what same-step autoreset adds.
    pub fn of_step<'py>(self, py: Python<'py>, keys: &Keys, step: StepView) -> PyResult<Bound<'py, PyDict>> {
        let dict = PyDict::new(py);
        for (key, mask, values) in step.infos.batched() {
            let values = match values {
                Batched::Nested(nested) if !(self.has_statistics && key == "episode") => {
                    objects(py, &mask, |env| Ok(keys.one(py, &nested, env)?.into_any()))?
                }
                Batched::Numbers(ref array) if array.shape().len() > 1 => {
                    let stacked = keys.column(py, values)?;
                    objects(py, &mask, |env| stacked.get_item(env))?
                }
                values => keys.column(py, values)?,
            };
            keys.put(&dict, key, values, &mask)?;
        }
        if let Some(finals) = step.finals {
            let observations = final_observations(py, step.over, |env| finals.observations.value(env))?;
            let infos = objects(py, step.over, |env| self.final_info(keys.one(py, &finals.infos, env)?))?;
            keys.add(&dict, "final_observation", observations, Some(step.over))?;
            keys.add(&dict, "final_info", infos, Some(step.over))?;
        }
        Ok(dict)
    }

    /// Around one env, `RecordEpisodeStatistics` gives each figure as an array of one.
    fn final_info(self, info: Bound<'_, PyDict>) -> PyResult<Object<'_>> {
        let py = info.py();
        if self.has_statistics
            && let Some(episode) = info.get_item(intern!(py, "episode"))?
        {
            let array = py.import(intern!(py, "numpy"))?.getattr(intern!(py, "array"))?;
            for (name, figure) in episode.cast::<PyDict>()?.copy()? {
                episode.set_item(name, array.call1(((figure,),))?)?;
            }
        }
        Ok(info.into_any())
    }
}

/// Those of a Discrete space are batched, as any other number.
fn final_observations<'py>(
    py: Python<'py>,
    over: &[bool],
    of: impl Fn(usize) -> Value,
) -> PyResult<Object<'py>> {
    let number = |(env, &has): (usize, &bool)| match has.then(|| of(env)) {
        Some(Value::Int(number)) => Some(number),
        other => other.is_none().then_some(0),
    };
    match over.iter().enumerate().map(number).collect::<Option<Vec<i64>>>() {
        Some(numbers) => arrays::copied(py, &[over.len()], ArrayRef::new(&numbers)),
        None => objects(py, over, |env| to_python(py, &of(env))),
    }
}

/// An array with an object for each env in the mask, and `None` for the others.
fn objects<'py>(
    py: Python<'py>,
    mask: &[bool],
    of: impl Fn(usize) -> PyResult<Object<'py>>,
) -> PyResult<Object<'py>> {
    let each =
        mask.iter().enumerate().map(|(env, &has)| if has { of(env) } else { Ok(py.None().into_bound(py)) });
    arrays::of_objects(py, each)
}
