//! Numbers and checksums as they are stored in files.

pub fn floats_to_bytes<'a>(numbers: impl IntoIterator<Item = &'a f32>) -> Vec<u8> {
    numbers.into_iter().flat_map(|number| number.to_le_bytes()).collect()
}

pub fn floats_from_bytes(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// What follows `content` in a file.
pub fn checksum(content: &[u8]) -> [u8; 4] {
    crc32fast::hash(content).to_le_bytes()
}

/// The content, if the checksum that follows it is right.
pub fn checked(mut file: Vec<u8>) -> Option<Vec<u8>> {
    let stored = file.split_off(file.len().checked_sub(4)?);
    (stored == checksum(&file)).then_some(file)
}
