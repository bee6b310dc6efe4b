//! What a call gives back.

use std::sync::LazyLock;

use cloakroom_proto::v1::{
    Content, Log, Progress, PromptMessage, ResourceContents, content::Kind, resource_contents::Body,
};
use memchr::memmem;
use prost::Message;
use regex::bytes::Regex;
use serde_json::Value;

/// Where a structured result says that it was cut short.
pub const NOTICE_FIELD: &str = "_truncated";

/// A call's result, in no revision's wording. Records store it, so its field numbers are fixed.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Output {
    /// The data and handles, as the text of a JSON object. Empty if there are only blocks.
    #[prost(string, tag = "1")]
    pub structured: String,
    /// A tool's blocks. They follow a text block that repeats `structured`, if there is one.
    #[prost(message, repeated, tag = "2")]
    pub content: Vec<Content>,
    /// A resource's contents. If there are none, `structured` is the contents.
    #[prost(message, repeated, tag = "3")]
    pub resources: Vec<ResourceContents>,
    #[prost(message, repeated, tag = "4")]
    pub messages: Vec<PromptMessage>,
    /// Whether it holds a third party's text that could carry an instruction.
    #[prost(bool, tag = "5")]
    pub untrusted: bool,
    /// Whether the tool says that it failed. That is an answer like any other, and is replayed.
    #[prost(bool, tag = "6")]
    pub is_error: bool,
    /// Whether the blocks already say what `structured` does, so that no text repeats it.
    #[prost(bool, tag = "7")]
    pub has_own_text: bool,
    /// MCP's annotations as JSON, in the order of `content` or `messages`. Empty or missing for a
    /// block that has none.
    #[prost(string, repeated, tag = "8")]
    pub annotations: Vec<String>,
}

impl Output {
    /// Gives `annotations` to the block or message that was added last.
    pub fn annotate_last(&mut self, annotations: Option<String>) {
        if let Some(annotations) = annotations {
            let earlier = self.content.len() + self.messages.len() - 1;
            self.annotations.resize(earlier, String::new());
            self.annotations.push(annotations);
        }
    }

    /// Keeps the blocks that `keep` accepts, each with its annotations.
    pub fn retain_blocks(&mut self, mut keep: impl FnMut(&mut Content) -> bool) {
        let mut annotations = std::mem::take(&mut self.annotations).into_iter();
        self.content.retain_mut(|block| {
            let (kept, its) = (keep(block), annotations.next());
            self.annotations.extend(its.filter(|_| kept));
            kept
        });
    }

    /// Puts `handles`, each a name and a value, ahead of the data.
    pub fn add_handles<'a>(&mut self, handles: impl Iterator<Item = (&'a str, &'a str)>) {
        let mut members = Vec::new();
        for (name, handle) in handles {
            for (text, after) in [(name, b':'), (handle, b',')] {
                serde_json::to_writer(&mut members, text).expect("a Vec takes any text");
                members.push(after);
            }
        }
        if self.structured == "{}" {
            members.pop();
        }
        if !members.is_empty() {
            self.structured.insert_str(1, str::from_utf8(&members).expect("JSON is UTF-8"));
        }
    }

    /// Says that the result is not whole. The text of a result repeats its structured form, so a
    /// member puts the notice in both.
    pub fn add_notice(&mut self, notice: &str) {
        self.has_own_text = false;
        if self.structured.pop().is_none() {
            return self.content.push(Content { kind: Some(Kind::Text(notice.into())) });
        }
        let comma = if self.structured == "{" { "" } else { "," };
        self.structured += &format!(r#"{comma}"{NOTICE_FIELD}":{}}}"#, Value::from(notice));
    }

    /// Removes the member that [`Self::add_notice`] put after the data.
    pub fn take_notice(&mut self) -> Option<String> {
        let name = format!(r#","{NOTICE_FIELD}":"#);
        let start = memmem::find_iter(self.structured.as_bytes(), &name).last()?;
        let last = self.structured[start + name.len()..].strip_suffix('}')?;
        let notice = serde_json::from_str(last).ok()?;
        self.structured.replace_range(start.., "}");
        Some(notice)
    }

    /// What is stored of a result that its caller has no room for: that the call was done, and the
    /// members named `handles`. `None` if that would save nothing.
    pub fn without_body(&self, handles: &[&str]) -> Option<Self> {
        let notice = "The call took effect. Its result was not kept, because you have too much \
                      stored (limits.principal_bytes).";
        let mut structured = String::from("{");
        let mut children = crate::json::text::children(&self.structured);
        while let Some((name, value)) = children.next().zip(children.next()) {
            if handles.contains(&name.trim_matches('"')) {
                structured.extend([name, ":", value, ","]);
            }
        }
        structured.truncate(structured.trim_end_matches(',').len());
        let is_error = self.is_error;
        let mut brief = Self { structured: structured + "}", is_error, ..Self::default() };
        brief.add_notice(notice);
        (brief.encoded_len() < self.encoded_len()).then_some(brief)
    }

    /// Calls `visit` with every piece of text that a model could read, JSON escapes undone.
    pub fn for_each_text(&self, mut visit: impl FnMut(&str)) {
        crate::json::text::texts(&self.structured).for_each(|text| visit(&text));
        let prompts = self.messages.iter().filter_map(|message| message.content.as_ref());
        let mut resources: Vec<_> = self.resources.iter().collect();
        for kind in self.content.iter().chain(prompts).filter_map(|block| block.kind.as_ref()) {
            match kind {
                Kind::Text(text) => visit(text),
                Kind::Image(media) | Kind::Audio(media) => visit(&media.mime_type),
                Kind::ResourceLink(link) => {
                    for text in [&link.uri, &link.name, &link.description, &link.mime_type] {
                        visit(text);
                    }
                }
                Kind::Resource(resource) => resources.push(resource),
            }
        }
        for resource in resources {
            visit(&resource.uri);
            visit(&resource.mime_type);
            if let Some(Body::Text(text)) = &resource.body {
                visit(text);
            }
        }
    }
}

/// Whether `text` has too strict a form to carry an instruction: nothing, a UUID or a timestamp.
pub fn is_inert(text: &[u8]) -> bool {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?xi-u) ^ (?:
              [0-9a-f]{8} (?: - [0-9a-f]{4} ){3} - [0-9a-f]{12}
            | \d{4}-\d\d-\d\d (?: [T\x20] \d\d:\d\d (?: :\d\d (?:\.\d{1,9})? )? (?: Z | [+-]\d\d:\d\d )? )?
        ) $";
        Regex::new(pattern).expect("the pattern is valid")
    });
    text.is_empty() || (text.len() <= 36 && FORMS.is_match(text))
}

/// What a worker says before its result.
#[derive(Clone, Debug)]
pub enum Notice {
    Progress(Progress),
    Log(Log),
}
