//! The inputs that come from outside the annotations: pixels, and features that users bring.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::pixels::Pixels;
use crate::base::diagnostic::{Code, Diagnostic, Place, Result};
use crate::base::progress::Progress;
use crate::data::features::Features;
use crate::data::photographs::Turn;
use crate::data::scenes::Scene;
use crate::lang::program::Program;
use crate::lang::settings::{FileSetting, Input, MlpModel};
use crate::nn::{Device, ResNet, Sample};
use crate::train::folder::{BACKBONE, Saved};
use crate::train::{InputFile, cache};

#[derive(Default, Serialize, Deserialize)]
pub struct Appearance {
    /// The side of a crop and the checksum of the backbone, if pixels are read.
    backbone: Option<(usize, u32)>,
    /// Which way up the photographs were read in training. A model that does not say read them as stored.
    turn: Option<Turn>,
    /// How many of the user's features describe a pair.
    own_width: usize,
    /// The mean and the scale of each number on the training pairs. Empty until they are known.
    scaling: Vec<[f32; 2]>,
    #[serde(skip)]
    pixels: Option<Pixels>,
    #[serde(skip)]
    photographs: PathBuf,
    #[serde(skip)]
    own: Option<Features>,
}

impl Appearance {
    pub fn new(
        program: &Program,
        model: &MlpModel,
        folder: &Path,
        device: &Device,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let settings = program.settings.scenes().expect("the data is scenes");
        let mut this = Self::default();
        let span = &program.settings.model.as_ref().expect("there is a model").name.span;
        let named = |file: &FileSetting, input: &str, setting: &str| {
            let missing = || {
                Diagnostic::error(Code::Setting, span, format!("the model reads `{input}`, but the data has none"))
                    .help(format!("add `{setting}` to `data`"))
            };
            Ok::<_, crate::base::diagnostic::Error>(folder.join(&file.as_ref().ok_or_else(missing)?.0))
        };
        if model.inputs.contains(&Input::Pixels) {
            this.photographs = named(&settings.images, "pixels", "images: \"photographs\"")?;
            let (name, span) = model.backbone.as_ref().map_or((MlpModel::BACKBONE, span), |(name, span)| (name, span));
            let weights = cache::pretrained(name, span, folder, progress)?;
            let pixels = Pixels::new(weights, model.crop, Turn::AsShown, device).map_err(|cause| {
                Diagnostic::error(Code::Model, span, format!("`{name}` is not a ResNet-18 of timm: {cause}"))
            })?;
            this.backbone = Some((model.crop, pixels.checksum));
            this.turn = Some(Turn::AsShown);
            this.pixels = Some(pixels);
        }
        if model.inputs.contains(&Input::Features) {
            let own = Features::read(&named(&settings.features, "features", "features: \"features.npy\"")?)?;
            (this.own_width, this.own) = (own.width(), Some(own));
        }
        Ok(this)
    }

    pub fn width(&self) -> usize {
        self.backbone.map_or(0, |_| ResNet::WIDTH) + self.own_width
    }

    /// What must be saved beside the model.
    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        self.pixels.iter().map(|pixels| (BACKBONE.to_owned(), pixels.weights.clone())).collect()
    }

    pub fn restore(&mut self, saved: &Saved, device: &Device) -> Result<()> {
        if self.scaling.len() != self.width() || self.backbone.is_some_and(|(side, _)| !MlpModel::CROPS.contains(&side))
        {
            return Err(saved.mismatch().into());
        }
        if let Some((side, checksum)) = self.backbone {
            let turn = self.turn.unwrap_or(Turn::AsStored);
            let pixels = Pixels::new(saved.file(BACKBONE, checksum)?, side, turn, device);
            self.pixels = Some(pixels.map_err(|_| saved.mismatch())?);
        }
        Ok(())
    }

    /// Unless `input` says otherwise, its photographs and features lie beside it, named as in training.
    pub fn turn_to(&mut self, program: &Program, input: &InputFile) -> Result<()> {
        let settings = program.settings.scenes().expect("the model fits its program");
        let locate = |given: &Option<PathBuf>, trained_on: &FileSetting| {
            let name = trained_on.as_ref().map_or("", |(name, _)| name);
            given.clone().unwrap_or_else(|| input.path.parent().unwrap_or(Path::new("")).join(name))
        };
        self.photographs = locate(&input.images, &settings.images);
        if self.own_width > 0 {
            let path = locate(&input.features, &settings.features);
            let own = Features::read(&path)?;
            if own.width() != self.own_width {
                let message = format!(
                    "`{}` gives {} features for a pair, but the model reads {}",
                    path.display(),
                    own.width(),
                    self.own_width
                );
                return Err(Diagnostic::error(Code::Data, Place::from(path.as_path()), message).into());
            }
            self.own = Some(own);
        }
        Ok(())
    }

    /// [`width`](Self::width) numbers for each pair.
    pub fn of(&self, scene: &Scene, pairs: &[[u32; 2]]) -> Result<Vec<Vec<f32>>> {
        let seen = self.pixels.as_ref().map(|pixels| pixels.features(&self.photographs, scene, pairs)).transpose()?;
        let mut rows = seen.unwrap_or_else(|| vec![Vec::new(); pairs.len()]);
        for (row, &pair) in rows.iter_mut().zip(pairs) {
            let own = self.own.as_ref().map(|own| own.of(&scene.id, pair)).transpose();
            let own = own.map_err(|mut error| {
                let help = "an object reads its own row, which among those of pairs is its pair with itself";
                error.diagnostics[0].help = (pair[0] == pair[1]).then(|| help.to_owned());
                error
            })?;
            row.extend(own.into_iter().flatten());
            self.scale(row);
        }
        Ok(rows)
    }

    /// Standardises the samples, whose rows end with these numbers, and from now on all others too.
    pub fn standardise(&mut self, samples: &mut [Sample], row_width: usize) {
        // Hundreds of numbers of unit size would drown out the classes and the boxes.
        const LOUDEST_WIDTH: f64 = 32.0;
        let (first, mut sums, mut count) = (row_width - self.width(), vec![[0.0; 2]; self.width()], 0.0_f64);
        for row in samples.iter().flat_map(|sample| sample.inputs.features.chunks(row_width)) {
            for ([sum, squares], &number) in sums.iter_mut().zip(&row[first..]) {
                (*sum, *squares) = (*sum + f64::from(number), *squares + f64::from(number).powi(2));
            }
            count += 1.0;
        }
        let crowding = (self.width() as f64 / LOUDEST_WIDTH).max(1.0);
        let scaling = |[sum, squares]: [f64; 2]| {
            let mean = sum / count.max(1.0);
            let mean_square = squares / count.max(1.0);
            let variance = Some(mean_square - mean * mean).filter(|&variance| variance > 1e-12 * mean_square);
            [mean as f32, variance.map_or(0.0, |variance| (variance * crowding).sqrt().recip() as f32)]
        };
        self.scaling = sums.into_iter().map(scaling).collect();
        samples
            .iter_mut()
            .flat_map(|sample| sample.inputs.features.chunks_mut(row_width))
            .for_each(|row| self.scale(&mut row[first..]));
    }

    fn scale(&self, numbers: &mut [f32]) {
        const FURTHEST: f32 = 10.0;
        for (number, [mean, scale]) in numbers.iter_mut().zip(&self.scaling) {
            *number = ((*number - mean) * scale).clamp(-FURTHEST, FURTHEST);
        }
    }
}
