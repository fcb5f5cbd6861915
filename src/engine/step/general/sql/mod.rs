//! The `sql` step: statements that commit with the transition. The last one's row is its answer.

mod looped;
mod statements;

use std::sync::Arc;

use futures_util::TryStreamExt;
use sqlx::{
    AssertSqlSafe, Column, Encode, PgConnection, Postgres, QueryBuilder, Row, Type, TypeInfo,
    ValueRef,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgArgumentBuffer, PgColumn, PgRow, PgTypeInfo},
};

use super::{
    Defect, reply,
    template::{self, PlainItem},
    transcript::ANSWER_BYTES_MAX,
};
use crate::engine::{
    step::{Action, Context, Convoy, Manner, Next, StepError, StepResult},
    store::{self, ErrorKind, Store},
};
pub(crate) use looped::{Loop, Looped};
use statements::Statement;

pub(crate) struct Script {
    text: String,
    statements: Vec<Statement>,
    outcomes: Vec<String>,
}

pub(super) fn action(text: &str, outcomes: Vec<String>) -> Result<Action, Defect> {
    let script =
        Arc::new(Script { text: text.into(), statements: statements::parse(text)?, outcomes });
    let may_share = script.statements.iter().all(Statement::only_handles_rows);
    let convoy = may_share.then(|| Convoy::Transaction(Some(script.clone())));
    let mut action = Action::new(move |context, item| run(script.clone(), context, item));
    action.convoy = convoy;
    action.may_log = false;
    Ok(action)
}

/// What the database has against a step's statements. It runs none of them, so after one that may
/// change what the next means, only the syntax counts. A name that one of `all_texts` may create is
/// no defect.
pub(crate) async fn defect(
    store: &Store,
    text: &str,
    all_texts: &[&str],
) -> store::Result<Option<String>> {
    const SYNTAX: Option<&str> = Some("42601");
    const NO_RIGHT: Option<&str> = Some("42501");
    let mut only_syntax = false;
    for statement in statements::parse(text).unwrap_or_default() {
        if let Err(error) = statement.prepare(&mut *store.begin().await?).await {
            if !matches!(error.kind(), ErrorKind::Mistake | ErrorKind::Refusal) {
                return Err(error);
            }
            let is_excused = only_syntax
                || error.code() == NO_RIGHT
                || is_made_by_a_step(&error.to_string(), all_texts);
            if error.code() == SYNTAX || !is_excused {
                return Ok(Some(error.to_string()));
            }
        }
        only_syntax |= !statement.only_handles_rows();
    }
    Ok(None)
}

/// Whether `error` misses a table, column or function that one of `texts` may create.
fn is_made_by_a_step(error: &str, texts: &[&str]) -> bool {
    let Some((missing, _)) = error.split_once(" does not exist") else { return false };
    // As in `database: relation "public.boxes"`, or `database: function area(text)`.
    let name = missing.split(['(', ' ']).nth(2).unwrap_or_default();
    let name = name.trim_matches('"').rsplit('.').next().unwrap_or_default().to_lowercase();
    let mut all = texts.iter().flat_map(|text| statements::parse(text).unwrap_or_default());
    all.any(|statement| !statement.only_handles_rows() && statement.has_word(&name))
}

async fn run(script: Arc<Script>, context: Context, item: PlainItem) -> StepResult {
    let item = serde_json::to_string(&item)?;
    let mut transaction = context.transaction_with(Manner::Psql).await?;
    let mut first = None;
    let mut has_more = false;
    for statement in &script.statements {
        // Not kept prepared: its tables may change while the worker runs.
        let mut query = sqlx::query(AssertSqlSafe(statement.bound())).persistent(false);
        for field in &statement.fields {
            query = query.bind(parameter(&item, field)?);
        }
        let mut rows = query.fetch(&mut *transaction);
        first = rows.try_next().await.map_err(sorted)?;
        has_more = false;
        while rows.try_next().await.map_err(sorted)?.is_some() {
            has_more = true;
        }
    }
    let Some(row) = first else { return Ok(Next::go()) };
    let fields = fields_of(&mut transaction, &row).await?;
    if has_more && !fields.is_empty() {
        return Err(StepError::permanent(
            "the last statement returned several rows, and only one can be its answer; \
             aggregate them (jsonb_agg, count), or end the step with a statement that returns none",
        ));
    }
    reply::next(fields, &script.outcomes)
}

fn parameter(item: &str, field: &str) -> StepResult<Option<String>> {
    let path = field.trim_end_matches('?');
    match template::lookup(item, path) {
        None if path == field => {
            let cause = format!(
                "the item has no {path}, which this step needs; for NULL in its place, \
                 write :{path}?"
            );
            Err(StepError::permanent(cause).without_backtrace())
        }
        found => Ok(found.and_then(template::text_of)),
    }
}

/// A mistake in the statement or its data is permanent. A lock, a deadlock or the server's trouble
/// passes.
fn sorted(error: sqlx::Error) -> StepError {
    let error = store::Error::from(error);
    let error = match error.kind() {
        ErrorKind::Refusal | ErrorKind::Mistake => StepError::permanent(error),
        _ => error.into(),
    };
    error.without_backtrace()
}

fn is_in_answer(column: &PgColumn) -> bool {
    column.type_info().name() != "VOID" && column.name() != "?column?"
}

/// Postgres knows how to write any of its types as JSON, so the values go back to it once.
async fn fields_of(connection: &mut PgConnection, row: &PgRow) -> StepResult<reply::Fields> {
    let mut query = QueryBuilder::new("SELECT ('{}'::jsonb");
    let mut is_empty = true;
    let mut size = 0;
    for column in row.columns().iter().filter(|column| is_in_answer(column)) {
        let value = row.try_get_raw(column.ordinal())?;
        let bytes = (!value.is_null())
            .then(|| value.as_bytes())
            .transpose()
            .map_err(StepError::permanent)?;
        size += bytes.map_or(0, <[u8]>::len);
        if size > ANSWER_BYTES_MAX {
            return Err(reply::malformed(
                "its row has more than 64 MB; keep bulk in a table, and answer with its id",
            ));
        }
        query.push(" || jsonb_build_object(").push_bind(column.name()).push(", ");
        query.push_bind(AsReceived(column.type_info().clone(), bytes)).push(")");
        is_empty = false;
    }
    if is_empty {
        return Ok(reply::Fields::new());
    }
    let json: String = query
        .push(")::text")
        .build_query_scalar()
        .persistent(false)
        .fetch_one(connection)
        .await
        .map_err(sorted)?;
    Ok(serde_json::from_str(&json)?)
}

struct AsReceived<'a>(PgTypeInfo, Option<&'a [u8]>);

impl Type<Postgres> for AsReceived<'_> {
    fn type_info() -> PgTypeInfo {
        <&[u8] as Type<Postgres>>::type_info()
    }
}

impl Encode<'_, Postgres> for AsReceived<'_> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        <Option<&[u8]> as Encode<Postgres>>::encode_by_ref(&self.1, buffer)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(self.0.clone())
    }
}
