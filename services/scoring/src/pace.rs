//! Foresees how long the language model will take, so that a deadline can be kept.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Attention makes a token cost twice as much this far into the context.
const DOUBLING_POSITION: f64 = 2_000.0;
/// A pass reads all the weights however few its tokens are, which costs as much as this many.
pub(crate) const PASS: f64 = 20.0;
/// Smaller batches say more about the scheduler than about the model.
const MEASURABLE: f64 = 64.0;
const MARGIN: f64 = 1.25;
const STALE: Duration = Duration::from_secs(10);

/// The work of reading `tokens` after `position` others, in units of one early token.
pub(crate) fn work(position: usize, tokens: usize) -> f64 {
    tokens as f64 * (1.0 + (position + tokens / 2) as f64 / DOUBLING_POSITION)
}

#[derive(Default)]
pub(crate) struct Pace(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// The best that was seen. A slower batch was sharing the cores.
    seconds_per_unit: Option<f64>,
    measured: Option<Instant>,
    /// In the order of arrival.
    requests: BTreeMap<u64, Load>,
    arrivals: u64,
}

/// What one request gives the language model to do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) work: f64,
    /// Its longest reading, if that goes to the long lane. Nothing else runs there meanwhile.
    pub(crate) long: f64,
}

/// A request's place among the others, while it lives.
pub(crate) struct Ticket(Arc<Pace>, u64);

impl Pace {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn observe(&self, work: f64, took: Duration) {
        if work >= MEASURABLE {
            let (mut known, seen) = (self.known(), took.as_secs_f64() / work);
            known.seconds_per_unit =
                Some(known.seconds_per_unit.map_or(seen, |best| best.min(seen)));
            known.measured = Some(Instant::now());
        }
    }

    /// Answers true to one caller at a time, who should then measure.
    pub(crate) fn is_stale(&self) -> bool {
        let measured = &mut self.known().measured;
        let stale = measured.is_none_or(|then| then.elapsed() > STALE);
        stale.then(|| *measured = Some(Instant::now())).is_some()
    }

    /// With nothing else to do.
    pub(crate) fn alone(&self, work: f64) -> Duration {
        Duration::from_secs_f64(MARGIN * work * self.known().seconds_per_unit.unwrap_or_default())
    }

    pub(crate) fn ticket(self: &Arc<Self>) -> Ticket {
        let mut known = self.known();
        known.arrivals += 1;
        Ticket(self.clone(), known.arrivals)
    }
}

impl Ticket {
    pub(crate) fn announce(&self, load: Load) {
        self.0.known().requests.insert(self.1, load);
    }

    /// Requests take turns, so an earlier one delays this by no more than this one's own work,
    /// unless it holds the lane that both need.
    pub(crate) fn time_for(&self, own: Load) -> Duration {
        let delay = |other: &Load| {
            other.work.min(own.work).max(if own.long > 0.0 { other.long } else { 0.0 })
        };
        let others: f64 =
            self.0.known().requests.range(..self.1).map(|(_, other)| delay(other)).sum();
        self.0.alone(own.work + others)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.known().requests.remove(&self.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn earlier_requests_delay_one_and_a_slow_batch_does_not() {
        let pace = Arc::new(Pace::default());
        pace.observe(1000.0, Duration::from_secs(1));
        pace.observe(1000.0, Duration::from_secs(60));
        let [small, large, own, later] = [(); 4].map(|()| pace.ticket());
        let [short, long] = [0.0, 100.0].map(|long| Load { work: 100.0, long });
        assert_eq!(own.time_for(short), Duration::from_millis(125));
        small.announce(Load { work: 50.0, long: 0.0 });
        large.announce(Load { work: 9000.0, long: 7000.0 });
        later.announce(long);
        assert_eq!(
            [short, long].map(|load| own.time_for(load)),
            [250.0, 7150.0].map(|work| pace.alone(work))
        );
        drop([small, large]);
        assert_eq!(own.time_for(long), pace.alone(100.0));
    }
}
