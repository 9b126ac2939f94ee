//! Finds the photograph of an image, and turns it the way that it is shown.

use std::io::Cursor;
use std::path::{Component, Path, PathBuf};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult};
use serde::{Deserialize, Serialize};

/// What may follow an id that is a bare number or hash.
const EXTENSIONS: [&str; 4] = ["jpg", "jpeg", "png", "webp"];

/// Shares that a detector gives may overshoot 1, and no image has all its boxes within two pixels of its corner.
const SHARES_BELOW: f64 = 2.0;

/// Which way up a photograph is read, and so what the coordinates of its boxes refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    /// Whatever its EXIF data says.
    AsStored,
    /// By its EXIF orientation, as viewers and labelling tools show it.
    AsShown,
}

/// An error completes a sentence about `folder/id`.
pub fn find(folder: &Path, id: &str) -> Result<PathBuf, String> {
    // Pages are made to be passed on, so data must not pull other files into them.
    if !Path::new(id).components().all(|component| matches!(component, Component::Normal(_) | Component::CurDir)) {
        return Err("is outside the folder".to_owned());
    }
    let extended = EXTENSIONS.iter().map(|extension| folder.join(format!("{id}.{extension}")));
    let found = [folder.join(id)].into_iter().chain(extended).find(|path| path.is_file());
    found.ok_or_else(|| "does not exist".to_owned())
}

/// Its path and its bytes. An error is as for [`find`].
pub fn read(folder: &Path, id: &str) -> Result<(PathBuf, Vec<u8>), String> {
    let path = find(folder, id)?;
    let bytes = std::fs::read(&path).map_err(|error| format!("cannot be read: {error}"))?;
    Ok((path, bytes))
}

pub fn has_picture_extension(path: &Path) -> bool {
    path.extension().is_some_and(|found| EXTENSIONS.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

pub fn decode(file: &[u8], turn: Turn) -> ImageResult<DynamicImage> {
    let mut picture = image::load_from_memory(file)?;
    if turn == Turn::AsShown {
        picture.apply_orientation(header(file)?.orientation);
    }
    Ok(picture)
}

/// What a file says before its pixels.
pub struct Header {
    /// The width and the height, as stored.
    pub size: [u32; 2],
    pub orientation: Orientation,
}

pub fn header(file: &[u8]) -> ImageResult<Header> {
    let mut decoder = ImageReader::new(Cursor::new(file)).with_guessed_format()?.into_decoder()?;
    // Viewers show a picture with damaged EXIF data as it is stored.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    Ok(Header { size: decoder.dimensions().into(), orientation })
}

/// Whether the boxes of one image are in shares of its width and height, and not in pixels.
pub fn are_shares(boxes: impl IntoIterator<Item = [f64; 4]>) -> bool {
    boxes.into_iter().flatten().all(|edge| edge < SHARES_BELOW)
}
