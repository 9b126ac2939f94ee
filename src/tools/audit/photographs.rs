//! Reads the photographs that the audit's page draws on.

use std::io::Cursor;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{ImageFormat, ImageResult};
use indexmap::{IndexMap, IndexSet};

use crate::base::diagnostic::{Code, Diagnostic, counted};
use crate::data::photographs::{self, Turn};
use crate::project::Project;

const JPEG_QUALITY: u8 = 90;

/// Its pixels are stored the way up that it is shown.
#[derive(Clone, Debug)]
pub struct Photograph {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
    /// Its width and height in pixels.
    pub size: [f64; 2],
}

/// A photograph that is missing or damaged is a warning, and its boxes are drawn alone.
pub fn read<'a>(
    project: &Project,
    ids: impl Iterator<Item = &'a str>,
    warnings: &mut Vec<Diagnostic>,
) -> IndexMap<String, Photograph> {
    let Some(settings) = project.program.settings.scenes() else { return IndexMap::new() };
    let Some((folder, span)) = &settings.images else { return IndexMap::new() };
    let folder = project.folder.join(folder);
    let mut photographs = IndexMap::new();
    let mut failures = Vec::new();
    for id in ids.collect::<IndexSet<_>>() {
        match photograph(&folder, id) {
            Ok(photograph) => _ = photographs.insert(id.to_owned(), photograph),
            Err(cause) => failures.push(format!("`{}` {cause}", folder.join(id).display())),
        }
    }
    if let Some(first) = failures.first() {
        let message = format!("the page lacks {}: {first}", counted(failures.len(), "photograph"));
        warnings.push(Diagnostic::warning(Code::File, span, message));
    }
    photographs
}

fn photograph(folder: &Path, id: &str) -> Result<Photograph, String> {
    let (_, bytes) = photographs::read(folder, id)?;
    let Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::WebP)) = image::guess_format(&bytes) else {
        return Err("is not JPEG, PNG or WebP".to_owned());
    };
    upright(bytes, format).map_err(|error| format!("is damaged: {error}"))
}

/// Browsers differ on the formats whose orientation they follow, so a turned photograph is encoded again.
fn upright(file: Vec<u8>, format: ImageFormat) -> ImageResult<Photograph> {
    let media_type = format.to_mime_type();
    let header = photographs::header(&file)?;
    if header.orientation == Orientation::NoTransforms {
        return Ok(Photograph { media_type, bytes: file, size: header.size.map(f64::from) });
    }
    let picture = photographs::decode(&file, Turn::AsShown)?;
    let mut bytes = Vec::new();
    match format {
        ImageFormat::Jpeg => picture.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?,
        _ => picture.write_to(Cursor::new(&mut bytes), format)?,
    }
    Ok(Photograph { media_type, bytes, size: [picture.width(), picture.height()].map(f64::from) })
}
