//! Files that can be fetched or computed again: pretrained weights, and features of photographs.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::progress::Progress;
use crate::base::source::Span;
use crate::data::binary::{checked, checksum};
use crate::project::inputs::BACKBONE_IN_FOLDER as WEIGHTS;

const MAX_DOWNLOAD_BYTES: u64 = 1 << 30;

/// `None` if the user has no home, in which case nothing is kept.
fn path(name: &str) -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = || variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    Some(variable("LENSR_CACHE").or_else(|| Some(shared()?.join("lensr")))?.join(name))
}

/// A damaged entry counts as missing.
pub fn read(name: &str) -> Option<Vec<u8>> {
    checked(fs::read(path(name)?).ok()?)
}

/// A cache that cannot be written costs only time, so that is no error.
pub fn write(name: &str, bytes: &[u8]) {
    let store = |path: PathBuf| -> io::Result<()> {
        let folder = path.parent().expect("an entry lies in a folder");
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.write_all(&checksum(bytes))?;
        Ok(file.persist(path).map(drop)?)
    };
    let _ = path(name).map(store);
}

/// The weights in the file or folder `name`, or else those of the model hub's `owner/model`.
pub fn pretrained(name: &str, span: &Span, folder: &Path, progress: &dyn Progress) -> Result<Vec<u8>> {
    let is_word = |part: &str| {
        part.starts_with(char::is_alphanumeric) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_hub_name = name
        .split_once('/')
        .is_some_and(|(owner, model)| is_word(owner) && is_word(model) && !folder.join(owner).exists());
    if !is_hub_name {
        let path =
            Some(folder.join(name)).filter(|path| !path.is_dir()).unwrap_or_else(|| folder.join(name).join(WEIGHTS));
        return Ok(fs::read(&path).map_err(|error| Diagnostic::io(&path, "read", &error))?);
    }
    let entry = format!("models/{name}");
    if let Some(bytes) = read(&entry) {
        return Ok(bytes);
    }
    let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
    progress.note(&format!("downloading {name} from {hub}"));
    let bytes = download(&format!("{hub}/{name}/resolve/main/{WEIGHTS}")).map_err(|error| {
        Diagnostic::error(Code::File, span, format!("cannot download `{name}`: {error}"))
            .help(format!("`backbone` may also name a folder that holds `{WEIGHTS}`"))
    })?;
    // A proxy's error page must not be remembered as the model.
    if safetensors::SafeTensors::deserialize(&bytes).is_ok() {
        write(&entry, &bytes);
    }
    Ok(bytes)
}

fn download(address: &str) -> io::Result<Vec<u8>> {
    let agent = ureq::builder().timeout_read(Duration::from_secs(300)).build();
    let mut bytes = Vec::new();
    agent
        .get(address)
        .call()
        .map_err(io::Error::other)?
        .into_reader()
        .take(MAX_DOWNLOAD_BYTES)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
