//! The options and comments that a descriptor carries.

use std::collections::{BTreeMap, HashMap};

use cloakroom_proto::v1::{FieldOptions, HandleOptions};
use prost_reflect::{DynamicMessage, FieldDescriptor, FileDescriptor, MessageDescriptor};

/// Options from the configuration, by full name. Each replaces the descriptor's own.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub handles: BTreeMap<String, HandleOptions>,
    pub fields: BTreeMap<String, FieldOptions>,
}

impl Overrides {
    pub(super) fn handle(&self, message: &MessageDescriptor) -> Option<HandleOptions> {
        let configured = self.handles.get(message.full_name()).copied();
        configured.or_else(|| option(&message.options(), "cloakroom.v1.handle"))
    }

    pub(super) fn field(&self, field: &FieldDescriptor) -> FieldOptions {
        let configured = self.fields.get(field.full_name()).cloned();
        configured.or_else(|| option(&field.options(), "cloakroom.v1.field")).unwrap_or_default()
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
