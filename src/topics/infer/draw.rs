//! Draws a topic from weights held in vector registers.

pub const LANES: usize = 16;

/// Sixteen topics. A row of topics is padded with zeros to a whole number of these.
pub type Vector = [f32; LANES];

#[inline(always)]
pub fn zip(left: Vector, right: Vector, combine: impl Fn(f32, f32) -> f32) -> Vector {
    let mut result = left;
    for lane in 0..LANES {
        result[lane] = combine(left[lane], right[lane]);
    }
    result
}

/// Moves each lane up by `BY`, and fills in zeros.
#[inline(always)]
fn shifted<const BY: usize>(vector: Vector) -> Vector {
    let mut result = [0.0; LANES];
    result[BY..].copy_from_slice(&vector[..LANES - BY]);
    result
}

/// Draws in proportion to `weight(v)[lane]`, for the topic `v * LANES + lane`. `sums` is scratch with
/// an entry for each vector.
///
/// Topics are ordered lane by lane, so the vectors add up without any shuffle, and only one
/// running sum across the lanes is needed however many topics there are.
#[inline(always)]
pub fn draw(sums: &mut [Vector], uniform: f32, weight: impl Fn(usize) -> Vector) -> usize {
    let mut totals = [0.0; LANES];
    for (at, sum) in sums.iter_mut().enumerate() {
        totals = zip(totals, weight(at), |total, weight| total + weight);
        *sum = totals;
    }
    let add = |left, right| zip(left, right, |left, right| left + right);
    let mut running = add(totals, shifted::<1>(totals));
    running = add(running, shifted::<2>(running));
    running = add(running, shifted::<4>(running));
    running = add(running, shifted::<8>(running));
    let target = uniform * running[LANES - 1];
    let lane = running.iter().filter(|&&sum| sum <= target).count().min(LANES - 1);
    let within = target - (running[lane] - totals[lane]);
    sums[..sums.len() - 1].iter().filter(|sum| sum[lane] <= within).count() * LANES + lane
}
