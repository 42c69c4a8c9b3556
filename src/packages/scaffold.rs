//! Creates a new extension from the template.

use std::collections::BTreeMap;

use super::package::Package;
use crate::base::Result;
use crate::model::validate_extension_id;
use crate::store::{FileContent, assets};

/// Returns the template as a package, with `id` substituted for the placeholder in file names and contents.
pub fn scaffold_extension(id: &str) -> Result<Package> {
    const PLACEHOLDER_ID: &str = "my-extension";
    validate_extension_id(id)?;
    let mut files = BTreeMap::new();
    for (name, content) in assets::read_template() {
        files.insert(
            name.replace(PLACEHOLDER_ID, id),
            FileContent::new(
                content.to_text(&name)?.replace(PLACEHOLDER_ID, id),
                content.mode,
            ),
        );
    }
    super::extension::build_extension_package(files, id)
}
