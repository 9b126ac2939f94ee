//! The number systems that a circuit is evaluated in.

use num_bigint::BigUint;

pub trait Semiring: Clone {
    fn zero() -> Self;
    fn one() -> Self;
    fn add(&mut self, other: &Self);
    fn multiply(&mut self, other: &Self);
}

/// A semiring of probabilities, in which a sum can be shared out among its terms.
pub trait Shares: Semiring + Copy {
    /// The quotient, or zero where `total` is zero.
    fn over(self, total: Self) -> Self;
}

/// A number of models, as `odd` times two to the power of `twos`. Free variables double a count,
/// and there may be millions of them.
#[derive(Clone)]
pub struct Count {
    odd: BigUint,
    twos: u64,
}

impl Semiring for Count {
    fn zero() -> Self {
        Self { odd: BigUint::ZERO, twos: 0 }
    }

    fn one() -> Self {
        Self { odd: BigUint::from(1_u32), twos: 0 }
    }

    fn add(&mut self, other: &Self) {
        let shared = self.twos.min(other.twos);
        self.odd <<= self.twos - shared;
        self.odd += &other.odd << (other.twos - shared);
        let more = self.odd.trailing_zeros().unwrap_or(0);
        self.odd >>= more;
        self.twos = shared + more;
    }

    fn multiply(&mut self, other: &Self) {
        if other.odd.bits() != 1 {
            self.odd *= &other.odd;
        }
        self.twos += other.twos;
    }
}

impl From<Count> for BigUint {
    fn from(count: Count) -> Self {
        count.odd << count.twos
    }
}

/// Plain probabilities for `N` examples at once, in a form that compiles to vector instructions.
#[derive(Clone, Copy, Debug)]
pub struct Lanes<const N: usize>(pub [f64; N]);

impl<const N: usize> Semiring for Lanes<N> {
    #[inline(always)]
    fn zero() -> Self {
        Self([0.0; N])
    }

    #[inline(always)]
    fn one() -> Self {
        Self([1.0; N])
    }

    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours += theirs);
    }

    #[inline(always)]
    fn multiply(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours *= theirs);
    }
}

impl<const N: usize> Shares for Lanes<N> {
    #[inline(always)]
    fn over(mut self, total: Self) -> Self {
        // A share of a total this small is itself too small to matter, and must not overflow.
        self.0.iter_mut().zip(total.0).for_each(|(ours, total)| *ours /= total.max(f64::MIN_POSITIVE));
        self
    }
}

/// The logarithm of a probability, which cannot underflow.
#[derive(Clone, Copy, Debug)]
pub struct LogSum(pub f64);

impl Semiring for LogSum {
    fn zero() -> Self {
        Self(f64::NEG_INFINITY)
    }

    fn one() -> Self {
        Self(0.0)
    }

    fn add(&mut self, other: &Self) {
        let low = self.0.min(other.0);
        let high = self.0.max(other.0);
        self.0 = if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() };
    }

    fn multiply(&mut self, other: &Self) {
        self.0 += other.0;
    }
}

impl Shares for LogSum {
    fn over(self, total: Self) -> Self {
        if total.0 == f64::NEG_INFINITY { total } else { Self(self.0 - total.0) }
    }
}

/// The logarithm of the best world's weight.
#[derive(Clone, Copy, Debug)]
pub struct MaxSum(pub f64);

impl Semiring for MaxSum {
    fn zero() -> Self {
        Self(f64::NEG_INFINITY)
    }

    fn one() -> Self {
        Self(0.0)
    }

    fn add(&mut self, other: &Self) {
        // Unlike `f64::max`, this is one vector instruction.
        self.0 = if other.0 > self.0 { other.0 } else { self.0 };
    }

    fn multiply(&mut self, other: &Self) {
        self.0 += other.0;
    }
}
