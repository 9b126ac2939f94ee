//! Draws a topic from weights held in vector registers.
//!
//! Compilers do not find the running sum across lanes by themselves, so it is written out for each
//! instruction set. All of them add in the same order, and so draw the same topics.

pub const LANES: usize = 16;

/// Sixteen topics. A row of topics is padded with zeros to a whole number of these.
pub type Vector = [f32; LANES];

pub trait Instructions: Copy {
    type Register: Copy;

    fn load(self, vector: Vector) -> Self::Register;
    fn add(self, left: Self::Register, right: Self::Register) -> Self::Register;
    fn subtract(self, left: Self::Register, right: Self::Register) -> Self::Register;
    fn multiply(self, left: Self::Register, right: Self::Register) -> Self::Register;
    /// Moves each lane up by `by`, and fills in zeros.
    fn shift(self, register: Self::Register, by: usize) -> Self::Register;
    /// The last lane, in every lane.
    fn last(self, register: Self::Register) -> Self::Register;
    fn count_at_most(self, register: Self::Register, limits: Self::Register) -> usize;

    /// Draws in proportion to some weights, given their running sums from each vector to the next.
    /// Topics are ranked lane by lane, so that only one sum across lanes is needed however many
    /// there are. The result is that rank.
    #[inline(always)]
    fn draw(self, sums: &[Self::Register], uniform: f32) -> usize {
        let totals = sums[sums.len() - 1];
        let mut running = totals;
        for by in [1, 2, 4, 8] {
            running = self.add(running, self.shift(running, by));
        }
        let targets =
            self.subtract(self.multiply(self.last(running), self.load([uniform; LANES])), self.shift(running, 1));
        let mut rank = 0;
        for &sum in sums {
            rank += self.count_at_most(sum, targets);
        }
        rank
    }
}

/// Work to be done with the best instructions that the processor has.
pub trait Job {
    fn run(self, instructions: impl Instructions);
}

pub fn dispatch(job: impl Job) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V4::try_new() {
        return simd.vectorize(
            #[inline(always)]
            || job.run(simd),
        );
    } else if let Some(simd) = pulp::x86::V3::try_new() {
        return simd.vectorize(
            #[inline(always)]
            || job.run(simd),
        );
    }
    job.run(Portable);
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Instructions for Portable {
    type Register = Vector;

    fn load(self, vector: Vector) -> Vector {
        vector
    }

    fn add(self, left: Vector, right: Vector) -> Vector {
        std::array::from_fn(|lane| left[lane] + right[lane])
    }

    fn subtract(self, left: Vector, right: Vector) -> Vector {
        std::array::from_fn(|lane| left[lane] - right[lane])
    }

    fn multiply(self, left: Vector, right: Vector) -> Vector {
        std::array::from_fn(|lane| left[lane] * right[lane])
    }

    fn shift(self, register: Vector, by: usize) -> Vector {
        std::array::from_fn(|lane| lane.checked_sub(by).map_or(0.0, |from| register[from]))
    }

    fn last(self, register: Vector) -> Vector {
        [register[LANES - 1]; LANES]
    }

    fn count_at_most(self, register: Vector, limits: Vector) -> usize {
        register.iter().zip(limits).filter(|&(&sum, limit)| sum <= limit).count()
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use pulp::x86::{V3, V4};
    use pulp::{cast, f32x8, f32x16};
    use std::arch::x86_64::_CMP_LE_OQ;

    use super::{Instructions, Vector};

    /// Everything but the operations across lanes, for one type of register.
    macro_rules! lanewise {
        ($register:ty, |$this:ident, $left:ident, $right:ident| $add:expr, $subtract:expr, $multiply:expr) => {
            type Register = $register;

            #[inline(always)]
            fn load(self, vector: Vector) -> $register {
                cast(vector)
            }

            lanewise!(add, $register, |$this, $left, $right| $add);
            lanewise!(subtract, $register, |$this, $left, $right| $subtract);
            lanewise!(multiply, $register, |$this, $left, $right| $multiply);
        };
        ($name:ident, $register:ty, |$this:ident, $left:ident, $right:ident| $body:expr) => {
            #[inline(always)]
            fn $name(self, $left: $register, $right: $register) -> $register {
                let $this = self;
                $body
            }
        };
    }

    /// For each lane, the lane `by` below it, wrapping around.
    #[inline(always)]
    fn below<const N: usize>(by: usize) -> [u32; N] {
        let mut lanes = [0; N];
        for (lane, from) in lanes.iter_mut().enumerate() {
            *from = ((lane + N - by % N) % N) as u32;
        }
        lanes
    }

    impl Instructions for V4 {
        lanewise!(f32x16, |simd, a, b| simd.add_f32x16(a, b), simd.sub_f32x16(a, b), simd.mul_f32x16(a, b));

        #[inline(always)]
        fn shift(self, register: f32x16, by: usize) -> f32x16 {
            cast(self.avx512f._mm512_maskz_permutexvar_ps(u16::MAX << by, cast(below::<16>(by)), cast(register)))
        }

        #[inline(always)]
        fn last(self, register: f32x16) -> f32x16 {
            cast(self.avx512f._mm512_permutexvar_ps(cast([15_u32; 16]), cast(register)))
        }

        #[inline(always)]
        fn count_at_most(self, register: f32x16, limits: f32x16) -> usize {
            self.avx512f._mm512_cmp_ps_mask::<_CMP_LE_OQ>(cast(register), cast(limits)).count_ones() as usize
        }
    }

    impl Instructions for V3 {
        lanewise!(
            [f32x8; 2],
            |simd, a, b| [simd.add_f32x8(a[0], b[0]), simd.add_f32x8(a[1], b[1])],
            [simd.sub_f32x8(a[0], b[0]), simd.sub_f32x8(a[1], b[1])],
            [simd.mul_f32x8(a[0], b[0]), simd.mul_f32x8(a[1], b[1])]
        );

        #[inline(always)]
        fn shift(self, [low, high]: [f32x8; 2], by: usize) -> [f32x8; 2] {
            let low: f32x8 = cast(self.avx2._mm256_permutevar8x32_ps(cast(low), cast(below::<8>(by))));
            let high = cast(self.avx2._mm256_permutevar8x32_ps(cast(high), cast(below::<8>(by))));
            let has_wrapped =
                self.cmp_lt_f32x8(cast(below::<8>(0).map(|lane| lane as f32)), self.splat_f32x8(by as f32));
            [self.select_f32x8(has_wrapped, self.splat_f32x8(0.0), low), self.select_f32x8(has_wrapped, low, high)]
        }

        #[inline(always)]
        fn last(self, [_, high]: [f32x8; 2]) -> [f32x8; 2] {
            [cast(self.avx2._mm256_permutevar8x32_ps(cast(high), cast([7_u32; 8]))); 2]
        }

        #[inline(always)]
        fn count_at_most(self, register: [f32x8; 2], limits: [f32x8; 2]) -> usize {
            let low = self.avx._mm256_movemask_ps(cast(self.cmp_le_f32x8(register[0], limits[0])));
            let high = self.avx._mm256_movemask_ps(cast(self.cmp_le_f32x8(register[1], limits[1])));
            (low.count_ones() + high.count_ones()) as usize
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranks(simd: impl Instructions) -> Vec<usize> {
        let first: Vector = std::array::from_fn(|lane| (lane % 3) as f32);
        let sums = [simd.load(first), simd.add(simd.load(first), simd.load([1.0; LANES]))];
        (0..31).map(|unit| simd.draw(&sums, (unit as f32 + 0.5) / 31.0)).collect()
    }

    #[test]
    fn every_instruction_set_gives_each_rank_its_weight() {
        let expected: Vec<_> =
            (0..LANES).flat_map(|lane| [vec![2 * lane; lane % 3], vec![2 * lane + 1]].concat()).collect();
        assert_eq!(ranks(Portable), expected);
        #[cfg(target_arch = "x86_64")]
        for found in [pulp::x86::V3::try_new().map(ranks), pulp::x86::V4::try_new().map(ranks)].into_iter().flatten() {
            assert_eq!(found, expected);
        }
    }
}
