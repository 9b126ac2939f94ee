//! A checked program that grounds examples and predicts under its rules.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::example::{self, Row};
use super::logits::Batch;
use super::setup::{Evidence, Recipe};
use super::shelf::Shelf;
use super::{Cell, Example, Float, Logits, Object, Setup, bad_input};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::source::read_text;
use crate::data;
use crate::engine::{Consistency, Query, posteriors};
use crate::engine::{Cut, best_worlds, ground_consistently};
use crate::ground::Grounder;
use crate::lang::program::{Predict, Program, Terms};

/// Version 2 only adds kinds of column, so both are read alike.
const FORMAT_VERSION: u64 = 2;

type Tools<'p> = (Grounder<'p>, Consistency<'p>);

self_cell::self_cell!(
    struct Planned {
        owner: Program,
        #[covariant]
        dependent: Tools,
    }
);

/// A checked program. It is cheap to clone and safe to share between threads, and it compiles
/// each distinct circuit once.
///
/// ```
/// use lensr::{Logic, Object, Rules, Setup};
///
/// let source = "predict relation(Object, Object): one of Predicate;
///     rule people_wear: forall a, b: wear(a, b) -> a is person;";
/// let rules = Rules::new(source, Setup::scenes(["person", "hat"], ["wear", "on"]))?;
/// let objects = [Object::new("person", [0.0, 0.0, 50.0, 90.0]), Object::new("hat", [10.0, 0.0, 30.0, 15.0])];
/// let scene = rules.scene(&objects, Some(&[[1, 0]]))?;
///
/// // The model gives even odds that the hat wears the person.
/// let losses = rules.loss(Logic::Exact)?.of(&[&scene], &[lensr::Logits::new(&[0.0_f32, 0.0], &[1, 2])], &[])?;
/// assert!((losses.values[0] - 2_f64.ln()).abs() < 1e-9);
/// # Ok::<(), lensr::Error>(())
/// ```
#[derive(Clone)]
pub struct Rules(Arc<Shared>);

struct Shared {
    recipe: Recipe,
    planned: Planned,
    warnings: Vec<Diagnostic>,
    exact: Arc<Shelf>,
    only_example: OnceLock<Example>,
}

/// Each list is for one `predict`.
#[derive(Clone, Debug)]
pub struct Prediction<T> {
    /// The probabilities under the rules, laid out as the logits are.
    pub marginals: Vec<Vec<T>>,
    /// The most probable worlds: for a `one of` the index of each term's value, and otherwise 0 or 1 for each logit.
    pub best: Vec<Vec<i64>>,
    /// For each example, false if local search stood in for a circuit that is too large.
    pub is_exact: Vec<bool>,
}

impl Rules {
    /// From source text, such as `include_str!` gives.
    pub fn new(source: &str, setup: Setup) -> Result<Self> {
        Self::from_recipe(Recipe::gather(Path::new("rules.lensr"), source, setup)?)
    }

    pub fn open(path: impl AsRef<Path>, setup: Setup) -> Result<Self> {
        let path = path.as_ref();
        Self::from_recipe(Recipe::gather(
            path,
            &read_text(path).map_err(|error| Diagnostic::io(path, "read", &error))?,
            setup,
        )?)
    }

    /// Text from which [`from_json`](Self::from_json) builds the same rules, with no files.
    pub fn to_json(&self) -> String {
        serde_json::json!({ "format_version": FORMAT_VERSION, "rules": self.0.recipe }).to_string()
    }

    pub fn from_json(text: &str) -> Result<Self> {
        let damaged = |error: serde_json::Error| bad_input(format!("the saved rules are damaged: {error}"));
        let mut saved: serde_json::Map<_, _> = serde_json::from_str(text).map_err(damaged)?;
        let version = saved.get("format_version").and_then(serde_json::Value::as_u64);
        if !version.is_some_and(|version| (1..=FORMAT_VERSION).contains(&version)) {
            return Err(bad_input(
                "the rules were saved in a format that this lensr does not know; upgrade it".to_owned(),
            ));
        }
        Self::from_recipe(serde_json::from_value(saved.remove("rules").unwrap_or_default()).map_err(damaged)?)
    }

    fn from_recipe(mut recipe: Recipe) -> Result<Self> {
        let (program, warnings) = recipe.check()?;
        recipe.reduce(&program);
        let planned = Planned::new(program, |program| (Grounder::new(program), Consistency::new(program)));
        let rules = Self(Arc::new(Shared {
            recipe,
            planned,
            warnings,
            exact: Shelf::new(Cut::Parts).into(),
            only_example: OnceLock::new(),
        }));
        if rules.program().settings.scenes().is_none() && rules.program().rules.iter().all(|rule| rule.cells.is_empty())
        {
            let example = rules.row(&[])?;
            rules.0.only_example.get_or_init(|| example);
        }
        Ok(rules)
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// What the model must give logits for, in order. Each has a `name` and its `values`.
    pub fn predicts(&self) -> &[Predict] {
        &self.program().predicts
    }

    /// If no rule reads any evidence, the example that stands for every row.
    pub fn only_example(&self) -> Option<&Example> {
        self.0.only_example.get()
    }

    /// `pairs` are those that the model gives logits for. `None` means every ordered pair of
    /// different objects, by subject and then object, and is the only choice under `pairs: all`.
    pub fn scene(&self, objects: &[Object], pairs: Option<&[[u32; 2]]>) -> Result<Example> {
        self.numbered_scene(0, objects, pairs)
    }

    /// Every column that a rule reads must be given, if only as NaN for an empty cell.
    pub fn row(&self, cells: &[(&str, Cell)]) -> Result<Example> {
        self.numbered_row(0, cells)
    }

    /// `number` is what errors call it.
    pub(crate) fn numbered_scene(
        &self,
        number: usize,
        objects: &[Object],
        pairs: Option<&[[u32; 2]]>,
    ) -> Result<Example> {
        let (Evidence::Scenes(names), Some(settings)) = (&self.0.recipe.evidence, self.program().settings.scenes())
        else {
            return Err(bad_input("these rules are about rows, so they cannot ground a scene".to_owned()));
        };
        if pairs.is_some() && settings.pairs == Terms::DistinctPairs {
            return Err(bad_input("under `pairs: all` every pair is predicted, so none may be listed".to_owned()));
        }
        self.ground(&example::scene(number.to_string(), objects, pairs, names, self.0.recipe.boxes)?)
    }

    pub(crate) fn numbered_row(&self, number: usize, cells: &[(&str, Cell)]) -> Result<Example> {
        let (Evidence::Table(header) | Evidence::Columns(header)) = &self.0.recipe.evidence else {
            return Err(bad_input("these rules are about scenes, so they cannot ground a row".to_owned()));
        };
        let row = Row::new(number.to_string(), cells, header, matches!(self.0.recipe.evidence, Evidence::Table(_)))?;
        for rule in &self.program().rules {
            if let Some(&cell) = rule.cells.iter().find(|&&cell| !row.has(cell)) {
                return Err(bad_input(format!(
                    "row {number} has no `{}`, which the rule `{}` reads",
                    &header.names[cell.0], rule.name
                )));
            }
        }
        self.ground(&row)
    }

    fn ground(&self, example: &dyn data::Example) -> Result<Example> {
        let (grounder, consistency) = self.0.planned.borrow_dependent();
        let mut grounding = ground_consistently(grounder, Some(consistency), example)?;
        grounding.instances.shrink_to_fit();
        Ok(Example { owner: self.0.exact.id, grounding, entries: Default::default() })
    }

    /// The marginals and the best worlds of p(y | x, rules), given the bare model's logits.
    pub fn predict<T: Float>(&self, examples: &[&Example], logits: &[Logits<T>]) -> Result<Prediction<T>> {
        let batch = self.batch(examples, logits)?;
        let entries = self.0.exact.entries(self.program(), examples);
        let beliefs: Vec<_> = (0..examples.len()).into_par_iter().map(|example| batch.beliefs(example)).collect();
        let queries: Vec<_> = entries.iter().zip(&beliefs).map(|(entry, beliefs)| Query::new(entry, beliefs)).collect();
        let catalog = self.0.exact.catalog();
        let worlds = best_worlds(self.program(), &catalog, &queries, |number| format!("example {number}"))?;
        let mut prediction = Prediction {
            marginals: vec![Vec::new(); logits.len()],
            best: vec![Vec::new(); logits.len()],
            is_exact: Vec::new(),
        };
        for ((layout, posterior), world) in batch.layouts.iter().zip(posteriors(&catalog, &queries)).zip(worlds) {
            for (predict, block) in layout.predicted().iter().enumerate() {
                let marginals =
                    (0..block.rows * block.width).map(|at| posterior.marginals[block.position(0, at)].min(1.0));
                prediction.marginals[predict].extend(marginals.map(T::from_f64));
                prediction.best[predict].extend(
                    world[block.first_variable..][..block.variable_count()].iter().map(|&value| i64::from(value)),
                );
            }
            prediction.is_exact.push(posterior.is_exact);
        }
        Ok(prediction)
    }

    pub(super) fn program(&self) -> &Program {
        self.0.planned.borrow_owner()
    }

    pub(super) fn exact_shelf(&self) -> Arc<Shelf> {
        self.0.exact.clone()
    }

    pub(super) fn require_own(&self, examples: &[&Example]) -> Result<()> {
        match examples.iter().position(|example| example.owner != self.0.exact.id) {
            Some(number) => Err(bad_input(format!("example {number} was grounded by other rules"))),
            None => Ok(()),
        }
    }

    pub(super) fn batch<'a, T: Float>(
        &self,
        examples: &[&'a Example],
        logits: &'a [Logits<T>],
    ) -> Result<Batch<'a, T>> {
        self.require_own(examples)?;
        Batch::new(self.program(), examples, logits)
    }
}
