//! Random small programs and scenes, in a form of their own that the product never sees.

use std::fmt::{self, Display, Formatter};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde_json::json;

pub const CLASSES: [&str; 2] = ["cat", "hat"];
pub const PREDICATES: [&str; 3] = ["near", "on", "under"];
pub const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];

/// Variables are numbered by how many were in scope when they were bound.
#[derive(Clone, Debug)]
pub enum Formula {
    Relation([usize; 2], Vec<usize>),
    SameRelation([usize; 2], [usize; 2]),
    Red(usize),
    Present(usize),
    Class(usize, usize),
    Equal([usize; 2]),
    LeftOf([usize; 2]),
    Not(Box<Formula>),
    Binary(&'static str, Box<[Formula; 2]>),
    Forall(Quantified),
    Exists(Quantified),
    Count(Quantified, &'static str, i32),
    CountListed(Vec<Formula>, &'static str, i32),
}

#[derive(Clone, Debug)]
pub struct Quantified {
    pub first: usize,
    /// For each variable, the class that it is restricted to, if any.
    pub classes: Vec<Option<usize>>,
    pub body: Box<Formula>,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub class: usize,
    pub left: i32,
    pub score: f64,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub has_all_pairs: bool,
    pub is_any_of: bool,
    pub objects: Vec<Object>,
    pub pairs: Vec<[usize; 2]>,
    /// Each with its weight, if it has one.
    pub rules: Vec<(Option<f64>, Quantified)>,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let rng = &mut Pcg64Mcg::seed_from_u64(seed);
        let (has_all_pairs, is_any_of) = (rng.random_bool(0.25), rng.random_bool(0.25));
        let size = if has_all_pairs { rng.random_range(0..=2) } else { *[0, 1, 2, 2, 3, 3, 3, 3].choose(rng).unwrap() };
        let mut object = |_| Object {
            class: rng.random_range(0..2),
            left: rng.random_range(0..3),
            score: *[1.0, 1.0, 1.0, 0.0, 0.3, 0.9].choose(rng).unwrap(),
        };
        let objects = (0..size).map(&mut object).collect();
        let mut pairs: Vec<_> = (0..size).flat_map(|a| (0..size).map(move |b| [a, b])).collect();
        if has_all_pairs {
            pairs.retain(|[a, b]| a != b);
        } else {
            pairs = pairs.sample(rng, if is_any_of { 2 } else { 4 }).copied().collect();
        }
        let rule = |_| {
            (
                [None, Some(0.5), Some(2.0), Some(30.0)].choose(rng).copied().unwrap(),
                Generator { rng, is_any_of }.quantified(0, 3),
            )
        };
        let rules = (0..1 + seed % 4).map(rule).collect();
        Self { has_all_pairs, is_any_of, objects, pairs, rules }
    }

    pub fn program(&self) -> String {
        let mut text = format!(
            "data scenes {{ train: \"scene.jsonl\", classes: \"classes.json\", predicates: \"predicates.json\", pairs: {} }}\n\
             predict relation(Object, Object): {} of Predicate;\npredict red(Object): bool;\n",
            if self.has_all_pairs { "all" } else { "annotated" },
            if self.is_any_of { "any" } else { "one" },
        );
        for (index, (weight, formula)) in self.rules.iter().enumerate() {
            text += &format!(
                "rule r{index}{}: forall {formula};\n",
                weight.map_or(String::new(), |weight| format!(" weight {weight}"))
            );
        }
        text
    }

    pub fn scene(&self) -> String {
        let object = |object: &Object| json!({ "class": CLASSES[object.class], "box": [object.left, 0, 9, 9], "score": object.score });
        json!({ "id": "one", "objects": self.objects.iter().map(object).collect::<Vec<_>>(), "pairs": self.pairs })
            .to_string()
    }
}

struct Generator<'a> {
    rng: &'a mut Pcg64Mcg,
    is_any_of: bool,
}

impl Generator<'_> {
    fn quantified(&mut self, scope: usize, depth: usize) -> Quantified {
        let count = self.rng.random_range(1..=if scope == 0 { 3 } else { 2 });
        let classes = (0..count).map(|_| self.rng.random_bool(0.15).then(|| self.rng.random_range(0..2))).collect();
        let mut body = self.formula(scope + count, depth);
        // A `forall` right here would be a leading one too.
        if matches!(body, Formula::Forall(_)) {
            body = Formula::Not(Box::new(body));
        }
        Quantified { first: scope, classes, body: Box::new(body) }
    }

    fn formula(&mut self, scope: usize, depth: usize) -> Formula {
        let [a, b, c, d] = std::array::from_fn(|_| self.rng.random_range(0..scope));
        let (comparison, bound) = (*COMPARISONS.choose(self.rng).unwrap(), self.rng.random_range(-1..4));
        match self.rng.random_range(if depth == 3 { 8 } else { 0 }..if depth == 0 { 12 } else { 26 }) {
            0 => Formula::Class(a, b % 2),
            1 => Formula::Equal([a, b]),
            2 => Formula::LeftOf([a, b]),
            3 => Formula::Present(a),
            4 | 5 => Formula::Red(a),
            6 if !self.is_any_of => Formula::SameRelation([a, b], [c, d]),
            6..12 => Formula::Relation(
                [a, b],
                (0..3).filter(|&value| value == bound as usize % 3 || self.rng.random_bool(0.2)).collect(),
            ),
            12 => Formula::Not(Box::new(self.formula(scope, depth - 1))),
            13 => Formula::Forall(self.quantified(scope, depth - 1)),
            14 | 15 => Formula::Exists(self.quantified(scope, depth - 1)),
            16 | 17 => Formula::Count(self.quantified(scope, depth - 1), comparison, bound),
            18 => Formula::CountListed((0..3).map(|_| self.formula(scope, depth - 1)).collect(), comparison, bound),
            _ => {
                let operator = *["and", "or", "or", "->", "->", "<->"].choose(self.rng).unwrap();
                Formula::Binary(operator, Box::new([self.formula(scope, depth - 1), self.formula(scope, depth - 1)]))
            }
        }
    }
}

impl Display for Quantified {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let domain =
            |class: &Option<usize>| class.map_or("Object".to_owned(), |class| format!("{{ {} }}", CLASSES[class]));
        let binders: Vec<_> = self
            .classes
            .iter()
            .enumerate()
            .map(|(at, class)| format!("v{} in {}", self.first + at, domain(class)))
            .collect();
        write!(f, "{}: {}", binders.join(", "), self.body)
    }
}

impl Display for Formula {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Formula::Relation([a, b], values) if values.len() == 1 => {
                write!(f, "{}(v{a}, v{b})", PREDICATES[values[0]])
            }
            Formula::Relation([a, b], values) => {
                write!(
                    f,
                    "relation(v{a}, v{b}) is {{ {} }}",
                    values.iter().map(|&value| PREDICATES[value]).collect::<Vec<_>>().join(", ")
                )
            }
            Formula::SameRelation([a, b], [c, d]) => write!(f, "relation(v{a}, v{b}) == relation(v{c}, v{d})"),
            Formula::Red(a) => write!(f, "red(v{a})"),
            Formula::Present(a) => write!(f, "present(v{a})"),
            Formula::Class(a, class) => write!(f, "v{a} is {}", CLASSES[*class]),
            Formula::Equal([a, b]) => write!(f, "v{a} == v{b}"),
            Formula::LeftOf([a, b]) => write!(f, "1 + 2 * v{a}.left < abs(-v{b}.left) * 2 + 1"),
            Formula::Not(inner) => write!(f, "not {inner}"),
            Formula::Binary(operator, sides) => write!(f, "({} {operator} {})", sides[0], sides[1]),
            Formula::Forall(inner) => write!(f, "(forall {inner})"),
            Formula::Exists(inner) => write!(f, "(exists {inner})"),
            Formula::Count(inner, comparison, bound) => write!(f, "count({inner}) {comparison} {bound}"),
            Formula::CountListed(items, comparison, bound) => {
                write!(
                    f,
                    "count({}) {comparison} {bound}",
                    items.iter().map(Formula::to_string).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}
