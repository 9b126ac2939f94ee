//! Source text, places in it, and the standard library that is built into the binary.

use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// The modules of `std/`, by the name that follows `std::`.
pub const STANDARD_LIBRARY: &[(&str, &str)] = &[
    ("hierarchy", include_str!("../../std/hierarchy.lensr")),
    ("scene", include_str!("../../std/scene.lensr")),
    ("spatial", include_str!("../../std/spatial.lensr")),
    ("topics", include_str!("../../std/topics.lensr")),
];

/// The size of a program, with all its modules. Parsing takes up to 200 times as much memory.
pub const MAX_SOURCE_BYTES: usize = 2_000_000;

/// A rule file, a module of the standard library or a command-line setting.
#[derive(Debug)]
pub struct Source {
    /// What diagnostics call it.
    pub name: String,
    pub text: String,
    /// So that placing each of many diagnostics takes no pass over the text.
    newlines: Vec<usize>,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        let text = text.into();
        Arc::new(Self { name: name.into(), newlines: text.match_indices('\n').map(|(at, _)| at).collect(), text })
    }

    pub fn is_standard(&self) -> bool {
        self.name.starts_with("std::")
    }
}

/// A range of bytes. It keeps its source alive, so a diagnostic needs nothing else to be shown.
#[derive(Clone)]
pub struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Span {
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Self {
        Self { source: source.clone(), range }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(&self, last: &Span) -> Span {
        Span::new(&self.source, self.range.start..last.range.end)
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    pub fn line_and_column(&self) -> (usize, usize) {
        let above = self.source.newlines.partition_point(|&at| at < self.range.start);
        let start = self.source.newlines[..above].last().map_or(0, |at| at + 1);
        (above + 1, line_and_column(&self.source.text[start..], self.range.start - start).1)
    }
}

impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.range == other.range
    }
}

impl Eq for Span {}

impl Hash for Span {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (Arc::as_ptr(&self.source), &self.range).hash(state);
    }
}

impl std::fmt::Debug for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{:?}", self.source.name, self.range)
    }
}

/// Both count from 1, and columns count characters.
pub fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
}

/// Unlike [`str::lines`], it also ends a line at a carriage return alone, as old Mac programs do.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
}

/// Opens a file as UTF-8, or as whatever its byte order mark declares. A `.gz` file is unpacked.
pub fn open_text(path: &Path) -> io::Result<BufReader<impl Read + use<>>> {
    let file = File::open(path)?;
    let is_packed = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let bytes: Box<dyn Read> =
        if is_packed { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(1 << 16, decoder))
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    open_text(path)?.read_to_end(&mut bytes)?;
    as_text(bytes)
}

/// Reads a rule file, but stops at [`MAX_SOURCE_BYTES`], since it may be a data file named by mistake.
pub fn read_program(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if open_text(path)?.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_SOURCE_BYTES {
        let size = bytes.len().max(path.metadata()?.len() as usize);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, too_much_source(size)));
    }
    as_text(bytes)
}

pub fn too_much_source(bytes: usize) -> String {
    format!("it brings the program to {bytes} bytes or more, and the limit is {MAX_SOURCE_BYTES}")
}

fn as_text(bytes: Vec<u8>) -> io::Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
        io::Error::new(io::ErrorKind::InvalidData, format!("line {line} is not UTF-8; save the file as UTF-8"))
    })
}
