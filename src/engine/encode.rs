//! A part as weighted CNF.
//!
//! A weight is attached to the literal of each value group, and to the literal that says a
//! weighted constraint is broken. These are the circuit's inputs, in that order.

use rustc_hash::FxHashMap;

use super::wiring;
use crate::compile::Exhausted;
use crate::compile::cnf::{Cnf, GateBuilder, Lit};
use crate::ground::{Cost, Part, Prop, Shared};

/// Counters can make the clauses far outnumber the atoms that grounding has already limited.
const MAX_COUNTER_CELLS: usize = 4_000_000;

#[derive(Clone, Debug)]
pub struct Encoding {
    pub cnf: Cnf,
    /// The literal of each input. No two are the same.
    pub inputs: Vec<Lit>,
    /// The weights of the inputs that follow the value groups.
    pub penalties: Vec<f64>,
}

impl Encoding {
    pub fn new(part: &Part) -> Result<Self, Exhausted> {
        Self::with_indicators(part, |variable| part.sizes[variable] != 2)
    }

    /// The first variables stand for those of the part in order: one for each group where
    /// `has_indicators`, and otherwise one that is true in the second of two groups.
    pub fn with_indicators(part: &Part, has_indicators: impl Fn(usize) -> bool) -> Result<Self, Exhausted> {
        if part.constraints.iter().map(|(prop, _)| counter_cells(prop)).sum::<usize>() > MAX_COUNTER_CELLS {
            return Err(Exhausted::Memory);
        }
        let mut gates = GateBuilder::default();
        let literals = |(variable, &size): (usize, &usize)| match has_indicators(variable) {
            true => (0..size).map(|_| gates.input()).collect(),
            false => Some(gates.input()).into_iter().flat_map(|second| [!second, second]).collect(),
        };
        let groups: Vec<Vec<_>> = part.sizes.iter().enumerate().map(literals).collect();
        (0..groups.len())
            .filter(|&variable| has_indicators(variable))
            .for_each(|variable| gates.require_exactly_one(groups[variable].clone()));
        let mut encoder = Encoder { gates, groups, ranks: wiring::ranks(part), shared: FxHashMap::default() };
        let mut inputs = encoder.groups.concat();
        let mut penalties = Vec::new();
        for (prop, cost) in &part.constraints {
            if *cost == Cost::HARD {
                encoder.require(prop);
            } else {
                inputs.push(encoder.breach(prop));
                penalties.push(cost.weight());
            }
        }
        Ok(Self { cnf: encoder.gates.cnf, inputs, penalties })
    }
}

fn counter_cells(prop: &Prop) -> usize {
    let mut cells = 0;
    prop.for_each_node(&mut |node| {
        if let Prop::AtLeast(wanted, items) = node {
            cells += wanted * (items.len() + 1 - wanted);
        }
    });
    cells
}

struct Encoder {
    gates: GateBuilder,
    /// For each variable, the literal of each group.
    groups: Vec<Vec<Lit>>,
    /// The order in which counters read the variables, if it matters.
    ranks: Option<Vec<usize>>,
    shared: FxHashMap<Shared, Lit>,
}

impl Encoder {
    fn require(&mut self, prop: &Prop) {
        match prop {
            Prop::AtLeast(wanted, items) if *wanted == items.len() => items.iter().for_each(|item| self.require(item)),
            Prop::AtLeast(wanted, items) => {
                let inputs = self.counted(*wanted, items);
                self.gates.require_at_least(*wanted, inputs);
            }
            Prop::Iff(sides) => {
                let sides = self.literals(&sides[..]);
                self.gates.require_iff(sides[0], sides[1], None);
            }
            Prop::Is(..) | Prop::Shared(..) => {
                let lit = self.literal(prop);
                self.gates.cnf.add([lit]);
            }
        }
    }

    /// A new literal that is true exactly when `prop` is broken.
    fn breach(&mut self, prop: &Prop) -> Lit {
        let holds = self.literal(prop);
        let breach = self.gates.input();
        self.gates.require_iff(breach, !holds, None);
        breach
    }

    fn counted(&mut self, wanted: usize, items: &[Prop]) -> Vec<Lit> {
        let mut inputs: Vec<_> = items.iter().map(|item| (item, self.literal(item))).collect();
        if let Some(ranks) = self.ranks.as_ref().filter(|_| wiring::is_counter(wanted, items)) {
            inputs.sort_by_cached_key(|(item, _)| item.variables().iter().map(|it| ranks[it.index()]).max());
        }
        inputs.into_iter().map(|(_, lit)| lit).collect()
    }

    fn literals(&mut self, props: &[Prop]) -> Vec<Lit> {
        props.iter().map(|prop| self.literal(prop)).collect()
    }

    fn literal(&mut self, prop: &Prop) -> Lit {
        match prop {
            Prop::Is(variable, values) => {
                // Exactly one group is chosen, so the smaller side says as much as the larger.
                let is_direct = 2 * values.len() <= values.size();
                let groups = self.groups[variable.index()].iter().enumerate();
                let side =
                    groups.filter(|&(group, _)| values.contains(group) == is_direct).map(|(_, &lit)| lit).collect();
                if is_direct { self.gates.or(side) } else { !self.gates.or(side) }
            }
            Prop::AtLeast(wanted, items) => {
                let inputs = self.counted(*wanted, items);
                self.gates.at_least(*wanted, inputs)
            }
            Prop::Iff(sides) => {
                let sides = self.literals(&sides[..]);
                self.gates.iff(sides[0], sides[1])
            }
            Prop::Shared(shared, sign) => {
                if !self.shared.contains_key(shared) {
                    let lit = self.literal(shared.prop());
                    self.shared.insert(shared.clone(), lit);
                }
                if *sign { self.shared[shared] } else { !self.shared[shared] }
            }
        }
    }
}
