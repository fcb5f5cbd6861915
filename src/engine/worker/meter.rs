//! Counts and times the steps of this process, for its metrics and for the console's throughput.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, Opts};

use crate::engine::{
    site::Site,
    store::{self, Activity, Ending, Store},
};

const REPORT_EVERY: Duration = Duration::from_secs(5);
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
const BUCKETS: [f64; 13] =
    [0.001, 0.005, 0.025, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 1800.0, 7200.0, 43_200.0];

pub(super) struct Meter {
    pub registry: prometheus::Registry,
    /// In the order of the lanes.
    steps: Vec<StepMeter>,
}

struct StepMeter {
    endings: [IntCounter; Ending::ALL.len()],
    duration: Histogram,
    /// The totals that the database has been told.
    reported: Mutex<Activity>,
}

impl Meter {
    pub fn new(site: &Site) -> prometheus::Result<Self> {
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
        let of_step = |machine: &str, step: &str| StepMeter {
            endings: Ending::ALL
                .map(|ending| attempts.with_label_values(&[machine, step, ending.as_str()])),
            duration: durations.with_label_values(&[machine, step]),
            reported: Mutex::new(Activity {
                machine: machine.into(),
                state: step.into(),
                ..Activity::default()
            }),
        };
        let steps = site
            .machines()
            .flat_map(|machine| machine.step_names().map(|step| of_step(&machine.name, step)))
            .collect();
        let registry = prometheus::Registry::new();
        registry.register(Box::new(attempts))?;
        registry.register(Box::new(durations))?;
        Ok(Self { registry, steps })
    }

    pub fn count(&self, lane: usize, ending: Option<Ending>, took: Duration) {
        if let Some(ending) = ending {
            self.steps[lane].endings[ending as usize].inc();
            self.steps[lane].duration.observe(took.as_secs_f64());
        }
    }

    pub async fn keep_reporting(self: Arc<Self>, store: Store) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(REPORT_EVERY).await;
            self.report(&store).await;
        }
    }

    /// It feeds only a chart, so a report that fails is dropped.
    pub async fn report(&self, store: &Store) {
        let news: Vec<Activity> =
            self.steps.iter().map(StepMeter::news).filter(|news| news.attempts > 0).collect();
        if !news.is_empty() {
            let _ = tokio::time::timeout(REPORT_TIMEOUT, store::activity_add(store, &news)).await;
        }
    }
}

impl StepMeter {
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
