//! Formulas written as `Or(And(a, b), Not(c))`, one on each line.

use std::path::Path;

use indexmap::IndexSet;

use crate::base::diagnostic::{Code, Diagnostic, Place, Result, closest};
use crate::base::source::lines;
use crate::compile::circuit::{Arithmetic, Gate};
use crate::ground::{Prop, WorldVar};

const MAX_NESTING: usize = 200;
const OPERATORS: [&str; 4] = ["And", "Or", "Not", "Implies"];

/// Negations are pushed down to the variables, which leaves the shape as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Tree {
    Literal(usize, bool),
    And(Vec<Tree>),
    Or(Vec<Tree>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Proposition {
    /// For each of its own variables, the number of that name in the file. Sorted.
    pub variables: Vec<usize>,
    tree: Tree,
}

/// Each formula with its line, and the number of names. Blank lines are skipped.
pub fn parse_formulas(path: &Path, text: &str) -> Result<(Vec<(usize, Proposition)>, usize)> {
    let mut names = IndexSet::new();
    let mut formulas = Vec::new();
    for (number, line) in (1..).zip(lines(text)).filter(|(_, line)| !line.trim().is_empty()) {
        let mut parser = Parser { rest: line, names: &mut names, used: Vec::new() };
        let tree = parser.tree(0).and_then(|tree| match parser.rest.trim() {
            "" => Ok(tree),
            _ => Err("expected the end of the line".to_owned()),
        });
        let tree = tree.map_err(|cause| {
            let column = line[..line.len() - parser.rest.trim_start().len()].chars().count() + 1;
            Diagnostic::error(
                Code::Data,
                Place::in_file(path, number, column),
                format!("`{}`: {cause}", path.display()),
            )
            .help("each line holds one formula, such as `Or(And(a, b), Not(c))`")
        })?;
        let mut variables = parser.used;
        variables.sort_unstable();
        variables.dedup();
        formulas.push((number, Proposition { variables, tree }));
    }
    Ok((formulas, names.len()))
}

struct Parser<'a, 'n> {
    rest: &'a str,
    names: &'n mut IndexSet<&'a str>,
    used: Vec<usize>,
}

impl Parser<'_, '_> {
    fn tree(&mut self, depth: usize) -> std::result::Result<Tree, String> {
        if depth > MAX_NESTING {
            return Err(format!("the formula is nested more than {MAX_NESTING} levels deep"));
        }
        let start = self.rest.trim_start();
        let word;
        (word, self.rest) =
            start.split_at(start.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(start.len()));
        if word.is_empty() {
            return Err("expected a variable or an operator".to_owned());
        }
        if !self.skip('(') {
            self.used.push(self.names.insert_full(word).0);
            return Ok(Tree::Literal(self.used[self.used.len() - 1], true));
        }
        let mut operands = vec![self.tree(depth + 1)?];
        while self.skip(',') {
            operands.push(self.tree(depth + 1)?);
        }
        if !self.skip(')') {
            return Err("expected `,` or `)`".to_owned());
        }
        let cause = match (OPERATORS.into_iter().find(|known| known.eq_ignore_ascii_case(word)), operands.len()) {
            (Some("And"), _) => return Ok(Tree::And(operands)),
            (Some("Or"), _) => return Ok(Tree::Or(operands)),
            (Some("Not"), 1) => return Ok(operands.remove(0).negated()),
            (Some("Implies"), 2) => return Ok(Tree::Or(vec![operands.remove(0).negated(), operands.remove(0)])),
            (Some(_), count) => format!("`{word}` cannot take {count} operands"),
            (None, _) => {
                let advice = closest(word, OPERATORS).map(|known| format!("; did you mean `{known}`?"));
                format!("unknown operator `{word}`{}", advice.unwrap_or_default())
            }
        };
        self.rest = start;
        Err(cause)
    }

    fn skip(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }
}

impl Tree {
    fn negated(self) -> Self {
        let all = |operands: Vec<Tree>| operands.into_iter().map(Self::negated).collect();
        match self {
            Tree::Literal(name, sign) => Tree::Literal(name, !sign),
            Tree::And(operands) => Tree::Or(all(operands)),
            Tree::Or(operands) => Tree::And(all(operands)),
        }
    }
}

impl Proposition {
    pub fn prop(&self) -> Prop {
        let leaf = |variable, sign| Prop::on(WorldVar::new(variable)).with_sign(sign);
        self.fold(&self.tree, &leaf, &mut |gate, items| {
            if gate == Gate::Sum { Prop::any(items) } else { Prop::all(items) }
        })
    }

    /// The formula as written. Input 2v is "variable v is false", and the next that it is true.
    pub fn circuit(&self) -> Arithmetic {
        let mut circuit = Arithmetic::with_inputs(2 * self.variables.len());
        let leaf = |variable: usize, sign| 2 * variable as u32 + u32::from(sign);
        let root = self.fold(&self.tree, &leaf, &mut |gate, operands| circuit.push(gate, &operands));
        if circuit.edge_count() == 0 {
            circuit.push(Gate::Product, &[root]);
        }
        circuit
    }

    fn fold<T>(&self, tree: &Tree, leaf: &impl Fn(usize, bool) -> T, join: &mut impl FnMut(Gate, Vec<T>) -> T) -> T {
        let (gate, operands) = match tree {
            Tree::Literal(name, sign) => return leaf(self.variables.partition_point(|other| other < name), *sign),
            Tree::And(operands) => (Gate::Product, operands),
            Tree::Or(operands) => (Gate::Sum, operands),
        };
        let operands = operands.iter().map(|operand| self.fold(operand, leaf, join)).collect();
        join(gate, operands)
    }
}
