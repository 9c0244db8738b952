//! A queue in front of a network, with its own threads.
//!
//! A lane packs the waiting requests' items into batches by token budget. Requests take turns, so
//! a large one does not hold up a small one. Lanes run side by side, and the kernel's scheduler
//! lets an urgent lane interrupt the others in mid-batch.

use std::collections::VecDeque;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::anyhow;
use dyad_domain::{Error, ErrorKind, Result};
use dyad_model::contained;
use dyad_model::networks::Wanted;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::metrics::METRICS;

pub(crate) trait Item: Send + 'static {
    fn tokens(&self) -> usize;
}

#[derive(Clone, Copy)]
pub(crate) struct LaneSettings {
    pub(crate) name: &'static str,
    pub(crate) batch_tokens: usize,
    pub(crate) queue_tokens: u32,
    /// How far its threads' priority is lowered.
    pub(crate) niceness: i32,
}

struct Job<I> {
    items: VecDeque<I>,
    vectors: Vec<Vec<f32>>,
    reply: oneshot::Sender<Result<Vec<Vec<f32>>>>,
    queued: Instant,
    _room: OwnedSemaphorePermit,
}

pub(crate) struct Lane<I> {
    jobs: mpsc::Sender<Job<I>>,
    room: Arc<Semaphore>,
    queue_tokens: u32,
}

impl<I: Item> Lane<I> {
    /// `forward` gives a vector for each item of a batch.
    pub(crate) fn start(
        settings: LaneSettings,
        forward: impl Fn(&[I], Wanted) -> anyhow::Result<Vec<Vec<f32>>> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .thread_name(move |index| format!("{}-{index}", settings.name))
            // On Linux this is for the calling thread alone, and lowering a priority is always allowed.
            .start_handler(move |_| _ = rustix::process::nice(settings.niceness))
            .build()?;
        let (jobs, arrivals) = mpsc::channel();
        pool.spawn(move || work(settings, &arrivals, forward));
        let room = Arc::new(Semaphore::new(settings.queue_tokens as usize));
        Ok(Self { jobs, room, queue_tokens: settings.queue_tokens })
    }

    /// Refuses at once when the queue is full.
    pub(crate) async fn run(&self, items: Vec<I>) -> Result<Vec<Vec<f32>>> {
        let room = self.room.clone().try_acquire_many_owned(self.room_for(&items));
        let full = |_| {
            Error::new(ErrorKind::Overloaded, "Too many requests are waiting. Try again shortly.")
        };
        self.submit(items, room.map_err(full)?).await
    }

    /// Waits for room in the queue.
    pub(crate) async fn run_eventually(&self, items: Vec<I>) -> Result<Vec<Vec<f32>>> {
        let room = self.room.clone().acquire_many_owned(self.room_for(&items)).await;
        self.submit(items, room.map_err(Error::internal)?).await
    }

    /// No request takes over a quarter of the queue, so any can enter and none shuts others out.
    fn room_for(&self, items: &[I]) -> u32 {
        items.iter().map(I::tokens).sum::<usize>().min(self.queue_tokens as usize / 4) as u32
    }

    async fn submit(&self, items: Vec<I>, room: OwnedSemaphorePermit) -> Result<Vec<Vec<f32>>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let stopped = || Error::internal(anyhow!("a lane has stopped"));
        let (reply, vectors) = oneshot::channel();
        let job = Job {
            items: items.into(),
            vectors: Vec::new(),
            reply,
            queued: Instant::now(),
            _room: room,
        };
        self.jobs.send(job).map_err(|_| stopped())?;
        vectors.await.map_err(|_| stopped())?
    }
}

fn work<I: Item>(
    settings: LaneSettings,
    arrivals: &mpsc::Receiver<Job<I>>,
    forward: impl Fn(&[I], Wanted) -> anyhow::Result<Vec<Vec<f32>>>,
) {
    let lane = [settings.name];
    let mut jobs: Vec<Job<I>> = Vec::new();
    loop {
        if jobs.is_empty() {
            let Ok(job) = arrivals.recv() else { return };
            jobs.push(job);
        }
        jobs.extend(arrivals.try_iter());
        jobs.retain(|job| !job.reply.is_closed());
        let (owners, batch) = take_batch(&mut jobs, settings.batch_tokens);
        let Some(served) = owners.iter().max().map(|last| last + 1) else { continue };
        for job in jobs[..served].iter().filter(|job| job.vectors.is_empty()) {
            METRICS
                .queue_seconds
                .with_label_values(&lane)
                .observe(job.queued.elapsed().as_secs_f64());
        }
        METRICS
            .batch_tokens
            .with_label_values(&lane)
            .observe(batch.iter().map(I::tokens).sum::<usize>() as f64);

        let timer = METRICS.batch_seconds.with_label_values(&lane).start_timer();
        let wanted = || jobs[..served].iter().any(|job| !job.reply.is_closed());
        let outcome = contained(|| forward(&batch, &wanted));
        timer.observe_duration();
        let failure = outcome.map(|vectors| {
            owners.iter().zip(vectors).for_each(|(&owner, vector)| jobs[owner].vectors.push(vector))
        });

        // Those that were served go to the back, behind any that came meanwhile.
        let served: Vec<_> = jobs.drain(..served).collect();
        jobs.extend(arrivals.try_iter());
        for job in served {
            if failure.is_ok() && !job.items.is_empty() {
                jobs.push(job);
            } else {
                job.reply.send(failure.clone().map(|()| job.vectors)).ok();
            }
        }
    }
}

/// Takes an item from each job in turn until the next would not fit. Returns each item's job.
fn take_batch<I: Item>(jobs: &mut [Job<I>], budget: usize) -> (Vec<usize>, Vec<I>) {
    let (mut owners, mut batch, mut tokens) = (Vec::new(), Vec::new(), 0);
    loop {
        let before = batch.len();
        for (owner, job) in jobs.iter_mut().enumerate().filter(|(_, job)| !job.items.is_empty()) {
            let Some(item) =
                job.items.pop_front_if(|item| batch.is_empty() || tokens + item.tokens() <= budget)
            else {
                return (owners, batch);
            };
            tokens += item.tokens();
            owners.push(owner);
            batch.push(item);
        }
        if batch.len() == before {
            return (owners, batch);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::poll;

    use super::*;

    /// A lane whose test sees each batch, and says when it may finish.
    fn stepped(queue_tokens: u32) -> (Lane<Vec<u32>>, mpsc::Receiver<Vec<u32>>, mpsc::Sender<()>) {
        let ((show, batches), (finish, may_finish)) = (mpsc::channel(), mpsc::channel());
        let settings = LaneSettings { name: "test", batch_tokens: 4, queue_tokens, niceness: 0 };
        let lane = Lane::start(settings, move |batch: &[Vec<u32>], _| {
            show.send(batch.concat())?;
            may_finish.recv()?;
            assert!(!batch.concat().contains(&0), "a bad batch");
            Ok(batch.iter().map(|item| vec![item[0] as f32]).collect())
        });
        (lane.unwrap(), batches, finish)
    }

    #[tokio::test]
    async fn requests_share_batches_and_take_turns() {
        let (lane, batches, finish) = stepped(100);
        let mut large = Box::pin(lane.run((1..=4).map(|token| vec![token; 2]).collect()));
        assert!(poll!(&mut large).is_pending());
        assert_eq!(batches.recv().unwrap(), [1, 1, 2, 2]);

        let (mut abandoned, mut small) =
            (Box::pin(lane.run(vec![vec![8]])), Box::pin(lane.run(vec![vec![9]])));
        assert!(poll!(&mut abandoned).is_pending() && poll!(&mut small).is_pending());
        drop(abandoned);
        (0..3).for_each(|_| finish.send(()).unwrap());
        assert_eq!(batches.iter().take(2).collect::<Vec<_>>(), [vec![9, 3, 3], vec![4, 4]]);
        assert_eq!(small.await.unwrap(), [[9.0]]);
        assert_eq!(large.await.unwrap(), [[1.0], [2.0], [3.0], [4.0]]);
    }

    #[tokio::test]
    async fn a_batch_that_runs_out_of_memory_is_unavailable_and_the_next_is_served() {
        let settings = LaneSettings { name: "test", batch_tokens: 4, queue_tokens: 9, niceness: 0 };
        let lane = Lane::start(settings, |batch: &[Vec<u32>], _| {
            let values = dyad_model::Tensor::from(1f32).f_repeat([1 << batch[0][0]])?;
            Ok(vec![dyad_model::to_values(&values)])
        });
        let lane = lane.unwrap();
        assert_eq!(lane.run(vec![vec![58]]).await.unwrap_err().kind, ErrorKind::Unavailable);
        assert_eq!(lane.run(vec![vec![1]]).await.unwrap(), [[1.0, 1.0]]);
    }

    #[tokio::test]
    async fn a_full_queue_refuses_and_a_panic_fails_only_its_batch() {
        let (lane, _batches, finish) = stepped(16);
        let mut waiting = [0, 1, 2, 3].map(|token| Box::pin(lane.run(vec![vec![token; 4]])));
        for request in &mut waiting {
            assert!(poll!(request).is_pending());
        }
        assert_eq!(lane.run(vec![vec![5]]).await.unwrap_err().kind, ErrorKind::Overloaded);

        (0..5).for_each(|_| finish.send(()).unwrap());
        let outcomes = futures::future::join_all(waiting).await;
        assert_eq!(
            outcomes.iter().map(Result::is_ok).collect::<Vec<_>>(),
            [false, true, true, true]
        );
        assert_eq!(lane.run(vec![vec![5]]).await.unwrap(), [[5.0]]);
    }
}
