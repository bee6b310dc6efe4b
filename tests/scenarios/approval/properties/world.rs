//! Frontends on one store, and a worker that counts its effects.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use cloakroom_core::{
    caller::Caller, error::CallError, json::Document, operation::*, output::Output, signing::Keys,
    trace::Trace,
};
use cloakroom_engine::{
    approvals,
    operator::{Actor, Operator},
    pipeline::{Audience, Call, Hints, Pipeline, Reply, Resumption, Settings},
    telemetry::{AuditLog, CallSummary, OperatorAction, Telemetry},
};
use cloakroom_proto::v1::Abilities;
use cloakroom_store::Store;
use futures_util::future::{BoxFuture, join_all};
use proptest::sample::Index;
use serde_json::{Map, Value, json};
use tokio::{runtime, sync::Notify, time::Instant};

const HASTY_TTL: Duration = Duration::from_millis(15);

/// One sending of one of two calls.
#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    pub call: usize,
    pub key: u8,
    pub from_host: bool,
    /// Whether its client can show a form.
    pub form: bool,
}

/// What becomes of a call that gets as far as the worker.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fate {
    #[default]
    Answers,
    NotSent,
    ReplyLost,
    FrontendDies,
}

#[derive(Default)]
struct Shared {
    fate: Mutex<Fate>,
    effects: Mutex<[usize; 2]>,
    died: Notify,
    /// The approval that each call's audit line names, by its trace.
    audited: Mutex<Vec<(String, String)>>,
}

pub struct World {
    shared: Arc<Shared>,
    operation: Arc<Operation>,
    store: Store,
    keys: Arc<Keys>,
    /// Each approval's id and call, and whether it is yet to expire at the next `expire`.
    approvals: Vec<(String, usize, bool)>,
    /// Each form's approval, call and `requestState`.
    forms: Vec<(String, Repeat, String)>,
}

impl World {
    pub fn new() -> Self {
        let shared = Arc::<Shared>::default();
        let operation = Operation {
            name: "write".into(),
            title: String::new(),
            description: String::new(),
            kind: Kind::Tool,
            method: "write".into(),
            signature: Signature {
                key: KeySource::Argument { required: false },
                ..Default::default()
            },
            codec: shared.clone(),
            backend: Backend::Worker {
                name: "worker".into(),
                invoker: Box::new(Worker(shared.clone())),
            },
            effect: Effect::Action,
            idempotent: false,
            timeout: Duration::from_secs(30),
            scopes: Vec::new(),
            untrusted: false,
            open_world: None,
            approval: Approval::Always,
            preview: None,
            twin_window: Duration::from_secs(60),
            task: Task::Unspecified,
            rate_limit: None,
        };
        let (store, keys) = (Store::in_memory(), Arc::new(Keys::generate()));
        Self { shared, operation: operation.into(), store, keys, approvals: vec![], forms: vec![] }
    }

    pub fn effects(&self) -> [usize; 2] {
        *self.shared.effects.lock().unwrap()
    }

    pub fn call_of(&self, id: &str) -> usize {
        self.approvals.iter().find(|(known, ..)| known == id).unwrap().1
    }

    pub fn pick(&self, which: Index) -> Option<String> {
        // The latest few, since older ones have nearly all ended.
        let latest = &self.approvals[self.approvals.len().saturating_sub(3)..];
        (!latest.is_empty()).then(|| which.get(latest).0.clone())
    }

    /// Whether the answer was taken.
    pub fn decide(&self, id: &str, approve: bool) -> bool {
        let operator = Operator::new(self.store.clone(), Default::default(), self.shared.clone());
        let actor = Actor::Operator("olga".into());
        match approve {
            true => runtime().block_on(operator.approve(&actor, id, None)).is_ok(),
            false => runtime().block_on(operator.deny(&actor, id, None)).is_ok(),
        }
    }

    pub fn call(&mut self, repeats: &[Repeat], fate: Fate, hasty: bool) {
        let calls = repeats.iter().map(|&repeat| (repeat, Resumption::default()));
        self.race(calls.collect(), fate, hasty);
    }

    /// Returns the form's approval.
    pub fn answer(&mut self, form: Index, accept: bool, keys: &[u8], fate: Fate) -> Option<String> {
        let (id, repeat, state) =
            (!self.forms.is_empty()).then(|| form.get(&self.forms).clone())?;
        let action = json!({"action": if accept { "accept" } else { "decline" }});
        let answers = Map::from_iter([("cloakroom_approval".into(), action)]);
        let resumption = Resumption { state: Some(state), answers };
        let key = |key| if repeat.from_host { key } else { repeat.key };
        let calls =
            keys.iter().map(|&other| (Repeat { key: key(other), ..repeat }, resumption.clone()));
        self.race(calls.collect(), fate, false);
        Some(id)
    }

    /// Returns the approvals that are now sure to have expired.
    pub fn expire(&mut self) -> Vec<String> {
        let hasty = self
            .approvals
            .iter_mut()
            .filter_map(|(id, _, hasty)| std::mem::take(hasty).then(|| id.clone()));
        let expired = Vec::from_iter(hasty);
        if !expired.is_empty() {
            std::thread::sleep(2 * HASTY_TTL);
        }
        expired
    }

    /// Each race has a frontend of its own, which dies with whatever it was doing.
    fn race(&mut self, repeats: Vec<(Repeat, Resumption)>, fate: Fate, hasty: bool) {
        *self.shared.fate.lock().unwrap() = fate;
        let request_ttl = if hasty { HASTY_TTL } else { Duration::from_hours(1) };
        let settings = Settings {
            public_url: "http://localhost/mcp".into(),
            limits: Default::default(),
            admission: cloakroom_engine::admission::Settings {
                memory_bytes: 512 << 20,
                max_calls: 1,
                max_streams: 1,
                rate_limit: (0.0, 0),
            },
            rate_limit: Default::default(),
            approval: approvals::Config { request_ttl, wait: Duration::ZERO, ..Default::default() },
            rules: Default::default(),
        };
        let (store, keys, telemetry) = (self.store.clone(), self.keys.clone(), self.shared.clone());
        let pipeline =
            Arc::new(Pipeline::new(settings, store, keys, Default::default(), telemetry, None));
        let calls = Vec::from_iter(
            repeats.iter().map(|(repeat, resumption)| self.request(repeat, resumption)),
        );
        let replies = runtime().block_on(async {
            tokio::select! {
                replies = join_all(calls.iter().map(async |call| pipeline.run(call, None).await.reply)) => replies,
                () = self.shared.died.notified() => Vec::new(),
            }
        });

        let audited = std::mem::take(&mut *self.shared.audited.lock().unwrap());
        for (index, ((repeat, _), call)) in repeats.iter().zip(&calls).enumerate() {
            let Some((_, id)) = audited.iter().find(|(trace, _)| *trace == call.trace.id()) else {
                continue;
            };
            if self.approvals.iter().all(|(known, ..)| known != id) {
                self.approvals.push((id.clone(), repeat.call, hasty));
            }
            if let Some(Ok(Reply::NeedsInput(questions))) = replies.get(index) {
                self.forms.push((id.clone(), *repeat, questions.state.clone()));
            }
        }
    }

    fn request(&self, repeat: &Repeat, resumption: &Resumption) -> Call {
        let key = repeat.key.to_string();
        let arguments = json!({"call": repeat.call, "key": (!repeat.from_host).then_some(&key)});
        Call {
            operation: self.operation.clone(),
            arguments: (&arguments).into(),
            caller: Caller::new("alice", "").into(),
            abilities: Abilities { form: repeat.form, ..Default::default() },
            hints: Hints {
                idempotency_key: repeat.from_host.then_some(key),
                // A repeat waits for the claim of a dead frontend until this is over.
                timeout: Some(Duration::from_millis(60)),
                ..Default::default()
            },
            resumption: resumption.clone(),
            arrived: Instant::now(),
            trace: Trace::begin(None, None, None),
            notices: None,
            audience: Audience::Client,
            program: None,
        }
    }
}

fn runtime() -> runtime::Runtime {
    runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

struct Worker(Arc<Shared>);

impl Invoker for Worker {
    fn capacity(&self) -> usize {
        1024
    }

    fn call<'a>(
        &'a self,
        request: &'a Request<'a>,
        _: &'a mut dyn Observer,
    ) -> BoxFuture<'a, Attempt> {
        Box::pin(async move {
            let (fate, error) =
                (*self.0.fate.lock().unwrap(), CallError::unavailable("It is away."));
            tokio::task::yield_now().await;
            if fate != Fate::NotSent {
                self.0.effects.lock().unwrap()[usize::from(request.arguments.canonical[0])] += 1;
            }
            match fate {
                Fate::Answers => {
                    Attempt::Answered(Answer::Done { output: Output::default(), states: vec![] })
                }
                Fate::NotSent => Attempt::NotSent(error),
                Fate::ReplyLost => Attempt::MayHaveRun(error),
                Fate::FrontendDies => {
                    self.0.died.notify_waiters();
                    std::future::pending().await
                }
            }
        })
    }
}

impl Codec for Shared {
    fn input_schema(&self) -> Value {
        json!({"type": "object"})
    }

    fn output_schema(&self) -> Option<Value> {
        None
    }

    fn prepare(&self, json: &Document) -> Result<Arguments, CallError> {
        let json = json.root().to_value();
        let canonical = vec![json["call"].as_u64().unwrap() as u8];
        Ok(Arguments { canonical, key: json["key"].as_str().map(Into::into), ..Default::default() })
    }

    fn prepare_preview(&self) -> Result<Arguments, CallError> {
        Ok(Arguments::default())
    }

    fn completion_context(&self, _: &str, _: Map<String, Value>) -> Option<Map<String, Value>> {
        None
    }

    fn show(&self, arguments: &Arguments) -> Document {
        Map::from_iter([("call".into(), arguments.canonical[0].into())]).into()
    }
}

impl Telemetry for Shared {
    fn call_ended(&self, call: &CallSummary<'_>) {
        let approval = call.authority.as_ref().and_then(|authority| authority.approval.clone());
        self.audited.lock().unwrap().extend(approval.map(|id| (call.trace.id(), id)));
    }

    fn claim_in_doubt(&self, _: &Operation, _: &str) {}
    fn shed(&self) {}
    fn worker_health(&self, _: &str, _: Option<(usize, usize)>) {}
    fn catalog_changed(&self, _: u64, _: usize) {}
}

impl AuditLog for Shared {
    fn operator_acted(&self, _: &OperatorAction<'_>) {}
}
