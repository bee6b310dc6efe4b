//! What searches of one catalog share.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use cloakroom_core::{
    caller::Caller,
    digest::digest,
    operation::{KEY_ARGUMENT, Operation},
};

use super::{
    lexical::{self, Document},
    typescript::{Signatures, Types},
};
use crate::{builtin::name_in_signature, catalog::Catalog, controls::Controls};

const CACHED_SIGNATURES: usize = 1024;

/// Throughout the search, a tool is known by its place in `tools`.
pub struct Index {
    pub catalog: Arc<Catalog>,
    /// In order of name.
    pub tools: Vec<Arc<Operation>>,
    pub lexical: lexical::Index,
    by_letters: HashMap<String, Vec<usize>>,
    signatures: quick_cache::sync::Cache<usize, Arc<Signatures>>,
    /// It takes every tool's whole schemas, so it waits until a type is asked for.
    types: OnceLock<HashMap<String, Vec<TypeUse>>>,
}

/// What decides which tools a search may find.
#[derive(Clone)]
pub struct Searcher {
    pub caller: Arc<Caller>,
    pub controls: Arc<Controls>,
}

/// A type, in one tool's schemas.
pub struct TypeUse {
    pub tool: usize,
    pub in_result: bool,
    /// The same in tools whose types of this name read the same.
    pub fingerprint: [u8; 8],
}

impl Index {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        let tools: Vec<_> = catalog.tools().cloned().collect();
        let mut by_letters: HashMap<_, Vec<_>> = HashMap::new();
        for (place, tool) in tools.iter().enumerate() {
            by_letters.entry(letters(&tool.name)).or_default().push(place);
        }
        let documents: Vec<_> = tools.iter().map(|tool| document(tool)).collect();
        Self {
            lexical: lexical::Index::new(&documents),
            signatures: quick_cache::sync::Cache::new(CACHED_SIGNATURES),
            types: OnceLock::new(),
            by_letters,
            catalog,
            tools,
        }
    }

    pub fn allows(&self, searcher: &Searcher, tool: usize) -> bool {
        let tool = &self.tools[tool];
        searcher.caller.has_scopes(&tool.scopes) && searcher.controls.is_enabled(tool)
    }

    /// The caller's tools that `text` names, in any case and with any punctuation. An exact match
    /// comes first.
    pub fn named(&self, text: &str, searcher: &Searcher) -> Vec<usize> {
        let bare = name_in_signature(text);
        let found = bare.into_iter().chain([text]).find_map(|it| self.by_letters.get(&letters(it)));
        let mut found = found.cloned().unwrap_or_default();
        found.retain(|&tool| self.allows(searcher, tool));
        let exact = bare.unwrap_or(text).trim_matches(['(', ')', '"', '`']);
        found.sort_by_key(|&tool| self.tools[tool].name != exact);
        found
    }

    pub fn signatures(&self, tool: usize) -> Arc<Signatures> {
        self.signatures.get(&tool).unwrap_or_else(|| {
            let signatures = Arc::new(Signatures::of(&self.tools[tool]));
            self.signatures.insert(tool, signatures.clone());
            signatures
        })
    }

    pub fn uses_of_type(&self, name: &str) -> &[TypeUse] {
        self.types.get_or_init(|| type_uses(&self.tools)).get(name).map_or(&[], Vec::as_slice)
    }
}

fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn document(tool: &Operation) -> Document<'_> {
    let schema = tool.codec.input_schema();
    let arguments = schema["properties"].as_object().into_iter().flat_map(|fields| fields.keys());
    // Nearly every tool has a key or a handle's `_id`, so those words would only add noise.
    let arguments = arguments.filter(|name| *name != KEY_ARGUMENT).map(|name| {
        let handle = tool.signature.loads.iter().find(|load| load.argument == *name);
        handle.map_or(name.as_str(), |load| &load.name)
    });
    let Operation { name, title, description, .. } = tool;
    Document { name, title, description, arguments: Vec::from_iter(arguments).join(" ") }
}

fn type_uses(tools: &[Arc<Operation>]) -> HashMap<String, Vec<TypeUse>> {
    let mut uses: HashMap<String, Vec<_>> = HashMap::new();
    for (tool, operation) in tools.iter().enumerate() {
        let types = Types::of(operation);
        for (place, definition) in types.definitions.iter().enumerate() {
            let hash = digest("type", [types.structure(place).as_bytes()]);
            let (in_result, fingerprint) = (definition.in_result, std::array::from_fn(|i| hash[i]));
            for name in definition.names() {
                uses.entry(name.into()).or_default().push(TypeUse { tool, in_result, fingerprint });
            }
        }
    }
    uses
}
