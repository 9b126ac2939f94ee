//! Whole jobs on files, as the command line runs them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;

use super::presented;
use super::threads::on_pool;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::progress::{Progress, Silent};
use crate::lang::syntax::parse_override;
use crate::nn::Device;
use crate::project::Request;
use crate::train::{Destination, InputFile, PredictOptions};

/// Runs `lensrc`, and returns its exit status.
#[pyfunction]
pub fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::tools::cli::run(arguments))
}

#[derive(Default)]
struct Warnings(Mutex<String>);

impl Progress for Warnings {
    fn warn(&self, warnings: &[Diagnostic]) {
        self.0.lock().expect("no thread panics").push_str(&presented(warnings).0);
    }
}

/// Returns the report as JSON, and the warnings as text.
#[pyfunction]
pub fn train(py: Python, rules: PathBuf, settings: Vec<String>, out: PathBuf) -> PyResult<(String, String)> {
    on_pool(py, || {
        let request = Request {
            rules,
            data: None,
            overrides: settings.iter().map(|text| parse_override(text)).collect::<Result<_>>()?,
        };
        let warnings = Warnings::default();
        let report = crate::train::train(&request, &Destination::at(&out, false)?, &Device::cpu(), &warnings)?;
        Ok((
            serde_json::to_string(&report).expect("a report is plain data"),
            warnings.0.into_inner().expect("no thread panics"),
        ))
    })
}

/// Returns JSON Lines, with every value ranked.
#[pyfunction]
pub fn predict_file(py: Python, model: PathBuf, path: PathBuf) -> PyResult<Vec<u8>> {
    on_pool(py, || {
        let input = InputFile { path, ..InputFile::default() };
        let options = PredictOptions { is_raw: false, top: usize::MAX };
        let mut lines = Vec::new();
        crate::train::load(&model, &Device::cpu())?.predict_file(&input, options, &Silent, &mut |more| {
            lines.extend(more);
            Ok(())
        })?;
        Ok(lines)
    })
}
