//! Queues whose work runs as late as it may: on the thread that first waits for it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use gpu_core::{Error, Result};
use parking_lot::{Mutex, MutexGuard};

use crate::command::Command;

/// A queue that reaches either of these runs without being waited for.
const MAX_QUEUED_TASKS: usize = 1024;
const MAX_STAGED_BYTES: usize = 256 << 20;

pub(crate) type Graph = Arc<[Arc<Command>]>;

enum Task {
    Run(Arc<Command>),
    WaitFor(Mark),
    Stamp(Arc<OnceLock<Instant>>),
}

/// The point in a stream that comes after its first `position` tasks.
#[derive(Clone)]
pub(crate) struct Mark {
    stream: Arc<Stream>,
    position: u64,
}

impl Mark {
    pub(crate) fn is_reached(&self) -> bool {
        self.stream.completed.load(Ordering::Acquire) >= self.position
    }

    /// Runs the work before the mark. A fault stays with the stream.
    pub(crate) fn reach(&self) {
        while !self.is_reached() {
            // No lock is held while another stream runs, as that one may wait for this one.
            if let Some(awaited) = self.stream.run_next_before(self) {
                awaited.reach();
            }
        }
    }

    /// Runs the work before the mark, and takes its fault.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.reach();
        let fault = self.stream.queue.lock().fault.take_if(|fault| fault.position < self.position);
        fault.map_or(Ok(()), |fault| Err(Error::Fault(fault.cause)))
    }
}

struct Fault {
    position: u64,
    cause: String,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Task>,
    submitted: u64,
    staged_bytes: usize,
    capture: Option<Vec<Arc<Command>>>,
    fault: Option<Fault>,
}

pub(crate) struct Stream {
    queue: Mutex<Queue>,
    completed: AtomicU64,
    /// Held while a task runs. Each stream draws its own seeds, so other threads cannot shift them.
    runner: Mutex<Option<fastrand::Rng>>,
}

impl Stream {
    pub(crate) fn new(seed: Option<u64>) -> Arc<Self> {
        let runner = Mutex::new(seed.map(fastrand::Rng::with_seed));
        Arc::new(Self { queue: Mutex::default(), completed: AtomicU64::new(0), runner })
    }

    /// Queues the command, or records it during a capture.
    pub(crate) fn submit(self: &Arc<Self>, command: Command) -> Result<()> {
        let mut queue = self.queue.lock();
        match (&mut queue.capture, command) {
            // A real graph would read the host's bytes at each replay, after they are gone.
            (Some(_), Command::Upload { .. }) => return Err(Error::capturing("upload")),
            (Some(captured), command) => captured.push(Arc::new(command)),
            (None, command) => {
                queue.staged_bytes += command.staged_bytes();
                self.push(queue, [Task::Run(Arc::new(command))]);
            }
        }
        Ok(())
    }

    pub(crate) fn submit_graph(self: &Arc<Self>, graph: &Graph) -> Result<()> {
        self.push(self.uncaptured("launch a graph")?, graph.iter().cloned().map(Task::Run));
        Ok(())
    }

    pub(crate) fn wait_for(self: &Arc<Self>, mark: Option<Mark>) -> Result<()> {
        let pending = mark.filter(|mark| !mark.is_reached());
        self.push(self.uncaptured("wait for an event")?, pending.map(Task::WaitFor));
        Ok(())
    }

    /// Marks the end of the work so far. `time` is set when the stream gets there.
    pub(crate) fn record(self: &Arc<Self>, time: Option<Arc<OnceLock<Instant>>>) -> Result<Mark> {
        Ok(self.push(self.uncaptured("record an event")?, time.map(Task::Stamp)))
    }

    pub(crate) fn synchronize(self: &Arc<Self>, action: &'static str) -> Result<()> {
        drop(self.uncaptured(action)?);
        self.end().synchronize()
    }

    /// The end of the work so far, without what is being captured.
    pub(crate) fn end(self: &Arc<Self>) -> Mark {
        Mark { stream: Arc::clone(self), position: self.queue.lock().submitted }
    }

    pub(crate) fn begin_capture(&self) -> Result<()> {
        self.uncaptured("begin a capture")?.capture = Some(Vec::new());
        Ok(())
    }

    pub(crate) fn end_capture(&self) -> Result<Graph> {
        let captured = self.queue.lock().capture.take().map(Graph::from);
        captured.ok_or_else(|| Error::Invalid("cannot end a capture that has not begun".into()))
    }

    /// Drops the work of a device that is closing. Streams that wait for each other would leak.
    pub(crate) fn abandon(&self) {
        self.queue.lock().tasks.clear();
    }

    fn uncaptured(&self, action: &'static str) -> Result<MutexGuard<'_, Queue>> {
        let queue = self.queue.lock();
        if queue.capture.is_some() { Err(Error::capturing(action)) } else { Ok(queue) }
    }

    fn push(
        self: &Arc<Self>,
        mut queue: MutexGuard<'_, Queue>,
        tasks: impl IntoIterator<Item = Task>,
    ) -> Mark {
        for task in tasks {
            queue.tasks.push_back(task);
            queue.submitted += 1;
        }
        let end = Mark { stream: Arc::clone(self), position: queue.submitted };
        if queue.tasks.len() >= MAX_QUEUED_TASKS || queue.staged_bytes >= MAX_STAGED_BYTES {
            drop(queue);
            end.reach();
        }
        end
    }

    /// Runs the next task if it comes before `goal`, or returns the mark that it waits for.
    fn run_next_before(&self, goal: &Mark) -> Option<Mark> {
        let mut seeds = self.runner.lock();
        if goal.is_reached() {
            return None;
        }
        let mut queue = self.queue.lock();
        match queue.tasks.pop_front()? {
            Task::WaitFor(awaited) if !awaited.is_reached() => {
                queue.tasks.push_front(Task::WaitFor(awaited.clone()));
                return Some(awaited);
            }
            Task::WaitFor(_) => {}
            Task::Stamp(time) => _ = time.set(Instant::now()),
            Task::Run(command) => {
                queue.staged_bytes -= command.staged_bytes();
                // A kernel that is fed what a failed one left could write anywhere in the process.
                let is_skipped =
                    queue.fault.is_some() && matches!(*command, Command::Launch { .. });
                let seed = seeds.as_mut().map(|seeds| seeds.u64(..));
                if !is_skipped
                    && let Err(cause) = MutexGuard::unlocked(&mut queue, || command.run(seed))
                {
                    let position = self.completed.load(Ordering::Relaxed);
                    queue.fault.get_or_insert(Fault { position, cause });
                }
            }
        }
        self.completed.fetch_add(1, Ordering::Release);
        None
    }
}
