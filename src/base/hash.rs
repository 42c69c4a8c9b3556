//! Content hashes.

/// Returns the SHA-256 digest of `bytes` in hexadecimal.
pub fn sha256_hex(bytes: &[u8]) -> String {
    use sha2::Digest;
    let digits = sha2::Sha256::digest(bytes)
        .into_iter()
        .flat_map(|byte| [byte >> 4, byte & 15]);
    digits
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// Returns [`sha256_hex`] of `bytes` after converting CRLF to LF.
pub fn sha256_hex_ignoring_crlf(bytes: &[u8]) -> String {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let parts = lines.flat_map(|line| {
        line.strip_suffix(b"\r\n")
            .map_or([line, b""], |content| [content, b"\n"])
    });
    sha256_hex(&parts.collect::<Vec<_>>().concat())
}
