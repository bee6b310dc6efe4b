//! Writes JSON straight into one buffer, so that text which is already JSON is never parsed again.

use serde::Serialize;

/// A JSON text in the making. It holds no newline, so it fits one line of stdio or one event.
pub struct Json(Vec<u8>);

impl Json {
    /// A JSON-RPC message, with room for `size` bytes besides its envelope.
    pub fn message(size: usize, members: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut json = Self(Vec::with_capacity(size + 256));
        json.object(|json| {
            json.key("jsonrpc").raw("\"2.0\"");
            members(json);
        });
        json.0
    }

    pub fn notification(method: &str, params: impl FnOnce(&mut Self)) -> Vec<u8> {
        Self::message(0, |json| {
            json.put("method", method);
            json.key("params").object(params);
        })
    }

    /// Starts a member. `name` is ours, and needs no escaping.
    pub fn key(&mut self, name: &'static str) -> &mut Self {
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
        self.0.push(b'"');
        self.0.extend_from_slice(name.as_bytes());
        self.0.extend_from_slice(b"\":");
        self
    }

    pub fn raw(&mut self, json: &str) {
        self.0.extend_from_slice(json.as_bytes());
    }

    pub fn put(&mut self, name: &'static str, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.key(name).0, value).expect("JSON data can be written");
    }

    /// Protobuf's empty string is JSON's absent member.
    pub fn put_unless_empty(&mut self, name: &'static str, text: &str) {
        if !text.is_empty() {
            self.put(name, text);
        }
    }

    pub fn object(&mut self, members: impl FnOnce(&mut Self)) {
        self.0.push(b'{');
        members(self);
        self.0.push(b'}');
    }

    pub fn object_unless_empty(&mut self, name: &'static str, members: impl FnOnce(&mut Self)) {
        let before = self.0.len();
        let start = self.key(name).0.len();
        self.object(members);
        if self.0.len() == start + "{}".len() {
            self.0.truncate(before);
        }
    }

    pub fn array(&mut self, items: impl FnOnce(&mut Self)) {
        self.0.push(b'[');
        items(self);
        self.0.push(b']');
    }

    /// Adds an object to the array being written.
    pub fn item(&mut self, members: impl FnOnce(&mut Self)) {
        if self.0.last() != Some(&b'[') {
            self.0.push(b',');
        }
        self.object(members);
    }
}
