//! Counts and times the steps of this process, for its metrics and for the console's throughput.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts};

use crate::engine::store::{self, Activity, Ending, Store};

const REPORT_EVERY: Duration = Duration::from_secs(5);
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
const BUCKETS: [f64; 13] =
    [0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0, 7200.0, 43_200.0];

pub(super) struct Meter {
    pub registry: prometheus::Registry,
    attempts: IntCounterVec,
    durations: HistogramVec,
    /// By machine and step.
    steps: Mutex<BTreeMap<[String; 2], Arc<StepMeter>>>,
}

pub(super) struct StepMeter {
    endings: [IntCounter; Ending::ALL.len()],
    duration: Histogram,
    /// The totals that the database has been told.
    reported: Mutex<Activity>,
}

impl Meter {
    pub fn new() -> prometheus::Result<Self> {
        let help = "Attempts at each step in this process, by how they ended.";
        let attempts = IntCounterVec::new(
            Opts::new("stepwell_steps_total", help),
            &["machine", "step", "event"],
        )?;
        let help =
            "How long attempts took in this process. A batch's time is divided among its items.";
        let options =
            HistogramOpts::new("stepwell_step_duration_seconds", help).buckets(BUCKETS.into());
        let durations = HistogramVec::new(options, &["machine", "step"])?;
        let registry = prometheus::Registry::new();
        registry.register(Box::new(attempts.clone()))?;
        registry.register(Box::new(durations.clone()))?;
        Ok(Self { registry, attempts, durations, steps: Mutex::default() })
    }

    pub fn of_step(&self, machine: &str, step: &str) -> Arc<StepMeter> {
        let counter =
            |ending: Ending| self.attempts.with_label_values(&[machine, step, ending.as_str()]);
        let new = || StepMeter {
            endings: Ending::ALL.map(counter),
            duration: self.durations.with_label_values(&[machine, step]),
            reported: Mutex::new(Activity {
                machine: machine.into(),
                state: step.into(),
                ..Activity::default()
            }),
        };
        let mut steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner);
        steps.entry([machine.into(), step.into()]).or_insert_with(|| Arc::new(new())).clone()
    }

    pub async fn keep_reporting(self: Arc<Self>, store: Store) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(REPORT_EVERY).await;
            self.report(&store).await;
        }
    }

    /// It feeds only a chart, so a report that fails is dropped.
    pub async fn report(&self, store: &Store) {
        let steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let news: Vec<Activity> =
            steps.values().map(|step| step.news()).filter(|news| news.attempts > 0).collect();
        if !news.is_empty() {
            let _ = tokio::time::timeout(REPORT_TIMEOUT, store::activity_add(store, &news)).await;
        }
    }
}

impl StepMeter {
    pub fn count(&self, ending: Option<Ending>, took: Duration) {
        if let Some(ending) = ending {
            self.endings[ending as usize].inc();
            self.duration.observe(took.as_secs_f64());
        }
    }

    fn news(&self) -> Activity {
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        let errored = &self.endings[Ending::Errored as usize];
        let news = Activity {
            attempts: self.duration.get_sample_count() as i64 - reported.attempts,
            errors: errored.get() as i64 - reported.errors,
            seconds: self.duration.get_sample_sum() - reported.seconds,
            ..reported.clone()
        };
        if news.attempts > 0 {
            reported.attempts += news.attempts;
            reported.errors += news.errors;
            reported.seconds += news.seconds;
        }
        news
    }
}
