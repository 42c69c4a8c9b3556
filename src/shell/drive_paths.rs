//! Converts the paths of Git Bash and Cygwin, such as `/c/Users`, to native Windows paths.

use std::borrow::Cow;

/// Returns `text` with a drive prefix if it is such a path and the platform is Windows.
pub fn convert_drive_path(text: Cow<'_, str>) -> Cow<'_, str> {
    let path = cfg!(windows).then(|| parse_drive_path(&text)).flatten();
    path.map_or(text, Cow::Owned)
}

/// Returns the native form of `text`. A bare `/c` is not converted, because it is an option of `cmd`.
fn parse_drive_path(text: &str) -> Option<String> {
    let path = text.trim_prefix("/cygdrive");
    let &[b'/', letter, b'/', ..] = path.as_bytes() else {
        return None;
    };
    let drive = char::from(letter).to_ascii_uppercase();
    letter
        .is_ascii_alphabetic()
        .then(|| format!("{drive}:{}", &path[2..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_drive_path_converts_only_a_leading_drive() {
        for (text, expected) in [
            ("/c/Users/me/app", Some("C:/Users/me/app")),
            ("/D/", Some("D:/")),
            ("/cygdrive/e/data", Some("E:/data")),
            ("/c", None),
            ("/1/a", None),
            ("/tmp/a", None),
            ("c/a", None),
        ] {
            assert_eq!(parse_drive_path(text).as_deref(), expected, "{text}");
        }
    }
}
