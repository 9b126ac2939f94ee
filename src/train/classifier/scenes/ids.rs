//! Photographs and features are found by an image's id, so one id must not stand for two images.

use rustc_hash::FxHashMap;

use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::data::scenes::{Scene, Vocabulary};
use crate::dataset::Dataset;
use crate::lang::program::Program;
use crate::lang::settings::{Input, MlpModel};

/// One photograph may be annotated twice over, so for pixels only an id that is the image's place in its file is in
/// doubt. A row of features describes a numbered object, so there every repeat must agree on the boxes.
pub fn require_unambiguous(program: &Program, model: &MlpModel, data: &Dataset<Scene, Vocabulary>) -> Result<()> {
    let reads_features = model.inputs.contains(&Input::Features);
    if !reads_features && !model.inputs.contains(&Input::Pixels) {
        return Ok(());
    }
    let settings = program.settings.data.as_ref().expect("there is data");
    let files = [&settings.train, &settings.valid, &settings.test].into_iter().flatten();
    let mut first_uses = FxHashMap::default();
    for ((file, _), scenes) in files.zip(data.files()) {
        let doubtful =
            scenes.iter().enumerate().filter(|(place, scene)| reads_features || scene.id == place.to_string());
        for (_, scene) in doubtful {
            let (first_file, first) = *first_uses.entry(&scene.id).or_insert((file, scene));
            if first.objects.iter().zip(&scene.objects).all(|(left, right)| left.edges == right.edges) {
                continue;
            }
            let message = format!(
                "image `{}` of `{file}` has other boxes than the one of that id in `{first_file}`, but would get its {}",
                scene.id,
                if reads_features { "features" } else { "photograph" }
            );
            let help = "give each image an `id` of its own; without one, it is known by its place in its file";
            return Err(Diagnostic::error(Code::Data, &settings.span, message).help(help).into());
        }
    }
    Ok(())
}
