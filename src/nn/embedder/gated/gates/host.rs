//! The gates on the CPU, with the channels in vector lanes.

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Flex, TensorMetadata};
use burn::tensor::TensorData;

use super::{AND_GAIN, GateOps, HEADER, MEAN_SCALE, OR_GAIN, root_row};
use crate::base::lanes::{add, exp_single, ln_single, vectorised};

/// One circuit, whose state starts each list that it is given.
#[derive(Clone, Copy)]
pub struct Gates<'a> {
    pub program: &'a [i32],
    pub channels: usize,
}

impl Gates<'_> {
    /// `scratch` may hold anything.
    pub fn forward(self, state: &mut [f32], scratch: &mut Vec<f32>) {
        vectorised(
            #[inline(always)]
            || self.fill(state, scratch),
        );
    }

    /// `flows` must be zero but for the root and the mean.
    pub fn backward(self, state: &[f32], flows: &mut [f32], scratch: &mut Vec<f32>) {
        vectorised(
            #[inline(always)]
            || self.flow(state, flows, scratch),
        );
    }

    #[inline(always)]
    fn fill(self, state: &mut [f32], terms: &mut Vec<f32>) {
        let [first_variable, first_or, root] = self.bounds();
        let channels = self.channels;
        for gate in first_variable..root {
            let (earlier, own) = state[..(gate + 1) * channels].split_at_mut(gate * channels);
            let size = (self.ands(gate).count() + 1) * channels;
            terms.resize(terms.len().max(size), 0.0);
            let (tops, terms) = terms[..size].split_at_mut(channels);
            tops.fill(f32::NEG_INFINITY);
            for (factors, term) in self.ands(gate).zip(terms.chunks_exact_mut(channels)) {
                self.and(factors, earlier, term);
                if gate >= first_or {
                    term.iter_mut().zip(self.row(earlier, AND_GAIN)).for_each(|(term, gain)| *term *= gain);
                }
                tops.iter_mut().zip(&*term).for_each(|(top, &term)| *top = if term > *top { term } else { *top });
            }
            own.fill(0.0);
            for term in terms.chunks_exact(channels) {
                for ((sum, top), term) in own.iter_mut().zip(&*tops).zip(term) {
                    *sum += exp_single(term - top);
                }
            }
            for (sum, top) in own.iter_mut().zip(&*tops) {
                *sum = top + ln_single(*sum);
            }
        }
        let (earlier, outputs) = state[..(root + 2) * channels].split_at_mut(root * channels);
        let (own, mean) = outputs.split_at_mut(channels);
        self.and(self.ands(root).next().expect("the root is an AND"), earlier, own);
        for variable in first_variable..first_or {
            own.iter_mut().zip(self.row(earlier, variable)).for_each(|(own, free)| *own -= free);
        }
        mean.fill(0.0);
        for or in first_or..root {
            add(mean, self.row(earlier, or));
        }
        let share = self.share();
        mean.iter_mut().zip(self.row(earlier, OR_GAIN)).for_each(|(mean, gain)| *mean *= share * gain);
    }

    #[inline(always)]
    fn flow(self, state: &[f32], flows: &mut [f32], scratch: &mut Vec<f32>) {
        let [first_variable, first_or, root] = self.bounds();
        let channels = self.channels;
        let share = self.share();
        let (flows, outputs) = flows[..(root + 2) * channels].split_at_mut(root * channels);
        let (by_root, by_mean) = outputs.split_at(channels);
        self.spread(self.ands(root).next().expect("the root is an AND"), by_root, flows);
        scratch.resize(scratch.len().max(channels), 0.0);
        let term = &mut scratch[..channels];
        for gate in (first_variable..root).rev() {
            let (earlier, own) = flows[..(gate + 1) * channels].split_at_mut(gate * channels);
            let sums = self.row(state, gate);
            if gate < first_or {
                for factors in self.ands(gate) {
                    let leaf = self.row(state, factors[0] as usize);
                    for (((term, by_root), leaf), sum) in term.iter_mut().zip(by_root).zip(leaf).zip(sums) {
                        *term = -by_root * exp_single(leaf - sum);
                    }
                    self.spread(factors, term, earlier);
                }
                continue;
            }
            let by_gain = earlier[OR_GAIN * channels..][..channels].iter_mut().zip(self.row(state, OR_GAIN));
            for (((own, by_mean), sum), (by_gain, gain)) in own.iter_mut().zip(by_mean).zip(sums).zip(by_gain) {
                *own += share * by_mean;
                *by_gain += *own * sum;
                *own *= gain;
            }
            for factors in self.ands(gate) {
                self.and(factors, state, term);
                let by_gain = earlier[AND_GAIN * channels..][..channels].iter_mut().zip(self.row(state, AND_GAIN));
                for (((term, own), sum), (by_gain, gain)) in term.iter_mut().zip(&*own).zip(sums).zip(by_gain) {
                    let flow = own * exp_single(*term * gain - sum);
                    *by_gain += flow * *term;
                    *term = flow * gain;
                }
                self.spread(factors, term, earlier);
            }
        }
    }

    #[inline(always)]
    fn and(self, factors: &[i32], state: &[f32], sums: &mut [f32]) {
        sums.fill(0.0);
        for &factor in factors {
            let row = self.row(state, factor as usize);
            if factor < self.program[1] {
                add(sums, row);
            } else {
                sums.iter_mut().zip(row).zip(self.row(state, OR_GAIN)).for_each(|((sum, or), gain)| *sum += or * gain);
            }
        }
    }

    #[inline(always)]
    fn spread(self, factors: &[i32], flow: &[f32], flows: &mut [f32]) {
        for &factor in factors {
            add(&mut flows[factor as usize * self.channels..], flow);
        }
    }

    /// The factors of each.
    #[inline(always)]
    fn ands(&self, gate: usize) -> impl Iterator<Item = &[i32]> {
        let at = HEADER + gate - self.program[0] as usize;
        let mut words = &self.program[self.program[at] as usize..self.program[at + 1] as usize];
        std::iter::from_fn(move || Some(&words.split_off(..1 + *words.first()? as usize)?[1..]))
    }

    #[inline(always)]
    fn row(self, state: &[f32], row: usize) -> &[f32] {
        &state[row * self.channels..][..self.channels]
    }

    fn bounds(self) -> [usize; HEADER] {
        std::array::from_fn(|at| self.program[at] as usize)
    }

    /// What each OR counts for in the mean.
    fn share(self) -> f32 {
        MEAN_SCALE / (root_row(self.program) - self.program[1] as usize).max(1) as f32
    }
}

impl GateOps for Flex {
    fn gates(state: FloatTensor<Self>, programs: IntTensor<Self>, jobs: IntTensor<Self>) -> FloatTensor<Self> {
        by_job(state, &programs, &jobs, |gates, _, state, scratch| gates.forward(state, scratch))
    }

    fn gates_backward(
        flows: FloatTensor<Self>,
        state: FloatTensor<Self>,
        programs: IntTensor<Self>,
        jobs: IntTensor<Self>,
    ) -> FloatTensor<Self> {
        let state = state.to_contiguous();
        let state: &[f32] = state.as_slice().expect("tensors hold f32");
        by_job(flows, &programs, &jobs, |gates, start, flows, scratch| gates.backward(&state[start..], flows, scratch))
    }
}

/// Lets `change` work on a copy of the rows, from where each job's start.
fn by_job(
    rows: FloatTensor<Flex>,
    programs: &IntTensor<Flex>,
    jobs: &IntTensor<Flex>,
    change: impl Fn(Gates, usize, &mut [f32], &mut Vec<f32>),
) -> FloatTensor<Flex> {
    let shape = rows.shape();
    let mut scratch = Vec::new();
    let mut numbers = rows.to_contiguous().as_slice::<f32>().expect("tensors hold f32").to_vec();
    let [programs, jobs] = [programs, jobs].map(|words| words.as_slice::<i32>().expect("they were packed as i32"));
    for &[program, first_row] in jobs.as_chunks().0 {
        let gates = Gates { program: &programs[program as usize..], channels: shape[1] };
        let start = first_row as usize * shape[1];
        change(gates, start, &mut numbers[start..], &mut scratch);
    }
    FloatTensor::<Flex>::from_data(TensorData::new(numbers, shape))
}
