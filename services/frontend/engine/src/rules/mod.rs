//! The operator's rules, which allow, ask about or deny a call by a condition in CEL.

mod lint;
mod references;
mod variables;

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::{Context as _, anyhow, ensure};
use cel::{Context, Deadline, Env, Program, RuntimeOptions};
use cloakroom_core::{
    caller::Caller,
    json::{self, Node},
    operation::{Kind, Operation},
};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::lint::RuleProblem;
use crate::{catalog::CALL_TOOL, glob};

/// The cost limit: steps of `all`, `exists`, `map` and the like, in one rule.
const MOST_ITERATIONS: u64 = 10_000;
/// For all of a call's rules, since one step can be slow on a large argument.
const MOST_TIME: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    /// Shown in errors, prompts and the audit log.
    pub name: String,
    /// Names, with `*` for any text. Unset: every tool.
    #[serde(default)]
    pub tools: Option<Vec<String>>,
    /// CEL over `args`, `tool`, `caller` and `tainted`. Unset: every call.
    #[serde(default)]
    pub when: Option<String>,
    /// What happens to a call that it matches.
    pub then: Then,
}

/// Each beats the ones after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Then {
    Deny,
    Ask,
    Allow,
}

#[derive(Default)]
pub struct Rules {
    /// Strongest first, so the first that matches decides.
    rules: Vec<Rule>,
    environment: Arc<Env>,
}

struct Rule {
    config: RuleConfig,
    condition: Option<Program>,
    arguments: references::Arguments,
}

/// The rule that decides a call.
#[derive(Clone, Copy)]
pub struct Ruling<'a> {
    pub name: &'a str,
    pub then: Then,
    /// It applies because its condition could not be evaluated.
    pub failed: bool,
}

/// A call, as a rule sees it.
pub struct Facts<'a> {
    pub operation: &'a Operation,
    pub arguments: Node<'a>,
    pub caller: &'a Caller,
    pub tainted: bool,
}

impl Rules {
    pub fn compile(configs: &[RuleConfig]) -> anyhow::Result<Self> {
        if configs.is_empty() {
            return Ok(Self::default());
        }
        let mut environment = Env::stdlib();
        environment.add_extension(cel::extensions::strings)?;
        environment.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
        let (mut rules, mut names) = (Vec::new(), HashSet::new());
        for (index, config) in configs.iter().enumerate() {
            let at = || format!("`rules[{index}]` ({:?})", config.name);
            let is_new = !config.name.trim().is_empty() && names.insert(&config.name);
            ensure!(is_new, "{}: each rule needs a `name` of its own", at());
            rules.push(Rule::compile(config, &environment).with_context(at)?);
        }
        rules.sort_by_key(|rule| rule.config.then);
        Ok(Self { rules, environment: Arc::new(environment) })
    }

    /// The rules that look at calls to `operation`, strongest first.
    pub fn of<'a>(&'a self, operation: &'a Operation) -> impl Iterator<Item = &'a RuleConfig> {
        self.rules.iter().filter(|rule| rule.applies_to(operation)).map(|rule| &rule.config)
    }

    pub(crate) fn judge(&self, call: &Facts<'_>) -> Option<Ruling<'_>> {
        let deadline = Deadline::after(MOST_TIME);
        let mut context = Context::with_env(self.environment.clone());
        variables::add(&mut context, call);
        context.set_interrupt(&deadline);
        self.rules.iter().filter(|rule| rule.applies_to(call.operation)).find_map(|rule| {
            let RuleConfig { name, then, .. } = &rule.config;
            let comparable = !rule.takes_a_string_for_a_number(call.arguments);
            let failed = match rule.condition.as_ref().map(|program| program.execute(&context)) {
                None => false,
                Some(Ok(cel::Value::Bool(true))) if comparable => false,
                Some(Ok(cel::Value::Bool(false))) if comparable => return None,
                // The error may quote an argument, so it is not logged.
                Some(_) => {
                    tracing::warn!(
                        rule = name,
                        tool = call.operation.name,
                        "a rule failed to evaluate"
                    );
                    true
                }
            };
            (!failed || *then != Then::Allow).then_some(Ruling { name, then: *then, failed })
        })
    }
}

impl Rule {
    fn compile(config: &RuleConfig, environment: &Env) -> anyhow::Result<Self> {
        let no_tools = config.tools.as_ref().is_some_and(Vec::is_empty);
        ensure!(!no_tools, "`tools` is empty: leave it out to mean every tool");
        let names_wrapper = config.tools.iter().flatten().any(|name| name == CALL_TOOL);
        ensure!(!names_wrapper, "rules see the tool that `{CALL_TOOL}` calls, so name that one");
        let condition = config.when.as_deref().map(|source| environment.compile(source));
        let condition =
            condition.transpose().map_err(|error| anyhow!("`when` is not CEL: {error}"))?;
        let arguments = condition.as_ref().map(|it| references::check(it, environment));
        let arguments = arguments.transpose()?.unwrap_or_default();
        Ok(Self { config: config.clone(), condition, arguments })
    }

    /// A 64-bit integer is a string here, as in JSON, so `args.id == 42` would never hold.
    fn takes_a_string_for_a_number(&self, arguments: Node<'_>) -> bool {
        fn has_digits(value: Node<'_>, path: &[String]) -> bool {
            match (value.kind(), path) {
                (json::Kind::List, _) => value.items().any(|item| has_digits(item, path)),
                (_, [name, rest @ ..]) => value.get(name).is_some_and(|it| has_digits(it, rest)),
                (_, []) => value.as_str().is_some_and(|text| text.parse::<i128>().is_ok()),
            }
        }
        self.arguments.as_numbers.iter().any(|path| has_digits(arguments, path))
    }

    /// A resource or prompt goes by its name too, since one method can be served as all three.
    fn applies_to(&self, operation: &Operation) -> bool {
        let (name, tools) = (&operation.name, self.config.tools.as_deref());
        match operation.kind {
            Kind::Completion => false,
            // The calls that these make are judged one by one.
            _ if operation.is_builtin() => {
                self.config.then == Then::Deny && tools.is_some_and(|tools| tools.contains(name))
            }
            _ => tools.is_none_or(|tools| glob::any_matches(tools, name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_64_bit_integer_that_meets_a_number_is_noticed_inside_lists_too() {
        let arguments = json!({"ids": ["42"], "lines": [{"id": "42", "count": 42}]});
        let is_noticed = |when: &str| {
            let config = RuleConfig {
                name: "a".into(),
                tools: None,
                when: Some(when.into()),
                then: Then::Deny,
            };
            let rule = Rule::compile(&config, &Env::stdlib()).unwrap();
            rule.takes_a_string_for_a_number(json::Document::from(&arguments).root())
        };
        assert!(is_noticed("args.ids.exists(id, id == 42)"));
        assert!(is_noticed("args.lines.all(line, line.id != 42)"));
        assert!(is_noticed("args.lines[0].id in [42]"));
        assert!(!is_noticed("args.ids.exists(id, int(id) == 42)"));
        assert!(!is_noticed("args.lines.exists(line, line.count == 42)"));
    }
}
