//! Propositional formulas over many-valued variables: what is left of a rule once evidence is in.
//!
//! The constructors simplify. A constant appears only as a whole formula, and a formula of one
//! variable is always a single `Is`.
//!
//! Formulas form a DAG. Small ones, which nearly all are, hold their operands inline. A large one that is needed in
//! several places is [`Shared`], and each walk below takes time linear in the number of distinct nodes.

use rustc_hash::FxHashMap;

use super::shared::Shared;
use crate::base::id::id;
use crate::base::values::ValueSet;

id!(
    /// A variable of a world: a `one of` term, or a yes-or-no question with the values 0 and 1.
    pub WorldVar
);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Prop {
    /// The variable takes one of these values.
    Is(WorldVar, ValueSet),
    /// `or` is at least 1, and `and` is at least all.
    AtLeast(usize, Vec<Prop>),
    Iff(Box<[Prop; 2]>),
    /// The shared formula has this truth value.
    Shared(Shared, bool),
}

/// Up to this many nodes, copying a formula costs less than sharing it.
const MOST_NODES_COPIED: usize = 32;

/// How many atoms [`Prop::can_hold`] may visit before it gives the benefit of the doubt.
const SEARCH_EFFORT: usize = 100_000;

impl Prop {
    pub fn constant(value: bool) -> Self {
        Prop::AtLeast(usize::from(!value), Vec::new())
    }

    pub fn is(variable: WorldVar, values: ValueSet) -> Self {
        if values.is_empty() || values.is_full() {
            Self::constant(!values.is_empty())
        } else {
            Prop::Is(variable, values)
        }
    }

    pub fn on(variable: WorldVar) -> Self {
        Prop::Is(variable, ValueSet::of(2, [1]))
    }

    pub fn all(items: Vec<Prop>) -> Self {
        Self::at_least(items.len(), items)
    }

    pub fn any(items: Vec<Prop>) -> Self {
        Self::at_least(1, items)
    }

    pub fn at_least(wanted: usize, mut items: Vec<Prop>) -> Self {
        let wanted = wanted.saturating_sub(items.iter().filter(|item| item.value() == Some(true)).count());
        items.retain(|item| item.value().is_none());
        if wanted == 0 || wanted > items.len() {
            return Self::constant(wanted == 0);
        }
        if items.len() == 1 {
            return items.remove(0);
        }
        if wanted == 1 || wanted == items.len() {
            return Self::junction(wanted > 1, items);
        }
        items.sort_unstable();
        Prop::AtLeast(wanted, items).collapsed()
    }

    pub fn iff(left: Prop, right: Prop) -> Self {
        match (left.value(), right.value()) {
            (Some(value), _) => right.with_sign(value),
            (_, Some(value)) => left.with_sign(value),
            _ => Prop::Iff(Box::new(if left < right { [left, right] } else { [right, left] })).collapsed(),
        }
    }

    /// The same formula in a form that is cheap to copy.
    pub fn shared(self) -> Self {
        if self.inline_nodes() > MOST_NODES_COPIED { Prop::Shared(Shared::new(self), true) } else { self }
    }

    /// How many nodes a copy takes.
    pub fn inline_nodes(&self) -> usize {
        1 + self.operands().iter().map(Self::inline_nodes).sum::<usize>()
    }

    fn operands(&self) -> &[Prop] {
        match self {
            Prop::AtLeast(_, items) => items,
            Prop::Iff(sides) => &sides[..],
            Prop::Is(..) | Prop::Shared(..) => &[],
        }
    }

    pub fn negated(self) -> Self {
        self.with_sign(false)
    }

    #[inline]
    pub fn with_sign(mut self, positive: bool) -> Self {
        if !positive {
            self.negate();
        }
        self
    }

    fn negate(&mut self) {
        match self {
            Prop::Is(_, values) => values.invert(),
            Prop::AtLeast(wanted, items) => {
                *wanted = items.len() + 1 - *wanted;
                items.iter_mut().for_each(Self::negate);
            }
            Prop::Iff(sides) => sides[1].negate(),
            Prop::Shared(_, sign) => *sign = !*sign,
        }
    }

    /// The truth of a constant.
    pub fn value(&self) -> Option<bool> {
        match self {
            Prop::AtLeast(wanted, items) if items.is_empty() => Some(*wanted == 0),
            _ => None,
        }
    }

    pub fn conjuncts(&self) -> &[Prop] {
        match self {
            Prop::AtLeast(wanted, items) if *wanted == items.len() => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn holds(&self, world: &impl Fn(WorldVar) -> usize) -> bool {
        self.holds_given(world, &mut FxHashMap::default())
    }

    fn holds_given<'a>(&'a self, world: &impl Fn(WorldVar) -> usize, known: &mut FxHashMap<&'a Shared, bool>) -> bool {
        match self {
            Prop::Is(variable, values) => values.contains(world(*variable)),
            Prop::AtLeast(wanted, items) => {
                items.iter().filter(|item| Self::holds_given(item, world, known)).take(*wanted).count() == *wanted
            }
            Prop::Iff(sides) => sides[0].holds_given(world, known) == sides[1].holds_given(world, known),
            Prop::Shared(shared, sign) => {
                if !known.contains_key(shared) {
                    let holds = shared.prop().holds_given(world, known);
                    known.insert(shared, holds);
                }
                known[shared] == *sign
            }
        }
    }

    /// Visits each node before its operands. A shared formula is entered at most twice, which is enough to show that
    /// its variables are repeated, and without its sign.
    pub fn for_each_node<'a>(&'a self, visit: &mut impl FnMut(&'a Prop)) {
        self.walk(visit, &mut FxHashMap::default());
    }

    fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Prop), entries: &mut FxHashMap<&'a Shared, usize>) {
        visit(self);
        self.operands().iter().for_each(|operand| operand.walk(visit, entries));
        if let Prop::Shared(shared, _) = self {
            let count = entries.entry(shared).or_default();
            *count += 1;
            if *count <= 2 {
                shared.prop().walk(visit, entries);
            }
        }
    }

    pub fn for_each_atom<'a>(&'a self, visit: &mut impl FnMut(WorldVar, &'a ValueSet)) {
        self.for_each_node(&mut |node| {
            if let Prop::Is(variable, values) = node {
                visit(*variable, values);
            }
        });
    }

    /// One entry for each atom, sorted.
    pub fn variables(&self) -> Vec<WorldVar> {
        let mut variables = Vec::new();
        self.for_each_atom(&mut |variable, _| variables.push(variable));
        variables.sort_unstable();
        variables
    }

    /// Its distinct variables, sorted.
    pub fn scope(&self) -> Vec<WorldVar> {
        let mut variables = self.variables();
        variables.dedup();
        variables
    }

    pub fn map_atoms(&self, replace: &impl Fn(WorldVar, &ValueSet) -> Prop) -> Prop {
        self.mapped(replace, &mut FxHashMap::default())
    }

    fn mapped<'a>(
        &'a self,
        replace: &impl Fn(WorldVar, &ValueSet) -> Prop,
        known: &mut FxHashMap<&'a Shared, Prop>,
    ) -> Prop {
        match self {
            Prop::Is(variable, values) => replace(*variable, values),
            Prop::AtLeast(wanted, items) => {
                Self::at_least(*wanted, items.iter().map(|item| item.mapped(replace, known)).collect())
            }
            Prop::Iff(sides) => Self::iff(sides[0].mapped(replace, known), sides[1].mapped(replace, known)),
            Prop::Shared(shared, sign) => {
                if !known.contains_key(shared) {
                    let mapped = shared.prop().mapped(replace, known).shared();
                    known.insert(shared, mapped);
                }
                known[shared].clone().with_sign(*sign)
            }
        }
    }

    /// Whether some choice among each variable's `allowed` values, or among all if it gives `None`,
    /// satisfies the formula. A search too long to finish answers yes.
    pub fn can_hold<'a>(&self, allowed: &impl Fn(WorldVar) -> Option<&'a ValueSet>) -> bool {
        let narrowed = self.map_atoms(&|variable, values| match allowed(variable) {
            Some(allowed) if allowed.is_subset(values) || !allowed.intersects(values) => {
                Self::constant(allowed.is_subset(values))
            }
            _ => Prop::Is(variable, values.clone()),
        });
        narrowed.search(allowed, &mut { SEARCH_EFFORT })
    }

    fn search<'a>(&self, allowed: &impl Fn(WorldVar) -> Option<&'a ValueSet>, effort: &mut usize) -> bool {
        if let Some(value) = self.value() {
            return value;
        }
        let variables = self.variables();
        *effort = effort.saturating_sub(variables.len());
        // Atoms of different variables can each be made true or false at will.
        let Some(&[chosen, _]) = variables.windows(2).find(|pair| pair[0] == pair[1]).filter(|_| *effort > 0) else {
            return true;
        };
        let mut size = 0;
        self.for_each_atom(&mut |variable, values| size = if variable == chosen { values.size() } else { size });
        let among = allowed(chosen).cloned().unwrap_or_else(|| ValueSet::full(size));
        self.cases(chosen, among).any(|(_, rest)| rest.search(allowed, effort))
    }

    /// Divides some values of `chosen` into the sets that no atom tells apart. Each comes with what is left of the
    /// formula when the variable lies in it.
    pub fn cases(&self, chosen: WorldVar, among: ValueSet) -> impl Iterator<Item = (ValueSet, Prop)> {
        let mut cells = vec![among];
        self.for_each_atom(&mut |variable, values| {
            if variable == chosen {
                refine(&mut cells, values);
            }
        });
        cells.into_iter().map(move |cell| {
            let rest = self.map_atoms(&|variable, values| match variable == chosen {
                true => Self::constant(cell.is_subset(values)),
                false => Prop::Is(variable, values.clone()),
            });
            (cell, rest)
        })
    }

    /// An `and` or `or` of two or more formulas, none of them constant.
    fn junction(is_and: bool, items: Vec<Prop>) -> Self {
        let mut flat = Vec::with_capacity(items.len());
        for item in items {
            match item {
                Prop::AtLeast(wanted, inner) if wanted == if is_and { inner.len() } else { 1 } => flat.extend(inner),
                other => flat.push(other),
            }
        }
        flat.sort_unstable();
        flat.dedup_by(|next, kept| match (next, kept) {
            (Prop::Is(next, more), Prop::Is(kept, values)) if next == kept => {
                if is_and {
                    values.keep(more)
                } else {
                    values.add(more)
                }
                true
            }
            (next, kept) => next == kept,
        });
        if flat.iter().any(|item| matches!(item, Prop::Is(_, values) if values.is_empty() || values.is_full())) {
            return Self::constant(!is_and);
        }
        if flat.len() == 1 { flat.remove(0) } else { Prop::AtLeast(if is_and { flat.len() } else { 1 }, flat) }
    }

    /// Replaces a gate whose inputs all test one variable by a single test.
    fn collapsed(self) -> Self {
        let inputs = self.operands();
        match &inputs[0] {
            Prop::Is(only, values)
                if inputs.iter().all(|input| matches!(input, Prop::Is(other, _) if other == only)) =>
            {
                let satisfying = (0..values.size()).filter(|&value| self.holds(&|_| value));
                Self::is(*only, ValueSet::of(values.size(), satisfying))
            }
            _ => self,
        }
    }
}

/// Splits each cell that lies partly inside `values`.
pub fn refine(cells: &mut Vec<ValueSet>, values: &ValueSet) {
    for index in 0..cells.len() {
        if cells[index].intersects(values) && !cells[index].is_subset(values) {
            let mut outside = cells[index].clone();
            outside.remove(values);
            cells[index].keep(values);
            cells.push(outside);
        }
    }
}
