//! Python values as the library's.

use numpy::{Element, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::base::diagnostic::Result;
use crate::engine::library::{Cell, Example, Logits, Object, Rules};

#[derive(FromPyObject)]
pub enum AnyLogits<'py> {
    Single(Vec<PyReadonlyArrayDyn<'py, f32>>),
    Double(Vec<PyReadonlyArrayDyn<'py, f64>>),
}

/// The Python side makes each array contiguous, in C order.
pub fn floats<'a, T: Element>(arrays: &'a [PyReadonlyArrayDyn<T>]) -> PyResult<Vec<Logits<'a, T>>> {
    arrays.iter().map(|array| Ok(Logits::new(array.as_slice()?, array.shape()))).collect()
}

/// An example that has been copied out of Python, so that it can be grounded without the GIL.
pub enum Given {
    Scene(Vec<Object>, Option<Vec<[u32; 2]>>),
    Row(Vec<(String, Cell)>),
}

/// `lensr.Scene`, which has checked its own shapes.
#[derive(FromPyObject)]
struct Scene<'py> {
    classes: Vec<Bound<'py, PyAny>>,
    boxes: PyReadonlyArray2<'py, f64>,
    pairs: Option<PyReadonlyArray2<'py, u32>>,
    scores: Option<PyReadonlyArray1<'py, f64>>,
}

impl Given {
    pub fn new(number: usize, example: &Bound<PyAny>) -> PyResult<Self> {
        let cell = |value: &Bound<PyAny>| match value.cast::<PyString>() {
            Ok(name) => Ok(Cell::Name(name.to_cow()?.into_owned())),
            Err(_) if value.is_none() => Ok(Cell::Number(f64::NAN)),
            Err(_) => value.extract().map(Cell::Number).map_err(|_: PyErr| {
                PyTypeError::new_err(format!("example {number}: expected a name or a number, but got {value:?}"))
            }),
        };
        if let Ok(row) = example.cast::<PyDict>() {
            return Ok(Self::Row(
                row.iter().map(|(name, value)| Ok((name.extract()?, cell(&value)?))).collect::<PyResult<_>>()?,
            ));
        }
        let Scene { classes, boxes, pairs, scores } = example.extract()?;
        let scores = scores.as_ref().map(|scores| scores.as_slice()).transpose()?.unwrap_or_default();
        let object = |(at, (class, &edges))| {
            Ok(Object { class: cell(class)?, edges, score: *scores.get::<usize>(at).unwrap_or(&1.0) })
        };
        let objects =
            classes.iter().zip(boxes.as_slice()?.as_chunks().0).enumerate().map(object).collect::<PyResult<_>>()?;
        Ok(Self::Scene(
            objects,
            pairs.as_ref().map(|pairs| pairs.as_slice()).transpose()?.map(|ends| ends.as_chunks().0.to_vec()),
        ))
    }

    pub fn ground(&self, rules: &Rules, number: usize) -> Result<Example> {
        match self {
            Self::Scene(objects, pairs) => rules.numbered_scene(number, objects, pairs.as_deref()),
            Self::Row(cells) => rules
                .numbered_row(number, &cells.iter().map(|(name, cell)| (&**name, cell.clone())).collect::<Vec<_>>()),
        }
    }
}
