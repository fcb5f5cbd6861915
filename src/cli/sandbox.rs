//! `stepwell sandbox`, which Python's `stepwell.testing` drives with a line of JSON each way. While
//! it works on a request, it asks the test for the answers of the steps that the test has taken on.

use std::{num::NonZeroU16, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sqlx::{AssertSqlSafe, Column, Row, TypeInfo, postgres::PgRow};
use tokio::sync::Mutex;

use super::CommandContext;
use crate::{
    StepError,
    engine::{
        catalogue::Catalogue,
        machine::{Period, StepKind},
        sandbox::Sandbox,
        step::{causes, general::stand_in},
        store,
        unattended::{self, Firing},
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    /// The machine and step of each that the test answers for.
    TakeOn(Vec<[String; 2]>),
    Sql(String),
    /// Until all rests, and for so long a skipped time.
    Work(Option<Period>),
    Fire {
        machine: String,
        name: Option<String>,
        from: Option<NaiveDate>,
        to: Option<NaiveDate>,
    },
    TakeIn {
        machine: String,
        folder: PathBuf,
    },
}

/// Standard input and output.
#[derive(Default)]
struct Line(Mutex<()>);

impl Line {
    /// `None` once the test has gone.
    async fn exchange(&self, said: String) -> Option<String> {
        let _turn = self.0.lock().await;
        let talk = move || {
            use std::io::Write;
            // The env of an item may be laid out on lines.
            writeln!(std::io::stdout(), "{}", said.replace(['\n', '\r'], " ")).ok()?;
            std::io::stdin().lines().next()?.ok()
        };
        tokio::task::spawn_blocking(talk).await.ok()?
    }
}

pub(super) async fn run(context: &CommandContext) -> Result<()> {
    let line = Arc::new(Line::default());
    let reply = |result: Result<Value>| match result {
        Ok(value) => json!({ "result": value }).to_string(),
        Err(error) => json!({ "error": causes(&error) }).to_string(),
    };
    let sandbox = match start(context).await {
        Ok(sandbox) => sandbox,
        Err(error) => {
            line.exchange(reply(Err(error))).await;
            return Ok(());
        }
    };
    let mut result = Ok(described(&sandbox));
    while let Some(request) = line.exchange(reply(result)).await {
        result = answer(&sandbox, &line, &request).await;
    }
    Ok(())
}

async fn start(context: &CommandContext) -> Result<Sandbox> {
    let load = |settings| context.app().site(settings);
    let sandbox = Sandbox::start(context.settings()?, tempfile::tempdir()?, load).await?;
    store::rates_lift(&sandbox.store).await?;
    Ok(sandbox)
}

fn described(Sandbox { site, .. }: &Sandbox) -> Value {
    let mut steps = Vec::new();
    for machine in site.machines() {
        for step in &machine.steps {
            let (function, batch) = match &step.kind {
                StepKind::Python { function, batch, .. } => (Some(function), *batch),
                _ => (None, None),
            };
            steps.push(json!({
                "machine": machine.name,
                "name": step.name,
                "function": function,
                "is_batch": batch.is_some(),
                "is_http": matches!(step.kind, StepKind::Http(_)),
            }));
        }
    }
    json!({ "base_dir": site.settings().base_dir, "steps": steps })
}

async fn answer(sandbox: &Sandbox, line: &Arc<Line>, request: &str) -> Result<Value> {
    let Sandbox { site, store, .. } = sandbox;
    match serde_json::from_str(request)? {
        Request::TakeOn(steps) => site.publish(with_stand_ins(site.catalogue(), &steps, line)),
        Request::Sql(text) => {
            let rows = sqlx::raw_sql(AssertSqlSafe(text)).fetch_all(store).await;
            return rows.map_err(store::Error::from)?.iter().map(object_of).collect();
        }
        Request::Work(time) => {
            // One step at a time, so that a test goes the same way each time.
            let work = || sandbox.work(NonZeroU16::MIN, Duration::ZERO);
            work().await?;
            let mut left = time.map_or(Duration::ZERO, |time| time.0);
            while left >= Duration::from_micros(1) {
                left = left.saturating_sub(store::time_pass(store, left).await?);
                work().await?;
            }
        }
        Request::Fire { machine, name, from, to } => {
            let firing = Firing { name: name.as_deref(), from, to };
            firing.fire(store, site.machine(&machine)?, false).await?;
        }
        Request::TakeIn { machine, folder } => {
            unattended::take_now(store, site.machine(&machine)?, folder).await?;
        }
    }
    Ok(Value::Null)
}

fn with_stand_ins(own: &Catalogue, taken_on: &[[String; 2]], line: &Arc<Line>) -> Catalogue {
    let mut catalogue = own.clone();
    for (machine, actions) in catalogue.bound.values_mut() {
        for (step, action) in machine.steps.iter().zip(actions) {
            if taken_on.contains(&[machine.name.clone(), step.name.clone()]) {
                let line = line.clone();
                *action = stand_in::action(step, move |item| ask(line.clone(), item));
            }
        }
    }
    catalogue
}

async fn ask(line: Arc<Line>, item: String) -> Result<String, StepError> {
    let answer = line.exchange(format!(r#"{{"call": {item}}}"#)).await;
    answer.ok_or_else(|| StepError::pause("the test has gone"))
}

/// Numbers, truth values and JSON keep their types, and all else is text.
fn object_of(row: &PgRow) -> Result<Value> {
    let mut object = Map::new();
    for column in row.columns() {
        let text: Option<&str> =
            row.try_get_unchecked(column.ordinal()).context("a value is no text")?;
        let value = text.map(|text| match column.type_info().name() {
            "BOOL" => json!(text == "t"),
            "INT2" | "INT4" | "INT8" | "FLOAT4" | "FLOAT8" | "NUMERIC" | "JSON" | "JSONB" => {
                serde_json::from_str(text).unwrap_or(json!(text))
            }
            _ => json!(text),
        });
        object.insert(column.name().into(), value.into());
    }
    Ok(object.into())
}
