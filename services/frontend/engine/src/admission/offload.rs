//! Moves large calls off the threads that serve connections.
//!
//! A call does not know at first that it is large. When it finds out, it awaits [`offload`], and
//! the [`Movable`] around it goes on from there on a bulk thread. Those threads have their own
//! connections to the store and to workers, so small calls do not queue behind its bytes either.

use std::{
    cell::Cell,
    collections::HashMap,
    future::poll_fn,
    num::NonZeroUsize,
    pin::Pin,
    sync::LazyLock,
    task::{Context, Poll, ready},
    thread,
};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio_util::task::AbortOnDropHandle;

use super::{owner::Owner, pool::Reservation};

/// Work on this many bytes takes long enough to delay other calls.
pub const LARGE_BYTES: usize = 128 * 1024;

thread_local! {
    static IS_BULK: Cell<bool> = const { Cell::new(false) };
    /// Set by [`offload`] for the nearest [`Movable`] that is being polled.
    static MOVE_FOR: Cell<Option<Sender>> = const { Cell::new(None) };
}

/// Started by the first large call.
static BULK: LazyLock<Mutex<Vec<BulkThread>>> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    Mutex::new((0..cores.max(2)).map(BulkThread::start).collect())
});

#[derive(Clone, Copy)]
struct Sender {
    owner: Owner,
    /// All of its memory, which is the best guess at how long it may keep a thread busy.
    held: usize,
}

/// Goes on on a bulk thread, as work of the principal that `memory` is held for.
pub fn offload(memory: &Reservation) -> impl Future<Output = ()> + use<> {
    let mut sender = Some(Sender { owner: memory.owner(), held: memory.held_by_owner() });
    poll_fn(move |context| match sender.take().filter(|_| !IS_BULK.get()) {
        None => Poll::Ready(()),
        sender => {
            MOVE_FOR.set(sender);
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
}

/// A future that runs where it is polled until it calls [`offload`]. Dropping it cancels it.
pub struct Movable<T>(Place<T>);

enum Place<T> {
    Here(BoxFuture<'static, T>),
    Bulk(AbortOnDropHandle<T>),
}

impl<T> Movable<T> {
    pub fn new(work: BoxFuture<'static, T>) -> Self {
        Self(Place::Here(work))
    }
}

impl<T: Send + 'static> Future for Movable<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        if let Place::Here(work) = &mut self.0 {
            let outer = MOVE_FOR.take();
            let poll = work.poll_unpin(context);
            let (Some(sender), Poll::Pending) = (MOVE_FOR.replace(outer), &poll) else {
                return poll;
            };
            let work = std::mem::replace(work, Box::pin(std::future::pending()));
            self.0 = Place::Bulk(spawn(sender, work));
        }
        let Place::Bulk(task) = &mut self.0 else { unreachable!("it has just moved") };
        // Bulk threads never stop, so only a panic can fail the task.
        let joined = ready!(task.poll_unpin(context));
        Poll::Ready(joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
    }
}

struct BulkThread {
    runtime: Handle,
    users: HashMap<Owner, Use>,
}

#[derive(Default)]
struct Use {
    calls: usize,
    /// The most that the principal has held while it had calls here.
    held: usize,
}

impl BulkThread {
    fn start(index: usize) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime starts");
        let this = Self { runtime: runtime.handle().clone(), users: HashMap::new() };
        let run = move || {
            IS_BULK.set(true);
            // So that small calls get a core first. Only Linux keeps a priority for each thread.
            #[cfg(target_os = "linux")]
            rustix::process::nice(5).ok();
            runtime.block_on(std::future::pending::<()>());
        };
        thread::Builder::new().name(format!("bulk-{index}")).spawn(run).expect("a thread starts");
        this
    }

    fn load(&self) -> usize {
        self.users.values().map(|used| used.held + used.calls * LARGE_BYTES).sum()
    }
}

/// Picks the least busy thread, but keeps each principal to half of them.
fn spawn<T: Send + 'static>(sender: Sender, work: BoxFuture<'static, T>) -> AbortOnDropHandle<T> {
    let Sender { owner, held } = sender;
    let mut threads = BULK.lock();
    let is_used = |thread: &BulkThread| thread.users.contains_key(&owner);
    let may_spread = threads.iter().filter(|thread| is_used(thread)).count() < threads.len() / 2;
    let allowed = threads.iter_mut().enumerate().filter(|(_, t)| may_spread || is_used(t));
    let least_busy = allowed.min_by_key(|(_, thread)| thread.load());
    let (index, thread) = least_busy.expect("there are at least two threads");
    let used = thread.users.entry(owner).or_default();
    *used = Use { calls: used.calls + 1, held: used.held.max(held) };
    let counted = Counted { index, owner };
    AbortOnDropHandle::new(thread.runtime.spawn(async move {
        let _counted = counted;
        work.await
    }))
}

struct Counted {
    index: usize,
    owner: Owner,
}

impl Drop for Counted {
    fn drop(&mut self) {
        let users = &mut BULK.lock()[self.index].users;
        match users.get_mut(&self.owner) {
            Some(Use { calls: calls @ 2.., .. }) => *calls -= 1,
            _ => drop(users.remove(&self.owner)),
        }
    }
}
