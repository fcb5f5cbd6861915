//! Runs one step for one item, as a worker would, and records nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, value::RawValue};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    conclusion::{Conclusion, patched, refusal},
    item::{ClaimedItem, Identity},
    lanes::Route,
    slot::call_in_time,
};
use crate::engine::{
    machine::{Machine, StepKind},
    mistake::Mistake,
    settings::WebAddress,
    site::Site,
    step::{
        Children, Context, Convoy, Hold, Next, Parking, Permits, RawItem, Services, StepError,
        StepResult, Transactions,
        cache::FileCache,
        general::resident::{Reply, Request, Residents},
        journal::Audience,
    },
    store::{self, Author, Fenced, ItemRow, Status, Store},
};

pub(crate) struct Trial<'a> {
    pub site: &'a Site,
    pub machine: &'a Arc<Machine>,
    pub key: &'a str,
    /// A step or a branch. The default is where the item is, or else the first step.
    pub step: Option<&'a str>,
    /// It is laid over the item's own.
    pub env: Option<&'a RawValue>,
    /// Takes the step's output as it comes.
    pub show: fn(&str),
}

/// What a worker would have recorded.
#[derive(Serialize)]
pub(crate) struct Verdict {
    pub machine: String,
    pub step: String,
    pub seconds: f64,
    /// The keys that it sets in the env.
    pub answer: BTreeMap<String, Box<RawValue>>,
    pub outcome: Option<String>,
    pub children: Vec<Value>,
    /// Where the item would be afterwards.
    pub state: String,
    pub status: Status,
    /// For a branch that has ended: where its item would go, if anywhere.
    pub then: Option<String>,
    pub message: Option<String>,
    pub error: Option<String>,
    pub backtrace: Option<String>,
    /// Of a step that shows none as it runs, such as the body of a reply.
    pub output: Option<String>,
}

/// What the steps of a trial share.
struct Bench {
    site: Site,
    machine: Arc<Machine>,
    has_database: bool,
    services: Arc<Services>,
    item: ClaimedItem,
    is_known: bool,
}

impl Trial<'_> {
    /// A step with branches has a verdict for each.
    pub async fn run(&self) -> Result<Vec<Verdict>> {
        let store = self.site.database().connect_existing().await?;
        let known = match &store {
            Some(store) => store.item(&self.machine.name, self.key).await?,
            None => None,
        };
        let routes = self.routes(known.as_ref())?;
        for route in &routes {
            self.refuse_unfit(route, store.is_some())?;
        }
        let scratch = tokio::task::spawn_blocking(tempfile::tempdir).await??;
        let mut checkpoint = None;
        if let (Some(store), Some(item), [route]) = (&store, &known, &routes[..]) {
            let name = &route.machine.name;
            checkpoint = store.checkpoint_at(name, &item.key, &route.step.name).await?;
        }
        let checkpoint = checkpoint.map(RawValue::from_string).transpose()?;
        let bench = Bench {
            site: self.site.clone(),
            machine: self.machine.clone(),
            has_database: store.is_some(),
            services: Arc::new(self.services(store, FileCache::open(scratch.path(), u64::MAX))),
            is_known: known.is_some(),
            item: ClaimedItem { checkpoint, ..self.item(known)? },
        };
        let mut verdicts = Vec::new();
        for route in &routes {
            verdicts.push(bench.judge(route).await);
        }
        bench.services.residents.close().await;
        Ok(verdicts)
    }

    fn routes(&self, known: Option<&ItemRow>) -> Result<Vec<Route>, Mistake> {
        let machine = self.machine;
        let present = known.and_then(|item| machine.step_names().find(|name| *name == item.state));
        let name = self.step.or(present).or(machine.step_names().next()).unwrap_or_default();
        let family = machine.branches.iter().chain([machine]);
        let bound = family.filter_map(|one| self.site.catalogue().bound.get(&one.name));
        let mut all: Vec<Route> =
            bound.flat_map(|bound| Route::all(bound, self.site.settings(), true, 0)).collect();
        let Some(place) = all.iter().rposition(|route| route.step.name == name) else {
            return Err(Mistake::unknown(
                "step",
                name,
                all.iter().map(|route| route.step.name.as_str()),
            ));
        };
        let route = all.remove(place);
        let StepKind::Branches(names) = &route.step.kind else { return Ok(vec![route]) };
        all.retain(|other| other.machine.is_branch() && names.contains(&other.step.name));
        Ok(all)
    }

    fn refuse_unfit(&self, route: &Route, has_database: bool) -> Result<(), Mistake> {
        let step = &route.step;
        let cause = match &step.kind {
            StepKind::Action { name, .. } if name != "noop" => {
                "is written in Rust, and its writes cannot be held back; use stepwell::testing"
                    .into()
            }
            StepKind::Sql(_) if !has_database => {
                "is SQL, and there is no database yet; make one with: stepwell db migrate".into()
            }
            _ if !step.runs_with(&self.site.settings().worker.has) => {
                format!("has `needs`; if this host meets them, add: --has {}", step.needs.join(","))
            }
            _ => return Ok(()),
        };
        Err(Mistake::new(format!("the step `{}` {cause}", step.name)))
    }

    /// Without a `store`, no step that needs one gets this far.
    fn services(&self, store: Option<Store>, cache: FileCache) -> Services {
        let settings = self.site.settings();
        let store = store.unwrap_or_else(|| {
            Store::lazy(PgConnectOptions::new_without_pgpass(), false, PgPoolOptions::new())
        });
        let options = PgConnectOptions::clone(&store.pool().connect_options());
        let pool =
            store::pool_lazy(options, store.is_pooled(), PgPoolOptions::new().max_connections(1));
        Services {
            transactions: Transactions::new(pool, store.clone()),
            store,
            cache,
            permits: Permits::new(settings.permits.clone()),
            residents: Residents::default(),
            audience: Audience::Terminal(self.show),
            base_dir: settings.base_dir.clone(),
            web: WebAddress::of(settings),
        }
    }

    fn item(&self, known: Option<ItemRow>) -> Result<ClaimedItem> {
        let own_env = known.as_ref().map_or("{}", |item| item.env.get());
        let given = serde_json::from_str(self.env.map_or("{}", RawValue::get))?;
        let env = patched(own_env, given).map_err(StepError::into_error)?;
        let known = known.as_ref();
        Ok(ClaimedItem {
            row: Fenced { id: known.map_or(0, |item| item.id), fence: -1 },
            identity: Arc::new(Identity {
                key: self.key.into(),
                priority: known.map_or(0, |item| item.priority),
                parent_id: known.and_then(|item| item.parent_id),
                group_key: known.and_then(|item| item.group_key.clone()),
                batch: known.and_then(|item| item.batch.clone()),
                // Or a server would take the real attempt for a repeat of this one.
                salt: Some(fastrand::i64(0..)),
            }),
            env: env.unwrap_or(own_env.into()),
            attempt: 1,
            crashes: 0,
            setbacks: 0,
            visit: 0,
            checkpoint: None,
        })
    }
}

impl Bench {
    async fn judge(&self, route: &Route) -> Verdict {
        let began = Instant::now();
        let next = self.call(route).await;
        let took = began.elapsed();
        let next = match next {
            Ok(next) => self.as_stored(next).await,
            failure => failure,
        };
        let answer = next.as_ref().map(|next| next.patch.clone()).unwrap_or_default();
        let settlement = Conclusion::of(route, &self.item, next, Duration::ZERO).settlement;
        let extra = settlement.extra.and_then(|json| serde_json::from_str(&json).ok());
        let extra: Value = extra.unwrap_or_default();
        let text = |key: &str| extra[key].as_str().map(String::from);
        Verdict {
            machine: route.machine.name.clone(),
            step: route.step.name.clone(),
            seconds: took.as_secs_f64(),
            answer,
            outcome: text("outcome"),
            children: extra["children"].as_array().cloned().unwrap_or_default(),
            state: settlement.state.unwrap_or(route.step.name.clone()),
            status: settlement.status,
            then: self.after_branch(route, settlement.status),
            message: text("message"),
            error: text("error"),
            backtrace: text("backtrace"),
            output: text("output").filter(|_| matches!(route.step.kind, StepKind::Http(_))),
        }
    }

    /// Refuses what the database would.
    async fn as_stored(&self, next: Next) -> StepResult {
        if next.patch.values().any(|value| value.get().replace(r"\\", "").contains(r"\u0000")) {
            return Err(refusal("a text in it has the character NUL").without_backtrace());
        }
        for name in BTreeSet::from_iter(next.children.iter().map(|child| &child.machine)) {
            let Err(unknown) = self.site.machine(name) else { continue };
            // Another host may have its file.
            if !self.has_database || self.services.store.ensure_known(name, None).await.is_err() {
                return Err(refusal(&unknown.to_string()).without_backtrace());
            }
        }
        Ok(next)
    }

    fn after_branch(&self, route: &Route, status: Status) -> Option<String> {
        let has_it = |kind: &StepKind| match kind {
            StepKind::Branches(names) => names.contains(&route.step.name),
            _ => false,
        };
        let step = self.machine.steps.iter().find(|step| has_it(&step.kind));
        match (step.filter(|_| route.machine.is_branch())?, status) {
            (step, Status::Finished) => Some(step.next.clone()),
            (step, Status::Failed) => step.on_child_failure.clone(),
            _ => None,
        }
    }

    async fn call(&self, route: &Route) -> StepResult {
        let mut item = self.item.as_seen_by(route, "try");
        if route.step.callback.is_some() {
            item.callback_url = Some(self.services.web.base() + "callbacks/try");
        }
        if route.step.takes_children {
            let parent = self.is_known.then_some(item.id);
            item.children = Some(Arc::new(Children::spool(&self.services, parent).await?));
        }
        let Some(Convoy::Resident(resident)) = &route.action.convoy else {
            return self.call_plainly(route, item).await;
        };
        let author = Author { row: self.item.row, state: item.state.clone(), attempt: 1 };
        let line = resident.line_for(item.clone())?;
        let request = Request { author, line, halt: CancellationToken::new() };
        match resident.exchange(&self.services, vec![request]).next().await.pop() {
            Some((_, Reply::Ended { line, log, .. })) => resident.next(line?, log).await,
            _ => Err(StepError::temporary("the program did not take the item")),
        }
    }

    async fn call_plainly(&self, route: &Route, item: RawItem) -> StepResult {
        let row = self.item.row;
        let holds = vec![Hold { row, visit: 0 }];
        let parking = Parking::new(drop);
        let context = Context::new(
            self.services.clone(),
            holds,
            [row].into(),
            parking,
            CancellationToken::new(),
        );
        let answers = call_in_time(route, &context, vec![item], true).await;
        context.close_journal(false).await;
        let next =
            answers?.pop().unwrap_or_else(|| Err(StepError::permanent("it gave no answer")))?;
        if let Some(mut transaction) = context.take_transaction().await {
            // A commit would test these.
            let deferred = sqlx::raw_sql("SET CONSTRAINTS ALL IMMEDIATE")
                .execute(transaction.connection())
                .await;
            transaction.roll_back(0).await;
            deferred.map_err(|error| StepError::permanent(store::Error::from(error)))?;
        }
        Ok(next)
    }
}
