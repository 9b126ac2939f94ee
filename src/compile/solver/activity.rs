//! How much each variable has lately taken part in conflicts (VSIDS), and a queue ordered by it.

use crate::compile::cnf::Var;

const DECAY: f64 = 0.95;
const RESCALE_AT: f64 = 1e100;
const ABSENT: u32 = u32::MAX;

pub struct Activity {
    scores: Vec<f64>,
    increment: f64,
    /// A binary heap with the most active variable first, and each variable's place in it.
    heap: Vec<Var>,
    places: Vec<u32>,
}

impl Activity {
    pub fn new(variable_count: usize) -> Self {
        Self {
            scores: vec![0.0; variable_count],
            increment: 1.0,
            heap: Vec::new(),
            places: vec![ABSENT; variable_count],
        }
    }

    pub fn of(&self, var: Var) -> f64 {
        self.scores[var.index()]
    }

    /// On a scale where one bump just now is 1.
    pub fn recent(&self, var: Var) -> f64 {
        self.of(var) / self.increment
    }

    pub fn bump(&mut self, var: Var) {
        self.scores[var.index()] += self.increment;
        if self.places[var.index()] != ABSENT {
            self.raise(var, self.places[var.index()] as usize);
        }
    }

    pub fn decay(&mut self) {
        self.increment /= DECAY;
        if self.increment > RESCALE_AT {
            self.scores.iter_mut().for_each(|score| *score /= RESCALE_AT);
            self.increment /= RESCALE_AT;
        }
    }

    pub fn queue_only(&mut self, variables: impl Iterator<Item = Var>) {
        self.heap.drain(..).for_each(|var| self.places[var.index()] = ABSENT);
        variables.for_each(|var| self.queue(var));
    }

    pub fn queue(&mut self, var: Var) {
        if self.places[var.index()] == ABSENT {
            self.heap.push(var);
            self.raise(var, self.heap.len() - 1);
        }
    }

    pub fn pop(&mut self) -> Option<Var> {
        let top = *self.heap.first()?;
        let last = self.heap.pop()?;
        self.places[top.index()] = ABSENT;
        if top != last {
            self.lower(last);
        }
        Some(top)
    }

    fn raise(&mut self, var: Var, mut place: usize) {
        while place > 0 && self.of(self.heap[(place - 1) / 2]) < self.of(var) {
            self.put(self.heap[(place - 1) / 2], place);
            place = (place - 1) / 2;
        }
        self.put(var, place);
    }

    /// Sinks `var` from the top.
    fn lower(&mut self, var: Var) {
        let mut place = 0;
        while let Some(&left) = self.heap.get(2 * place + 1) {
            let child = 2 * place
                + 1
                + usize::from(self.heap.get(2 * place + 2).is_some_and(|&right| self.of(right) > self.of(left)));
            if self.of(self.heap[child]) <= self.of(var) {
                break;
            }
            self.put(self.heap[child], place);
            place = child;
        }
        self.put(var, place);
    }

    fn put(&mut self, var: Var, place: usize) {
        self.heap[place] = var;
        self.places[var.index()] = place as u32;
    }
}
