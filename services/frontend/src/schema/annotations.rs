//! The options and comments that a descriptor carries.

use std::collections::{BTreeMap, HashMap};

use cloakroom_proto::v1::{FieldOptions, HandleOptions};
use prost_reflect::{DynamicMessage, FileDescriptor};

/// Options from the configuration, by full name. They take precedence over the descriptors' own.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub handles: BTreeMap<String, HandleOptions>,
    pub fields: BTreeMap<String, FieldOptions>,
}

impl Overrides {
    pub(super) fn handle(&self, name: &str, options: &DynamicMessage) -> Option<HandleOptions> {
        let own = option::<HandleOptions>(options, "cloakroom.v1.handle");
        let Some(configured) = self.handles.get(name) else { return own };
        Some(HandleOptions { ttl: configured.ttl.or(own.and_then(|own| own.ttl)) })
    }

    pub(super) fn field(&self, name: &str, options: &DynamicMessage) -> FieldOptions {
        let mut merged = option::<FieldOptions>(options, "cloakroom.v1.field").unwrap_or_default();
        if let Some(configured) = self.fields.get(name) {
            merged.required |= configured.required;
            if !configured.description.is_empty() {
                merged.description.clone_from(&configured.description);
            }
            if !configured.header.is_empty() {
                merged.header.clone_from(&configured.header);
            }
        }
        merged
    }
}

/// Finds an extension by name, since each worker's pool has its own copy of the contract.
pub fn option<T: prost::Message + Default>(options: &DynamicMessage, name: &str) -> Option<T> {
    let (_, value) = options.extensions().find(|(extension, _)| extension.full_name() == name)?;
    value.as_message()?.transcode_to().ok()
}

/// A file's comments, by the `path()` of what they describe.
pub fn comments(file: &FileDescriptor) -> HashMap<&[i32], &str> {
    let locations = file.file_descriptor_proto().source_code_info.iter();
    locations
        .flat_map(|info| &info.location)
        .filter_map(|location| {
            let text = location.leading_comments.as_ref().or(location.trailing_comments.as_ref());
            Some((location.path.as_slice(), text?.as_str()))
        })
        .collect()
}

/// Puts a comment on one line.
pub fn tidy(comment: &str) -> String {
    comment.split_whitespace().collect::<Vec<_>>().join(" ")
}
