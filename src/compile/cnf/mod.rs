//! Formulas in conjunctive normal form.

mod counting;
mod dimacs;
mod gates;

use std::ops::Not;

pub use counting::parse_weights;
pub use dimacs::parse_dimacs;
pub use gates::GateBuilder;

use crate::base::id::id;

id!(pub Var);

/// A variable or its negation. The two literals of variable v have the indices 2v and 2v + 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lit(pub u32);

impl Var {
    pub fn lit(self, is_positive: bool) -> Lit {
        Lit(2 * self.0 + u32::from(!is_positive))
    }
}

impl Lit {
    /// From the DIMACS number, which must not be 0.
    pub fn from_dimacs(number: i32) -> Self {
        Var(number.unsigned_abs() - 1).lit(number > 0)
    }

    pub fn to_dimacs(self) -> i32 {
        let number = self.var().0 as i32 + 1;
        if self.is_positive() { number } else { -number }
    }

    pub fn var(self) -> Var {
        Var(self.0 / 2)
    }

    pub fn is_positive(self) -> bool {
        self.0.is_multiple_of(2)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn holds(self, assignment: &[bool]) -> bool {
        assignment[self.var().index()] == self.is_positive()
    }
}

impl Not for Lit {
    type Output = Lit;

    fn not(self) -> Lit {
        Lit(self.0 ^ 1)
    }
}

impl std::fmt::Debug for Lit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_dimacs().fmt(f)
    }
}

/// Every clause is sorted and mentions a variable at most once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cnf {
    variable_count: usize,
    literals: Vec<Lit>,
    ends: Vec<u32>,
}

impl Cnf {
    pub fn new(variable_count: usize) -> Self {
        Self { variable_count, ..Self::default() }
    }

    pub fn variable_count(&self) -> usize {
        self.variable_count
    }

    pub fn clause_count(&self) -> usize {
        self.ends.len()
    }

    pub fn literal_count(&self) -> usize {
        self.literals.len()
    }

    pub fn new_variable(&mut self) -> Var {
        self.variable_count += 1;
        Var::new(self.variable_count - 1)
    }

    /// Drops a clause that always holds. A variable beyond the count raises the count.
    pub fn add(&mut self, clause: impl IntoIterator<Item = Lit>) {
        let mut clause: smallvec::SmallVec<[Lit; 16]> = clause.into_iter().collect();
        clause.sort_unstable();
        clause.dedup();
        self.variable_count = self.variable_count.max(clause.last().map_or(0, |last| last.var().index() + 1));
        if clause.windows(2).all(|pair| pair[0] != !pair[1]) {
            self.literals.extend(clause);
            self.ends.push(self.literals.len() as u32);
        }
    }

    pub fn clause(&self, index: usize) -> &[Lit] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.literals[start as usize..self.ends[index] as usize]
    }

    pub fn clauses(&self) -> impl ExactSizeIterator<Item = &[Lit]> + Clone {
        (0..self.ends.len()).map(|index| self.clause(index))
    }

    pub fn holds(&self, assignment: &[bool]) -> bool {
        self.clauses().all(|clause| clause.iter().any(|lit| lit.holds(assignment)))
    }
}
