//! A server's result, as the engine's `Output`.

use std::{collections::BTreeMap, ops::Range};

use cloakroom_core::{
    clean,
    json::{
        Document,
        text::{Lexeme, lex},
    },
    limits::Limits,
    operation::{Operation, Request},
    output::Output,
};
use cloakroom_json::JsonCodec;
use cloakroom_proto::v1::{Content, InputRequest, PromptMessage, Role, content::Kind};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{Subject, content::Block, questions};
use crate::wire::{MOST_VALUES, Trouble};

/// The result of any of the four methods.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply<'a> {
    result_type: Option<&'a str>,
    input_requests: Option<Document>,
    request_state: Option<String>,
    #[serde(borrow)]
    content: Option<Vec<Block<'a>>>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
    #[serde(borrow)]
    contents: Option<Vec<Block<'a>>>,
    #[serde(borrow)]
    messages: Option<Vec<Turn<'a>>>,
    completion: Option<Completion>,
}

#[derive(Deserialize)]
struct Turn<'a> {
    role: &'a str,
    #[serde(borrow)]
    content: Block<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Completion {
    values: Vec<String>,
    has_more: Option<bool>,
}

impl<'a> Reply<'a> {
    pub fn parse(json: &'a [u8]) -> Result<Self, Trouble> {
        let undefined = || Trouble::malformed("is not a result that MCP defines");
        // serde would read a list as the fields in order.
        if !json.starts_with(b"{") {
            return Err(undefined());
        }
        if json.len() > MOST_VALUES && values_beside_data(json) > MOST_VALUES {
            let why = format!("has more than {MOST_VALUES} JSON values beside its data");
            return Err(Trouble::malformed(why));
        }
        // The parser's own message could quote the result.
        serde_json::from_slice(json).map_err(|_| undefined())
    }

    /// What it asks, if it is not complete.
    pub fn questions(&self, operation: &Operation) -> Result<Option<InputRequest>, Trouble> {
        match self.result_type {
            None | Some("complete") => return Ok(None),
            Some("input_required") => {}
            Some(_) => return Err(Trouble::malformed("has an unknown `resultType`")),
        }
        let asked = BTreeMap::from_iter(self.input_requests.iter().flat_map(Document::to_map));
        let asked = asked.iter().map(|(name, request)| {
            (name.clone(), request["method"].as_str().unwrap_or_default(), &request["params"])
        });
        let request = questions::request(asked, self.request_state.as_deref(), operation);
        request.map(Some).map_err(Trouble::malformed)
    }

    pub fn output(
        self,
        subject: &Subject,
        request: &Request<'_>,
        limits: &Limits,
    ) -> Result<Output, Trouble> {
        let untrusted = request.operation.untrusted;
        let cleaned = |content: Result<Content, String>| {
            let mut content =
                content.map_err(|why| Trouble::malformed(format!("cannot be passed on: {why}")))?;
            if untrusted {
                clean::content(&mut content);
            }
            Ok::<_, Trouble>(content)
        };
        let mut output = Output { untrusted, ..Output::default() };
        match subject {
            Subject::Tool { codec, .. } => return Ok(self.of_tool(codec, request, limits)),
            Subject::Resource { .. } => {
                for part in self.contents.unwrap_or_default() {
                    let kind = part.into_contents(limits).map(Kind::Resource);
                    let content = cleaned(kind.map(|kind| Content { kind: Some(kind) }))?;
                    if let Some(Kind::Resource(part)) = content.kind {
                        output.resources.push(part);
                    }
                }
            }
            Subject::Prompt { .. } => {
                for Turn { role, content } in self.messages.unwrap_or_default() {
                    let role = if role == "assistant" { Role::Assistant } else { Role::User };
                    let annotations = content.annotations();
                    let content = Some(cleaned(content.into_content(limits))?);
                    output.messages.push(PromptMessage { role: role.into(), content });
                    output.annotate_last(annotations);
                }
            }
            Subject::Completion { .. } => {
                let Completion { mut values, has_more } = self.completion.unwrap_or_default();
                values.iter_mut().filter(|_| untrusted).for_each(clean::string);
                output.untrusted &= !values.is_empty();
                let has_more = has_more.unwrap_or_default();
                output.structured = json!({"values": values, "has_more": has_more}).to_string();
            }
        }
        Ok(output)
    }

    fn of_tool(self, codec: &JsonCodec, request: &Request<'_>, limits: &Limits) -> Output {
        let (arguments, untrusted) = (request.arguments, request.operation.untrusted);
        let as_data = |json: &str| codec.result(json.as_bytes(), arguments, untrusted);
        let data = self.structured_content.map(RawValue::get);
        let mut output = data.and_then(as_data).unwrap_or_default();
        output.is_error = self.is_error.unwrap_or_default();

        let mut blocks = self.content.unwrap_or_default();
        // Prose about the data could give away the members that `fields` hide.
        blocks.retain(|block| block.text.is_none() || data.is_none() || !codec.hides_results());
        // Most servers repeat their data as text. Kept once, it is counted and cut once.
        let repeats = |text: &String| {
            Some(&**text) == data
                || data.is_some()
                    && text.starts_with('{')
                    && as_data(text).is_some_and(|same| same.structured == output.structured)
        };
        match blocks.first().and_then(|first| first.text.as_ref()).is_some_and(repeats) {
            true => drop(blocks.remove(0)),
            false => output.has_own_text = data.is_some() && !blocks.is_empty(),
        }
        for block in blocks {
            let annotations = block.annotations();
            match block.into_content(limits) {
                Ok(content) => {
                    codec.add_block(&mut output, content, arguments, untrusted);
                    output.annotate_last(annotations);
                }
                // The rest of the result still matters, above all after a write.
                Err(why) => {
                    let notice = Kind::Text(format!("[Left out: {why}.]"));
                    output.content.push(Content { kind: Some(notice) });
                }
            }
        }
        output
    }
}

/// A tool's structured data stays text, so it can be of any size.
fn values_beside_data(json: &[u8]) -> usize {
    let (mut depth, mut is_data) = (0, false);
    let counts = |(lexeme, span): &(Lexeme, Range<usize>)| {
        match lexeme {
            Lexeme::Open => depth += 1,
            Lexeme::Close => depth -= 1,
            Lexeme::PlainString | Lexeme::EscapedString if depth == 1 => {
                is_data = &json[span.clone()] == br#""structuredContent""#;
            }
            _ => {}
        }
        *lexeme != Lexeme::Close && !is_data
    };
    lex(json).filter(counts).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_results_own_data_goes_uncounted() {
        let count = |json: &str| values_beside_data(json.as_bytes());
        assert_eq!(count(r#"{"structuredContent": {"a": [1, 2]}, "content": [1, 2]}"#), 5);
        assert_eq!(count(r#"{"a": "structuredContent", "content": [1, 2]}"#), 6);
        assert_eq!(count(r#"{"content": [{"structuredContent": [1, 2]}]}"#), 8);
    }

    #[test]
    fn a_result_that_would_build_more_than_was_counted_is_refused() {
        let list = r#"[null, null, "structuredContent", [{}], null, null, null, null, null]"#;
        let hidden = r#"{"$serde_json::private::RawValue": "{\"a\": [0, 0]}"}"#;
        let annotated = format!(r#"{{"content": [{{"annotations": {hidden}}}]}}"#);
        for json in [list, &annotated, &format!(r#"{{"inputRequests": {{"a": {hidden}}}}}"#)] {
            assert!(Reply::parse(json.as_bytes()).is_err(), "{json}");
        }
        assert!(Reply::parse(br#"{"content": [{"annotations": {"a": "{}"}}]}"#).is_ok());
    }
}
