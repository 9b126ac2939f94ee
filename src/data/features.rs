//! Features that users computed themselves: a matrix, and a table that says what each row describes.

use std::fs;
use std::path::{Path, PathBuf};

use npyz::{DType, NpyFile, Order, TypeChar};
use rustc_hash::FxHashMap;
use safetensors::{Dtype, SafeTensors};

use super::binary::floats_from_bytes;
use super::json::problem;
use super::table;
use crate::base::diagnostic::{Diagnostic, Error, Place, Result, counted, listed};
use crate::base::source::read_text;

pub struct Features {
    keys: PathBuf,
    columns: usize,
    numbers: Vec<f32>,
    /// Whether a row describes a pair, and not one object.
    is_of_pairs: bool,
    /// For each image, the row of each pair. One object counts as its pair with itself.
    rows: FxHashMap<String, FxHashMap<[u32; 2], usize>>,
}

impl Features {
    /// The keys of `NAME.npy` or `NAME.safetensors` are in `NAME.keys.csv`.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path).map_err(|error| Diagnostic::io(path, "read", &error))?;
        let fail = |cause: String| problem(path, None, &cause, path.into());
        let (shape, numbers) =
            if bytes.starts_with(b"\x93NUMPY") { npy(&bytes) } else { safetensors(&bytes) }.map_err(fail)?;
        let [count, columns @ (1..)] = shape[..] else {
            return Err(fail(format!("expected a matrix with a row for each key, not the shape {shape:?}")).into());
        };
        if let Some(at) = numbers.iter().position(|number| !number.is_finite()) {
            return Err(fail(format!("row {}, column {} is {}", at / columns, at % columns, numbers[at])).into());
        }
        let mut features = Self {
            keys: path.with_extension("keys.csv"),
            columns,
            numbers,
            is_of_pairs: false,
            rows: FxHashMap::default(),
        };
        match features.read_keys()? {
            keys if keys == count => Ok(features),
            keys => {
                Err(fail(format!("it has {}, but `{}` has {keys}", counted(count, "row"), features.keys.display()))
                    .into())
            }
        }
    }

    /// How many numbers describe a pair.
    pub fn width(&self) -> usize {
        if self.is_of_pairs { self.columns } else { 2 * self.columns }
    }

    pub fn of(&self, image: &str, [subject, object]: [u32; 2]) -> Result<Vec<f32>> {
        let keys = if self.is_of_pairs { vec![[subject, object]] } else { vec![[subject; 2], [object; 2]] };
        let row = |key: [u32; 2]| {
            let row = self.rows.get(image).and_then(|rows| rows.get(&key)).ok_or_else(|| {
                let what = if self.is_of_pairs { format!("the pair {key:?}") } else { format!("object {}", key[0]) };
                problem(
                    &self.keys,
                    None,
                    &format!("no row is for {what} of image `{image}`"),
                    self.keys.as_path().into(),
                )
            })?;
            Ok(&self.numbers[row * self.columns..][..self.columns])
        };
        Ok(keys.into_iter().map(row).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Returns their number. Ids are kept as text, so that `007` stays itself.
    fn read_keys(&mut self) -> Result<usize> {
        const HELP: &str = "it needs the columns `image,object` or `image,subject,object`, with objects counted from 0";
        let path = &self.keys;
        let text = read_text(path).map_err(|error| Diagnostic::io(path, "read", &error).help(HELP))?;
        let records = table::records(path, &text)?;
        for (row, (line, cells)) in records.iter().enumerate() {
            let fail =
                |cause: String| Error::from(problem(path, None, &cause, Place::in_file(path, *line, 1)).help(HELP));
            let cell = |name: &str| {
                cells.iter().find(|(column, _)| column.eq_ignore_ascii_case(name)).map(|(_, cell)| cell.as_str())
            };
            let (Some(image), Some(object)) = (cell("image"), cell("object")) else {
                return Err(fail(format!("its columns are {}", listed(cells.iter().map(|(column, _)| column), "and"))));
            };
            self.is_of_pairs = cell("subject").is_some();
            // A spreadsheet or a data frame may write an index as `1.0`.
            let index = |cell: &str| {
                cell.strip_suffix(".0")
                    .unwrap_or(cell)
                    .parse()
                    .map_err(|_| fail(format!("`{cell}` is no object's index")))
            };
            let key = [index(cell("subject").unwrap_or(object))?, index(object)?];
            if self.rows.entry(image.to_owned()).or_default().insert(key, row).is_some() {
                return Err(fail("this key is listed twice".to_owned()));
            }
        }
        Ok(records.len())
    }
}

type Array = std::result::Result<(Vec<usize>, Vec<f32>), String>;

fn npy(bytes: &[u8]) -> Array {
    const NOT_FLOATS: &str = "it does not hold plain floats; save `array.astype(\"float32\")`";
    let file = NpyFile::new(bytes).map_err(|error| format!("{error}; {NOT_FLOATS}"))?;
    let (shape, order): (Vec<_>, _) = (file.shape().iter().map(|&size| size as usize).collect(), file.order());
    if shape.iter().fold(1_usize, |count, &size| count.saturating_mul(size)) > bytes.len() {
        return Err(format!("it is too short for the shape {shape:?}, and may have been cut off"));
    }
    let numbers: Vec<f32> = match file.dtype() {
        DType::Plain(kind) if kind.type_char() == TypeChar::Float && kind.size_field() == 4 => file.into_vec(),
        DType::Plain(kind) if kind.type_char() == TypeChar::Float && kind.size_field() == 8 => {
            file.into_vec::<f64>().map(|numbers| numbers.into_iter().map(|number| number as f32).collect())
        }
        DType::Plain(kind) if kind.type_char() == TypeChar::Float && kind.size_field() == 2 => {
            file.into_vec::<half::f16>().map(|numbers| numbers.into_iter().map(f32::from).collect())
        }
        _ => return Err(NOT_FLOATS.to_owned()),
    }
    .map_err(|error| format!("it may have been cut off: {error}"))?;
    Ok(match (order, &shape[..]) {
        (Order::Fortran, &[rows, columns]) => {
            (shape, (0..numbers.len()).map(|at| numbers[at % columns * rows + at / columns]).collect())
        }
        _ => (shape, numbers),
    })
}

fn safetensors(bytes: &[u8]) -> Array {
    let file =
        SafeTensors::deserialize(bytes).map_err(|error| format!("it is neither npy nor safetensors: {error}"))?;
    let name = if let [only] = file.names()[..] { only } else { "features" };
    tensor(&file, name)
}

/// The shape and the numbers of a tensor of any float type.
pub fn tensor(file: &SafeTensors, name: &str) -> Array {
    let view = file.tensor(name).map_err(|_| format!("it has no tensor `{name}`"))?;
    let numbers = match view.dtype() {
        Dtype::F32 => floats_from_bytes(view.data()),
        Dtype::F64 => view.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes) as f32).collect(),
        Dtype::F16 => view.data().as_chunks().0.iter().map(|&bytes| half::f16::from_le_bytes(bytes).into()).collect(),
        Dtype::BF16 => view.data().as_chunks().0.iter().map(|&bytes| half::bf16::from_le_bytes(bytes).into()).collect(),
        other => return Err(format!("`{name}` holds {other:?}, not floats")),
    };
    Ok((view.shape().to_vec(), numbers))
}
