//! Encodes gates as clauses.
//!
//! Every helper variable is defined by an equivalence, so its value follows from the inputs and
//! the number of models is unchanged.

use rustc_hash::FxHashMap;

use super::{Cnf, Lit};

/// Up to this many inputs, "at most one" is written as a clause for each two of them.
const PAIRWISE_LIMIT: usize = 32;

#[derive(Default)]
pub struct GateBuilder {
    pub cnf: Cnf,
    ands: FxHashMap<Vec<Lit>, Lit>,
    /// Keyed by the input and the gates for the rest: `input and fewer, or enough`.
    counters: FxHashMap<(Lit, Option<Lit>, Option<Lit>), Lit>,
}

impl GateBuilder {
    pub fn input(&mut self) -> Lit {
        self.cnf.new_variable().lit(true)
    }

    pub fn and(&mut self, mut inputs: Vec<Lit>) -> Lit {
        inputs.sort_unstable();
        inputs.dedup();
        if let Some(&known) = self.ands.get(&inputs).or(inputs.first().filter(|_| inputs.len() == 1)) {
            return known;
        }
        let gate = self.input();
        inputs.iter().for_each(|&input| self.cnf.add([!gate, input]));
        self.cnf.add(inputs.iter().map(|&input| !input).chain([gate]));
        self.ands.insert(inputs, gate);
        gate
    }

    pub fn or(&mut self, inputs: Vec<Lit>) -> Lit {
        !self.and(negated(inputs))
    }

    pub fn iff(&mut self, left: Lit, right: Lit) -> Lit {
        let gate = self.input();
        self.require_iff(left, right, Some(gate));
        self.require_iff(left, !right, Some(!gate));
        gate
    }

    pub fn require_iff(&mut self, left: Lit, right: Lit, condition: Option<Lit>) {
        let unless = condition.map(|condition| !condition);
        self.cnf.add([!left, right].into_iter().chain(unless));
        self.cnf.add([left, !right].into_iter().chain(unless));
    }

    /// True when `wanted` or more of the inputs are.
    pub fn at_least(&mut self, wanted: usize, inputs: Vec<Lit>) -> Lit {
        match wanted {
            0 => self.and(Vec::new()),
            _ if wanted > inputs.len() => self.or(Vec::new()),
            1 => self.or(inputs),
            _ if wanted == inputs.len() => self.and(inputs),
            // The two bounds of `count(...) == k` count opposite literals. This lets them share a counter.
            _ if !inputs[0].is_positive() => !self.counter(inputs.len() + 1 - wanted, &negated(inputs)),
            _ => self.counter(wanted, &inputs),
        }
    }

    pub fn require_at_least(&mut self, wanted: usize, inputs: Vec<Lit>) {
        if wanted == 1 {
            self.cnf.add(inputs);
        } else if wanted + 1 == inputs.len() && inputs.len() <= PAIRWISE_LIMIT {
            for (index, &left) in inputs.iter().enumerate() {
                inputs[..index].iter().for_each(|&right| self.cnf.add([left, right]));
            }
        } else {
            let gate = self.at_least(wanted, inputs);
            self.cnf.add([gate]);
        }
    }

    pub fn require_exactly_one(&mut self, inputs: Vec<Lit>) {
        self.require_at_least(inputs.len() - 1, negated(inputs.clone()));
        self.cnf.add(inputs);
    }

    /// A sequential counter, built from the last input back. Its size is `wanted` times the
    /// number of inputs that may be false.
    fn counter(&mut self, wanted: usize, inputs: &[Lit]) -> Lit {
        // `reached[k]` says that k of the inputs so far are true. `None` is true at 0 and false above.
        let mut reached: Vec<Option<Lit>> = vec![None; wanted + 1];
        for (seen, &input) in inputs.iter().rev().enumerate() {
            let still_to_come = inputs.len() - seen - 1;
            let lowest = wanted.saturating_sub(still_to_come).max(1);
            let highest = wanted.min(seen + 1);
            for count in (lowest..=highest).rev() {
                reached[count] = Some(self.counter_cell(input, reached[count - 1], reached[count]));
            }
        }
        reached[wanted].expect("there are at least `wanted` inputs")
    }

    fn counter_cell(&mut self, input: Lit, fewer: Option<Lit>, enough: Option<Lit>) -> Lit {
        let key = (input, fewer, enough);
        if let Some(&known) = self.counters.get(&key) {
            return known;
        }
        let gate = match (fewer, enough) {
            (None, None) => input,
            (None, Some(enough)) => self.or(vec![input, enough]),
            (Some(fewer), None) => self.and(vec![input, fewer]),
            (Some(fewer), Some(enough)) => {
                // These rely on `enough` implying `fewer`, and so let propagation see that.
                let gate = self.input();
                self.cnf.add([!enough, gate]);
                self.cnf.add([!input, !fewer, gate]);
                self.cnf.add([!gate, fewer]);
                self.cnf.add([!gate, input, enough]);
                gate
            }
        };
        self.counters.insert(key, gate);
        gate
    }
}

fn negated(mut literals: Vec<Lit>) -> Vec<Lit> {
    literals.iter_mut().for_each(|lit| *lit = !*lit);
    literals
}
