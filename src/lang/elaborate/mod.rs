//! Turns one rule's syntax into a typed formula, expanding definitions on the way.
//!
//! What a name means can depend on the sort that its place expects, and a variable's sort can be
//! fixed by a later use. So a rule is elaborated repeatedly, until a pass learns no new sort; only
//! that last pass's diagnostics count. Throughout, `None` means "reported, or waiting for a sort",
//! and siblings are still visited so that one run shows every error.

mod applied;
mod condition;
mod dates;
mod estimate;
mod fields;
mod formula;
mod number;
mod order;
mod predicted_class;
mod resolve;
mod unknown;
mod values;

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::modules::ModuleId;
use super::names::{DefinitionId, Names};
use super::program::{Formula, Predict, PredictId, Slot, Variable};
use super::signature::Signature;
use crate::base::diagnostic::{Code, Diagnostic, Place};
use crate::base::source::Span;
use crate::data::{ColumnId, ColumnKind, Labels, Sort, SortId};
use crate::lang::syntax::ast::{Expr, Name};

/// Limits on one rule once its definitions are expanded, over all passes.
const MAX_STEPS: usize = 2_000_000;
const MAX_DEPTH: usize = 250;

/// The limit on all rules together, since many that are each just small enough would still fill the memory.
const MAX_TOTAL_STEPS: usize = 10_000_000;

pub struct Elaborator<'a> {
    names: &'a Names<'a>,
    signature: &'a Signature,
    /// In the order of the columns.
    column_names: Labels,
    has_dates: bool,
    /// The definitions that have been expanded, in any rule.
    pub used: FxHashSet<DefinitionId>,
    /// Each value that a rule has named, with its sort and the place.
    pub values_named: Vec<(SortId, u32, Span)>,
    /// The values that rules have tested a `category` against.
    pub categories_named: Labels,
    /// The columns that the current rule names, even in a test that is then found to be constant.
    columns_named: Vec<ColumnId>,
    /// Within arithmetic that is an argument, its sort. That is a likely sort for its variables.
    argument_sort: Option<SortId>,
    /// Set once a limit is passed. Nothing more is elaborated.
    pub is_exhausted: bool,
    /// Keyed by the calling frame and the name at the call, so that every pass finds the same ones.
    frames: IndexMap<(Frame, *const Span, DefinitionId), &'a Span, FxBuildHasher>,
    /// Keyed by the frame and the binder. A variable's position is its slot.
    variables: IndexMap<(Frame, *const Name), Bound<'a>, FxBuildHasher>,
    /// Sorts to try for variables that nothing pins down, the most plausible first.
    guesses: Vec<(Guess, Slot, SortId)>,
    has_learned: bool,
    /// Set when a broken declaration or an unknown argument hid part of the formula.
    is_incomplete: bool,
    /// Set while only success matters, so that no time goes into suggestions.
    is_probing: bool,
    quantifiers: usize,
    steps: usize,
    /// Those of the rules before this one.
    earlier_steps: usize,
    depth: usize,
    diagnostics: Vec<Diagnostic>,
}

/// One expansion of a definition, as an index into `frames`. `None` is the rule itself.
type Frame = Option<usize>;

/// A rule or definition: its module, its name and its body.
type Owner<'a> = (ModuleId, &'a Name, &'a Expr);

struct Bound<'a> {
    name: &'a Name,
    sort: Option<SortId>,
    /// The use that fixed the sort.
    reason: Option<&'a Span>,
    is_used: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Guess {
    /// The variable is compared with a term of this sort.
    Compared,
    /// The variable is tested against names that this sort has.
    Named,
}

#[derive(Clone)]
struct Scope<'a> {
    module: ModuleId,
    frame: Frame,
    bindings: Option<Rc<Link<'a>>>,
}

struct Link<'a> {
    name: &'a str,
    binding: Binding<'a>,
    outer: Option<Rc<Link<'a>>>,
}

#[derive(Clone)]
enum Binding<'a> {
    Variable(Slot),
    /// An argument keeps its caller's scope, which is what rules out capture.
    Argument(Closure<'a>),
    /// A parameter of a definition that is checked without a use.
    Unknown,
}

#[derive(Clone)]
struct Closure<'a> {
    expr: &'a Expr,
    scope: Scope<'a>,
}

impl<'a> Scope<'a> {
    fn of(module: ModuleId) -> Self {
        Self { module, frame: None, bindings: None }
    }

    fn with(self, name: &'a Name, binding: Binding<'a>) -> Self {
        let link = Link { name: &name.text, binding, outer: self.bindings };
        Self { bindings: Some(Rc::new(link)), ..self }
    }

    fn links(&self) -> impl Iterator<Item = &Link<'a>> {
        std::iter::successors(self.bindings.as_deref(), |link| link.outer.as_deref())
    }

    fn close(&self, expr: &'a Expr) -> Closure<'a> {
        Closure { expr, scope: self.clone() }
    }
}

pub struct Elaborated {
    pub formula: Formula,
    pub variables: Vec<Variable>,
    pub quantifiers: usize,
    /// The columns that it names, in order, and those of them that take no arguments.
    pub columns: Vec<ColumnId>,
    pub cells: Vec<ColumnId>,
}

impl<'a> Elaborator<'a> {
    pub fn new(names: &'a Names<'a>, signature: &'a Signature) -> Self {
        Self {
            names,
            signature,
            column_names: signature.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>().into(),
            has_dates: signature.columns.iter().any(|column| column.kind == ColumnKind::Date),
            used: FxHashSet::default(),
            values_named: Vec::new(),
            categories_named: Labels::default(),
            columns_named: Vec::new(),
            argument_sort: None,
            is_exhausted: false,
            frames: IndexMap::default(),
            variables: IndexMap::default(),
            guesses: Vec::new(),
            has_learned: false,
            is_incomplete: false,
            is_probing: false,
            quantifiers: 0,
            steps: 0,
            earlier_steps: 0,
            depth: 0,
            diagnostics: Vec::new(),
        }
    }

    pub fn rule(
        &mut self,
        module: ModuleId,
        name: &Name,
        body: &'a Expr,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Elaborated> {
        self.whole((module, name, body), |this| this.formula(&Scope::of(module).close(body)), diagnostics)
    }

    /// Elaborates the formula that `pass` gives, and reviews its variables.
    fn whole(
        &mut self,
        owner: Owner,
        pass: impl FnMut(&mut Self) -> Option<Formula>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Elaborated> {
        self.columns_named.clear();
        let formula = self.settle(owner, pass);
        if !self.is_incomplete && !self.diagnostics.iter().any(Diagnostic::is_error) {
            self.review_variables();
        }
        let is_sound = !self.diagnostics.iter().any(Diagnostic::is_error);
        diagnostics.append(&mut self.diagnostics);
        // A variable without a sort is unused, and its quantifier has dropped it.
        let variable =
            |bound: &Bound| Variable { name: bound.name.text.clone(), sort: bound.sort.unwrap_or(SortId(0)) };
        let variables = self.variables.values().map(variable).collect();
        let quantifiers = self.quantifiers;
        let formula = formula.filter(|_| is_sound)?;
        let mut columns = std::mem::take(&mut self.columns_named);
        columns.extend(formula.reads().columns);
        columns.sort_unstable();
        columns.dedup();
        let cells = columns.iter().copied().filter(|&id| self.signature.columns[id].arguments.is_empty()).collect();
        Some(Elaborated { formula, variables, quantifiers, columns, cells })
    }

    /// Finds the mistakes of an unused definition that do not depend on its arguments.
    pub fn unused_definition(&mut self, id: DefinitionId, diagnostics: &mut Vec<Diagnostic>) {
        let (module, definition) = self.names.definitions[id.index()];
        let scope =
            definition.parameters.iter().fold(Scope::of(module), |scope, name| scope.with(name, Binding::Unknown));
        self.settle((module, &definition.name, &definition.body), |this| this.anything(&scope.close(&definition.body)));
        diagnostics.append(&mut self.diagnostics);
    }

    /// A definition of two entities, as a formula over slots 0 and 1.
    pub fn pair_test(&mut self, id: DefinitionId, sort: SortId) -> Option<Formula> {
        let (module, definition) = self.names.definitions[id.index()];
        self.settle((module, &definition.name, &definition.body), |this| {
            let mut scope = Scope::of(module);
            for name in &definition.parameters {
                let slot = this.bind(name, None);
                this.variables[slot.index()].sort = Some(sort);
                scope = scope.with(name, Binding::Variable(slot));
            }
            this.formula(&scope.close(&definition.body))
        })
    }

    /// Repeats `pass` until it has no more sorts to learn or guess.
    fn settle<T>(&mut self, owner: Owner, mut pass: impl FnMut(&mut Self) -> Option<T>) -> Option<T> {
        self.frames.clear();
        self.variables.clear();
        self.diagnostics.clear();
        self.earlier_steps += std::mem::take(&mut self.steps);
        self.is_incomplete = self.is_exhausted;
        while !self.is_exhausted {
            self.diagnostics.clear();
            self.guesses.clear();
            self.variables.values_mut().for_each(|variable| variable.is_used = false);
            self.has_learned = false;
            self.is_incomplete = false;
            self.quantifiers = 0;
            let outcome = pass(self);
            if self.is_exhausted {
                self.diagnostics = vec![self.too_large(owner)];
            } else if !self.has_learned && !self.guess() {
                return outcome;
            }
        }
        None
    }

    fn too_large(&self, (module, name, body): Owner) -> Diagnostic {
        let size = estimate::expanded_size(self.names, module, body);
        let extent = if self.steps > MAX_STEPS && size.is_finite() {
            format!("it has about {size:.0e} terms, and the limit is {MAX_STEPS} steps")
        } else if self.earlier_steps + self.steps > MAX_TOTAL_STEPS {
            format!("with the rules before it, it takes more than {MAX_TOTAL_STEPS} steps")
        } else {
            format!("it is more than {MAX_DEPTH} levels deep, or takes more than {MAX_STEPS} steps")
        };
        let message = format!("`{}` is too large once its definitions are expanded: {extent}", name.text);
        Diagnostic::error(Code::Limit, &name.span, message).help("each use of a definition or a set is a copy of it")
    }

    /// False if there is nothing to guess.
    fn guess(&mut self) -> bool {
        if let Some(&(_, slot, sort)) = self.guesses.iter().min_by_key(|&&(guess, ..)| guess) {
            self.variables[slot.index()].sort = Some(sort);
            return true;
        }
        // In `forall a, b: a != b` nothing says what the variables are. Entities are the likely intent.
        let sorts = &self.signature.sorts;
        let is_ambiguous = self.signature.is_about_records && sorts.iter().filter(|sort| sort.is_entity()).count() > 1;
        let entities = sorts.iter().position(Sort::is_entity).filter(|_| !is_ambiguous);
        let open = self.variables.values_mut().find(|variable| variable.is_used && variable.sort.is_none());
        match (open, entities) {
            (Some(variable), Some(sort)) if !self.is_incomplete && self.diagnostics.is_empty() => {
                variable.sort = Some(SortId::new(sort));
                true
            }
            _ => false,
        }
    }

    fn review_variables(&mut self) {
        for Bound { name: Name { text, span, .. }, sort, is_used, .. } in self.variables.values() {
            if *is_used && sort.is_none() {
                let unknown = Diagnostic::error(Code::Sort, span, format!("nothing says what `{text}` ranges over"));
                self.diagnostics.push(unknown.help(format!("name its sort, as in `{text} in Sort`")));
            } else if !is_used && !text.starts_with('_') && !span.source.is_standard() {
                let unused = Diagnostic::warning(Code::Unused, span, format!("unused variable `{text}`"));
                self.diagnostics.push(unused.help(format!("remove it, or name it `_{text}` if that is intended")));
            }
        }
    }

    fn bind(&mut self, name: &'a Name, frame: Frame) -> Slot {
        let entry = self.variables.entry((frame, name));
        let slot = Slot::new(entry.index());
        entry.or_insert(Bound { name, sort: None, reason: None, is_used: false });
        slot
    }

    fn variable_sort(&self, slot: Slot) -> Option<SortId> {
        self.variables[slot.index()].sort
    }

    fn learn(&mut self, slot: Slot, sort: SortId, reason: &'a Span) {
        let variable = &mut self.variables[slot.index()];
        if variable.sort.is_none() {
            (variable.sort, variable.reason, self.has_learned) = (Some(sort), Some(reason), true);
        }
    }

    fn predict(&self, id: PredictId) -> &'a Predict {
        self.signature.predicts[id.index()].as_ref().expect("a broken `predict` is never resolved")
    }

    fn sort_name(&self, sort: SortId) -> &'a str {
        &self.signature.sorts[sort].name
    }

    /// Runs `work` one level deeper, unless a limit has been reached.
    fn descend<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.spend(size_of::<Formula>());
        self.is_exhausted |= self.depth > MAX_DEPTH;
        if self.is_exhausted {
            return None;
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    /// Counts steps by the memory that they take: a term is one, and a set of 100,000 values is many.
    fn spend(&mut self, bytes: usize) {
        self.steps += bytes.div_ceil(size_of::<Formula>());
        self.is_exhausted |= self.steps > MAX_STEPS || self.earlier_steps + self.steps > MAX_TOTAL_STEPS;
    }

    /// Whether `work` would succeed, leaving no diagnostic or guess behind.
    fn succeeds<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> bool {
        let diagnostics = self.diagnostics.len();
        let guesses = self.guesses.len();
        let named = self.values_named.len();
        let was_probing = std::mem::replace(&mut self.is_probing, true);
        let has_succeeded = work(self).is_some();
        self.is_probing = was_probing;
        self.diagnostics.truncate(diagnostics);
        self.guesses.truncate(guesses);
        self.values_named.truncate(named);
        has_succeeded
    }

    /// Adds the use in the user's own file that led here. A place inside the standard library
    /// gives way to it, since that is where the user can act.
    fn report<T>(&mut self, scope: &Scope, mut diagnostic: Diagnostic) -> Option<T> {
        let call = self.calls(scope.frame).map(|(_, call)| call).find(|call| !call.source.is_standard());
        if let (Some(call), Place::Source(span)) = (call, diagnostic.place.clone())
            && *call != span
        {
            diagnostic = diagnostic.label(call, format!("in this use of `{}`", call.text()));
            if span.source.is_standard() {
                diagnostic =
                    Diagnostic { place: call.into(), replacement: None, ..diagnostic }.label(&span, "it arises here");
            }
        }
        self.diagnostics.push(diagnostic);
        None
    }

    /// The expansions that enclose `frame`, innermost first.
    fn calls(&self, mut frame: Frame) -> impl Iterator<Item = (DefinitionId, &'a Span)> {
        std::iter::from_fn(move || {
            let (&(caller, _, definition), &call) = self.frames.get_index(frame?)?;
            frame = caller;
            Some((definition, call))
        })
    }
}

/// Unlike collecting into an `Option`, this visits every item even after a failure.
fn all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    items.collect::<Vec<_>>().into_iter().collect()
}
