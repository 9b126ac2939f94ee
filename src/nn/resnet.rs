//! A frozen ResNet-18 (He, Zhang, Ren and Sun, 2016) without its classifier, from timm's tensor names.

use burn::tensor::activation::relu;
use burn::tensor::module::{conv2d, max_pool2d};
use burn::tensor::ops::{ConvOptions, MaxPoolOptions};
use burn::tensor::{Tensor, TensorData};
use safetensors::SafeTensors;

use super::Device;
use crate::data::features::tensor;

const WIDTHS: [usize; 4] = [64, 128, 256, 512];
const NORM_EPSILON: f32 = 1e-5;

pub struct ResNet {
    stem: Convolution,
    blocks: Vec<Block>,
}

struct Block {
    first: Convolution,
    second: Convolution,
    shortcut: Option<Convolution>,
}

/// With the batch normalisation that follows it folded in.
struct Convolution {
    weight: Tensor<4>,
    bias: Tensor<1>,
    stride: usize,
}

impl ResNet {
    /// How many features a picture has.
    pub const WIDTH: usize = WIDTHS[3];

    /// Fails with what is wrong with the file.
    pub fn from_safetensors(bytes: &[u8], device: &Device) -> Result<Self, String> {
        let file = SafeTensors::deserialize(bytes).map_err(|error| error.to_string())?;
        let read = |name: String, shape: &[usize]| match tensor(&file, &name)? {
            (found, numbers) if found == shape => Ok(numbers),
            (found, _) => Err(format!("`{name}` has the shape {found:?}, not {shape:?}")),
        };
        let convolution = |[name, norm]: [String; 2], inputs: usize, outputs: usize, size: usize, stride: usize| {
            let shape = [outputs, inputs, size, size];
            let mut weight = read(format!("{name}.weight"), &shape)?;
            let [gain, bias, mean, variance] = ["weight", "bias", "running_mean", "running_var"]
                .map(|part| read(format!("{norm}.{part}"), &[outputs]));
            let gain = gain?;
            let mut bias = bias?;
            let mean = mean?;
            let variance = variance?;
            for (output, filter) in weight.chunks_mut(inputs * size * size).enumerate() {
                let scale = gain[output] / (variance[output] + NORM_EPSILON).sqrt();
                filter.iter_mut().for_each(|number| *number *= scale);
                bias[output] -= scale * mean[output];
            }
            Ok::<_, String>(Convolution {
                weight: Tensor::from_data(TensorData::new(weight, shape), &device.burn),
                bias: Tensor::from_data(TensorData::new(bias, [outputs]), &device.burn),
                stride,
            })
        };
        let stem = convolution(["conv1", "bn1"].map(str::to_owned), 3, WIDTHS[0], 7, 2)?;
        let block = |index: usize| {
            let inputs = WIDTHS[index.saturating_sub(1) / 2];
            let outputs = WIDTHS[index / 2];
            let names = |parts: [&str; 2]| parts.map(|part| format!("layer{}.{}.{part}", index / 2 + 1, index % 2));
            let stride = outputs / inputs;
            Ok(Block {
                first: convolution(names(["conv1", "bn1"]), inputs, outputs, 3, stride)?,
                second: convolution(names(["conv2", "bn2"]), outputs, outputs, 3, 1)?,
                shortcut: (stride > 1)
                    .then(|| convolution(names(["downsample.0", "downsample.1"]), inputs, outputs, 1, stride))
                    .transpose()?,
            })
        };
        Ok(Self { stem, blocks: (0..2 * WIDTHS.len()).map(block).collect::<Result<_, String>>()? })
    }

    /// [`WIDTH`](Self::WIDTH) numbers for each picture. `pictures` is normalised, and laid out as
    /// picture × colour × `side` × `side`.
    pub fn features(&self, pictures: Vec<f32>, side: usize) -> Vec<f32> {
        let shape = [pictures.len() / (3 * side * side), 3, side, side];
        let maps = relu(self.stem.apply(Tensor::from_data(TensorData::new(pictures, shape), &self.stem.bias.device())));
        let maps = self.blocks.iter().fold(
            max_pool2d(maps, MaxPoolOptions::new([3, 3]).with_stride([2, 2]).with_padding([1, 1])),
            |maps, block| {
                let changes = block.second.apply(relu(block.first.apply(maps.clone())));
                relu(changes + block.shortcut.iter().fold(maps, |maps, shortcut| shortcut.apply(maps)))
            },
        );
        super::layers::numbers(maps.reshape([(shape[0] * Self::WIDTH) as i32, -1]).mean_dim(1))
    }
}

impl Convolution {
    fn apply(&self, maps: Tensor<4>) -> Tensor<4> {
        let padding = self.weight.dims()[2] / 2;
        conv2d(
            maps,
            self.weight.clone(),
            Some(self.bias.clone()),
            ConvOptions::new([self.stride; 2], [padding; 2], [1, 1], 1),
        )
    }
}
