//! The gates of the default embedder, evaluated for whole circuits in one operation.
//!
//! A circuit's state has a row of channels for each of: the gain of ANDs, that of ORs, its inputs, the sum of each
//! variable's groups, its ORs, its root, and the mean of its ORs. All are logarithms. An OR's row is stored
//! without its gain. Dividing the root by the variables' sums leaves only the effect of the rules.
//!
//! Its program is a run of integers: the first row of the variables, that of the ORs, and the root's; for each row from
//! the variables' first to the root, where its ANDs start, and where the last end; then each AND, as its number of
//! factors and their rows.

mod autodiff;
#[cfg(feature = "kernels")]
mod gpu;
pub mod host;

use burn::backend::tensor::{FloatTensor, IntTensor};
use burn::backend::{Backend, Dispatch, backend_extension};
use burn::tensor::{Int, Tensor};

use super::layered::{Factor, Layered};
use crate::nn::batch::end_to_end;

const AND_GAIN: usize = 0;
const OR_GAIN: usize = 1;
const GAINS: usize = 2;
const HEADER: usize = 3;
/// Brings the mean of the ORs to about the size of the root.
const MEAN_SCALE: f32 = 0.25;

/// A circuit of `inputs` inputs, of which `sizes` say how the first are grouped into variables.
pub fn program(circuit: &Layered, sizes: &[usize], inputs: usize) -> Vec<i32> {
    let first_variable = GAINS + inputs;
    let first_or = GAINS + inputs + sizes.len();
    let rounds = end_to_end(first_or, circuit.rounds.iter().map(Vec::len));
    let row = |&factor: &Factor| match factor {
        Factor::Input(input) => GAINS + input,
        Factor::Or(round, place) => rounds[round].start + place,
    };
    let variables =
        end_to_end(GAINS, sizes.iter().copied()).into_iter().map(|rows| rows.map(|row| vec![row]).collect());
    let ors = circuit.rounds.iter().flatten().map(Vec::as_slice).chain([std::slice::from_ref(&circuit.root)]);
    let ors = ors.map(|ands| ands.iter().map(|and| and.iter().map(row).collect()).collect());
    let gates: Vec<Vec<Vec<usize>>> = variables.chain(ors).collect();

    let mut words = vec![first_variable, first_or, first_variable + gates.len() - 1];
    words.resize(HEADER + gates.len() + 1, HEADER + gates.len() + 1);
    for (gate, ands) in gates.into_iter().enumerate() {
        ands.into_iter().for_each(|and| words.extend([and.len()].into_iter().chain(and)));
        words[HEADER + gate + 1] = words.len();
    }
    words.into_iter().map(|word| i32::try_from(word).expect("the budget keeps circuits far smaller")).collect()
}

/// The row of the root, which that of the mean follows.
pub fn root_row(program: &[i32]) -> usize {
    program[2] as usize
}

/// Fills in the rows that follow each circuit's inputs. `jobs` holds, for each circuit, where its program starts and
/// its first row. Only the rows of the roots and the means may be differentiated.
pub fn evaluate(state: Tensor<2>, programs: Tensor<1, Int>, jobs: Tensor<1, Int>) -> Tensor<2> {
    Tensor::from_dispatch(Dispatch::gates(state.into_dispatch(), programs.into_dispatch(), jobs.into_dispatch()))
}

#[backend_extension(Autodiff, Flex, Cube: cfg(feature = "kernels"))]
pub trait GateOps: Backend {
    fn gates(state: FloatTensor<Self>, programs: IntTensor<Self>, jobs: IntTensor<Self>) -> FloatTensor<Self>;

    /// Carries the gradient by the roots and means down to the inputs and gains.
    fn gates_backward(
        flows: FloatTensor<Self>,
        state: FloatTensor<Self>,
        programs: IntTensor<Self>,
        jobs: IntTensor<Self>,
    ) -> FloatTensor<Self>;
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;
    use rand::RngExt;

    use super::*;
    use crate::base::random::Stream;
    use crate::compile::circuit::Arithmetic;
    use crate::compile::cnf::{Cnf, Var};
    use crate::compile::{Budget, compile};
    use crate::nn::layers::{integers, matrix, numbers, uniform};

    const VARIABLES: usize = 7;
    const CHANNELS: usize = 19;

    /// The root and the mean, one node at a time, with burn for the gradient.
    fn obvious(circuit: &Layered, table: Tensor<2>) -> Tensor<2> {
        let row = |row: usize| table.clone().narrow(0, row, 1);
        let log_sum = |terms: Vec<Tensor<2>>| Tensor::cat(terms, 0).exp().sum_dim(0).log();
        let mut rounds: Vec<Vec<Tensor<2>>> = Vec::new();
        let and = |factors: &Vec<Factor>, rounds: &[Vec<Tensor<2>>]| {
            factors.iter().fold(row(0).zeros_like(), |sum, &factor| match factor {
                Factor::Input(input) => sum + row(GAINS + input),
                Factor::Or(round, place) => sum + rounds[round][place].clone(),
            })
        };
        for ors in &circuit.rounds {
            let or = |ands: &Vec<_>| log_sum(ands.iter().map(|it| and(it, &rounds) * row(AND_GAIN)).collect());
            rounds.push(ors.iter().map(|ands| or(ands) * row(OR_GAIN)).collect());
        }
        let free = (0..VARIABLES).map(|at| log_sum(vec![row(GAINS + 2 * at), row(GAINS + 2 * at + 1)]));
        let root = free.fold(and(&circuit.root, &rounds), |root, free| root - free);
        Tensor::cat(vec![root, Tensor::cat(rounds.concat(), 0).mean_dim(0) * MEAN_SCALE], 0)
    }

    #[test]
    fn values_and_gradients_match_plain_tensors() {
        let rng = &mut Stream::Formulas.rng(1);
        let device = &Device::flex().autodiff();
        for clauses in 1..14 {
            let mut cnf = Cnf::new(VARIABLES);
            let mut literal = || Var::new(rng.random_range(0..VARIABLES)).lit(rng.random());
            (0..clauses).for_each(|_| cnf.add([literal(), literal(), literal()]));
            let circuit = Arithmetic::new(&compile(&cnf, Budget::UNLIMITED).unwrap(), 2 * VARIABLES, |lit| Some(lit.0));
            let circuit = Layered::new(&circuit);
            let words = program(&circuit, &[2; VARIABLES], 2 * VARIABLES);
            let fused = |table: Tensor<2>| {
                let rest = Tensor::zeros([root_row(&words) + 2 - table.dims()[0], CHANNELS], device);
                let state = Tensor::cat(vec![table, rest], 0);
                let jobs = integers(vec![0, 0], device);
                evaluate(state, integers(words.clone(), device), jobs).narrow(0, root_row(&words), 2)
            };
            let [table, slopes] = [GAINS + 2 * VARIABLES, 2].map(|rows| uniform(rows * CHANNELS, 1.2, rng));
            let [found, expected] = [&fused as &dyn Fn(_) -> Tensor<2>, &|table| obvious(&circuit, table)].map(|run| {
                let table = matrix(table.clone(), CHANNELS, device).require_grad();
                let outputs = run(table.clone());
                let gradients = (outputs.clone() * matrix(slopes.clone(), CHANNELS, device)).sum().backward();
                [numbers(outputs), numbers(table.grad(&gradients).unwrap())].concat()
            });
            assert!(found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-4));
        }
    }
}
