//! The range that a number may lie in, when some of the cells that it reads are empty.

use crate::lang::program::{Comparison, Operator};

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const ANY: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn point(number: f64) -> Self {
        Self { low: number, high: number }
    }

    pub fn around(numbers: impl IntoIterator<Item = f64>) -> Self {
        let widen = |range: Self, number: f64| Self { low: range.low.min(number), high: range.high.max(number) };
        numbers.into_iter().fold(Self::point(f64::NAN), widen)
    }

    pub fn is_point(self) -> bool {
        self.low == self.high || self.low.is_nan()
    }

    pub fn abs(self) -> Self {
        let ends = Self::around([self.low.abs(), self.high.abs()]);
        if self.holds_zero() { Self { low: 0.0, ..ends } } else { ends }
    }

    pub fn apply(self, operator: Operator, other: Self) -> Self {
        if self.is_point() && other.is_point() {
            return Self::point(operator.apply(self.low, other.low));
        }
        if operator == Operator::Divide && other.holds_zero() {
            return Self::ANY;
        }
        // An infinite end stands for ever larger numbers, which zero still cancels.
        let corner = |left: f64, right: f64| match operator {
            Operator::Multiply if left == 0.0 || right == 0.0 => 0.0,
            _ => operator.apply(left, right),
        };
        Self::around(
            [self.low, self.high].into_iter().flat_map(|end| [corner(end, other.low), corner(end, other.high)]),
        )
    }

    /// `None` if the comparison holds for some numbers in the two ranges, but not for all.
    pub fn compare(self, comparison: Comparison, other: Self) -> Option<bool> {
        let verdict = comparison.holds(self.low, other.high);
        let overlaps = self.low <= other.high && other.low <= self.high;
        let is_decided = match comparison {
            Comparison::Equal | Comparison::NotEqual => !overlaps || self.is_point() && other.is_point(),
            _ => verdict == comparison.holds(self.high, other.low),
        };
        is_decided.then_some(verdict)
    }

    fn holds_zero(self) -> bool {
        self.low <= 0.0 && self.high >= 0.0
    }
}
