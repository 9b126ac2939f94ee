//! How the marginals move with the logits and the weights, so that a loss on them can be trained.
//!
//! The marginals are the gradient of ln Z by the log probabilities, so their Jacobian is its Hessian, which is
//! symmetric. The gradient of a weighted sum of marginals is therefore the derivative of every marginal along those
//! weights, which one more pass over each circuit gives, with a slope carried beside each value.

use super::losses::ExampleLoss;
use super::query::Query;
use crate::compile::circuit::{LogSum, Semiring, Shares};
use crate::ground::WorldVar;

/// The derivatives of Σ `direction` · marginals. The value is left at zero.
pub fn of_marginals(query @ Query { entry, beliefs, weights, .. }: Query, direction: &[f64]) -> ExampleLoss {
    let mut loss = ExampleLoss::zero(beliefs);
    loss.by_weights.resize(weights.len(), 0.0);
    for values in (0..entry.layout.variable_count()).map(|variable| entry.layout.values(WorldVar::new(variable))) {
        let mean: f64 = values.clone().map(|value| beliefs.probabilities[value] * direction[value]).sum();
        values.for_each(|value| loss.slopes[value] = beliefs.probabilities[value] * (direction[value] - mean));
    }
    for placement in &entry.placements {
        let Some(circuit) = placement.part.circuit().map(|compiled| &compiled.arithmetic) else { continue };
        let sloped = |value: usize| Sloped { log: LogSum(beliefs.logs[value]), slope: direction[value] };
        let group_count = placement.part.form.sizes.iter().sum();
        let mut values = vec![Sloped::zero(); group_count];
        placement.for_each_value(&entry.layout, |value, input| values[input].add(&sloped(value)));
        values.extend(query.penalties(&placement.part).map(|weight| Sloped { log: LogSum(-weight), slope: 0.0 }));
        circuit.evaluate(&mut values);
        let mut flows = Vec::new();
        circuit.flows(&values, &mut flows);
        placement.for_each_value(&entry.layout, |value, input| {
            let mut marginal = flows[input].over(values[input]);
            marginal.multiply(&sloped(value));
            loss.slopes[value] = marginal.derivative();
        });
        for (rule, breach) in placement.part.form.learned.iter().zip(&flows[group_count..]) {
            loss.by_weights[rule.index()] -= breach.derivative();
        }
    }
    loss
}

/// The logarithm of a probability, and the derivative of that logarithm.
#[derive(Clone, Copy)]
struct Sloped {
    log: LogSum,
    slope: f64,
}

impl Sloped {
    /// That of the probability itself.
    fn derivative(self) -> f64 {
        self.log.0.exp() * self.slope
    }
}

impl Semiring for Sloped {
    fn zero() -> Self {
        Self { log: LogSum::zero(), slope: 0.0 }
    }

    fn one() -> Self {
        Self { log: LogSum::one(), slope: 0.0 }
    }

    fn add(&mut self, other: &Self) {
        self.log.add(&other.log);
        self.slope += other.log.over(self.log).0.exp() * (other.slope - self.slope);
    }

    fn multiply(&mut self, other: &Self) {
        self.log.multiply(&other.log);
        self.slope += other.slope;
    }
}

impl Shares for Sloped {
    fn over(self, total: Self) -> Self {
        Self { log: self.log.over(total.log), slope: self.slope - total.slope }
    }
}
