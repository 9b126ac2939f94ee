//! The native half of the Python package: conversions only. `python/lensr` gives it its public face.

mod arrays;
mod examples;
mod jobs;
mod signature;
mod threads;

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrays::{Examples, Floats, Inputs, arrays, logits, losses, slices, with_logits};
use examples::CopiedExample;
use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use threads::{on_pool, run};

use crate::base::diagnostic::{Code, Diagnostic, Error, Place, listed, render};
use crate::base::parallel::first_error;
use crate::data::SortId;
use crate::engine::library::{self, Setup, Wanted};
use crate::engine::{Cut, look_like_probabilities};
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
struct Loss(library::Loss);

/// By entity, how many each example of a batch has.
type Counts<'py> = BTreeMap<String, PyReadonlyArray1<'py, i64>>;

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

    fn signature(&self) -> String {
        signature::signature(&self.0).to_string()
    }

    fn warnings(&self) -> String {
        presented(self.0.warnings()).0
    }

    /// Each example comes with its place in the batch.
    fn ground(&self, py: Python, examples: BTreeMap<usize, Bound<PyAny>>, counts: Counts) -> PyResult<Vec<Example>> {
        let copied = |(&number, example)| Ok((number, CopiedExample::new(self.0.program(), number, example)?));
        let given: Vec<_> = examples.iter().map(copied).collect::<PyResult<_>>()?;
        self.ground_each(py, &given, &counts, given.len() == 1)
    }

    /// Records of which only the numbers of entities are known.
    fn ground_counts(&self, py: Python, examples: usize, counts: Counts) -> PyResult<Vec<Example>> {
        let empty = |number| (number, CopiedExample::Record(serde_json::Map::new().into()));
        // After the first batches their shapes are known, and that leaves nothing for other threads to do.
        self.ground_each(py, &(0..examples).map(empty).collect::<Vec<_>>(), &counts, true)
    }

    /// An example that was grounded before, and a scene, have numbers of entities of their own.
    fn require_counts(&self, examples: Examples, counts: Counts) -> PyResult<()> {
        let counted = self.by_sort(&counts);
        for (number, example) in examples.of(&self.0)?.into_iter().enumerate() {
            for &(sort, counts) in &counted {
                self.0.require_count(number, example, sort, counts[number] as usize)?;
            }
        }
        Ok(())
    }

    fn look_like_probabilities(&self, scores: Floats) -> PyResult<bool> {
        let predicts = self.0.predicts().iter();
        Ok(match scores {
            Floats::Single(arrays) => look_like_probabilities(predicts.zip(slices(&arrays)?)),
            Floats::Double(arrays) => look_like_probabilities(predicts.zip(slices(&arrays)?)),
        })
    }

    fn loss(&self, py: Python, logic: &str, examples: Option<Examples>) -> PyResult<Loss> {
        let known = || Logic::NAMES.iter().map(|(name, _)| name);
        let unknown = || bad_setting(format!("expected the logic {}, but got `{logic}`", listed(known(), "or")));
        let &(_, logic) = Logic::NAMES.iter().find(|(name, _)| *name == logic).ok_or_else(unknown)?;
        let examples = examples.as_ref().filter(|_| logic == Logic::Embedding).map(|it| it.of(&self.0)).transpose()?;
        let loss =
            on_pool(py, || examples.map_or_else(|| self.0.loss(logic), |examples| self.0.embedding_loss(&examples)))?;
        Ok(Loss(loss))
    }

    /// Flat marginals and best values for each `predict`, and whether each example is exact.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        inputs: Inputs,
        marginals: bool,
        best: bool,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let wanted = if !best {
            Wanted::Marginals
        } else if marginals {
            Wanted::Both
        } else {
            Wanted::Best
        };
        let rules = self.weighted(&inputs)?;
        let examples = inputs.examples.of(&self.0)?;
        with_logits!(inputs, logits => {
            let work = || rules.predict_only(wanted, &examples, logits);
            let prediction = run(py, threads::is_light(&rules, &examples, Cut::Parts), work)?;
            (arrays(py, prediction.marginals)?, arrays(py, prediction.best)?, prediction.is_exact).into_pyobject(py)
        })
    }

    fn marginal_gradients<'py>(
        &self,
        py: Python<'py>,
        inputs: Inputs,
        direction: Bound<PyAny>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let rules = self.weighted(&inputs)?;
        let examples = inputs.examples.of(&self.0)?;
        with_logits!(inputs, logits => {
            let direction: Vec<PyReadonlyArrayDyn<_>> = direction.extract()?;
            let direction = slices(&direction)?;
            losses(py, on_pool(py, || rules.marginal_gradients(&examples, logits, &direction))?, &inputs.weights)
        })
    }

    fn owners<'py>(&self, py: Python<'py>, inputs: Inputs) -> PyResult<Bound<'py, PyList>> {
        let examples = inputs.examples.of(&self.0)?;
        with_logits!(inputs, logits => arrays(py, self.0.owners(&examples, logits)?))
    }
}

impl Rules {
    fn weighted(&self, inputs: &Inputs) -> PyResult<library::Rules> {
        Ok(inputs.weights.as_ref().map_or_else(|| Ok(self.0.clone()), |weights| self.0.with_weights(weights))?)
    }

    fn by_sort<'a>(&self, counts: &'a Counts) -> Vec<(SortId, &'a [i64])> {
        let sorts = self.0.program().sorts.iter().enumerate().filter(|(_, sort)| sort.is_entity());
        sorts.filter_map(|(index, sort)| Some((SortId::new(index), counts.get(&sort.name)?.as_slice().ok()?))).collect()
    }

    fn ground_each(
        &self,
        py: Python,
        given: &[(usize, CopiedExample)],
        counts: &Counts,
        is_light: bool,
    ) -> PyResult<Vec<Example>> {
        let counted = self.by_sort(counts);
        let ground = |(number, given): &(usize, CopiedExample)| {
            let own: Vec<_> = counted.iter().map(|&(sort, counts)| (sort, counts[*number] as usize)).collect();
            given.ground(&self.0, *number, &own).map(Example)
        };
        run(py, is_light, || first_error(given, ground))
    }
}

#[pymethods]
impl Example {
    fn pairs(&self) -> Vec<[u32; 2]> {
        self.0.pairs().to_vec()
    }

    fn terms(&self, predict: usize) -> Vec<Vec<u32>> {
        self.0.terms(predict).collect()
    }
}

#[pymethods]
impl Loss {
    /// Each example's loss, a flat gradient for each `predict`, and the derivatives by any weights.
    fn of<'py>(
        &self,
        py: Python<'py>,
        inputs: Inputs,
        labels: Vec<PyReadonlyArrayDyn<i64>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let weighted = inputs.weights.as_ref().map(|weights| self.0.with_weights(weights)).transpose()?;
        let loss = weighted.as_ref().unwrap_or(&self.0);
        let examples = inputs.examples.of(&loss.rules)?;
        let labels = slices(&labels)?;
        let is_light = threads::is_light(&loss.rules, &examples, loss.cut);
        with_logits!(inputs, logits => losses(py, run(py, is_light, || loss.of(&examples, logits, &labels))?, &inputs.weights))
    }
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
