//! One program in one fresh QuickJS context, run a step at a time.

use std::{
    cell::RefCell,
    hash::{BuildHasher, RandomState},
    rc::Rc,
    time::Duration,
};

use cloakroom_proto::sandbox::{Finish, MESSAGE_BYTES, MOST_CALLS, Program, ToolCall, ToolResult};
use rquickjs::{
    Coerced, Context, Ctx, Exception, Function, Object, Persistent, Promise, Runtime, Value,
    context::EvalOptions, promise::PromiseState,
};
use rustix::time::{ClockId, clock_gettime};

use crate::{CPU_TIME, MEMORY_BYTES, OUTPUT_BYTES, STACK_BYTES, engine::out_of_time};

/// The name of the program's source in stack traces.
const SOURCE: &str = "program";

/// The program has ended.
pub struct Stopped(pub Finish);

/// The calls that the program has made since the last step. It now waits for a result.
pub type Step = Result<Vec<ToolCall>, Stopped>;

pub struct Interpreter {
    /// The program's promise, and the prelude's `answer`. They must be dropped before the context.
    running: Option<(Persistent<Promise<'static>>, Persistent<Function<'static>>)>,
    host: Rc<RefCell<Host>>,
    context: Context,
}

/// What the program has done so far.
#[derive(Default)]
struct Host {
    new_calls: Vec<ToolCall>,
    calls: usize,
    call_bytes: usize,
    answered: usize,
    output: String,
    /// Rejected promises that nothing has handled, by identity, with their errors.
    unhandled: Vec<(u64, String)>,
    /// A limit that was passed. The program cannot catch its way out of this.
    exceeded: Option<String>,
}

impl Interpreter {
    pub fn new() -> rquickjs::Result<Self> {
        let (runtime, host) = (Runtime::new()?, Rc::<RefCell<Host>>::default());
        runtime.set_memory_limit(MEMORY_BYTES);
        runtime.set_max_stack_size(STACK_BYTES);
        let state = host.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || state.borrow_mut().must_stop())));
        let (state, hasher) = (host.clone(), RandomState::new());
        runtime.set_host_promise_rejection_tracker(Some(Box::new(
            move |_, promise, reason, handled| {
                let identity = hasher.hash_one(&promise);
                let entry = (!handled).then(|| (identity, describe(&reason)));
                let unhandled = &mut state.borrow_mut().unhandled;
                unhandled.retain(|(other, _)| *other != identity);
                unhandled.extend(entry.filter(|_| unhandled.len() < MOST_CALLS));
            },
        )));
        Ok(Self { running: None, host, context: Context::full(&runtime)? })
    }

    pub fn start(&mut self, program: &Program) -> Step {
        let running = self.enter(|ctx| {
            let prelude: Function = ctx.eval(include_str!("prelude.js"))?;
            let world: Object =
                prelude.call((self.host_object(ctx)?, program.seed, program.time as f64))?;
            let mut options = EvalOptions::default();
            (options.strict, options.filename) = (false, Some(SOURCE.to_owned()));
            // The code starts on the first line, so that line numbers are its own.
            let body: Value =
                ctx.eval_with_options(format!("(async () => {{ {}\n}})", program.code), options)?;
            let outcome: Promise = world.get::<_, Function>("start")?.call((body,))?;
            Ok((
                Persistent::save(ctx, outcome),
                Persistent::save(ctx, world.get::<_, Function>("answer")?),
            ))
        })?;
        self.running = Some(running);
        self.run_until_it_waits()
    }

    pub fn answer(&mut self, result: &ToolResult) -> Step {
        self.host.borrow_mut().answered += 1;
        if let Some((_, answer)) = self.running.clone() {
            self.enter(|ctx| {
                answer.restore(ctx)?.call::<_, ()>((result.json.as_str(), result.failed))
            })?;
        }
        self.run_until_it_waits()
    }

    fn run_until_it_waits(&self) -> Step {
        self.enter(|ctx| ctx.drain_jobs().or_else(|error| Err(ctx.throw(error.into_value(ctx)?))))?;
        let outcome = self.running.clone().map(|(outcome, _)| outcome);
        let state =
            self.enter(|ctx| outcome.map(|outcome| Ok(outcome.restore(ctx)?.state())).transpose())?;
        let mut host = self.host.borrow_mut();
        // Calls that were not awaited still run to their end, even after an error.
        if host.exceeded.is_none() && host.answered < host.calls {
            return Ok(std::mem::take(&mut host.new_calls));
        }
        let error = match (host.unhandled.first(), state) {
            (Some((_, error)), _) => Some(error.clone()),
            (None, Some(PromiseState::Resolved)) => None,
            (None, _) => {
                Some("The program waits for a promise that nothing will settle.".to_owned())
            }
        };
        Err(host.finish(error))
    }

    fn enter<T>(
        &self,
        run: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<T>,
    ) -> Result<T, Stopped> {
        self.context.with(|ctx| {
            run(&ctx).map_err(|error| {
                let cause =
                    if error.is_exception() { describe(&ctx.catch()) } else { error.to_string() };
                self.host.borrow_mut().finish(Some(cause))
            })
        })
    }

    fn host_object<'js>(&self, ctx: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
        let (object, for_calls, for_output) =
            (Object::new(ctx.clone())?, self.host.clone(), self.host.clone());
        let call = move |ctx: Ctx<'js>, tool, arguments_json| {
            let mut host = for_calls.borrow_mut();
            host.call(ToolCall { tool, arguments_json });
            throw_if(host.exceeded.clone(), &ctx)
        };
        let print = move |ctx: Ctx<'js>, text: String| {
            let mut host = for_output.borrow_mut();
            host.print(&text);
            throw_if(host.exceeded.clone(), &ctx)
        };
        object.set("call", Function::new(ctx.clone(), call)?)?;
        object.set("print", Function::new(ctx.clone(), print)?)?;
        Ok(object)
    }
}

impl Host {
    fn call(&mut self, call: ToolCall) {
        self.calls += 1;
        self.call_bytes += prost::Message::encoded_len(&call) + 8;
        if self.calls > MOST_CALLS {
            self.exceeded = Some(format!("A program may make at most {MOST_CALLS} tool calls."));
        } else if self.call_bytes > MESSAGE_BYTES {
            self.exceeded =
                Some(format!("A program's calls may hold at most {MESSAGE_BYTES} bytes in all."));
        } else {
            self.new_calls.push(call);
        }
    }

    fn print(&mut self, text: &str) {
        if self.output.len() + text.len() > OUTPUT_BYTES {
            self.exceeded =
                Some(format!("A program may log and return at most {OUTPUT_BYTES} bytes."));
        } else {
            self.output.extend([text, "\n"]);
        }
    }

    fn must_stop(&mut self) -> bool {
        let used = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        if used > CPU_TIME {
            self.exceeded.get_or_insert_with(out_of_time);
        }
        self.exceeded.is_some()
    }

    fn finish(&mut self, error: Option<String>) -> Stopped {
        let output = self.output.trim_end();
        let error = match (self.exceeded.take(), error) {
            (Some(limit), Some(error)) if error.starts_with("Line ") => {
                error.split_once(": ").map(|(line, _)| format!("{line}: {limit}"))
            }
            (limit, error) => limit.or(error),
        };
        Stopped(match error {
            None => Finish { text: output.to_owned(), failed: false },
            Some(error) if output.is_empty() => Finish { text: error, failed: true },
            Some(error) => {
                let last = &output[output.ceil_char_boundary(output.len().saturating_sub(2000))..];
                Finish { text: format!("{error}\nIt had logged:\n{last}\n"), failed: true }
            }
        })
    }
}

fn throw_if(exceeded: Option<String>, ctx: &Ctx<'_>) -> rquickjs::Result<()> {
    exceeded.map_or(Ok(()), |limit| Err(Exception::throw_range(ctx, &limit)))
}

/// The line and the cause of a thrown value.
fn describe(thrown: &Value<'_>) -> String {
    // With no memory left even for an error, QuickJS throws `null`.
    let cause = thrown.get::<Coerced<String>>().ok().filter(|_| !thrown.is_null());
    let mut cause = cause.map_or_else(|| "InternalError: out of memory".to_owned(), |text| text.0);
    cause.truncate(cause.floor_char_boundary(2000));
    let stack = thrown.as_exception().and_then(Exception::stack).unwrap_or_default();
    let line = stack
        .split_once(&format!("{SOURCE}:"))
        .and_then(|(_, rest)| rest.split([':', ')', '\n']).next());
    line.map_or_else(|| cause.clone(), |line| format!("Line {line}: {cause}"))
}
