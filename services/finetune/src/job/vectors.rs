//! Gives rows their vectors: from the store, after having scoring compute those that it lacks.

use std::time::Duration;

use dyad_domain::calls::Purpose;
use dyad_domain::{Digest, Effort, Result, Stage, pages};
use tokio::time::{Instant, timeout_at};

use super::Job;
use crate::asker::{Asker, Question, changed};
use crate::row::Row;

/// The language model reads no more states than this for one environment's sample, nor more text.
/// More would add a fraction of a point, for many minutes on a CPU.
const SAMPLE_ROWS: usize = 3_000;
const SAMPLE_BYTES: usize = 1 << 20;
/// Rows that it read as decisions are used too, up to this.
const LANGUAGE_ROWS: usize = 10_000;
/// How long a job has it read, and a follow-up before it lets others have a turn.
const FIRST_READING: Duration = Duration::from_secs(20);
const LATER_READING: Duration = Duration::from_secs(60);
/// After encoding for this long, a job lets others have a turn.
const ENCODING: Duration = Duration::from_secs(120);
/// The text for one call: about one batch of the language model's, and many of the encoder's.
pub(super) const READING_BYTES: usize = 1_200;
pub(super) const PAGE_BYTES: usize = 1 << 20;
pub(super) const PAGE_ROWS: usize = 500;

pub(super) fn question<'a>(rows: &[&'a Row], effort: Effort, purpose: Purpose) -> Question<'a> {
    let states = rows.iter().map(|row| (row.state, &row.text)).collect();
    Question { states, allowed: None, effort, purpose }
}

/// One row for each state that `lacks` something, and can get it. A state's rows are next to each other.
fn distinct(rows: &[Row], lacks: impl Fn(&Row) -> bool) -> Vec<&Row> {
    let mut missing: Vec<_> = rows.iter().filter(|row| row.has_text && lacks(row)).collect();
    missing.dedup_by_key(|row| row.state);
    missing
}

impl Job<'_> {
    /// Drops the rows that have neither a text nor a vector. Answers whether it got to the end.
    pub(super) async fn encode(&self, asker: &Asker<'_>, rows: &mut Vec<Row>) -> Result<bool> {
        let lacks = |row: &Row| row.sentence.is_empty();
        let keep = |row: &mut Row, vector| row.sentence = vector;
        self.fetch(rows, asker.blocks[0], usize::MAX, lacks, keep).await?;
        let (missing, mut done) = (distinct(rows, lacks), 0);
        let deadline = Instant::now() + ENCODING;
        for page in pages(&missing, PAGE_ROWS, PAGE_BYTES, |row| row.state_bytes) {
            if Instant::now() >= deadline {
                return Ok(false);
            }
            self.monitor.report(Stage::Encoding, done, missing.len());
            asker.ask(question(page, Effort::Fast, Purpose::Recall)).await?;
            done += page.len();
        }
        self.fetch(rows, asker.blocks[0], usize::MAX, lacks, keep).await?;
        rows.retain(|row| row.has_text || !lacks(row));
        if rows.iter().any(lacks) { Err(changed("The store of vectors")) } else { Ok(true) }
    }

    /// Has the language model read the sample for a while. Answers whether it got to the end.
    pub(super) async fn read(&self, asker: &Asker<'_>, rows: &mut [Row]) -> Result<bool> {
        let mut bytes = 0;
        let sample = rows.iter().take(SAMPLE_ROWS).take_while(|row| {
            bytes += row.state_bytes;
            bytes <= SAMPLE_BYTES
        });
        let sample = sample.count();
        let lacks = |row: &Row| row.language.is_none();
        let keep = |row: &mut Row, vector| row.language = Some(vector);
        self.fetch(rows, asker.blocks[1], LANGUAGE_ROWS, lacks, keep).await?;

        let follow_up = self.lease.follow_up;
        let deadline = Instant::now() + if follow_up { LATER_READING } else { FIRST_READING };
        let (missing, mut done) = (distinct(&rows[..sample], lacks), 0);
        for page in pages(&missing, PAGE_ROWS, READING_BYTES, |row| row.state_bytes) {
            self.monitor.report(Stage::Reading, sample - missing.len() + done, sample);
            let reading = asker.ask(question(page, Effort::Standard, Purpose::Learn));
            // A follow-up waits for a long state, or it would never get past it.
            let read = if follow_up {
                Some(reading.await)
            } else {
                timeout_at(deadline, reading).await.ok()
            };
            done += read.transpose()?.map_or(0, |scored| scored.len());
            if Instant::now() >= deadline {
                break;
            }
        }
        let finished = done == missing.len();
        self.fetch(&mut rows[..sample], asker.blocks[1], usize::MAX, lacks, keep).await?;
        Ok(finished)
    }

    /// Stops once about `limit` rows have got the block.
    async fn fetch(
        &self,
        rows: &mut [Row],
        block: Digest,
        limit: usize,
        lacks: impl Fn(&Row) -> bool,
        keep: impl Fn(&mut Row, Vec<f32>),
    ) -> Result<()> {
        let (mut tx, mut found) = (self.transaction().await?, 0);
        let mut lacking: Vec<_> = rows.iter_mut().filter(|row| lacks(row)).collect();
        for page in lacking.chunks_mut(PAGE_ROWS) {
            let states: Vec<_> = page.iter().map(|row| row.state).collect();
            let stored = tx.vectors(self.scope.environment, block, &states).await?;
            for row in page {
                if let Some(vector) = stored.get(&row.state) {
                    keep(row, vector.clone());
                    found += 1;
                }
            }
            if found >= limit {
                break;
            }
        }
        Ok(())
    }
}
