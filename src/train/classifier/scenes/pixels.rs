//! ResNet features of the box around each pair. Saved models depend on how the box is cut out.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use image::imageops::{FilterType, crop_imm, resize};
use indexmap::IndexSet;

use super::features::union;
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::binary::{floats_from_bytes, floats_to_bytes};
use crate::data::photographs::{self, Turn};
use crate::data::scenes::Scene;
use crate::nn::{Device, ResNet};
use crate::train::cache;

/// ImageNet's, for red, green and blue.
const MEANS: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATIONS: [f32; 3] = [0.229, 0.224, 0.225];
const CROPS_AT_ONCE: usize = 16;

pub struct Pixels {
    /// Kept so that it can be saved with the model.
    pub weights: Vec<u8>,
    pub checksum: u32,
    network: ResNet,
    /// The length that both sides of a crop are scaled to.
    side: usize,
    turn: Turn,
}

impl Pixels {
    pub fn new(weights: Vec<u8>, side: usize, turn: Turn, device: &Device) -> std::result::Result<Self, String> {
        Ok(Self {
            network: ResNet::from_safetensors(&weights, device)?,
            checksum: crc32fast::hash(&weights),
            weights,
            side,
            turn,
        })
    }

    /// [`ResNet::WIDTH`] numbers for each pair.
    pub fn features(&self, folder: &Path, scene: &Scene, pairs: &[[u32; 2]]) -> Result<Vec<Vec<f32>>> {
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let (path, file) = photographs::read(folder, &scene.id).map_err(|cause| {
            Diagnostic::error(Code::File, folder, format!("`{}` {cause}", folder.join(&scene.id).display()))
                .help("the model reads pixels, so each image needs a photograph named as its id")
        })?;
        // A pair and its reverse have the same box.
        let mut boxes = IndexSet::new();
        let place = |pair: &[u32; 2]| {
            boxes.insert_full(union(pair.map(|at| scene.objects[at as usize].edges)).map(f64::to_bits)).0
        };
        let places: Vec<_> = pairs.iter().map(place).collect();
        let is_relative = photographs::are_shares(scene.objects.iter().map(|object| object.edges));

        let mut key = DefaultHasher::new();
        (&file, boxes.as_slice(), is_relative, self.side, self.turn, self.checksum).hash(&mut key);
        let entry = format!("features/{:016x}", key.finish());
        let bytes = match cache::read(&entry).filter(|bytes| bytes.len() == 4 * ResNet::WIDTH * boxes.len()) {
            Some(bytes) => bytes,
            None => {
                let boxes: Vec<_> = boxes.iter().map(|edges| edges.map(f64::from_bits)).collect();
                let features = self.compute(&file, &boxes, is_relative).map_err(|cause| {
                    Diagnostic::error(Code::Data, path.as_path(), format!("cannot use `{}`: {cause}", path.display()))
                })?;
                let bytes = floats_to_bytes(&features);
                cache::write(&entry, &bytes);
                bytes
            }
        };
        Ok(places
            .into_iter()
            .map(|place| floats_from_bytes(&bytes[4 * ResNet::WIDTH * place..][..4 * ResNet::WIDTH]))
            .collect())
    }

    /// Relative boxes are in shares of the photograph's width and height.
    fn compute(&self, file: &[u8], boxes: &[[f64; 4]], is_relative: bool) -> std::result::Result<Vec<f32>, String> {
        let photograph = photographs::decode(file, self.turn).map_err(|error| error.to_string())?.into_rgb8();
        let size = [photograph.width(), photograph.height()].map(f64::from);
        let side = self.side as u32;
        let mut features = Vec::new();
        for boxes in boxes.chunks(CROPS_AT_ONCE) {
            let mut pictures = Vec::with_capacity(3 * boxes.len() * self.side * self.side);
            for edges in boxes {
                let edge = |at: usize| edges[at] * if is_relative { size[at % 2] } else { 1.0 };
                if (0..2).any(|axis| edge(axis) > size[axis] || edge(axis + 2) < 0.0) {
                    return Err(format!("the box {edges:?} lies outside its {} by {} pixels", size[0], size[1]));
                }
                let [(left, width), (top, height)] = [0, 1].map(|axis| {
                    let start = edge(axis).floor().min(size[axis] - 1.0).max(0.0);
                    (start as u32, (edge(axis + 2).ceil().min(size[axis]) - start).max(1.0) as u32)
                });
                let crop = resize(&*crop_imm(&photograph, left, top, width, height), side, side, FilterType::Triangle);
                for colour in 0..3 {
                    pictures.extend(
                        crop.pixels()
                            .map(|pixel| (f32::from(pixel[colour]) / 255.0 - MEANS[colour]) / DEVIATIONS[colour]),
                    );
                }
            }
            features.extend(self.network.features(pictures, self.side));
        }
        Ok(features)
    }
}
