//! Lets burn differentiate a function that was computed without it.

use burn::tensor::{FloatDType, Tensor, TensorData};

use super::layers::numbers;

/// Numbers with their shape.
type Array = (Vec<f32>, [usize; 2]);

/// `function` gives its value, its gradient by each of `inputs`, and a count to divide both by.
/// It must fail if there are no inputs.
pub fn with_external_gradient<E>(
    inputs: &[Tensor<2>],
    function: impl FnOnce(&[Array]) -> Result<(f64, Vec<Vec<f32>>, usize), E>,
) -> Result<Tensor<1>, E> {
    let arrays: Vec<_> =
        inputs.iter().map(|input| (numbers(input.clone().cast(FloatDType::F32)), input.dims())).collect();
    let (value, gradients, count) = function(&arrays)?;
    let term = |(input, gradient): (&Tensor<2>, Vec<f32>)| {
        // A masked logit is −∞, which would leave NaN.
        with_slopes(
            input.clone().mask_fill(input.clone().equal_elem(f32::NEG_INFINITY), 0.0),
            Tensor::from_data(TensorData::new(gradient, input.dims()), (&input.device(), input.dtype())),
        )
    };
    let zero = inputs.iter().zip(gradients).map(term).reduce(|left, right| left + right).expect("there is an input");
    Ok(zero / count as f64 + value / count as f64)
}

/// Zero, but with the gradient `slopes` by `inputs`.
pub(super) fn with_slopes(inputs: Tensor<2>, slopes: Tensor<2>) -> Tensor<1> {
    (slopes * (inputs.clone() - inputs.detach())).sum()
}
