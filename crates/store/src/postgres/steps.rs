//! The steps of episodes.

use dyad_domain::calls::Stepped;
use dyad_domain::{Digest, EpisodeId, EpisodeStep, LoggedStep, Permitted, Result, Turn};

use super::{TenantTx, failed, from_halves, from_json, to_halves, to_json};

pub struct NewStep<'a> {
    pub answer: &'a EpisodeStep,
    pub stepped: &'a Stepped,
    pub permitted: &'a Permitted,
    /// The digest of the history before it.
    pub after: Option<Digest>,
    pub latency_ms: f32,
}

/// A step, as training takes it.
pub struct PlayedStep {
    pub turn: Turn,
    pub permitted: Permitted,
    pub logits: Vec<f32>,
    pub chosen: usize,
    pub vector: Vec<f32>,
    pub reward: f64,
}

impl TenantTx {
    /// Answers about how many bytes it takes, or `None` if the episode has ended or moved on.
    pub async fn add_step(&mut self, new: NewStep<'_>) -> Result<Option<usize>> {
        let NewStep { answer, stepped, permitted, after, latency_ms } = new;
        let texts = [to_json(&stepped.turn)?, to_json(permitted)?, to_json(answer)?];
        let vector = to_halves(&stepped.vector.0);
        let bytes = 400 + vector.len() + texts.iter().map(String::len).sum::<usize>();
        let query = sqlx::query!(
            "WITH moved AS (
                 UPDATE episodes SET steps = $2, history = $3, updated_at = now(),
                     choices = choices + cardinality($7::real[]), bytes = bytes + $11, tokens = tokens + $12
                 WHERE id = $1 AND steps = $2 - 1 AND ended_at IS NULL RETURNING id
             )
             INSERT INTO episode_steps (episode_id, number, turn, permitted, answer, logits, chosen, vector, latency_ms)
             SELECT id, $2, $4, $5, $6, $7, $8, $9, $10 FROM moved",
            answer.episode.0,
            answer.number,
            stepped.turn.after(after).to_string(),
            texts[0],
            texts[1],
            texts[2],
            &stepped.logits,
            stepped.chosen as i32,
            vector,
            latency_ms,
            bytes as i64,
            stepped.tokens as i64,
        );
        let added = query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() > 0;
        Ok(added.then_some(bytes))
    }

    /// The first `count`, in order.
    pub async fn turns(&mut self, episode: EpisodeId, count: i32) -> Result<Vec<Turn>> {
        let query = sqlx::query_scalar!(
            "SELECT turn FROM episode_steps WHERE episode_id = $1 AND number <= $2 ORDER BY number",
            episode.0,
            count,
        );
        query
            .fetch_all(&mut *self.0)
            .await
            .map_err(failed)?
            .iter()
            .map(|turn| from_json(turn))
            .collect()
    }

    pub async fn logged_steps(&mut self, episode: EpisodeId) -> Result<Vec<LoggedStep>> {
        let query = sqlx::query!(
            "SELECT turn, answer, reward, latency_ms FROM episode_steps WHERE episode_id = $1 ORDER BY number",
            episode.0,
        );
        let steps = query.fetch_all(&mut *self.0).await.map_err(failed)?.into_iter().map(|row| {
            let (step, Turn { observation, .. }) = (from_json(&row.answer)?, from_json(&row.turn)?);
            Ok(LoggedStep { step, observation, reward: row.reward, latency_ms: row.latency_ms })
        });
        steps.collect()
    }

    pub async fn played_steps(&mut self, episode: EpisodeId) -> Result<Vec<PlayedStep>> {
        let query = sqlx::query!(
            "SELECT turn, permitted, logits, chosen, vector, reward FROM episode_steps
             WHERE episode_id = $1 ORDER BY number",
            episode.0,
        );
        let steps = query.fetch_all(&mut *self.0).await.map_err(failed)?.into_iter().map(|row| {
            Ok(PlayedStep {
                turn: from_json(&row.turn)?,
                permitted: from_json(&row.permitted)?,
                logits: row.logits,
                chosen: row.chosen as usize,
                vector: from_halves(&row.vector),
                reward: row.reward.unwrap_or_default(),
            })
        });
        steps.collect()
    }
}
