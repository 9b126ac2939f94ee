//! Arithmetic that compiles to vector instructions, inside [`vectorised`]. It gives the same bits on any CPU.

use std::ops::{Add, Mul};

const LANES: usize = 8;

/// Runs `work` with the widest vectors that this CPU has. Only code that is inlined into it gains.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(work)
}

/// Several running results, since one would wait on itself at every step.
#[inline(always)]
fn fold<T: Copy, U: Copy>(pairs: (&[T], &[U]), start: T, term: impl Fn(T, U) -> T, combine: impl Fn(T, T) -> T) -> T {
    let (left, left_rest) = pairs.0.as_chunks::<LANES>();
    let (right, right_rest) = pairs.1.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], term(left[lane], right[lane]));
        }
    }
    let rest = left_rest.iter().zip(right_rest).map(|(&left, &right)| term(left, right));
    lanes.into_iter().chain(rest).fold(start, combine)
}

#[inline(always)]
pub fn sum<T: Copy + Default + Add<Output = T>>(numbers: &[T]) -> T {
    fold((numbers, numbers), T::default(), |number, _| number, T::add)
}

/// The inner product of two lists of one length.
#[inline(always)]
pub fn dot<T: Copy + Default + Add<Output = T> + Mul<Output = T>>(left: &[T], right: &[impl Copy + Into<T>]) -> T {
    fold((left, right), T::default(), |left, right| left * right.into(), T::add)
}

#[inline(always)]
pub fn max(numbers: &[f64]) -> f64 {
    fold((numbers, numbers), f64::NEG_INFINITY, |number, _| number, |top, it| if it > top { it } else { top })
}

/// Adds to as many of `sums` as there are `terms`.
#[inline(always)]
pub fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// e^x for x up to 709, within a few units in the last place. Below −708 it is zero.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    // ln 2, as a part that multiplies exactly and the rest.
    const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    let shifted = x * std::f64::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let rest = x - twos * LN_2[0] - twos * LN_2[1];
    let terms = [13.0, 12.0, 11.0, 10.0, 9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0];
    let series = terms.iter().fold(1.0, |series, term: &f64| 1.0 + series * (rest * term.recip()));
    if x < -708.0 { 0.0 } else { series * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52) }
}

/// The same in single precision. It is zero below −87, and infinite above 88.
#[inline(always)]
pub fn exp_single(x: f32) -> f32 {
    const ROUNDER: f32 = (3_u32 << 22) as f32;
    const LN_2: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let rest = x - twos * LN_2[0] - twos * LN_2[1];
    let series =
        [7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0].iter().fold(1.0, |series, term: &f32| 1.0 + series * (rest * term.recip()));
    if x < -87.0 {
        0.0
    } else if x > 88.0 {
        f32::INFINITY
    } else {
        series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
    }
}

/// ln x for a positive normal x, within a few units in the last place.
#[inline(always)]
pub fn ln_single(x: f32) -> f32 {
    // x is 2^twos times a number from √½ to √2, whose logarithm is 2 atanh of the ratio below.
    let twos = (x.to_bits() as i32).wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let near_one = f32::from_bits(x.to_bits().wrapping_sub((twos << 23) as u32));
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let series =
        [9.0, 7.0, 5.0, 3.0, 1.0].iter().fold(0.0, |series, term: &f32| term.recip() + series * (ratio * ratio));
    // A NaN must survive, so that a run that diverges is noticed.
    twos as f32 * std::f32::consts::LN_2 + 2.0 * ratio * series + 0.0 * x
}
