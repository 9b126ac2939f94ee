//! What lets an interrupted run go on: a file that is only ever replaced whole. docs/models.md describes it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::classifier::Calibration;
use super::fingerprint::Fingerprint;
use super::folder::{CHECKPOINT, Destination};
use crate::base::diagnostic::{Code, Diagnostic, Error, Result};
use crate::base::progress::Progress;
use crate::data::binary::{checked, checksum, floats_from_bytes, floats_to_bytes};
use crate::nn::{Epoch, LoopState, Snapshot};

/// Version 2 only adds to version 1, so both are read alike.
const FORMAT_VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Header {
    format_version: u64,
    run: Fingerprint,
    /// `None` until the network's training has begun.
    #[serde(rename = "books")]
    loop_state: Option<LoopState>,
    choice: Option<Choice>,
    learner_numbers: usize,
}

/// The outcome of the first training, once the second has begun under `refit`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Choice {
    pub epoch: usize,
    pub history: Vec<Epoch>,
    /// Version 1 has none.
    pub calibration: Option<Calibration>,
}

pub struct Checkpoints<'a> {
    destination: &'a Destination,
    run: Fingerprint,
    pub resumed: Option<Snapshot>,
    pub choice: Option<Choice>,
    period: Duration,
    last: Instant,
    has_progress: bool,
}

impl<'a> Checkpoints<'a> {
    /// Takes up the destination's checkpoint if it is being resumed, and otherwise marks the run's start.
    pub fn open(destination: &'a Destination, run: Fingerprint, seconds: f64) -> Result<Self> {
        let path = destination.folder.join(CHECKPOINT);
        let period = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let mut this =
            Self { destination, run, resumed: None, choice: None, period, last: Instant::now(), has_progress: false };
        let saved = (path.exists() && !destination.replaces_checkpoint()).then(|| read(&path)).transpose()?;
        let Some((header, mut numbers)) =
            saved.filter(|(header, _)| destination.is_resumed || header.loop_state.is_some())
        else {
            this.write(None)?;
            return Ok(this);
        };
        if !destination.is_resumed {
            let error = Diagnostic::error(
                Code::File,
                path.as_path(),
                format!("`{}` holds an unfinished run", destination.folder.display()),
            );
            return Err(error.help("pass `--resume` to go on with it, or `--overwrite` to start again").into());
        }
        this.run.require(&header.run, &destination.folder)?;
        let kept = numbers.split_off(header.learner_numbers.min(numbers.len()));
        this.has_progress = true;
        this.choice = header.choice;
        this.resumed = header.loop_state.map(|loop_state| Snapshot { loop_state, learner: numbers, kept });
        Ok(this)
    }

    /// A run of an earlier release may have read other columns, and so had a network of another size.
    pub fn drop_if_unfit(
        &mut self,
        weight_count: impl FnOnce() -> Result<usize>,
        progress: &dyn Progress,
    ) -> Result<()> {
        if let Some(snapshot) = &self.resumed
            && snapshot.kept.len() != weight_count()?
        {
            progress
                .note("this release reads the data into other inputs than the saved run's, so training starts again");
            self.resumed = None;
            self.choice = None;
        }
        Ok(())
    }

    /// Saves if it is time to, or if the user has asked to stop, which then ends the run.
    pub fn offer(&mut self, snapshot: &mut dyn FnMut() -> Snapshot, progress: &dyn Progress) -> Result<()> {
        let is_interrupted = progress.is_interrupted();
        if is_interrupted || self.last.elapsed() >= self.period {
            let snapshot = snapshot();
            // A run that has diverged is about to say so, and must not be resumed.
            if snapshot.loop_state.is_sound() && snapshot.learner.iter().all(|number| number.is_finite()) {
                self.write(Some(snapshot))?;
            }
            self.last = Instant::now();
        }
        if is_interrupted {
            let folder = &self.destination.folder;
            let error = Diagnostic::error(
                Code::Interrupted,
                folder.as_path(),
                format!("interrupted; the run so far is saved in `{}`", folder.display()),
            );
            return Err(error.help("run the same command with `--resume` to go on").into());
        }
        Ok(())
    }

    /// Removes the checkpoint, unless the run failed in a way that resuming could get past.
    pub fn close<T>(self, outcome: Result<T>) -> Result<T> {
        if !self.has_progress || outcome.as_ref().err().is_none_or(Error::is_divergence) {
            let _ = fs::remove_file(self.destination.folder.join(CHECKPOINT));
        }
        outcome
    }

    /// A line of JSON, the numbers, and a checksum of both.
    fn write(&mut self, snapshot: Option<Snapshot>) -> Result<()> {
        let (loop_state, learner, kept) =
            snapshot.map(|it| (Some(it.loop_state), it.learner, it.kept)).unwrap_or_default();
        let header = Header {
            format_version: FORMAT_VERSION,
            run: self.run.clone(),
            loop_state,
            choice: self.choice.clone(),
            learner_numbers: learner.len(),
        };
        let mut bytes = serde_json::to_vec(&header).expect("the header is plain data");
        bytes.push(b'\n');
        bytes.extend(floats_to_bytes(learner.iter().chain(&kept)));
        bytes.extend(checksum(&bytes));
        self.destination.replace(CHECKPOINT, &bytes)?;
        self.has_progress |= header.loop_state.is_some();
        Ok(())
    }
}

fn read(path: &Path) -> Result<(Header, Vec<f32>)> {
    let bytes = fs::read(path).map_err(|error: io::Error| Diagnostic::io(path, "read", &error))?;
    let parse = || {
        let content = checked(bytes)?;
        let (header, numbers) = content.split_at(content.iter().position(|&byte| byte == b'\n')? + 1);
        let header = serde_json::from_slice::<Header>(header)
            .ok()
            .filter(|header| (1..=FORMAT_VERSION).contains(&header.format_version))?;
        Some((header, floats_from_bytes(numbers)))
    };
    parse().ok_or_else(|| {
        let error =
            Diagnostic::error(Code::Model, path, format!("`{}` is damaged, or from a later lensr", path.display()));
        error.help("pass `--overwrite`, without `--resume`, to start again").into()
    })
}

/// The folder among `parent/name-1`, `parent/name-2` and so on that was last started and is unfinished.
pub fn latest_unfinished(parent: &Path, name: &str) -> Result<PathBuf> {
    let number =
        |folder: &Path| folder.file_name()?.to_str()?.strip_prefix(name)?.strip_prefix('-')?.parse::<u64>().ok();
    let folders = parent.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let latest = folders
        .filter(|folder| folder.join(CHECKPOINT).exists())
        .filter_map(|folder| Some((number(&folder)?, folder)))
        .max();
    latest.map(|(_, folder)| folder).ok_or_else(|| {
        let error = Diagnostic::error(
            Code::File,
            parent,
            format!("`{}` holds no unfinished run of `{name}`", parent.display()),
        );
        error.help("name its folder with `--out`").into()
    })
}
