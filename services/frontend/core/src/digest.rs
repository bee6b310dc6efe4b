//! Hashes that name things. Stored keys depend on them, so they never change.

use smallvec::SmallVec;

const SHORT_BYTES: usize = 256;

/// Each part is prefixed with its length, so that no two lists hash alike.
pub fn digest<'a>(label: &'a str, parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    // Each update has a cost of its own, so short parts are joined first.
    let (mut hasher, mut joined) = (blake3::Hasher::new(), SmallVec::<[u8; SHORT_BYTES]>::new());
    for part in std::iter::once(label.as_bytes()).chain(parts) {
        joined.extend_from_slice(&(part.len() as u64).to_le_bytes());
        if joined.len() + part.len() <= SHORT_BYTES {
            joined.extend_from_slice(part);
        } else {
            hasher.update(&joined).update(part);
            joined.clear();
        }
    }
    hasher.update(&joined).finalize().into()
}

/// The first half of a hash, which is plenty for an id.
pub fn shorten(hash: &[u8; 32]) -> [u8; 16] {
    std::array::from_fn(|i| hash[i])
}
