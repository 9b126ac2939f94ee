//! Passes over rules about kinds of things that an example lacks, since a mined program has thousands.

use super::deciders;
use crate::base::values::ValueSet;
use crate::data::{ColumnId, ColumnKind, Example, SortId, Values};
use crate::lang::program::{Fact, Formula, Program, Rule, Term};

/// For each rule, sets of kinds such that an example must have an entity of each.
pub struct Needs {
    /// The one sort of entities that have kinds, with the column and the number of those kinds.
    entities: Option<(SortId, ColumnId, usize)>,
    by_rule: Vec<Vec<ValueSet>>,
}

impl Needs {
    pub fn new(program: &Program, rules: &[Rule]) -> Self {
        let entities = program.sorts.iter().enumerate().find_map(|(index, sort)| match sort.values {
            Values::Entities { kind: Some(column), .. }
                if let ColumnKind::Value(kinds) = program.columns[column].kind =>
            {
                Some((SortId::new(index), column, program.sorts[kinds].size()))
            }
            _ => None,
        });
        let of_rule = |rule: &Rule| {
            let mut skips = Vec::new();
            rule.formula.restrictions.iter().for_each(|restriction| deciders(restriction, false, &mut skips));
            deciders(&rule.formula.body, true, &mut skips);
            let need = |(formula, skips_when): (&Formula, bool)| match formula {
                Formula::Member(Term::Fact(Fact { column, .. }), kinds) if Some(*column) == entities.map(|it| it.1) => {
                    Some(if skips_when { kinds.clone().complement() } else { kinds.clone() })
                }
                _ => None,
            };
            skips.into_iter().filter_map(need).collect()
        };
        Self { entities, by_rule: rules.iter().map(of_rule).collect() }
    }

    /// The index of each rule that may have an instance in `example`.
    pub fn met_by(&self, example: &dyn Example) -> impl Iterator<Item = usize> {
        let present = self.entities.map_or(ValueSet::full(0), |(sort, column, size)| {
            ValueSet::of(
                size,
                (0..example.entity_count(sort) as u32).map(|entity| example.fact(column, &[entity]) as usize),
            )
        });
        (0..self.by_rule.len()).filter(move |&rule| self.by_rule[rule].iter().all(|kinds| kinds.intersects(&present)))
    }
}
