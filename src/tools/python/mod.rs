//! The native half of the Python package: conversions only. `python/lensr` gives it its public face.

mod arrays;
mod jobs;
mod threads;

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrays::{AnyLogits, Given, floats};
use numpy::{Element, PyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use rayon::prelude::*;
use threads::on_pool;

use crate::base::diagnostic::{Code, Diagnostic, Error, Place, listed, render};
use crate::engine::library::{self, Float, Logits, Setup};
use crate::lang::settings::Logic;

/// Grounding makes many small allocations, which the system allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::import_exception!(lensr._errors, LensrError);

impl From<Error> for PyErr {
    fn from(Error { diagnostics }: Error) -> Self {
        let (text, json) = presented(&diagnostics);
        LensrError::new_err((text, json))
    }
}

/// As the terminal shows them, and as `--json` does.
fn presented(diagnostics: &[Diagnostic]) -> (String, String) {
    (
        render(diagnostics, false).trim_end().to_owned(),
        serde_json::to_string(diagnostics).expect("diagnostics are plain data"),
    )
}

fn bad_setting(message: String) -> Error {
    Diagnostic::error(Code::Setting, Place::Nowhere, message).into()
}

#[pyclass(frozen, module = "lensr._native")]
struct Rules(library::Rules);

#[pyclass(frozen, module = "lensr._native")]
struct Example(library::Example);

#[pyclass(frozen, module = "lensr._native")]
struct Loss(library::Rules, library::Loss);

/// A list of examples, or how many rows there are that need no evidence.
#[derive(FromPyObject)]
enum Examples {
    Count(usize),
    Listed(Vec<Py<Example>>),
}

impl Examples {
    fn of<'a>(&'a self, rules: &'a library::Rules) -> PyResult<Vec<&'a library::Example>> {
        match (self, rules.only_example()) {
            (Self::Listed(examples), _) => Ok(examples.iter().map(|example| &example.get().0).collect()),
            (Self::Count(count), Some(only)) => Ok(vec![only; *count]),
            _ => Err(bad_setting("these rules read evidence, so the batch's examples must be given".to_owned()).into()),
        }
    }
}

#[pymethods]
impl Rules {
    /// `setup` is a [`Setup`] as JSON.
    #[staticmethod]
    fn build(py: Python, path: Option<PathBuf>, source: &str, setup: &str) -> PyResult<Self> {
        let setup: Setup = serde_json::from_str(setup).map_err(|error| {
            bad_setting(error.to_string().split(" at line ").next().unwrap_or_default().replace("variant", "choice"))
        })?;
        on_pool(py, || match path {
            Some(path) => library::Rules::open(path, setup),
            None => library::Rules::new(source, setup),
        })
        .map(Self)
    }

    #[staticmethod]
    fn from_json(py: Python, text: &str) -> PyResult<Self> {
        on_pool(py, || library::Rules::from_json(text)).map(Self)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// How many logits of the first `predict` a row has, if no rule reads evidence.
    fn row_size(&self) -> Option<usize> {
        self.0.only_example()?.logit_counts().next()
    }

    fn warnings(&self) -> String {
        presented(self.0.warnings()).0
    }

    /// The name of each, its values, and whether it is a `one of`.
    fn predicts(&self) -> Vec<(&str, &[String], bool)> {
        self.0.predicts().iter().map(|predict| (&*predict.name, &*predict.values, predict.is_one_of())).collect()
    }

    /// Each example comes with the number that errors call it.
    fn ground(&self, py: Python, examples: BTreeMap<usize, Bound<PyAny>>) -> PyResult<Vec<Example>> {
        let given: Vec<_> = examples
            .iter()
            .map(|(&number, example)| Ok((number, Given::new(number, example)?)))
            .collect::<PyResult<_>>()?;
        let ground = |(number, given): &(usize, Given)| given.ground(&self.0, *number).map(Example);
        if let [only] = &given[..] {
            return Ok(vec![py.detach(|| ground(only))?]);
        }
        on_pool(py, || given.par_iter().map(ground).collect::<Vec<_>>().into_iter().collect())
    }

    fn loss(&self, py: Python, logic: &str, examples: Option<Examples>) -> PyResult<Loss> {
        let known = || Logic::NAMES.iter().map(|(name, _)| name);
        let unknown = || bad_setting(format!("expected the logic {}, but got `{logic}`", listed(known(), "or")));
        let &(_, logic) = Logic::NAMES.iter().find(|(name, _)| *name == logic).ok_or_else(unknown)?;
        let examples = examples.as_ref().filter(|_| logic == Logic::Embedding).map(|it| it.of(&self.0)).transpose()?;
        let loss =
            on_pool(py, || examples.map_or_else(|| self.0.loss(logic), |examples| self.0.embedding_loss(&examples)))?;
        Ok(Loss(self.0.clone(), loss))
    }

    /// Flat marginals and best values for each `predict`, and whether each example is exact.
    fn predict<'py>(&self, py: Python<'py>, examples: Examples, logits: AnyLogits) -> PyResult<Bound<'py, PyTuple>> {
        fn run<'py, T: Float + Element>(
            py: Python<'py>,
            rules: &library::Rules,
            examples: &Examples,
            logits: &[Logits<T>],
        ) -> PyResult<Bound<'py, PyTuple>> {
            let examples = examples.of(rules)?;
            let prediction = on_pool(py, || rules.predict(&examples, logits))?;
            (arrays(py, prediction.marginals)?, arrays(py, prediction.best)?, prediction.is_exact).into_pyobject(py)
        }
        match &logits {
            AnyLogits::Single(logits) => run(py, &self.0, &examples, &floats(logits)?),
            AnyLogits::Double(logits) => run(py, &self.0, &examples, &floats(logits)?),
        }
    }
}

#[pymethods]
impl Example {
    fn pairs(&self) -> Vec<[u32; 2]> {
        self.0.pairs().to_vec()
    }

    fn logit_counts(&self) -> Vec<usize> {
        self.0.logit_counts().collect()
    }
}

#[pymethods]
impl Loss {
    /// Each example's loss, and a flat gradient for each `predict`.
    fn of<'py>(
        &self,
        py: Python<'py>,
        examples: Examples,
        logits: AnyLogits,
        labels: Vec<PyReadonlyArrayDyn<i64>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (examples, labels) =
            (examples.of(&self.0)?, labels.iter().map(|labels| labels.as_slice()).collect::<Result<Vec<_>, _>>()?);
        match &logits {
            AnyLogits::Single(logits) => self.run(py, &examples, &floats(logits)?, &labels),
            AnyLogits::Double(logits) => self.run(py, &examples, &floats(logits)?, &labels),
        }
    }
}

impl Loss {
    fn run<'py, T: Float + Element>(
        &self,
        py: Python<'py>,
        examples: &[&library::Example],
        logits: &[Logits<T>],
        labels: &[&[i64]],
    ) -> PyResult<Bound<'py, PyTuple>> {
        let work = || self.1.of(examples, logits, labels);
        // Waking another thread would take longer than a small batch does.
        let losses = if self.1.is_light(examples) { py.detach(work)? } else { on_pool(py, work)? };
        (PyArray1::from_vec(py, losses.values), arrays(py, losses.gradients)?).into_pyobject(py)
    }
}

fn arrays<T: Element>(py: Python, lists: Vec<Vec<T>>) -> PyResult<Bound<PyList>> {
    PyList::new(py, lists.into_iter().map(|list| PyArray1::from_vec(py, list)))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::jobs::{main, predict_file, train};
    #[pymodule_export]
    use super::threads::set_threads;
    #[pymodule_export]
    use super::{Example, Loss, Rules};
}
