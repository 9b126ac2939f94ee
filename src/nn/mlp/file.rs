//! Reads the MLP's weights from safetensors.

use burn::module::Param;
use burn::tensor::{Tensor, TensorData};
use safetensors::tensor::{Dtype, SafeTensors};

use super::classes::ClassInput;
use super::{Architecture, CATEGORY_WIDTH, DropoutShares, Mlp, Network};
use crate::data::binary::floats_from_bytes;
use crate::nn::layers::{Dense, Weights};
use crate::nn::{Device, TargetModel};

/// An error is what is wrong with the file.
pub struct WeightFile<'a> {
    tensors: SafeTensors<'a>,
    device: &'a Device,
}

impl WeightFile<'_> {
    pub fn tensor(&self, name: &str, shape: [usize; 2]) -> Result<Tensor<2>, String> {
        let view = self.tensors.tensor(name).map_err(|error| error.to_string())?;
        if view.dtype() != Dtype::F32 || view.shape() != shape || shape.contains(&0) {
            return Err(format!("`{name}` is {:?} {:?}, not F32 {shape:?}", view.dtype(), view.shape()));
        }
        Ok(Tensor::from_data(TensorData::new(floats_from_bytes(view.data()), shape), &self.device.recording()))
    }

    pub fn weights(&self, name: &str, shape: [usize; 2]) -> Result<Weights, String> {
        self.tensor(name, shape).map(Param::from_tensor)
    }
}

impl Architecture {
    /// The model that was saved as `bytes`. Fails with what is wrong with them.
    pub fn load(self, bytes: &[u8], device: &Device) -> Result<Box<dyn TargetModel>, String> {
        let file = WeightFile { tensors: SafeTensors::deserialize(bytes).map_err(|error| error.to_string())?, device };
        let widths = self.widths();
        let layers = widths.windows(2).enumerate().map(|(index, pair)| {
            Ok(Dense {
                weight: file.weights(&format!("layers.{index}.weight"), [pair[0], pair[1]])?,
                bias: file.weights(&format!("layers.{index}.bias"), [1, pair[1]])?,
            })
        });
        let has_prior = file.tensors.tensor("prior").is_ok();
        let network = Network {
            classes: self.classes.map(|shape| ClassInput::load(&file, shape, widths[1])).transpose()?,
            layers: layers.collect::<Result<_, String>>()?,
            categories: (self.categories > 0)
                .then(|| file.weights("categories", [self.categories, CATEGORY_WIDTH]))
                .transpose()?,
            prior: has_prior.then(|| file.tensor("prior", [1, widths[widths.len() - 1]])).transpose()?,
        };
        Ok(Box::new(Mlp { architecture: self, network, dropout: DropoutShares::default(), device: device.clone() }))
    }
}
