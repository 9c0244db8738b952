//! Inline questions. They are kept beside the log, and become environments only through feedback.

use std::collections::BTreeMap;

use dyad_domain::limits::QUESTION_ENVIRONMENTS;
use dyad_domain::{Definition, EnvironmentId, Error, ErrorKind, Inline, Result};

use super::{TenantTx, failed, from_json, to_json};

/// A question that has not been asked for this long is forgotten.
const KEPT_DAYS: i32 = 30;

impl TenantTx {
    /// Also forgets old questions, at least as many as it may add.
    pub(super) async fn note_questions(
        &mut self,
        questions: impl Iterator<Item = &Inline>,
    ) -> Result<()> {
        let distinct = BTreeMap::from_iter(questions.map(|asked| (asked.environment().0, asked)));
        if distinct.is_empty() {
            return Ok(());
        }
        let definitions = distinct.values().map(|asked| to_json(&asked.definition));
        let query = sqlx::query!(
            "WITH forgotten AS (
                 DELETE FROM questions WHERE environment_id IN (
                     SELECT environment_id FROM questions
                     WHERE asked_on < current_date - $3::integer AND environment_id <> ALL($1)
                     LIMIT 10 * cardinality($1) FOR UPDATE SKIP LOCKED)
             )
             INSERT INTO questions (environment_id, definition)
             SELECT * FROM unnest($1::uuid[], $2::text[])
             ON CONFLICT (tenant_id, environment_id) DO UPDATE SET asked_on = current_date
             WHERE questions.asked_on < current_date",
            &Vec::from_iter(distinct.keys().copied()),
            &definitions.collect::<Result<Vec<_>>>()?,
            KEPT_DAYS,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Creates the question's environment, unless another request just has.
    pub async fn adopt_question(&mut self, environment: EnvironmentId) -> Result<Inline> {
        let conflict = |detail: String| Error::new(ErrorKind::Conflict, detail);
        let query = sqlx::query!(
            r#"SELECT definition, (SELECT count(*) FROM environments WHERE starts_with(name, $2)) AS "adopted!"
               FROM questions WHERE environment_id = $1"#,
            environment.0,
            Inline::NAME_PREFIX,
        );
        let row = query.fetch_optional(&mut *self.0).await.map_err(failed)?.ok_or_else(|| {
            conflict(format!(
                "This question has not been asked for {KEPT_DAYS} days. Ask it again."
            ))
        })?;
        if row.adopted >= QUESTION_ENVIRONMENTS {
            return Err(conflict(format!(
                "{QUESTION_ENVIRONMENTS} inline questions have environments, which is the limit. \
                 Define one environment with all the actions, and send `allowed`."
            )));
        }
        let question = Inline::from(from_json::<Definition>(&row.definition)?);
        let name = question.name();
        let create = sqlx::query!(
            "INSERT INTO environments (id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            environment.0,
            name.as_str(),
        );
        if create.execute(&mut *self.0).await.map_err(failed)?.rows_affected() > 0 {
            let actions = question.definition.actions.iter();
            let named = actions.map(|action| (action.id, action.name.clone())).collect();
            self.add_version(environment, 1, &question.definition, named).await?;
        } else if self.existing_environment(&name).await?.id != environment {
            return Err(conflict(format!(
                "Another environment has this question's name, `{name}`."
            )));
        }
        Ok(question)
    }
}
