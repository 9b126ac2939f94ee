//! The target model's weights as safetensors.

use burn::module::{Module, Param};
use burn::tensor::{Tensor, TensorData};
use safetensors::tensor::{Dtype, SafeTensors, TensorView};

use super::Device;
use super::layers::{Dense, Vectors, numbers};
use super::mlp::{Architecture, CATEGORY_WIDTH, ClassInput, Mlp, Network};
use crate::data::binary::{floats_from_bytes, floats_to_bytes};

impl Mlp {
    pub fn to_safetensors(&self) -> Vec<u8> {
        let mut network = self.network.valid();
        let table = network.classes.as_ref().map(|classes| ("classes.vectors".to_owned(), classes.vectors.table()));
        let prior = network.prior.clone().map(|prior| ("prior".to_owned(), prior));
        let tensors =
            network.named_weights().into_iter().map(|(name, weights)| (name, weights.val())).chain(table).chain(prior);
        let bytes = |tensor| floats_to_bytes(&numbers(tensor));
        let stored: Vec<_> = tensors.map(|(name, tensor)| (name, tensor.dims().to_vec(), bytes(tensor))).collect();
        let views = stored.iter().map(|(name, shape, bytes)| {
            (name, TensorView::new(Dtype::F32, shape.clone(), bytes).expect("the bytes match the shape"))
        });
        safetensors::serialize(views, None).expect("the tensors are well formed")
    }

    /// Fails with what is wrong with the file.
    pub fn from_safetensors(architecture: Architecture, bytes: &[u8], device: &Device) -> Result<Self, String> {
        let file = SafeTensors::deserialize(bytes).map_err(|error| error.to_string())?;
        let tensor = |name: &str, shape: [usize; 2]| {
            let view = file.tensor(name).map_err(|error| error.to_string())?;
            if view.dtype() != Dtype::F32 || view.shape() != shape || shape.contains(&0) {
                return Err(format!("`{name}` is {:?} {:?}, not F32 {shape:?}", view.dtype(), view.shape()));
            }
            Ok(Tensor::from_data(TensorData::new(floats_from_bytes(view.data()), shape), &device.recording()))
        };
        let weights = |name: &str, shape| tensor(name, shape).map(Param::from_tensor);
        let widths = architecture.widths();
        let classes = architecture.classes.map(|(count, dimension)| {
            Ok::<_, String>(ClassInput {
                vectors: Vectors::fixed(tensor("classes.vectors", [count, dimension])?),
                subject: weights("classes.subject", [dimension, widths[1]])?,
                object: weights("classes.object", [dimension, widths[1]])?,
            })
        });
        let layers = widths.windows(2).enumerate().map(|(index, pair)| {
            Ok(Dense {
                weight: weights(&format!("layers.{index}.weight"), [pair[0], pair[1]])?,
                bias: weights(&format!("layers.{index}.bias"), [1, pair[1]])?,
            })
        });
        let network = Network {
            classes: classes.transpose()?,
            layers: layers.collect::<Result<_, String>>()?,
            categories: (architecture.categories > 0)
                .then(|| weights("categories", [architecture.categories, CATEGORY_WIDTH]))
                .transpose()?,
            prior: file.tensor("prior").is_ok().then(|| tensor("prior", [1, widths[widths.len() - 1]])).transpose()?,
        };
        Ok(Self { architecture, network, device: device.clone() })
    }
}
