//! Random programs about records, each with one record, as trees and as text.

use std::collections::BTreeMap;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::{Value, json};

use super::super::interpret::tuples;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// An entity in order.
    A,
    B,
    /// Names, the first of which may be `none`.
    V,
    /// The integers 0 and 1.
    I,
    Category,
}
use Sort::{A, B, Category, I, V};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bool,
    Number,
    OneOf(Sort),
    AnyOf(Sort),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Empty,
    /// Also a probability, or the index of a value.
    Number(f64),
    Set(Vec<usize>),
}

pub struct Function {
    pub name: &'static str,
    pub arguments: &'static [Sort],
    pub kind: Kind,
    /// Every cell of a `given`.
    pub cells: BTreeMap<Vec<usize>, Cell>,
    /// The `where` of a `predict`.
    pub condition: Option<Formula>,
}

/// The first four may be uncertain, and the last three are predicted.
const FUNCTIONS: [(&str, &[Sort], Kind); 16] = [
    ("flag", &[], Kind::Bool),
    ("marked", &[A], Kind::Bool),
    ("near", &[A, B], Kind::Bool),
    ("between", &[A, B, A], Kind::Bool),
    ("edge", &[A, A], Kind::Bool),
    ("size", &[A], Kind::Number),
    ("gap", &[B, A], Kind::Number),
    ("owner", &[B], Kind::OneOf(A)),
    ("role", &[A, A], Kind::OneOf(V)),
    ("tags", &[I, A], Kind::AnyOf(V)),
    ("friends", &[A], Kind::AnyOf(B)),
    ("town", &[A], Kind::OneOf(Category)),
    ("city", &[B], Kind::OneOf(Category)),
    ("p", &[A], Kind::OneOf(V)),
    ("q", &[A, A], Kind::Bool),
    ("r", &[B, I, A], Kind::Bool),
];
pub const UNCERTAIN: usize = 4;
pub const GIVENS: usize = 13;
const EDGE: usize = 4;
const SIZE: usize = 5;
const GAP: usize = 6;
const OWNER: usize = 7;
const ROLE: usize = 8;
const TAGS: usize = 9;
const CATEGORIES: [usize; 2] = [11, 12];

/// A function, by its index, and its arguments.
#[derive(Clone, Debug)]
pub struct Call(pub usize, pub Vec<Term>);

#[derive(Clone, Debug)]
pub enum Term {
    /// They count from 1, from the outside in.
    Variable(usize),
    Value(Sort, usize),
    Step(Box<Term>, isize),
    Given(Call),
    /// A number, less 1, as a value of `I`.
    Computed(Call),
}

#[derive(Clone, Debug)]
pub enum Formula {
    Holds(Call),
    Is(Call, Term),
    Same(Call, Call),
    /// A predicted value is in a given set.
    Among(Call, Call),
    Missing(Call),
    Below(Call, f64),
    Compare(Term, &'static str, Term),
    End(&'static str, Term),
    Not(Box<Formula>),
    Binary(&'static str, Box<[Formula; 2]>),
    Quantified(&'static str, Box<Quantified>),
    Count(Box<Quantified>, &'static str, Result<usize, Call>),
}

#[derive(Clone, Debug)]
pub struct Quantified {
    pub first: usize,
    pub sorts: Vec<Sort>,
    pub body: Formula,
}

pub struct Case {
    pub counts: [usize; 2],
    pub has_none: bool,
    pub functions: Vec<Function>,
    pub rules: Vec<(Option<f64>, Quantified)>,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let counts = [*[0, 1, 2, 2, 3, 3, 3].choose(&mut rng).unwrap(), *[0, 1, 2, 2, 2].choose(&mut rng).unwrap()];
        let case = Self { counts, has_none: rng.random(), functions: Vec::new(), rules: Vec::new() };
        let mut maker = Maker { rng, case, is_certain: true };
        for index in 0..FUNCTIONS.len() {
            let function = maker.function(index);
            maker.case.functions.push(function);
        }
        maker.is_certain = false;
        for _ in 0..maker.rng.random_range(1..=3) {
            let weight = maker.rng.random_bool(0.8).then(|| f64::from(maker.rng.random_range(1..8)) / 2.0);
            let rule = maker.quantified(&[], 3, "->");
            maker.case.rules.push((weight, rule));
        }
        maker.case
    }

    pub fn size(&self, sort: Sort) -> usize {
        match sort {
            A | B => self.counts[sort as usize],
            V | I => 2,
            Category => 4,
        }
    }

    pub fn tuples(&self, sorts: &[Sort]) -> Vec<Vec<usize>> {
        tuples(&sorts.iter().map(|&sort| self.size(sort)).collect::<Vec<_>>())
    }

    pub fn name(&self, sort: Sort, value: usize) -> String {
        match sort {
            V => [if self.has_none { "none" } else { "off" }, "on"][value].to_owned(),
            Category => format!("c{value}"),
            _ => value.to_string(),
        }
    }

    pub fn program(&self) -> String {
        let mut text =
            format!("entity A in order;\nentity B;\nsort V = {{ {}, on }};\nsort I = {{ 0..2 }};\n", self.name(V, 0));
        for (index, function) in self.functions.iter().enumerate() {
            let keyword = if index < GIVENS { "given" } else { "predict" };
            let arguments: Vec<_> =
                function.arguments.iter().zip(1..).map(|(sort, at)| format!("v{at}: {sort:?}")).collect();
            let condition =
                function.condition.as_ref().map(|it| format!(" where {}", self.formula(it))).unwrap_or_default();
            let kind = match function.kind {
                Kind::Bool => "bool".to_owned(),
                Kind::Number => "number".to_owned(),
                Kind::OneOf(Category) => "category".to_owned(),
                Kind::OneOf(sort) => format!("one of {sort:?}"),
                Kind::AnyOf(sort) => format!("any of {sort:?}"),
            };
            text += &format!("{keyword} {}({}){condition}: {kind};\n", function.name, arguments.join(", "));
        }
        for (index, (weight, rule)) in self.rules.iter().enumerate() {
            let weight = weight.map(|weight| format!(" weight {weight}")).unwrap_or_default();
            // The `and` keeps a `forall` at the start of the body from leading.
            text += &format!("rule rule{index}{weight}: forall {} and true;\n", self.quantified(rule));
        }
        text
    }

    fn quantified(&self, Quantified { first, sorts, body }: &Quantified) -> String {
        let binders: Vec<_> = sorts.iter().zip(*first..).map(|(sort, at)| format!("v{at} in {sort:?}")).collect();
        format!("{}: {}", binders.join(", "), self.formula(body))
    }

    fn formula(&self, formula: &Formula) -> String {
        let text = match formula {
            Formula::Holds(call) => self.call(call),
            Formula::Is(call, value) => format!("{} is {}", self.call(call), self.term(value)),
            Formula::Same(left, right) => format!("{} == {}", self.call(left), self.call(right)),
            Formula::Among(value, set) => format!("{} in {}", self.call(value), self.call(set)),
            Formula::Missing(call) => format!("missing({})", self.call(call)),
            Formula::Below(call, bound) => format!("{} < {bound}", self.call(call)),
            Formula::Compare(left, comparison, right) => {
                format!("{} {comparison} {}", self.term(left), self.term(right))
            }
            Formula::End(end, term) => format!("{end}({})", self.term(term)),
            Formula::Not(inner) => format!("not {}", self.formula(inner)),
            Formula::Binary(operator, sides) => {
                format!("{} {operator} {}", self.formula(&sides[0]), self.formula(&sides[1]))
            }
            Formula::Quantified(keyword, inner) => format!("{keyword} {}", self.quantified(inner)),
            Formula::Count(inner, comparison, bound) => {
                let bound = bound.as_ref().map_or_else(|call| self.call(call), usize::to_string);
                format!("count({}) {comparison} {bound}", self.quantified(inner))
            }
        };
        format!("({text})")
    }

    fn call(&self, Call(function, arguments): &Call) -> String {
        let arguments: Vec<_> = arguments.iter().map(|argument| self.term(argument)).collect();
        format!("{}({})", self.functions[*function].name, arguments.join(", "))
    }

    fn term(&self, term: &Term) -> String {
        match term {
            Term::Variable(at) => format!("v{at}"),
            Term::Value(sort, value) => self.name(*sort, *value),
            Term::Step(start, steps) => {
                format!("{} {} {}", self.term(start), if *steps < 0 { "-" } else { "+" }, steps.abs())
            }
            Term::Given(call) => self.call(call),
            Term::Computed(call) => format!("{} - 1", self.call(call)),
        }
    }

    pub fn record(&self) -> Value {
        let mut record = json!({ "A": self.counts[0], "B": self.counts[1] });
        for function in &self.functions[..GIVENS] {
            let is_listed = function.arguments.iter().filter(|sort| matches!(sort, A | B)).count() > 1;
            record[function.name] = if is_listed { self.listed(function) } else { self.nested(function, &[]) };
        }
        record
    }

    fn nested(&self, function: &Function, start: &[usize]) -> Value {
        match function.arguments.get(start.len()) {
            Some(&sort) => (0..self.size(sort)).map(|next| self.nested(function, &[start, &[next]].concat())).collect(),
            None => self.cell(function.kind, &function.cells[start]),
        }
    }

    /// The tuples are out of order, and those with the default are left out.
    fn listed(&self, function: &Function) -> Value {
        let has_default = function.kind == Kind::Bool || function.kind == Kind::OneOf(V) && self.has_none;
        let default = if has_default { Cell::Number(0.0) } else { Cell::Empty };
        let tuple = |(arguments, cell): (&Vec<usize>, &Cell)| {
            let value = Some(self.cell(function.kind, cell)).filter(|value| *value != true);
            arguments.iter().map(|&argument| json!(argument)).chain(value).collect::<Value>()
        };
        function.cells.iter().rev().filter(|(_, cell)| **cell != default).map(tuple).collect()
    }

    fn cell(&self, kind: Kind, cell: &Cell) -> Value {
        let value =
            |sort, value: usize| if matches!(sort, A | B) { json!(value) } else { json!(self.name(sort, value)) };
        match (kind, cell) {
            (Kind::Bool, &Cell::Number(certain @ (0.0 | 1.0))) => json!(certain == 1.0),
            (Kind::OneOf(sort), &Cell::Number(index)) => value(sort, index as usize),
            (Kind::AnyOf(sort), Cell::Set(members)) => members.iter().map(|&member| value(sort, member)).collect(),
            (_, Cell::Number(number)) => json!(number),
            _ => Value::Null,
        }
    }
}

struct Maker {
    rng: Pcg64Mcg,
    case: Case,
    /// Whether formulas may read only certain evidence.
    is_certain: bool,
}

impl Maker {
    fn function(&mut self, index: usize) -> Function {
        let (name, arguments, mut kind) = FUNCTIONS[index];
        let mut cells = BTreeMap::new();
        let mut condition = None;
        if index < GIVENS {
            let empties = self.pick(&[0.0, 0.0, 0.3]);
            cells.extend(self.case.tuples(arguments).into_iter().map(|tuple| (tuple, self.cell(index, empties))));
        } else if arguments.len() > 1 || self.rng.random() {
            let mut test = self.formula(arguments, 1);
            if arguments.len() > 1 {
                kind = self.pick(&[Kind::Bool, Kind::Bool, Kind::OneOf(V), Kind::AnyOf(V)]);
                let pair = vec![Term::Variable(1), Term::Variable(arguments.len())];
                let sparse = match arguments[0] {
                    A => Formula::Holds(Call(EDGE, pair)),
                    _ => Formula::Below(Call(GAP, pair), 1.0),
                };
                test = if self.rng.random() { sparse } else { Formula::Binary("and", Box::new([sparse, test])) };
            }
            condition = Some(test);
        }
        Function { name, arguments, kind, cells, condition }
    }

    fn cell(&mut self, function: usize, empties: f64) -> Cell {
        let (_, arguments, kind) = FUNCTIONS[function];
        let doubt = [0.4, 0.15, 0.1, 0.04][arguments.len()];
        match kind {
            _ if self.rng.random_bool(empties) || kind == Kind::OneOf(A) && self.case.size(A) == 0 => Cell::Empty,
            Kind::Bool if function < UNCERTAIN && self.rng.random_bool(doubt) => Cell::Number(self.pick(&[0.25, 0.9])),
            Kind::Bool => Cell::Number(self.rng.random_bool(0.4).into()),
            Kind::Number => Cell::Number(self.rng.random_range(0..4).into()),
            Kind::OneOf(sort) => Cell::Number(self.rng.random_range(0..self.case.size(sort)) as f64),
            Kind::AnyOf(sort) => Cell::Set((0..self.case.size(sort)).filter(|_| self.rng.random()).collect()),
        }
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.rng).unwrap()
    }

    /// Its body often starts with a test and `guard`, which is what lets a join skip bindings.
    fn quantified(&mut self, outer: &[Sort], depth: usize, guard: &'static str) -> Quantified {
        let mut sorts = vec![if outer.is_empty() { A } else { self.pick(&[A, A, B]) }];
        sorts.extend(
            self.rng.random_bool(if outer.is_empty() { 0.7 } else { 0.2 }).then(|| self.pick(&[A, A, B, B, V, I])),
        );
        let scope = [outer, &sorts].concat();
        let mut body = self.formula(&scope, depth - 1);
        if self.rng.random() {
            let depth = self.pick(&[0, 0, 1]);
            body = Formula::Binary(guard, Box::new([self.formula(&scope, depth), body]));
        }
        Quantified { first: outer.len() + 1, sorts, body }
    }

    fn formula(&mut self, scope: &[Sort], depth: usize) -> Formula {
        match if depth == 0 { 0 } else { self.rng.random_range(0..10) } {
            0 => std::iter::repeat_with(|| self.test(scope)).flatten().next().unwrap(),
            1 => Formula::Not(Box::new(self.formula(scope, depth - 1))),
            2 => Formula::Quantified("forall", Box::new(self.quantified(scope, depth, "->"))),
            3 => Formula::Quantified("exists", Box::new(self.quantified(scope, depth, "and"))),
            4 => {
                let bound = match self.call(SIZE, scope).filter(|_| self.rng.random_bool(0.3)) {
                    Some(call) => Err(call),
                    None => Ok(self.rng.random_range(0..3)),
                };
                Formula::Count(
                    Box::new(self.quantified(scope, depth, "and")),
                    self.pick(&["==", "!=", "<=", ">"]),
                    bound,
                )
            }
            _ => {
                let sides = [self.formula(scope, depth - 1), self.formula(scope, depth - 1)];
                Formula::Binary(self.pick(&["and", "or", "or", "->", "<->"]), Box::new(sides))
            }
        }
    }

    /// `None` if the scope lacks a variable that it needs.
    fn test(&mut self, scope: &[Sort]) -> Option<Formula> {
        let function = match self.rng.random_range(0..10) {
            0 => return Some(Formula::End(self.pick(&["first", "last"]), self.term(A, scope)?)),
            1 => {
                return Some(Formula::Compare(
                    self.term(A, scope)?,
                    self.pick(&["==", "==", "!=", "<"]),
                    self.term(A, scope)?,
                ));
            }
            _ if self.is_certain => self.rng.random_range(UNCERTAIN..GIVENS),
            2..5 => self.rng.random_range(0..GIVENS),
            _ => self.rng.random_range(GIVENS..FUNCTIONS.len()),
        };
        let call = self.call(function, scope)?;
        Some(match self.case.functions[function].kind {
            _ if function < GIVENS && self.rng.random_bool(0.15) => Formula::Missing(call),
            Kind::Bool => Formula::Holds(call),
            Kind::Number => Formula::Below(call, 1.5),
            Kind::OneOf(V) if function >= GIVENS && self.rng.random_bool(0.3) => match self.rng.random() {
                true => Formula::Same(call, self.call(GIVENS, scope)?),
                false => Formula::Among(call, self.call(TAGS, scope)?),
            },
            Kind::OneOf(sort) | Kind::AnyOf(sort) => {
                Formula::Is(call, self.term(sort, scope).filter(|term| !matches!(term, Term::Step(..)))?)
            }
        })
    }

    fn call(&mut self, function: usize, scope: &[Sort]) -> Option<Call> {
        let arguments = FUNCTIONS[function].1.iter().map(|&sort| self.term(sort, scope));
        Some(Call(function, arguments.collect::<Option<_>>()?))
    }

    fn term(&mut self, sort: Sort, scope: &[Sort]) -> Option<Term> {
        let variables: Vec<_> = (1..=scope.len()).filter(|&at| scope[at - 1] == sort).collect();
        let variable = variables.choose(&mut self.rng).map(|&at| Term::Variable(at));
        Some(match (sort, self.rng.random_range(0..10)) {
            (A, 0 | 1) => Term::Step(Box::new(self.term(A, scope)?), self.pick(&[-1, 1, 1, 2])),
            (A, 2) => Term::Given(self.call(OWNER, scope)?),
            (V, 0 | 1) => Term::Given(self.call(ROLE, scope)?),
            (I, 0..3) => Term::Computed(self.call(SIZE, scope)?),
            (Category, 0..6) => {
                let function = self.pick(&CATEGORIES);
                Term::Given(self.call(function, scope)?)
            }
            (A | B, _) => variable?,
            // No rule names the last two categories.
            _ => variable.unwrap_or_else(|| Term::Value(sort, self.rng.random_range(0..2))),
        })
    }
}
