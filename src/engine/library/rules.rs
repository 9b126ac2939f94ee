//! A checked program that grounds examples and predicts under its rules.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::batch::Arrays;
use super::example::{self, Row};
use super::setup::{Evidence, Recipe};
use super::{Cell, Example, Float, Logits, Object, Setup, bad_input};
use crate::base::diagnostic::{Diagnostic, Result, counted};
use crate::base::source::read_text;
use crate::data::{self, Sort, SortId};
use crate::dataset::{records, scene_facts};
use crate::engine::{Beliefs, Cut, Division, Engine, Entry, Query};
use crate::lang::program::{Predict, Program, Rule, RuleId, Terms};

/// Later versions only add to what a recipe may hold, so all are read alike.
const FORMAT_VERSION: u64 = 3;

/// A checked program. It is cheap to clone and safe to share between threads, and examples with
/// the same parts share their circuits.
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
pub struct Rules {
    shared: Arc<Shared>,
    /// By rule, if they replace the written ones.
    weights: Option<Arc<[f64]>>,
}

struct Shared {
    /// No other rules of this process have it.
    id: u64,
    recipe: Recipe,
    engine: Engine,
    warnings: Vec<Diagnostic>,
    only_example: OnceLock<Example>,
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
        serde_json::json!({ "format_version": FORMAT_VERSION, "rules": self.shared.recipe }).to_string()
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
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let shared = Shared { id, recipe, engine: Engine::new(program), warnings, only_example: OnceLock::new() };
        let rules = Self { shared: shared.into(), weights: None };
        let program = rules.program();
        let reads_evidence = program.rules.iter().chain(program.conditions()).any(|rule| !rule.cells.is_empty());
        let reads_columns = program.is_about_records()
            && program.rules.iter().chain(program.conditions()).any(|rule| !rule.columns.is_empty());
        if !reads_evidence && !reads_columns && !program.sorts.iter().any(Sort::is_entity) {
            let example = rules.row(&[])?;
            rules.shared.only_example.get_or_init(|| example);
        }
        Ok(rules)
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.shared.warnings
    }

    /// What the model must give logits for, in order. Each has a `name` and its `values`.
    pub fn predicts(&self) -> &[Predict] {
        &self.program().predicts
    }

    /// If no rule reads any evidence, the example that stands for every row.
    pub fn only_example(&self) -> Option<&Example> {
        self.shared.only_example.get()
    }

    /// `pairs` are those that the model gives logits for. `None` means every ordered pair of
    /// different objects, by subject and then object, and is the only choice under `pairs: all`.
    pub fn scene(&self, objects: &[Object], pairs: Option<&[[u32; 2]]>) -> Result<Example> {
        self.scene_with(objects, pairs, &[])
    }

    /// `given` has a JSON object for each of the `objects`, with the keys that the program declares with `given`.
    pub fn scene_with(&self, objects: &[Object], pairs: Option<&[[u32; 2]]>, given: &[Value]) -> Result<Example> {
        self.numbered_scene(0, objects, pairs, given)
    }

    /// Every column that a rule reads must be given, if only as NaN for an empty cell.
    pub fn row(&self, cells: &[(&str, Cell)]) -> Result<Example> {
        self.numbered_row(0, cells)
    }

    /// A record as a line of JSON Lines has it. Any labels in it serve the `Conditioned` loss.
    pub fn record(&self, record: &Value) -> Result<Example> {
        self.numbered_record(0, record, &[])
    }

    /// `counts` are the numbers of entities that the caller knows.
    pub(crate) fn numbered_record(&self, number: usize, record: &Value, counts: &[(SortId, usize)]) -> Result<Example> {
        if !self.program().is_about_records() {
            return Err(bad_input("these rules are not about records, so they cannot ground one".to_owned()));
        }
        let has_labels = self.predicts().iter().any(|predict| record.get(&predict.name).is_some());
        let record = self.engine().record_reader().record_with_counts(record, number, counts)?;
        let example = self.ground(&record)?;
        let labels = has_labels.then(|| records::labels(self.program(), &record, example.layout()));
        Ok(Example { labels, ..example })
    }

    /// `number` is what errors call it.
    pub(crate) fn numbered_scene(
        &self,
        number: usize,
        objects: &[Object],
        pairs: Option<&[[u32; 2]]>,
        given: &[Value],
    ) -> Result<Example> {
        let (Evidence::Scenes(names), Some(settings)) =
            (&self.shared.recipe.evidence, self.program().settings.scenes())
        else {
            return Err(bad_input("these rules are not about scenes, so they cannot ground one".to_owned()));
        };
        if pairs.is_some() && settings.pairs == Terms::DistinctPairs {
            return Err(bad_input("under `pairs: all` every pair is predicted, so none may be listed".to_owned()));
        }
        if !given.is_empty() && given.len() != objects.len() {
            let size = counted(objects.len(), "object");
            return Err(bad_input(format!("image `{number}` has {size}, but further keys for {}", given.len())));
        }
        let is_class_predicted = self.program().predicted_class().is_some();
        let order = self.shared.recipe.boxes;
        let mut scene = example::scene(number.to_string(), objects, pairs, names, order, is_class_predicted)?;
        scene_facts::attach(self.program(), &mut scene, given)?;
        self.ground(&scene)
    }

    pub(crate) fn numbered_row(&self, number: usize, cells: &[(&str, Cell)]) -> Result<Example> {
        if self.program().is_about_records() {
            let keys = cells.iter().map(|(name, cell)| (*name, cell.to_json()));
            return self.numbered_record(number, &keys.collect(), &[]);
        }
        let (Evidence::Table(header) | Evidence::Columns(header)) = &self.shared.recipe.evidence else {
            return Err(bad_input("these rules are about scenes, so they cannot ground a row".to_owned()));
        };
        let row =
            Row::new(number.to_string(), cells, header, matches!(self.shared.recipe.evidence, Evidence::Table(_)))?;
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
        Ok(Example { owner: self.shared.id, grounded: self.engine().ground(example)?, labels: None })
    }

    /// The name and the written weight of each weighted rule.
    pub fn weights(&self) -> Vec<(&str, f64)> {
        self.weighted_rules().map(|(_, rule)| (&*rule.name, rule.weight)).collect()
    }

    /// The same rules and examples under other weights, in the order of [`weights`](Self::weights). Losses then also
    /// give their derivatives by these. Changing them compiles nothing.
    pub fn with_weights(&self, weights: &[f64]) -> Result<Self> {
        let mut by_rule = vec![f64::INFINITY; self.program().rules.len()];
        let expected = self.weighted_rules().count();
        if weights.len() != expected {
            let expected = counted(expected, "weight");
            return Err(bad_input(format!(
                "expected {expected}, one for each weighted rule, but got {}",
                weights.len()
            )));
        }
        for ((id, rule), &weight) in self.weighted_rules().zip(weights) {
            if !weight.is_finite() {
                return Err(bad_input(format!("expected a finite weight for `{}`, but got {weight}", rule.name)));
            }
            by_rule[id.index()] = weight;
        }
        Ok(Self { shared: self.shared.clone(), weights: Some(by_rule.into()) })
    }

    pub(super) fn weighted_rules(&self) -> impl Iterator<Item = (RuleId, &Rule)> {
        self.program().rule_ids().zip(&self.program().rules).filter(|(_, rule)| !rule.is_hard())
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.shared.engine
    }

    pub(crate) fn program(&self) -> &Program {
        self.engine().program()
    }

    pub(crate) fn division(&self, cut: Cut) -> Division {
        Division { cut, is_for_learning: self.weights.is_some() }
    }

    pub(crate) fn entries(&self, examples: &[&Example], cut: Cut) -> Vec<Arc<Entry>> {
        self.engine().entries(&examples.iter().map(|it| &*it.grounded).collect::<Vec<_>>(), self.division(cut))
    }

    pub(super) fn queries<'a>(&'a self, entries: &'a [Arc<Entry>], beliefs: &'a [Beliefs]) -> Vec<Query<'a>> {
        let weights = self.weights.as_deref().unwrap_or_default();
        entries.iter().zip(beliefs).map(|(entry, beliefs)| Query::weighted(entry, beliefs, weights)).collect()
    }

    pub(crate) fn require_own(&self, examples: &[&Example]) -> Result<()> {
        match examples.iter().position(|example| example.owner != self.shared.id) {
            Some(number) => Err(bad_input(format!("example {number} was grounded by other rules"))),
            None => Ok(()),
        }
    }

    pub(super) fn arrays<'a, T: Float>(
        &'a self,
        examples: &[&'a Example],
        logits: &'a [Logits<T>],
    ) -> Result<Arrays<'a, T>> {
        self.require_own(examples)?;
        Arrays::new(self.program(), examples, logits)
    }

    /// Fails unless example `number` has `count` entities of `sort`, as far as its logits depend on that.
    #[cfg(feature = "python")]
    pub(crate) fn require_count(&self, number: usize, example: &Example, sort: SortId, count: usize) -> Result<()> {
        self.require_own(&[example])?;
        let program = self.program();
        let mut sizes =
            program.predict_ids().flat_map(|id| program.predicts[id].arguments.iter().zip(example.layout().shape(id)));
        let Some((_, size)) = sizes.find(|&(&argument, &size)| argument == sort && size != count) else {
            return Ok(());
        };
        let name = &program.sorts[sort].name;
        Err(bad_input(format!("example {number} has {size} of `{name}`, but the lengths or the mask give it {count}")))
    }

    /// For each row of logits of each `predict`, the example that it belongs to.
    #[cfg(feature = "python")]
    pub(crate) fn owners<T: Float>(&self, examples: &[&Example], logits: &[Logits<T>]) -> Result<Vec<Vec<i64>>> {
        Ok(self.arrays(examples, logits)?.owners())
    }
}
