//! Circuits in alternating form: an OR's children are ANDs, and an AND's are leaves and ORs.
//!
//! The ORs are listed in rounds, each of which reads only earlier ones.

use serde::Serialize;

use crate::compile::circuit::{Arithmetic, Gate};

#[derive(Clone, Copy, Serialize)]
pub enum Factor {
    Input(usize),
    /// An OR, by its round and its place in the round.
    Or(usize, usize),
}

type And = Vec<Factor>;

#[derive(Serialize)]
pub struct Layered {
    /// For each round, its ORs.
    pub(super) rounds: Vec<Vec<Vec<And>>>,
    pub(super) root: And,
}

impl Layered {
    pub fn new(circuit: &Arithmetic) -> Self {
        let circuit = circuit.plain();
        let inputs = circuit.input_count();
        let gates: Vec<_> = circuit.gates().collect();
        let mut parents = vec![0; circuit.value_count()];
        gates.iter().flat_map(|(_, operands)| *operands).for_each(|&operand| parents[operand as usize] += 1);
        // Each value as a sum of products. A sum waits here to be merged into its only parent, if that is a sum.
        let mut forms: Vec<Vec<And>> = (0..inputs).map(|input| vec![vec![Factor::Input(input)]]).collect();
        let mut layered = Self { rounds: Vec::new(), root: Vec::new() };
        for (gate, operands) in gates {
            let mut terms = Vec::new();
            for operand in operands.iter().map(|&operand| operand as usize) {
                if gate == Gate::Product || parents[operand] > 1 {
                    layered.seal(&mut forms[operand]);
                }
                terms.extend(if parents[operand] > 1 {
                    forms[operand].clone()
                } else {
                    std::mem::take(&mut forms[operand])
                });
            }
            forms.push(if gate == Gate::Product { vec![terms.concat()] } else { terms });
        }
        let mut root = forms.pop().expect("a circuit has a root");
        layered.seal(&mut root);
        Self { root: root.concat(), ..layered }
    }

    /// Turns a sum of several products into an OR node.
    fn seal(&mut self, form: &mut Vec<And>) {
        if form.len() > 1 {
            let after = |factor: &Factor| if let Factor::Or(round, _) = factor { round + 1 } else { 0 };
            let round = form.iter().flatten().map(after).max().unwrap_or(0);
            self.rounds.resize_with(self.rounds.len().max(round + 1), Vec::new);
            let node = vec![vec![Factor::Or(round, self.rounds[round].len())]];
            self.rounds[round].push(std::mem::replace(form, node));
        }
    }
}
