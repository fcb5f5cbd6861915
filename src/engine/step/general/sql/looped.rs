//! Runs a `sql` step for many items in a loop on the server, which saves a round trip for each and
//! keeps its statements prepared. It reports no error but where it stopped: that item then runs by
//! itself, and meets the error there.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;
use sqlx::{
    AssertSqlSafe, Column, PgConnection, Row, Statement as _, TypeInfo, postgres::PgColumn,
};

use super::{Script, is_in_answer, parameter, statements::Statement};
use crate::engine::{
    step::{RawItem, StepResult, general::reply},
    store::{self, Store},
};

/// The setting that carries the items to the loop, and its report back. `DO` takes no parameters.
const CARRIER: &str = "'stepwell.convoy'";
const ANSWER_BYTES_MAX: usize = 8 << 20;

/// A step's statements, in a loop over items.
pub(crate) struct Loop {
    script: Arc<Script>,
    /// The item's fields that any of the statements take.
    fields: Vec<String>,
    text: Arc<str>,
}

/// How far the loop came.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Looped<Answer> {
    /// For the first of the items, or for all.
    Answers(Vec<Answer>),
    /// The item after so many failed, and all is undone.
    Failed(usize),
    /// The item after so many was slow, and all is undone.
    Slow(usize),
}

impl Loop {
    /// `None`, or an error, if the items cannot safely share a transaction.
    pub async fn of(script: &Arc<Script>, store: &Store) -> store::Result<Option<Self>> {
        if !store::may_share_transaction(store, &script.text).await? {
            return Ok(None);
        }
        let fields: BTreeSet<&String> =
            script.statements.iter().flat_map(|statement| &statement.fields).collect();
        let fields: Vec<String> = fields.into_iter().cloned().collect();
        let mut transaction = store.begin().await?;
        let mut body = String::new();
        for (number, statement) in script.statements.iter().enumerate() {
            let is_last = number + 1 == script.statements.len();
            body += &in_loop(&mut transaction, statement, &fields, is_last).await?;
        }
        Ok(Some(Self { script: script.clone(), text: block(&fields, &body).into(), fields }))
    }

    /// Begins no item after `time`, and stops one that is still running after `grace` more.
    pub async fn run(
        &self,
        connection: &mut PgConnection,
        items: impl Iterator<Item = RawItem>,
        time: Duration,
        grace: Duration,
    ) -> StepResult<Looped<StepResult>> {
        let rows: Vec<_> = items.map_while(|item| self.values(item).ok()).collect();
        if rows.is_empty() {
            return Ok(Looped::Failed(0));
        }
        let given = serde_json::to_string(&(time.as_secs_f64(), rows))?;
        let give = format!(
            "SELECT FROM set_config({CARRIER}, $1, true) a, set_config('statement_timeout', $2, true) b"
        );
        let give = sqlx::query(AssertSqlSafe(give)).bind(given);
        give.bind((time + grace).as_millis().to_string()).execute(&mut *connection).await?;
        let report = sqlx::raw_sql(AssertSqlSafe(self.text.clone())).fetch_one(connection).await?;
        let next = |fields: Option<reply::Fields>| {
            reply::next(fields.unwrap_or_default(), &self.script.outcomes)
        };
        Ok(match serde_json::from_str(report.try_get(0)?)? {
            Looped::Answers(answers) => Looped::Answers(answers.into_iter().map(next).collect()),
            Looped::Failed(number) => Looped::Failed(number),
            Looped::Slow(number) => Looped::Slow(number),
        })
    }

    fn values(&self, item: RawItem) -> StepResult<Vec<Option<String>>> {
        let item = serde_json::to_string(&item.typed::<Box<RawValue>>()?)?;
        self.fields.iter().map(|field| parameter(&item, field)).collect()
    }
}

/// One statement, as PL/pgSQL.
async fn in_loop(
    connection: &mut PgConnection,
    statement: &Statement,
    fields: &[String],
    is_last: bool,
) -> store::Result<String> {
    let prepared = statement.prepare(connection).await?;
    // The CASE hides our name for it, which an unnamed column would else get.
    let sql = statement.with(|field| {
        let number = fields.iter().take_while(|name| *name != field).count();
        format!("(CASE WHEN true THEN stepwell_item.p{number} END::{})", Statement::type_of(field))
    });
    // An item that runs by itself cannot answer with one, and all must fare alike.
    let is_record = |column: &PgColumn| column.type_info().name().starts_with("RECORD");
    if is_last && prepared.columns().iter().any(is_record) {
        return Err(store::Error::Refused("it answers with a record".into()));
    }
    if prepared.columns().is_empty() && !statement.is_select() {
        return Ok(format!("{sql}\n;\n"));
    }
    let left_out = prepared.columns().iter().filter(|column| !is_in_answer(column));
    let left_out: String = left_out
        .map(|column| format!(" - E'{}'", column.name().replace('\\', r"\\").replace('\'', "''")))
        .collect();
    let take = format!(
        "IF stepwell_answer <> '{{}}' THEN RAISE 'several rows'; END IF;
         stepwell_answer := (to_jsonb(stepwell_row){left_out})::text;"
    );
    Ok(format!("FOR stepwell_row IN {sql}\nLOOP {} END LOOP;\n", if is_last { &take } else { "" }))
}

fn block(fields: &[String], body: &str) -> String {
    let column = |(number, field): (usize, &String)| {
        format!(", (value ->> {number})::{} AS p{number}", Statement::type_of(field))
    };
    let columns: String = fields.iter().enumerate().map(column).collect();
    let quote = format!("$loop_{:x}$", fastrand::u64(..));
    format!(
        "DO {quote}
         #variable_conflict use_column
         DECLARE
             stepwell_given jsonb := current_setting({CARRIER});
             stepwell_until timestamptz :=
                 clock_timestamp() + make_interval(secs => (stepwell_given ->> 0)::float8);
             stepwell_item record;
             stepwell_row record;
             stepwell_answer text;
             stepwell_answers text[] := '{{}}';
             stepwell_bytes bigint := 0;
         BEGIN
             FOR stepwell_item IN SELECT 0{columns} FROM jsonb_array_elements(stepwell_given -> 1) LOOP
                 stepwell_answer := '{{}}';
                 {body}
                 stepwell_bytes := stepwell_bytes + octet_length(stepwell_answer);
                 IF stepwell_bytes > {ANSWER_BYTES_MAX} THEN RAISE 'too long'; END IF;
                 stepwell_answers := stepwell_answers || stepwell_answer;
                 EXIT WHEN clock_timestamp() > stepwell_until;
             END LOOP;
             PERFORM set_config({CARRIER},
                 format('{{\"answers\": [%s]}}', array_to_string(stepwell_answers, ',')), true);
         EXCEPTION WHEN query_canceled OR OTHERS THEN
             PERFORM set_config({CARRIER}, json_build_object(
                 CASE SQLSTATE WHEN '57014' THEN 'slow' ELSE 'failed' END,
                 cardinality(stepwell_answers))::text, true);
         END {quote};
         SELECT current_setting({CARRIER})"
    )
}
