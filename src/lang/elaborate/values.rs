//! Terms, and tests of a term against values: `is`, `==` and a binder's `in`.

use super::resolve::{Head, Resolved, arity_error};
use super::{Closure, Elaborator, Guess, Scope, all};
use crate::base::diagnostic::{Code, Diagnostic, listed};
use crate::base::source::Span;
use crate::base::values::ValueSet;
use crate::data::{ColumnId, ColumnKind, Lookup, SortId, Values};
use crate::lang::program::{Fact, Formula, NONE, Number, Operator, Predict, PredictId, Predicted, Slot, Term};
use crate::lang::signature::integers;
use crate::lang::syntax::ast::{ExprKind, Name};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Test {
    Is,
    Equal,
}

/// What a place accepts.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    sort: SortId,
    /// In `o is x`, the sort of `o`, while `sort` is that of its class.
    entities: Option<SortId>,
    /// The index of `none`, where the term under test can take it.
    none: Option<usize>,
}

impl Expected {
    fn sort(sort: SortId) -> Self {
        Self { sort, entities: None, none: None }
    }

    pub fn values_of(predict: &Predict) -> Option<Self> {
        Some(Self { none: predict.none(), ..Self::sort(predict.sort()?) })
    }
}

/// All that the right side of a test lists.
#[derive(Default)]
pub(super) struct Members {
    values: Vec<usize>,
    terms: Vec<Term>,
    entities: Vec<Term>,
    predicted: Vec<Predicted>,
    /// Cells of a `given` that is `any of`.
    sets: Vec<Fact>,
    has_all_entities: bool,
}

impl Members {
    /// That a predicted term takes one of them, leaving out any entities.
    fn tests_of_prediction(self, term: &Predicted, predict: &Predict) -> Vec<Formula> {
        let values = ValueSet::of(predict.values.len(), self.values);
        let listed = (!values.is_empty()).then(|| Formula::Takes(term.clone(), values));
        let terms = self.terms.into_iter().map(|value| Formula::TakesTerm(term.clone(), value));
        let predicted = self.predicted.into_iter().map(|other| Formula::Same(term.clone(), other));
        let sets = self.sets.iter().map(|set| takes_member(term, predict, set));
        listed.into_iter().chain(terms).chain(predicted).chain(sets).collect()
    }
}

fn has_member(set: &Fact, member: Term) -> Formula {
    Formula::Fact(Fact { column: set.column, arguments: set.arguments.iter().cloned().chain([member]).collect() })
}

/// That a predicted term takes one of the values that a given set has.
fn takes_member(term: &Predicted, predict: &Predict, set: &Fact) -> Formula {
    let takes = |value| Formula::Takes(term.clone(), ValueSet::of(predict.values.len(), [value]));
    let both = |value| Formula::And(vec![has_member(set, Term::Value(value as u32)), takes(value)]);
    Formula::Or((0..predict.values.len()).map(both).collect())
}

impl<'a> Elaborator<'a> {
    pub(super) fn test(&mut self, left: &Resolved<'a>, right: &Resolved<'a>, test: Test) -> Option<Formula> {
        if test == Test::Equal {
            self.refuse_several(left)?;
            self.refuse_several(right)?;
        }
        match (&left.head, self.sort_of(left), self.sort_of(right)) {
            (Head::Predict(id), Some(_), _) => {
                let term = self.predicted(*id, &left.arguments, left);
                self.takes(*id, term, right)
            }
            (Head::Column(id), Some(sort), _) if self.is_given_set(left) => self.set_test(*id, left, sort, right),
            (_, Some(sort), _) => self.evidence_test(left, sort, right, test),
            (Head::Variable(slot), None, _) => self.guess_from(*slot, right),
            (Head::Label(_), ..) | (Head::Expr(_), ..) if self.is_value(left) => {
                if self.sort_of(right).is_some() || matches!(right.head, Head::Variable(_)) {
                    return self.test(right, left, test);
                }
                // Both sides are constants, as when a definition tests its argument.
                let sorts = self.sorts_holding(left);
                let shared = self.sorts_holding(right).into_iter().find(|sort| sorts.contains(sort));
                match (shared.or(sorts.first().copied()), &left.head) {
                    (Some(sort), _) => self.evidence_test(left, sort, right, test),
                    (None, Head::Label(name)) => self.unknown_name(name, "name", &[], &left.scope),
                    (None, _) => self.mismatch("a term", left),
                }
            }
            _ => self.mismatch("a term", left),
        }
    }

    /// The formula that `x in domain` stands for.
    pub(super) fn restriction(&mut self, slot: Slot, binder: &'a Span, domain: &Closure<'a>) -> Option<Formula> {
        let resolved = self.resolve(domain)?;
        if let Head::Sort(sort) = resolved.head {
            self.learn(slot, sort, resolved.span);
        }
        let variable = Resolved {
            head: Head::Variable(slot),
            arguments: Vec::new(),
            written: None,
            span: binder,
            scope: domain.scope.clone(),
        };
        let restriction = self.test(&variable, &resolved, Test::Is)?;
        if restriction.predicted().iter().any(|term| Some(term.predict) != self.predicted_class()) {
            return self.mismatch("a sort or set", &resolved);
        }
        Some(restriction)
    }

    /// `term` is `None` if its arguments are wrong. The values are checked all the same.
    pub(super) fn takes(&mut self, id: PredictId, term: Option<Predicted>, values: &Resolved<'a>) -> Option<Formula> {
        let predict = self.predict(id);
        let members = self.members(values, Expected::values_of(predict)?)?;
        if !members.predicted.is_empty() && !predict.is_one_of() {
            return self.mismatch("a value or set", values);
        }
        let term = term?;
        let mut tests = members.tests_of_prediction(&term, predict);
        if tests.is_empty() {
            // The term is still read, so an unknown one still makes the test unknown.
            tests.push(Formula::Takes(term, ValueSet::of(predict.values.len(), [])));
        }
        Some(any(tests))
    }

    /// That the given set `left` has one of the values of `right`.
    fn set_test(&mut self, id: ColumnId, left: &Resolved<'a>, sort: SortId, right: &Resolved<'a>) -> Option<Formula> {
        let set = self.fact(id, left);
        let members = self.members(right, Expected::sort(sort))?;
        if members.has_all_entities || !members.sets.is_empty() {
            return self.mismatch("a value or a set of values", right);
        }
        let set = set?;
        self.spend(
            (members.values.len() + members.predicted.len() * self.signature.sorts[sort].size()) * size_of::<Formula>(),
        );
        let values = members.values.into_iter().map(|value| Term::Value(value as u32));
        let fixed = values.chain(members.terms).map(|member| has_member(&set, member));
        let predicted = members.predicted.iter().map(|term| takes_member(term, self.predict(term.predict), &set));
        Some(any(fixed.chain(predicted).collect()))
    }

    fn evidence_test(
        &mut self,
        left: &Resolved<'a>,
        sort: SortId,
        right: &Resolved<'a>,
        test: Test,
    ) -> Option<Formula> {
        let term = self.term(left, sort);
        let is_between_terms = matches!(right.head, Head::Variable(_)) || self.sort_of(right).is_some();
        let kind = self.kind_of(sort).filter(|_| test == Test::Is || !is_between_terms);
        let expected =
            kind.map_or(Expected::sort(sort), |(_, class)| Expected { entities: Some(sort), ..Expected::sort(class) });
        let mut members = self.members(right, expected)?;
        let term = term?;
        if members.has_all_entities {
            return Some(Formula::Constant(true));
        }
        let entities = std::mem::take(&mut members.entities);
        let entities = entities.into_iter().map(|other| Formula::Equal(term.clone(), other));
        if let Some(id) = kind.and(self.predicted_class()) {
            let class = Predicted { predict: id, arguments: vec![term.clone()] };
            return Some(any(entities.chain(members.tests_of_prediction(&class, self.predict(id))).collect()));
        }
        if kind.is_some() && (members.values.len() + members.terms.len() + members.predicted.len() > 0) {
            self.note_predicted_class(left, sort, right);
        }
        let value = kind.map_or(term.clone(), |(column, _)| Term::Fact(Fact { column, arguments: vec![term.clone()] }));
        let size = match self.signature.sorts[expected.sort].values {
            Values::Open(_) => self.categories_named.len(),
            _ => self.signature.sorts[expected.sort].size(),
        };
        let listed =
            (!members.values.is_empty()).then(|| Formula::Member(value.clone(), ValueSet::of(size, members.values)));
        let terms = members.terms.into_iter().map(|other| Formula::Equal(value.clone(), other));
        let predicted = members.predicted.into_iter().map(|other| Formula::TakesTerm(other, value.clone()));
        let sets = members.sets.iter().map(|set| has_member(set, value.clone()));
        Some(any(listed.into_iter().chain(terms).chain(entities).chain(predicted).chain(sets).collect()))
    }

    /// Notes what a test suggests about a variable that has no sort yet.
    fn guess_from(&mut self, slot: Slot, other: &Resolved<'a>) -> Option<Formula> {
        if let Some(sort) = self.sort_of(other) {
            self.guesses.push((Guess::Compared, slot, sort));
        } else if let Some(&sort) = self.sorts_holding(other).first() {
            // Classes select the objects of those classes.
            let mut sorts = (0..self.signature.sorts.len()).map(SortId::new);
            let entities = sorts.find(|&entities| self.kind_of(entities).is_some_and(|(_, class)| class == sort));
            self.guesses.push((Guess::Named, slot, entities.unwrap_or(sort)));
        } else if let (Head::Label(name), false) = (&other.head, self.is_incomplete) {
            let sorts: Vec<_> = (0..self.signature.sorts.len()).map(SortId::new).collect();
            return self.unknown_name(name, "name", &sorts, &other.scope);
        }
        None
    }

    /// The sorts that have every value that `resolved` lists, declared sorts first.
    fn sorts_holding(&mut self, resolved: &Resolved<'a>) -> Vec<SortId> {
        let mut sorts: Vec<_> = (0..self.signature.sorts.len()).map(SortId::new).collect();
        sorts.retain(|&sort| self.succeeds(|this| this.members(resolved, Expected::sort(sort))));
        sorts.sort_by_key(|&sort| !matches!(self.signature.sorts[sort].values, Values::Declared(_)));
        sorts
    }

    /// For a sort of entities, the column that `is` tests and the sort of its values.
    fn kind_of(&self, sort: SortId) -> Option<(ColumnId, SortId)> {
        match self.signature.sorts[sort].values {
            Values::Entities { kind: Some(kind), .. }
                if let ColumnKind::Value(class) = self.signature.columns[kind].kind =>
            {
                Some((kind, class))
            }
            _ => None,
        }
    }

    fn is_value(&self, resolved: &Resolved) -> bool {
        matches!(resolved.head, Head::Label(_)) || matches!(resolved.kind(), Some(ExprKind::Number(_)))
    }

    fn refuse_several(&mut self, side: &Resolved<'a>) -> Option<()> {
        let what = match side.head {
            Head::Predict(id) if !self.predict(id).is_one_of() => "an `any of` term",
            _ if self.is_given_set(side) => "an `any of` term",
            Head::Sort(_) => "a sort",
            _ if matches!(side.kind(), Some(ExprKind::Members(_))) => "a set",
            _ => return Some(()),
        };
        let span = side.written.map_or(side.span, |name| &name.span);
        let error =
            Diagnostic::error(Code::Type, span, format!("`==` and `!=` compare single values, but this is {what}"));
        self.report(&side.scope, error.help("test it with `is`"))
    }

    pub(super) fn members(&mut self, resolved: &Resolved<'a>, expected: Expected) -> Option<Members> {
        self.spend(self.signature.sorts[expected.sort].size().div_ceil(8));
        let mut members = Members::default();
        self.add_members(resolved, expected, &mut members).map(|()| members)
    }

    fn add_members(&mut self, resolved: &Resolved<'a>, expected: Expected, members: &mut Members) -> Option<()> {
        let scope = &resolved.scope;
        let sort = self.sort_of(resolved);
        match (&resolved.head, resolved.kind()) {
            (_, Some(ExprKind::Members(items))) => {
                let mut add = |item| {
                    let item = self.resolve(&scope.close(item))?;
                    self.descend(|this| this.add_members(&item, expected, members))
                };
                all(items.iter().map(&mut add))?;
            }
            (Head::Expr(expr), Some(ExprKind::Number(_) | ExprKind::Range(..))) => {
                let names = integers(expr).map_or_else(|problem| self.report(scope, *problem), Some)?;
                self.spend(size_of_val(names.as_slice()));
                for text in names {
                    let name = Name { text, quoted: true, span: expr.span.clone() };
                    members.values.push(self.value(&name, expected, scope)?);
                }
            }
            (Head::Label(name), _) => members.values.push(self.value(name, expected, scope)?),
            (Head::Sort(named), _)
                if Some(*named) == expected.entities
                    || *named == expected.sort
                        && matches!(self.signature.sorts[*named].values, Values::Entities { .. }) =>
            {
                members.has_all_entities = true;
            }
            (Head::Sort(named), _) if *named == expected.sort => {
                let size = self.signature.sorts[*named].size();
                self.spend(size * size_of::<usize>());
                members.values.extend(0..size)
            }
            (Head::Variable(slot), _) if sort.is_none() => {
                self.guesses.push((Guess::Compared, *slot, expected.sort));
                return None;
            }
            (Head::Predict(id), _) if sort == Some(expected.sort) && self.predict(*id).is_one_of() => {
                members.predicted.push(self.predicted(*id, &resolved.arguments, resolved)?);
            }
            (Head::Column(id), _) if sort == Some(expected.sort) && self.is_given_set(resolved) => {
                self.spend(self.signature.sorts[expected.sort].size() * size_of::<Formula>());
                members.sets.push(self.fact(*id, resolved)?);
            }
            (Head::Variable(_) | Head::Column(_), _) if sort == Some(expected.sort) => {
                members.terms.push(self.term(resolved, expected.sort)?)
            }
            (Head::Variable(_) | Head::Column(_), _) if sort.is_some() && sort == expected.entities => {
                members.entities.push(self.term(resolved, sort?)?);
            }
            _ => members.values.push(self.value_behind(resolved, expected)?),
        }
        Some(())
    }

    pub(super) fn term(&mut self, resolved: &Resolved<'a>, sort: SortId) -> Option<Term> {
        if let Head::Variable(slot) = resolved.head {
            self.learn(slot, sort, resolved.span);
        }
        let is_entity = self.signature.is_about_records && self.signature.sorts[sort].is_entity();
        if let Some(ExprKind::Arithmetic(operator @ (Operator::Add | Operator::Subtract), token, offset)) =
            resolved.kind()
            && (is_entity || self.is_ordered(sort))
        {
            self.require_order(sort, resolved.span, resolved)?;
            let token = self.resolve(&resolved.scope.close(token))?;
            let offset = self.resolve(&resolved.scope.close(offset))?;
            return match self.resolved_number(&offset)? {
                Number::Constant(steps) if steps.fract() == 0.0 => Some(Term::Neighbour(
                    Box::new(self.descend(|this| this.term(&token, sort))?),
                    operator.apply(0.0, steps) as isize,
                )),
                _ => self.mismatch("an integer", &offset),
            };
        }
        let fits = self.sort_of(resolved) == Some(sort);
        let value = match resolved.head {
            _ if self.is_numeric(resolved)
                && let Some(integers) = self.integers_of(sort) =>
            {
                return self.computed(resolved, sort, integers);
            }
            _ if fits && self.is_given_set(resolved) => return self.mismatch("a single value", resolved),
            Head::Variable(slot) if fits => return Some(Term::Variable(slot)),
            Head::Column(id) if fits => return self.fact(id, resolved).map(Term::Fact),
            Head::Predict(_) if fits => return self.mismatch("a term that evidence fixes", resolved),
            _ if self.is_value(resolved) => *self.members(resolved, Expected::sort(sort))?.values.first()?,
            _ => self.value_behind(resolved, Expected::sort(sort))?,
        };
        Some(Term::Value(value as u32))
    }

    pub(super) fn fact(&mut self, id: ColumnId, call: &Resolved<'a>) -> Option<Fact> {
        let column = &self.signature.columns[id];
        self.columns_named.push(id);
        Some(Fact { column: id, arguments: self.arguments(&column.name, &column.arguments, &call.arguments, call)? })
    }

    pub(super) fn predicted(
        &mut self,
        id: PredictId,
        arguments: &[Closure<'a>],
        call: &Resolved<'a>,
    ) -> Option<Predicted> {
        let predict = self.predict(id);
        let name = match &call.head {
            Head::Applied(callee) => callee.written.map_or(&predict.name, |name| &name.text),
            Head::Label(name) => &name.text,
            _ => &predict.name,
        };
        Some(Predicted { predict: id, arguments: self.arguments(name, &predict.arguments, arguments, call)? })
    }

    fn arguments(
        &mut self,
        name: &str,
        sorts: &[SortId],
        arguments: &[Closure<'a>],
        call: &Resolved<'a>,
    ) -> Option<Vec<Term>> {
        if sorts.len() != arguments.len() {
            let signature: Vec<_> = sorts.iter().map(|&sort| self.sort_name(sort)).collect();
            let wrong = arity_error(name, sorts.len(), arguments.len(), call.span);
            return self.report(&call.scope, wrong.help(format!("it is `{name}({})`", signature.join(", "))));
        }
        all(arguments.iter().zip(sorts).map(|(argument, &sort)| {
            let resolved = self.resolve(argument)?;
            self.descend(|this| this.term(&resolved, sort))
        }))
    }

    fn value(&mut self, name: &Name, expected: Expected, scope: &Scope<'a>) -> Option<usize> {
        let sort = &self.signature.sorts[expected.sort];
        let found = match sort.values {
            // Any name can be a category, so that must not count in favour of this sort.
            Values::Open(_) if !self.is_probing => {
                Lookup::Found(self.categories_named.push(&name.text).unwrap_or_else(|known| known))
            }
            _ => sort.find(&name.text),
        };
        match (found, expected.none) {
            (_, Some(none)) if name.text == NONE => Some(none),
            (Lookup::Found(value), _) => {
                self.values_named.push((expected.sort, value, name.span.clone()));
                Some(value as usize)
            }
            (Lookup::Missing, _) => self.unknown_value(name, expected.sort, scope),
            (Lookup::Ambiguous(labels), _) => {
                let message = format!("`{}` could be the label {}", name.text, listed(labels, "or"));
                let error = Diagnostic::error(Code::AmbiguousName, &name.span, message);
                self.report(scope, error.help("spell it exactly as the data does, in backquotes"))
            }
        }
    }

    /// For something of the wrong sort: the value that shares its name, or else the error.
    fn value_behind(&mut self, resolved: &Resolved<'a>, expected: Expected) -> Option<usize> {
        let sort = &self.signature.sorts[expected.sort];
        let is_category = matches!(sort.values, Values::Open(_))
            && resolved.arguments.is_empty()
            && !matches!(resolved.head, Head::Variable(_) | Head::Sort(_));
        if let Some(name) =
            resolved.written.filter(|name| sort.find(&name.text) != Lookup::Missing || is_category && name.quoted)
        {
            return self.value(name, expected, &resolved.scope);
        }
        let found = match resolved.head {
            Head::Sort(found) => Some(found),
            _ => self.sort_of(resolved),
        };
        let Some(found) = found.filter(|&found| found != expected.sort) else {
            return self.mismatch(&format!("a value of `{}`", sort.name), resolved);
        };
        let text = resolved.span.text();
        let found = self.sort_name(found);
        let mut error = Diagnostic::error(
            Code::Sort,
            resolved.span,
            format!("expected sort `{}`, but `{text}` has sort `{found}`", sort.name),
        );
        if let Head::Variable(slot) = resolved.head
            && let Some(reason) = self.variables[slot.index()].reason.filter(|reason| !reason.source.is_standard())
        {
            error = error.label(reason, format!("this gives it sort `{found}`"));
        }
        self.report(&resolved.scope, error)
    }
}

fn any(mut tests: Vec<Formula>) -> Formula {
    if tests.len() == 1 { tests.remove(0) } else { Formula::Or(tests) }
}
