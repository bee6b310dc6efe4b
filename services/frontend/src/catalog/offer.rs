//! All that one worker could have served, before names are settled between workers.

use std::{collections::HashMap, fmt, sync::Arc};

use cloakroom_proto::builtin;
use prost_reflect::MethodDescriptor;

use super::{
    Backend, Descriptors, Effect, Entry, Kind, Operation,
    build::Builder,
    selection::{self, Selected, entries_for, method_key, select},
};
use crate::{builtin::Builtin, config::Role, schema::Types, workers};

/// Clients put their own prefixes before a name, and then allow 64 characters in all.
const LONG_NAME: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub severity: Severity,
    pub worker: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// Something that was asked for is not served.
    Error,
    Warning,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.severity == Severity::Error { "error" } else { "warning" };
        write!(f, "{severity}: worker {}: {}", self.worker, self.message)
    }
}

#[derive(Default)]
pub(super) struct Offer {
    pub worker: String,
    pub entries: Vec<Arc<Entry>>,
    pub problems: Vec<Problem>,
}

impl Offer {
    pub fn new(config: &workers::Config, descriptors: &Descriptors, backend: Backend) -> Self {
        let mut offer = Self { worker: config.name.clone(), ..Self::default() };
        for (service, reason) in descriptors.broken() {
            let mut keys =
                config.tools.keys().chain(config.resources.keys()).chain(config.prompts.keys());
            let named = keys.any(|key| key.split('/').next() == Some(service));
            // With no `tools`, the worker relies on its own options, and this service may have some.
            let wanted = named || config.tools.is_empty() && !service.starts_with("grpc.");
            let severity = if wanted { Severity::Error } else { Severity::Warning };
            offer.report(severity, format!("{service} is skipped: {reason}"));
        }
        for stray in selection::strays(config, descriptors) {
            offer.report(Severity::Error, stray);
        }

        let pool = descriptors.pool();
        let types = Types::new(pool, &selection::overrides(config, pool));
        let builder = Builder::new(descriptors, types, backend);
        let mut tools = Vec::new();
        for method in descriptors.methods() {
            let resource = select(&config.resources, &method);
            let prompt = select(&config.prompts, &method);
            // A wildcard does not turn what has another use into an ACTION as well.
            let other_use = resource.is_some() || prompt.is_some() || Builder::completes(&method);
            let tool = select(&config.tools, &method).filter(|tool| tool.explicit || !other_use);
            let writes =
                tool.as_ref().is_some_and(|tool| Builder::is_marked_as_write(&tool.options));
            let reading =
                |entry| if writes { Err("it is marked as a write".into()) } else { entry };
            if let Some(Selected { options, explicit }) = resource {
                offer.add(&method, explicit, reading(builder.resource(&method, options)));
            }
            if let Some(Selected { options, explicit }) = prompt {
                offer.add(&method, explicit, reading(builder.prompt(&method, options)));
            }
            tools.extend(tool.map(|tool| (method, tool)));
        }

        // Tools with a preview come last, so that the tools they name are there.
        tools.sort_by_key(|(_, tool)| !tool.options.preview.is_empty());
        let mut reads: HashMap<String, Arc<Operation>> = HashMap::new();
        for (method, Selected { options, explicit }) in tools {
            let entries = entries_for(&config.tools, &method).into_iter().flatten();
            let idempotent = entries.rev().find_map(|entry| entry.idempotent);
            let entry = builder.tool(&method, options, idempotent, &reads);
            if let Ok(Entry { operation, .. }) = &entry
                && operation.effect == Effect::Read
            {
                // A `preview` in the descriptors still works if the configuration renames its tool.
                reads.entry(Builder::declared_name(&method)).or_insert(operation.clone());
                reads.insert(operation.name.clone(), operation.clone());
            }
            offer.add(&method, explicit, entry);
        }
        offer
    }

    /// The tools that the frontend answers itself.
    pub fn builtins(role: Role) -> Self {
        let descriptors = Descriptors::from_set(builtin::DESCRIPTORS.into())
            .expect("the built-in descriptors are valid");
        let types = Types::new(descriptors.pool(), &Default::default());
        let builtins = [
            ("ReadOutput", Builtin::ReadOutput),
            ("SearchTools", Builtin::SearchTools),
            ("RunCode", Builtin::RunCode),
        ];
        let entries = builtins.into_iter().map(|(name, builtin)| {
            let method = descriptors.method("cloakroom.builtin.v1.Builtins", name);
            let builder = Builder::new(&descriptors, types.clone(), Backend::Builtin(builtin));
            let entry = builder.builtin(&method.expect("it is declared"), role);
            Arc::new(entry.expect("the built-in tools can be served"))
        });
        Self { entries: entries.collect(), ..Self::default() }
    }

    fn add(&mut self, method: &MethodDescriptor, explicit: bool, entry: Result<Entry, String>) {
        let key = method_key(method);
        let entry = match entry {
            Ok(entry) => entry,
            Err(reason) => {
                let severity = if explicit { Severity::Error } else { Severity::Warning };
                return self.report(severity, format!("{key} is skipped: {reason}"));
            }
        };
        let Operation { name, description, kind, effect, shape, .. } = &*entry.operation;
        let mut warn = |advice: &str| self.report(Severity::Warning, format!("{key} {advice}"));
        if description.is_empty() {
            warn("has no description, so a model must guess what it does; set `description`");
        }
        if matches!(kind, Kind::Tool) && name.len() > LONG_NAME {
            warn(&format!("has a name of over {LONG_NAME} characters, which some clients refuse"));
        }
        if *effect == Effect::State && shape.loads.is_empty() && shape.stores.is_empty() {
            warn("has `effect: state` and no handle; if it changes anything, it is an `action`");
        }
        self.entries.push(Arc::new(entry));
    }

    fn report(&mut self, severity: Severity, message: String) {
        self.problems.push(Problem { severity, worker: self.worker.clone(), message });
    }
}
