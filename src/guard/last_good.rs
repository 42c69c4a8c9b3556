//! Loads a guard for a hook call. While its policy file is broken, the last good policy is used.

use super::{Guard, find_policy_file, load_guard, load_guard_from_disk, policy};
use crate::base::last_good::{Loaded, load_with_last_good, read_last_good, save_last_good};
use crate::base::location::ProjectLocation;
use crate::base::{Error, Result};
use crate::protocol::BuiltinHook;

pub(super) fn load_guard_or_last_good(
    builtin: &BuiltinHook,
    location: &ProjectLocation,
    is_trial: bool,
) -> Result<Loaded<Box<dyn Guard>>> {
    let root = &location.root;
    let to_loaded = |value| Loaded { value, error: None };
    let Some(file) = find_policy_file(builtin, root) else {
        return load_guard_from_disk(builtin, root).map(to_loaded);
    };
    let parse = |bytes: &[u8]| {
        load_guard(builtin, &|name| match name == file {
            true => Ok(Some(bytes.to_vec())),
            false => policy::read_from_disk(root, name),
        })
    };
    let path = root.join(&file);
    if is_trial {
        return load_guard_from_disk(builtin, root)
            .map(to_loaded)
            .or_else(|error| {
                let value = read_last_good(location, &path, parse).ok_or_else(|| error.clone())?;
                let error = Some(error);
                Ok(Loaded { value, error })
            });
    }
    let [user_file, _] = policy::get_policy_files(builtin);
    let content = policy::read_from_disk(root, &file)
        .and_then(|bytes| bytes.ok_or_else(|| Error::in_file(&user_file, "is missing")));
    let loaded = load_with_last_good(location, &path, content, parse)?;
    if file != user_file && loaded.error.is_none() {
        // An empty policy selects the template, which is thus the last good policy for a new, broken file.
        save_last_good(location, &root.join(user_file), b"");
    }
    Ok(loaded)
}
