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

#[cfg(test)]
mod tests {
    #[test]
    fn parts_of_any_size_hash_as_their_lengths_and_bytes() {
        for length in [0, 200, 231, 232, 256, 5000] {
            let parts: [&[u8]; 4] = [b"label", &vec![7; length], b"abc", &vec![9; length]];
            let framed = parts.map(|part| [&(part.len() as u64).to_le_bytes(), part].concat());
            let digest = super::digest("label", parts[1..].iter().copied());
            assert_eq!(blake3::hash(&framed.concat()), digest, "{length}");
        }
    }
}
