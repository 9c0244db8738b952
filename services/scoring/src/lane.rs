//! A queue in front of a network, with its own threads.
//!
//! A lane packs the waiting requests' items into batches by token budget. The tenant that has had
//! the fewest tokens goes next, and its requests take turns. Lanes run side by side, and the
//! kernel's scheduler lets an urgent lane interrupt the others in mid-batch.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::time::Instant;

use anyhow::anyhow;
use dyad_domain::{Error, Result, TenantId};
use dyad_model::contained;
use dyad_model::networks::Wanted;
use indexmap::IndexMap;
use prometheus::IntGauge;
use tokio::sync::oneshot;

use crate::metrics::METRICS;

pub(crate) trait Item: Send + 'static {
    fn tokens(&self) -> usize;
}

#[derive(Clone, Copy)]
pub(crate) struct LaneSettings {
    pub(crate) name: &'static str,
    pub(crate) batch_tokens: usize,
    /// How far its threads' priority is lowered.
    pub(crate) niceness: i32,
}

struct Job<I, O> {
    items: VecDeque<I>,
    outputs: Vec<O>,
    reply: oneshot::Sender<Result<Vec<O>>>,
    /// Until its first turn.
    queued: Option<Instant>,
}

/// One tenant's jobs.
struct Queue<I, O> {
    jobs: Vec<Job<I, O>>,
    /// Tokens, counted on from the least that another tenant had when this one came.
    served: usize,
    /// How many of the first jobs have had a turn in this batch.
    turns: usize,
}

struct Queues<I, O>(IndexMap<TenantId, Queue<I, O>>);

pub(crate) struct Lane<I, O = Vec<f32>> {
    jobs: mpsc::Sender<(TenantId, Job<I, O>)>,
    waiting: IntGauge,
}

/// Counts tokens as waiting while it lives.
struct Waiting<'a>(&'a IntGauge, i64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.sub(self.1);
    }
}

impl<I: Item, O: Send + 'static> Lane<I, O> {
    /// `forward` gives an output for each item of a batch.
    pub(crate) fn start(
        settings: LaneSettings,
        forward: impl Fn(&[I], Wanted) -> anyhow::Result<Vec<O>> + Send + 'static,
    ) -> anyhow::Result<Self> {
        Self::start_stepping(settings, move |batch, wanted| {
            Ok(forward(&batch, wanted)?.into_iter().map(ControlFlow::Break).collect())
        })
    }

    /// `forward` may give an item back, to wait for another batch. A request's outputs are then in
    /// the order in which they came.
    pub(crate) fn start_stepping(
        settings: LaneSettings,
        forward: impl Fn(Vec<I>, Wanted) -> anyhow::Result<Vec<ControlFlow<O, I>>> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .thread_name(move |index| format!("{}-{index}", settings.name))
            // On Linux this is for the calling thread alone, and lowering a priority is always allowed.
            .start_handler(move |_| _ = rustix::process::nice(settings.niceness))
            .build()?;
        let (jobs, arrivals) = mpsc::channel();
        pool.spawn(move || work(settings, &arrivals, forward));
        Ok(Self { jobs, waiting: METRICS.queue_tokens.with_label_values(&[settings.name]) })
    }

    pub(crate) async fn run_one(&self, tenant: TenantId, item: I) -> Result<O> {
        Ok(self.run(tenant, vec![item]).await?.remove(0))
    }

    pub(crate) async fn run(&self, tenant: TenantId, items: Vec<I>) -> Result<Vec<O>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let waiting = Waiting(&self.waiting, items.iter().map(I::tokens).sum::<usize>() as i64);
        waiting.0.add(waiting.1);
        let stopped = || Error::internal(anyhow!("a lane has stopped"));
        let (reply, outputs) = oneshot::channel();
        let job =
            Job { items: items.into(), outputs: Vec::new(), reply, queued: Some(Instant::now()) };
        self.jobs.send((tenant, job)).map_err(|_| stopped())?;
        outputs.await.map_err(|_| stopped())?
    }
}

fn work<I: Item, O>(
    settings: LaneSettings,
    arrivals: &mpsc::Receiver<(TenantId, Job<I, O>)>,
    forward: impl Fn(Vec<I>, Wanted) -> anyhow::Result<Vec<ControlFlow<O, I>>>,
) {
    let lane = [settings.name];
    let mut queues = Queues(IndexMap::new());
    loop {
        if queues.0.is_empty() {
            let Ok(first) = arrivals.recv() else { return };
            queues.extend([first]);
        }
        queues.extend(arrivals.try_iter());
        let (owners, batch) = queues.take_batch(settings.batch_tokens);
        if batch.is_empty() {
            continue;
        }
        for &(queue, job) in &owners {
            if let Some(queued) = queues.0[queue].jobs[job].queued.take() {
                METRICS
                    .queue_seconds
                    .with_label_values(&lane)
                    .observe(queued.elapsed().as_secs_f64());
            }
        }
        let tokens = batch.iter().map(I::tokens).sum::<usize>();
        METRICS.batch_tokens.with_label_values(&lane).observe(tokens as f64);

        let timer = METRICS.batch_seconds.with_label_values(&lane).start_timer();
        let wanted =
            || owners.iter().any(|&(queue, job)| !queues.0[queue].jobs[job].reply.is_closed());
        let outcome = contained(|| forward(batch, &wanted));
        timer.observe_duration();
        let outcome = outcome.map(|steps| {
            for ((queue, job), step) in owners.into_iter().zip(steps) {
                let job = &mut queues.0[queue].jobs[job];
                match step {
                    ControlFlow::Break(output) => job.outputs.push(output),
                    ControlFlow::Continue(item) => job.items.push_back(item),
                }
            }
        });
        queues.end_turns(arrivals.try_iter(), &outcome);
    }
}

impl<I: Item, O> Queues<I, O> {
    fn extend(&mut self, arrivals: impl IntoIterator<Item = (TenantId, Job<I, O>)>) {
        let served = self.0.values().map(|queue| queue.served).min().unwrap_or_default();
        for (tenant, job) in arrivals {
            let queue = Queue { jobs: Vec::new(), served, turns: 0 };
            self.0.entry(tenant).or_insert(queue).jobs.push(job);
        }
    }

    /// Takes items until the next would not fit. Returns the places of each one's queue and job.
    fn take_batch(&mut self, budget: usize) -> (Vec<(usize, usize)>, Vec<I>) {
        self.0.retain(|_, queue| {
            queue.jobs.retain(|job| !job.reply.is_closed());
            !queue.jobs.is_empty()
        });
        let order = self.0.values().enumerate().map(|(at, queue)| Reverse((queue.served, at)));
        let mut order = BinaryHeap::from_iter(order);
        let (mut owners, mut batch, mut room) = (Vec::new(), Vec::new(), budget);
        while let Some(Reverse((_, at))) = order.pop() {
            let Queue { jobs, served, turns } = &mut self.0[at];
            let has_item = |turn: &usize| !jobs[turn % jobs.len()].items.is_empty();
            let Some(turn) = (*turns..*turns + jobs.len()).find(has_item) else { continue };
            let job = turn % jobs.len();
            let fits = |item: &mut I| batch.is_empty() || item.tokens() <= room;
            let Some(item) = jobs[job].items.pop_front_if(fits) else { break };
            (*served, *turns, room) =
                (*served + item.tokens(), turn + 1, room.saturating_sub(item.tokens()));
            order.push(Reverse((*served, at)));
            owners.push((at, job));
            batch.push(item);
        }
        self.0.values_mut().for_each(|queue| queue.turns = queue.turns.min(queue.jobs.len()));
        (owners, batch)
    }

    /// Answers the jobs that are done. The others that were served go behind any that came meanwhile.
    fn end_turns(
        &mut self,
        arrivals: impl Iterator<Item = (TenantId, Job<I, O>)>,
        outcome: &Result<()>,
    ) {
        self.extend(arrivals);
        self.0.retain(|_, Queue { jobs, turns, .. }| {
            let served = Vec::from_iter(jobs.drain(..std::mem::take(turns)));
            for job in served {
                if outcome.is_ok() && !job.items.is_empty() {
                    jobs.push(job);
                } else {
                    job.reply.send(outcome.clone().map(|()| job.outputs)).ok();
                }
            }
            !jobs.is_empty()
        });
    }
}

#[cfg(test)]
mod tests;
