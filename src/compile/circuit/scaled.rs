//! Doubles with an exponent of their own, since a weighted count over a few thousand variables leaves a double's range.

use std::f64::consts::LOG10_2;
use std::fmt;

use super::Semiring;

/// `mantissa` times two to the power of `exponent`. It may be negative.
#[derive(Clone, Copy, Debug)]
pub struct Scaled {
    mantissa: f64,
    exponent: i64,
}

impl Scaled {
    fn new(value: f64, exponent: i64) -> Self {
        let (mantissa, more) = libm::frexp(value);
        Self { mantissa, exponent: if value == 0.0 { 0 } else { exponent + i64::from(more) } }
    }

    /// The number over two to the power of `exponent`.
    fn at_exponent(self, exponent: i64) -> f64 {
        libm::ldexp(self.mantissa, (self.exponent - exponent).clamp(-2000, 2000) as i32)
    }
}

impl From<f64> for Scaled {
    fn from(value: f64) -> Self {
        Self::new(value, 0)
    }
}

impl Semiring for Scaled {
    fn zero() -> Self {
        0.0.into()
    }

    fn one() -> Self {
        1.0.into()
    }

    fn add(&mut self, other: &Self) {
        if self.mantissa == 0.0 {
            *self = *other;
        } else if other.mantissa != 0.0 {
            let exponent = self.exponent.max(other.exponent);
            *self = Self::new(self.at_exponent(exponent) + other.at_exponent(exponent), exponent);
        }
    }

    fn multiply(&mut self, other: &Self) {
        *self = Self::new(self.mantissa * other.mantissa, self.exponent + other.exponent);
    }
}

/// Rounded to ten significant digits, which hides the rounding of the sums.
impl fmt::Display for Scaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Dividing by a power of ten brings the number within a double's range.
        let tens = (self.exponent as f64 * LOG10_2) as i64;
        let mut near_one = *self;
        let mut factor = Self::from(if tens < 0 { 10.0 } else { 0.1 });
        for place in 0..u64::BITS - tens.unsigned_abs().leading_zeros() {
            if tens.unsigned_abs() >> place & 1 == 1 {
                near_one.multiply(&factor);
            }
            let base = factor;
            factor.multiply(&base);
        }
        let rounded = format!("{:.9e}", near_one.at_exponent(0));
        let (digits, power) = rounded.split_once('e').expect("the format has an exponent");
        let digits = digits.trim_end_matches('0').trim_end_matches('.');
        let power = tens + power.parse::<i64>().expect("an exponent is an integer");
        let scientific = format!("{digits}e{power}");
        match scientific.parse::<f64>() {
            Ok(plain) if (-5..10).contains(&power) => write!(f, "{plain}"),
            _ => f.write_str(&scientific),
        }
    }
}
