//! Hashes that name things. Stored keys depend on them, so they never change.

use smallvec::SmallVec;

/// Each part is prefixed with its length, so that no two lists hash alike.
pub fn digest<'a>(label: &'a str, parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    // BLAKE3 is faster on one piece than on several, even at the price of a copy.
    let mut whole = SmallVec::<[u8; 256]>::new();
    for part in std::iter::once(label.as_bytes()).chain(parts) {
        whole.extend_from_slice(&(part.len() as u64).to_le_bytes());
        whole.extend_from_slice(part);
    }
    blake3::hash(&whole).into()
}

/// The first half of a hash, which is plenty for an id.
pub fn shorten(hash: &[u8; 32]) -> [u8; 16] {
    std::array::from_fn(|i| hash[i])
}
