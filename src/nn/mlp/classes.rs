//! The classes of a row's two objects, as an input.
//!
//! Each end has weights that project its class's vector into the first layer's outputs. That is the same as reading
//! both vectors as features, but a class is projected once for a batch and not once for each row.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::dropout::Masks;
use super::file::WeightFile;
use crate::base::random::Rng;
use crate::nn::batch::Batch;
use crate::nn::layers::{VectorTable, Vectors, Weights, product, projection};
use crate::nn::sparse::Rows;

const VECTORS: &str = "classes.vectors";
const ENDS: [&str; 2] = ["classes.subject", "classes.object"];

#[derive(Module, Debug)]
pub struct ClassInput {
    pub vectors: Vectors,
    pub subject: Weights,
    pub object: Weights,
}

/// The distinct classes at one end of a batch's rows.
#[derive(Default)]
pub struct PresentClasses {
    pub classes: Vec<usize>,
    /// For each row, the place of its class among those.
    pub places: Vec<usize>,
}

impl PresentClasses {
    pub fn new(batch: &Batch, end: usize) -> Self {
        let mut classes = IndexSet::<usize, FxBuildHasher>::default();
        let pairs = batch.samples.iter().flat_map(|sample| &sample.inputs.classes);
        let places = pairs.map(|pair| classes.insert_full(pair[end] as usize).0).collect();
        Self { classes: classes.into_iter().collect(), places }
    }
}

impl ClassInput {
    /// `width` is that of the first layer's outputs.
    pub fn new(table: &VectorTable, width: usize, rng: &mut Rng, device: &Device) -> Self {
        Self {
            vectors: Vectors::new(table, rng, device),
            subject: projection(table.dimension, width, rng, device),
            object: projection(table.dimension, width, rng, device),
        }
    }

    pub fn load(file: &WeightFile, (count, dimension): (usize, usize), width: usize) -> Result<Self, String> {
        Ok(Self {
            vectors: Vectors::fixed(file.tensor(VECTORS, [count, dimension])?),
            subject: file.weights(ENDS[0], [dimension, width])?,
            object: file.weights(ENDS[1], [dimension, width])?,
        })
    }

    pub fn tensors(&self) -> [(String, Tensor<2>); 3] {
        [(ENDS[0], self.subject.val()), (ENDS[1], self.object.val()), (VECTORS, self.vectors.table())]
            .map(|(name, tensor)| (name.to_owned(), tensor))
    }

    pub fn forward(&self, batch: &Batch, masks: Option<&Masks>) -> Tensor<2> {
        let table = self.vectors.table();
        let [subject, object] = [(0, &self.subject), (1, &self.object)].map(|(end, weights)| {
            let present = PresentClasses::new(batch, end);
            let vectors = Rows::gather(present.classes).times(table.clone());
            let vectors =
                masks.iter().flat_map(|masks| &masks.classes[end]).fold(vectors, |vectors, mask| mask.apply(vectors));
            Rows::gather(present.places).times(product(vectors, weights.val()))
        });
        subject + object
    }
}
