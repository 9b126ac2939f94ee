//! Functions of a few variables whose values are positions in a circuit.

use super::gates::{ONE, ZERO};
use crate::base::values::ValueSet;
use crate::ground::{Prop, WorldVar};

/// Gives the position of a product. Both factors, and the result, may be constants.
pub type Multiply<'a> = &'a mut dyn FnMut(u32, u32) -> u32;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Table {
    pub scope: Vec<WorldVar>,
    /// One for each world of the scope. The last variable changes fastest.
    pub entries: Vec<u32>,
}

/// A constraint, and the factor of a world that breaks it: its penalty's input, or [`ZERO`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Condition {
    pub scope: Vec<WorldVar>,
    pub prop: Prop,
    pub breach: u32,
}

/// The number of values of each variable.
#[derive(Clone, Copy)]
pub struct Sizes<'a>(pub &'a [usize]);

impl Sizes<'_> {
    pub fn of(self, variable: WorldVar) -> usize {
        self.0[variable.index()]
    }

    pub fn worlds(self, scope: &[WorldVar]) -> usize {
        scope.iter().fold(1, |worlds, &variable| worlds.saturating_mul(self.of(variable)))
    }

    /// One table for each run of conditions with the same scope.
    pub fn tabulate(self, conditions: &[Condition], multiply: Multiply) -> Vec<Table> {
        let table = |conditions: &[Condition]| {
            let scope = conditions[0].scope.clone();
            let mut entries = vec![ONE; self.worlds(&scope)];
            for Condition { prop, breach, .. } in conditions {
                self.for_each_breach(prop, &scope, &mut Vec::new(), &mut |world| {
                    entries[world] = if *breach == ZERO { ZERO } else { multiply(entries[world], *breach) }
                });
            }
            Table { scope, entries }
        };
        conditions.chunk_by(|left, right| left.scope == right.scope).map(table).collect()
    }

    /// `prop` is what is left once the scope's first variables lie in the `chosen` sets. Worlds that keep it are
    /// never listed, so forbidding one pair of many values costs little.
    fn for_each_breach(
        self,
        prop: &Prop,
        scope: &[WorldVar],
        chosen: &mut Vec<ValueSet>,
        visit: &mut dyn FnMut(usize),
    ) {
        if prop.value() == Some(true) {
            return;
        }
        let Some(&variable) = scope.get(chosen.len()) else { return for_each_world(chosen, 0, visit) };
        for (values, rest) in prop.cases(variable, ValueSet::full(self.of(variable))) {
            chosen.push(values);
            self.for_each_breach(&rest, scope, chosen, visit);
            chosen.pop();
        }
    }

    /// The entries of the tables' product over `scope`, which must hold all their variables.
    pub fn join(self, tables: Vec<Table>, scope: &[WorldVar], multiply: Multiply) -> Vec<u32> {
        match self.join_by(tables, scope, scope, multiply) {
            Some(table) => self.spread(table, scope),
            None => vec![ONE; self.worlds(scope)],
        }
    }

    /// Tables with and without the last of `splitters` are joined apart, so that few products span the whole scope.
    fn join_by(
        self,
        tables: Vec<Table>,
        splitters: &[WorldVar],
        order: &[WorldVar],
        multiply: Multiply,
    ) -> Option<Table> {
        let factors = match splitters.split_last() {
            Some((last, rest)) if tables.len() > 2 => {
                let (with, without) = tables.into_iter().partition(|table| table.scope.contains(last));
                [without, with].into_iter().filter_map(|tables| self.join_by(tables, rest, order, multiply)).collect()
            }
            _ => tables,
        };
        factors.into_iter().reduce(|left, right| {
            let is_used = |variable: &WorldVar| left.scope.contains(variable) || right.scope.contains(variable);
            let scope: Vec<_> = order.iter().copied().filter(is_used).collect();
            let pairs = self.spread(left, &scope).into_iter().zip(self.spread(right, &scope));
            Table { entries: pairs.map(|(left, right)| multiply(left, right)).collect(), scope }
        })
    }

    /// The table's entries over a scope that holds its own, in any order.
    fn spread(self, table: Table, scope: &[WorldVar]) -> Vec<u32> {
        if table.scope == scope {
            return table.entries;
        }
        let mut places = Vec::with_capacity(self.worlds(scope));
        places.push(0);
        for &variable in scope.iter().rev() {
            let own = table.scope.iter().position(|&own| own == variable);
            let stride = own.map_or(0, |own| self.worlds(&table.scope[own + 1..])) as u32;
            let block = places.len();
            for _ in 1..self.of(variable) {
                let end = places.len();
                places.extend_from_within(end - block..);
                places[end..].iter_mut().for_each(|place| *place += stride);
            }
        }
        places.into_iter().map(|place: u32| table.entries[place as usize]).collect()
    }
}

fn for_each_world(sets: &[ValueSet], prefix: usize, visit: &mut dyn FnMut(usize)) {
    match sets.split_first() {
        Some((first, rest)) => {
            first.iter().for_each(|value| for_each_world(rest, prefix * first.size() + value, visit))
        }
        None => visit(prefix),
    }
}
