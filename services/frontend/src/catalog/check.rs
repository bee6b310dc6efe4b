//! `cloakroom check`: what a configuration would serve, at what cost, and what is wrong with it.

use std::fmt;

use super::{Backend, Catalog, Effect, Entry, List, Problem, Severity, roster::Roster};
use crate::{store::Store, workers::Context};

pub struct Findings {
    pub catalog: Catalog,
    /// Warnings, then errors.
    pub problems: Vec<Problem>,
}

/// Asks the workers, and never the store. The error is for settings that `serve` would refuse.
pub async fn run(config: &crate::Config) -> anyhow::Result<Findings> {
    let context = Context { logs: false, ..Context::new(config) };
    let mut roster = Roster::start(config, context, Store::in_memory())?;
    roster.survey().await?;
    let catalog = roster.assemble().await;
    let mut problems = std::mem::take(&mut roster.problems);
    // A worker with no offer has had its troubles reported already.
    for member in roster.members.iter().filter(|member| member.offer.is_some()) {
        let survey = member.worker.survey();
        let mut warnings = survey.troubles();
        let schemas: Vec<_> = survey.healthy().map(|replica| &replica.schema).collect();
        if schemas.iter().any(|schema| *schema != schemas[0]) {
            warnings.push("its replicas have different schemas; this is the commonest".into());
        }
        problems.extend(warnings.into_iter().map(|message| Problem {
            severity: Severity::Warning,
            worker: member.worker.name.clone(),
            message,
        }));
    }
    problems.sort_by_key(|problem| problem.severity == Severity::Error);
    Ok(Findings { catalog, problems })
}

impl Findings {
    pub fn errors(&self) -> usize {
        self.problems.iter().filter(|problem| problem.severity == Severity::Error).count()
    }

    fn table(
        &self,
        f: &mut fmt::Formatter<'_>,
        heading: &str,
        lists: &[List],
    ) -> Result<usize, fmt::Error> {
        let entries = self.catalog.entries().filter(|entry| lists.contains(&entry.list));
        let mut rows: Vec<_> = entries.map(row).collect();
        let count = rows.len();
        if count > 0 {
            rows.insert(
                0,
                [heading, "EFFECT", "OUTPUT", "TOKENS", "WORKER", "METHOD"].map(Into::into),
            );
            let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
            let (names, workers) = (width(0), width(4));
            for [name, effect, output, tokens, worker, method] in &rows {
                write!(f, "{name:names$}  {effect:6}  {output:9}  {tokens:>6}  ")?;
                writeln!(f, "{worker:workers$}  {method}")?;
            }
            writeln!(f)?;
        }
        Ok(count)
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools = self.table(f, "TOOL", &[List::Tools])?;
        self.table(f, "RESOURCE", &[List::Resources, List::ResourceTemplates])?;
        self.table(f, "PROMPT", &[List::Prompts])?;
        let listed = match self.catalog.is_gateway() {
            true => "only search_tools and run_code",
            false if tools == 0 => "only read_output",
            false => "these and read_output",
        };
        let cost = tokens(&self.catalog.render(List::Tools, |_| true));
        let noun = if tools == 1 { "tool" } else { "tools" };
        writeln!(f, "{tools} {noun}. tools/list shows {listed}, in {cost} tokens (o200k_base).")?;
        if self.catalog.is_gateway() {
            writeln!(f, "Under `serve`, run_code needs a sandbox, in `sandbox.addresses`.")?;
            writeln!(f, "To list every tool instead, set `catalog: {{ mode: direct }}`.")?;
        }
        self.problems.iter().try_for_each(|problem| writeln!(f, "{problem}"))
    }
}

fn row(entry: &Entry) -> [String; 6] {
    let operation = &entry.operation;
    let effect = match operation.effect {
        Effect::Read => "read",
        Effect::State => "state",
        Effect::Action => "action",
    };
    let worker = match &operation.backend {
        Backend::Worker(worker) => &worker.name,
        Backend::Builtin(_) => "",
    };
    let output = if operation.untrusted { "untrusted" } else { "trusted" };
    let cost = tokens(&entry.definition).to_string();
    [&entry.key, effect, output, &cost, worker, &operation.path.path()[1..]].map(Into::into)
}

fn tokens(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}
