//! A batch's arrays, as the library takes and gives them.

use numpy::{Element, PyArray1, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::{Example, bad_setting};
use crate::engine::library::{self, Logits, Losses, Rules};

pub struct Inputs<'py> {
    pub examples: Examples,
    pub scores: Floats<'py>,
    pub are_probabilities: bool,
    pub weights: Option<Vec<f64>>,
}

/// They come as a tuple, which is the quickest thing to make and to read.
impl<'py> FromPyObject<'_, 'py> for Inputs<'py> {
    type Error = PyErr;

    fn extract(tuple: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (examples, scores, are_probabilities, weights) = tuple.extract()?;
        Ok(Self { examples, scores, are_probabilities, weights })
    }
}

/// A list of examples, or how many there are of a kind that needs no evidence.
#[derive(FromPyObject)]
pub enum Examples {
    Listed(Vec<Py<Example>>),
    Count(usize),
}

impl Examples {
    pub fn of<'a>(&'a self, rules: &'a Rules) -> PyResult<Vec<&'a library::Example>> {
        match (self, rules.only_example()) {
            (Self::Listed(examples), _) => Ok(examples.iter().map(|example| &example.get().0).collect()),
            (Self::Count(count), Some(only)) => Ok(vec![only; *count]),
            _ => Err(bad_setting("these rules read evidence, so the batch's examples must be given".to_owned()).into()),
        }
    }
}

#[derive(FromPyObject)]
pub enum Floats<'py> {
    Single(Vec<PyReadonlyArrayDyn<'py, f32>>),
    Double(Vec<PyReadonlyArrayDyn<'py, f64>>),
}

/// Evaluates `$body` with `$logits` in whichever precision the inputs have.
macro_rules! with_logits {
    ($inputs:expr, $logits:ident => $body:expr) => {
        match &$inputs.scores {
            Floats::Single(arrays) => {
                let $logits = &logits(arrays, $inputs.are_probabilities)?;
                $body
            }
            Floats::Double(arrays) => {
                let $logits = &logits(arrays, $inputs.are_probabilities)?;
                $body
            }
        }
    };
}

pub(super) use with_logits;

/// The Python side makes each array contiguous, in C order.
pub fn logits<'a, T: Element>(
    arrays: &'a [PyReadonlyArrayDyn<T>],
    are_probabilities: bool,
) -> PyResult<Vec<Logits<'a, T>>> {
    let new = if are_probabilities { Logits::of_probabilities } else { Logits::new };
    arrays.iter().map(|array| Ok(new(array.as_slice()?, array.shape()))).collect()
}

pub fn slices<'a, T: Element>(arrays: &'a [PyReadonlyArrayDyn<T>]) -> PyResult<Vec<&'a [T]>> {
    arrays.iter().map(|array| Ok(array.as_slice()?)).collect()
}

pub fn arrays<T: Element>(py: Python, lists: Vec<Vec<T>>) -> PyResult<Bound<PyList>> {
    PyList::new(py, lists.into_iter().map(|list| PyArray1::from_vec(py, list)))
}

/// The derivatives by the weights get a row for each example.
pub fn losses<'py, T: Element>(
    py: Python<'py>,
    losses: Losses<T>,
    weights: &Option<Vec<f64>>,
) -> PyResult<Bound<'py, PyTuple>> {
    let shape = [losses.values.len(), weights.as_ref().map_or(0, Vec::len)];
    let by_weights = PyArray1::from_vec(py, losses.by_weights).reshape(shape)?;
    (PyArray1::from_vec(py, losses.values), arrays(py, losses.gradients)?, by_weights).into_pyobject(py)
}
