//! Random rules on a tiny corpus, with their truth worked out directly in Kleene's logic.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;

use super::TOPICS;

/// The first document has no `genre`, and the last no `year`.
pub const CORPUS: &str = r#"{"label": "x", "year": 1990, "text": "cat dog cat\nemu dog"} {"label": "y", "genre": "poem", "text": ""} {"label": "y", "genre": "essay", "text": "dog\nemu cat"}"#;

/// Each token's word, sentence and document.
pub const TOKENS: [(&str, usize, usize); 8] = [
    ("cat", 0, 0),
    ("dog", 0, 0),
    ("cat", 0, 0),
    ("emu", 1, 0),
    ("dog", 1, 0),
    ("dog", 2, 2),
    ("emu", 3, 2),
    ("cat", 3, 2),
];

#[derive(Clone, Copy, PartialEq)]
enum Truth {
    Known(bool),
    /// With a bit for each variable whose unknown tests leave it open.
    Unknown(u8),
    /// A binding was left open by its own unknowns together with outer ones, which the oracle does not consistency.
    Mixed,
}

use Truth::{Known, Mixed, Unknown};

/// Whether the number of true items passes `test`, however the unknown ones turn out.
fn tally(items: &[Truth], test: impl Fn(usize) -> bool) -> Truth {
    let least = items.iter().filter(|&&item| item == Known(true)).count();
    let open: Vec<_> =
        items.iter().filter_map(|item| if let Unknown(owners) = item { Some(owners) } else { None }).collect();
    if items.contains(&Mixed) {
        Mixed
    } else if (least..=least + open.len()).all(|count| test(count) == test(least)) {
        Known(test(least))
    } else {
        Unknown(open.into_iter().fold(0, |all, owners| all | owners))
    }
}

fn not(truth: Truth) -> Truth {
    tally(&[truth], |count| count == 0)
}

/// What `exists` and `count` make of one binding of `variable`.
fn taken(truth: Truth, variable: usize) -> Truth {
    match truth {
        Unknown(owners) if owners == 1 << variable => Known(false),
        Unknown(owners) if owners >> variable & 1 == 1 => Mixed,
        other => other,
    }
}

/// A formula's truth, given the bound tokens and all topics.
type Meaning = Box<dyn Fn(&[usize], &[u16]) -> Truth>;

pub struct RandomRule {
    pub text: String,
    arity: usize,
    meaning: Meaning,
}

impl RandomRule {
    pub fn new(rng: &mut Pcg64Mcg, arity: usize, has_unknowns: bool) -> Self {
        let (body, meaning) = Generator { rng, has_unknowns }.formula(arity, 3);
        let binders = ["v0 in Token", "v0 in Token, v1 in Token"][arity - 1];
        // A leading `forall` in the body would be merged into the rule's own.
        Self { text: format!("forall {binders}: not not {body}"), arity, meaning }
    }

    /// How many instances are false, unless the oracle does not judge one of them.
    pub fn broken(&self, topics: &[u16]) -> Option<f64> {
        let bindings =
            (0..TOKENS.len().pow(self.arity as u32)).map(|index| [index % TOKENS.len(), index / TOKENS.len()]);
        let truths = bindings.map(|tokens| (self.meaning)(&tokens[..self.arity], topics));
        truths.map(|truth| (truth != Mixed).then_some(f64::from(truth == Known(false)))).sum()
    }
}

struct Generator<'r> {
    rng: &'r mut Pcg64Mcg,
    has_unknowns: bool,
}

impl Generator<'_> {
    /// The variables `v0` and on, `scope` of them, are bound.
    fn formula(&mut self, scope: usize, depth: usize) -> (String, Meaning) {
        let kinds = match depth {
            0 => 0..10,
            3 => 10..19,
            _ => 0..19,
        };
        match self.rng.random_range(kinds) {
            0..4 if self.has_unknowns => self.partial_test(scope),
            0..10 => self.test(scope),
            10 | 11 if scope < 3 => self.quantified(scope, depth),
            12 => {
                let items = [0; 3].map(|_| self.formula(scope, depth - 1));
                let (comparison, test) = self.comparison();
                let text = format!("count({}, {}, {}) {comparison}", items[0].0, items[1].0, items[2].0);
                (text, Box::new(move |at, z| tally(&items.each_ref().map(|(_, item)| item(at, z)), &test)))
            }
            _ => {
                let (left, first) = self.formula(scope, depth - 1);
                let (right, second) = self.formula(scope, depth - 1);
                let operator = *["and", "or not", "->", "<->"].choose(self.rng).unwrap();
                let meaning = move |at: &[usize], z: &[u16]| match operator {
                    "and" => tally(&[first(at, z), second(at, z)], |count| count == 2),
                    "or not" => tally(&[first(at, z), not(second(at, z))], |count| count > 0),
                    "->" => tally(&[not(first(at, z)), second(at, z)], |count| count > 0),
                    _ => tally(&[first(at, z), second(at, z)], |count| count != 1),
                };
                (format!("({left} {operator} {right})"), Box::new(meaning))
            }
        }
    }

    fn test(&mut self, scope: usize) -> (String, Meaning) {
        let [a, b] = [0; 2].map(|_| self.rng.random_range(0..scope));
        let topic = self.rng.random_range(0..TOPICS as u16);
        let word = TOKENS.choose(self.rng).unwrap().0;
        match self.rng.random_range(0..10) {
            0 => (format!("word(v{a}) is {word}"), Box::new(move |at, _| Known(TOKENS[at[a]].0 == word))),
            1 => (format!("label(document(v{a})) is x"), Box::new(move |at, _| Known(TOKENS[at[a]].2 == 0))),
            2 => (
                format!("sentence(v{a}) == sentence(v{b})"),
                Box::new(move |at, _| Known(TOKENS[at[a]].1 == TOKENS[at[b]].1)),
            ),
            3 => (
                format!("document(v{a}) == document(v{b})"),
                Box::new(move |at, _| Known(TOKENS[at[a]].2 == TOKENS[at[b]].2)),
            ),
            4 => (format!("v{a} != v{b}"), Box::new(move |at, _| Known(at[a] != at[b]))),
            5 | 6 => (format!("topic(v{a}) == topic(v{b})"), Box::new(move |at, z| Known(z[at[a]] == z[at[b]]))),
            _ => (format!("topic(v{a}) is {topic}"), Box::new(move |at, z| Known(z[at[a]] == topic))),
        }
    }

    /// A test of a neighbour or of metadata, which some tokens lack.
    fn partial_test(&mut self, scope: usize) -> (String, Meaning) {
        let [a, b] = [0; 2].map(|_| self.rng.random_range(0..scope));
        let (offset, sign) = *[(1, '+'), (-1, '-')].choose(self.rng).unwrap();
        let neighbour = move |at: &[usize]| {
            let is_beside = |&other: &usize| TOKENS.get(other).is_some_and(|token| token.2 == TOKENS[at[a]].2);
            at[a].checked_add_signed(offset).filter(is_beside)
        };
        let known = move |value: Option<bool>| value.map_or(Unknown(1 << a), Known);
        let is_in = move |at: &[usize], document: usize| TOKENS[at[a]].2 == document;
        let beside = format!("v{a} {sign} 1");
        match self.rng.random_range(0..7) {
            0 | 1 => (
                format!("word({beside}) is dog"),
                Box::new(move |at, _| known(neighbour(at).map(|it| TOKENS[it].0 == "dog"))),
            ),
            2 => (
                format!("topic({beside}) == topic(v{b})"),
                Box::new(move |at, z| known(neighbour(at).map(|it| z[it] == z[at[b]]))),
            ),
            3 => (
                format!("sentence({beside}) == sentence(v{b})"),
                Box::new(move |at, _| known(neighbour(at).map(|it| TOKENS[it].1 == TOKENS[at[b]].1))),
            ),
            4 => (format!("year(document(v{a})) < 2000"), Box::new(move |at, _| known(is_in(at, 0).then_some(true)))),
            5 => {
                (format!("genre(document(v{a})) is poem"), Box::new(move |at, _| known(is_in(at, 2).then_some(false))))
            }
            _ => (format!("topic({beside}) is 0"), Box::new(move |at, z| known(neighbour(at).map(|it| z[it] == 0)))),
        }
    }

    fn quantified(&mut self, scope: usize, depth: usize) -> (String, Meaning) {
        let (body, meaning) = self.formula(scope + 1, depth - 1);
        let level = self.rng.random_range(0..3);
        let ties = [
            format!("sentence(v{scope}) == sentence(v0)"),
            format!("document(v0) == document(v{scope})"),
            "true".to_owned(),
        ];
        let is_tied = move |a: usize, b: usize| [TOKENS[a].1 == TOKENS[b].1, TOKENS[a].2 == TOKENS[b].2, true][level];
        let bodies = move |at: &[usize], z: &[u16]| {
            let tokens = (0..TOKENS.len()).filter(|&token| is_tied(at[0], token));
            tokens.map(|token| meaning(&[at, &[token]].concat(), z)).collect::<Vec<_>>()
        };
        let binder = format!("v{scope} in Token: {}", ties[level]);
        let (text, test): (_, Box<dyn Fn(usize) -> bool>) = match self.rng.random_range(0..4) {
            0 => {
                let failures =
                    move |at: &[usize], z: &[u16]| bodies(at, z).into_iter().map(move |body| taken(not(body), scope));
                let meaning =
                    move |at: &[usize], z: &[u16]| tally(&failures(at, z).collect::<Vec<_>>(), |count| count == 0);
                return (format!("(forall {binder} -> {body})"), Box::new(meaning));
            }
            1 => (format!("(exists {binder} and {body})"), Box::new(|count| count > 0)),
            _ => {
                let (comparison, test) = self.comparison();
                (format!("count({binder} and {body}) {comparison}"), Box::new(test))
            }
        };
        let meaning = move |at: &[usize], z: &[u16]| {
            let items: Vec<_> = bodies(at, z).into_iter().map(|body| taken(body, scope)).collect();
            tally(&items, &test)
        };
        (text, Box::new(meaning))
    }

    fn comparison(&mut self) -> (String, impl Fn(usize) -> bool + use<>) {
        let bound = self.rng.random_range(1..3);
        let operator = *[">", "<=", "==", "!="].choose(self.rng).unwrap();
        let test = move |count: usize| match operator {
            ">" => count > bound,
            "<=" => count <= bound,
            "==" => count == bound,
            _ => count != bound,
        };
        (format!("{operator} {bound}"), test)
    }
}
