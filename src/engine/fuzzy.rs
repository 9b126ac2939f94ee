//! Product logic as an arithmetic circuit, written down directly with no compilation.
//!
//! The operands of each connective are taken to be independent. Each formula has a gate for its
//! truth and one for its falsity, so nothing is subtracted and tiny values stay accurate. Where no
//! variable occurs twice in an instance, the result is that instance's exact Z.

use rustc_hash::FxHashMap;

use crate::compile::circuit::{Arithmetic, Gate};
use crate::ground::{Cost, Part, Prop, Shared};

/// The product over constraints of truth + e^-weight · falsity. Its inputs are a compiled part's.
pub fn relax(part: &Part) -> Arithmetic {
    let firsts: Vec<_> = part.first_inputs().collect();
    let groups: usize = part.sizes.iter().sum();
    let circuit = Arithmetic::with_inputs(part.input_count());
    let mut builder = Builder { circuit, firsts, shared: FxHashMap::default() };
    let mut penalties = groups as u32..;
    let factor = |(prop, cost): &(Prop, Cost)| {
        let [falsity, truth] = builder.degrees(prop);
        if *cost == Cost::HARD {
            return truth;
        }
        let breach = builder.circuit.push(Gate::Product, &[falsity, penalties.next().expect("the range is endless")]);
        builder.circuit.push(Gate::Sum, &[truth, breach])
    };
    let factors: Vec<_> = part.constraints.iter().map(factor).collect();
    builder.circuit.push(Gate::Product, &factors);
    builder.circuit
}

struct Builder {
    circuit: Arithmetic,
    /// The input of each variable's first group.
    firsts: Vec<usize>,
    shared: FxHashMap<Shared, [u32; 2]>,
}

impl Builder {
    /// The gates for falsity and for truth.
    fn degrees(&mut self, prop: &Prop) -> [u32; 2] {
        match prop {
            Prop::Is(variable, groups) => [groups.clone().complement(), groups.clone()].map(|side| {
                let inputs: Vec<_> = side.iter().map(|group| (self.firsts[variable.index()] + group) as u32).collect();
                self.circuit.push(Gate::Sum, &inputs)
            }),
            Prop::Iff(sides) => {
                let [left_no, left_yes] = self.degrees(&sides[0]);
                let [right_no, right_yes] = self.degrees(&sides[1]);
                [
                    self.sum_of_products(&[[left_no, right_yes], [left_yes, right_no]]),
                    self.sum_of_products(&[[left_no, right_no], [left_yes, right_yes]]),
                ]
            }
            Prop::Shared(shared, sign) => {
                if !self.shared.contains_key(shared) {
                    let degrees = self.degrees(shared.prop());
                    self.shared.insert(shared.clone(), degrees);
                }
                let [no, yes] = self.shared[shared];
                if *sign { [no, yes] } else { [yes, no] }
            }
            Prop::AtLeast(wanted, items) => {
                let items: Vec<_> = items.iter().map(|item| self.degrees(item)).collect();
                // Counting whichever side settles the matter sooner keeps `and` as small as `or`.
                let failures = items.len() + 1 - wanted;
                if *wanted <= failures {
                    return self.at_least(*wanted, items.into_iter());
                }
                let [fewer, enough] = self.at_least(failures, items.into_iter().map(|[no, yes]| [yes, no]));
                [enough, fewer]
            }
        }
    }

    fn at_least(&mut self, wanted: usize, items: impl Iterator<Item = [u32; 2]>) -> [u32; 2] {
        let one = self.circuit.push(Gate::Product, &[]);
        // The degree of exactly 0, 1, ... true items so far, and the ways of having reached `wanted`.
        let (mut exactly, mut reached) = (vec![one; wanted.min(1)], vec![[one, one]; usize::from(wanted == 0)]);
        for [no, yes] in items.filter(|_| wanted > 0) {
            reached.extend(exactly.get(wanted - 1).map(|&nearly| [nearly, yes]));
            let next = |count: usize| {
                let stays = exactly.get(count).map(|&same| [same, no]);
                let rises = count.checked_sub(1).map(|fewer| [exactly[fewer], yes]);
                stays.into_iter().chain(rises).collect::<Vec<_>>()
            };
            exactly = (0..wanted.min(exactly.len() + 1))
                .map(next)
                .collect::<Vec<_>>()
                .iter()
                .map(|terms| self.sum_of_products(terms))
                .collect();
        }
        [self.circuit.push(Gate::Sum, &exactly), self.sum_of_products(&reached)]
    }

    fn sum_of_products(&mut self, terms: &[[u32; 2]]) -> u32 {
        let products: Vec<_> = terms.iter().map(|factors| self.circuit.push(Gate::Product, factors)).collect();
        if let [only] = products[..] { only } else { self.circuit.push(Gate::Sum, &products) }
    }
}
