//! `[specimen]`

use std::{num::NonZeroU32, path::PathBuf};

use serde::Deserialize;
use stepwell::Secret;

/// DiSSCo's own checker has this default. It is good enough for files.
const NO_AGENT: &str = "https://doi.org/10.5281/to-do";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub amqp_url: Option<Secret>,
    pub database_url: Option<Secret>,
    pub output: PathBuf,
    pub backlog: NonZeroU32,
    pub agent_id: String,
    pub media_target_type: String,
    input_exchange: Option<String>,
    input_routing_key: Option<String>,
    input_queue: Option<String>,
    specimens_exchange: Option<String>,
    specimens_routing_key: Option<String>,
    specimens_queue: Option<String>,
    media_exchange: Option<String>,
    media_routing_key: Option<String>,
    media_queue: Option<String>,
    mas_exchange: Option<String>,
    mas_routing_key: Option<String>,
    mas_queue: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            amqp_url: None,
            database_url: None,
            output: "forwarded".into(),
            backlog: const { NonZeroU32::new(10_000).unwrap() },
            agent_id: NO_AGENT.into(),
            media_target_type: "MEDIA_OBJECT".into(),
            input_exchange: None,
            input_routing_key: None,
            input_queue: None,
            specimens_exchange: None,
            specimens_routing_key: None,
            specimens_queue: None,
            media_exchange: None,
            media_routing_key: None,
            media_queue: None,
            mas_exchange: None,
            mas_routing_key: None,
            mas_queue: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Output {
    Specimens,
    Media,
    Mas,
}

impl Output {
    pub const ALL: [Self; 3] = [Self::Specimens, Self::Media, Self::Mas];
}

pub(super) struct Route {
    pub exchange: String,
    pub routing_key: String,
    pub queue: String,
}

impl Route {
    fn new(deployed: &str, [exchange, routing_key, queue]: [&Option<String>; 3]) -> Self {
        let name = |given: &Option<String>, ending| {
            given.clone().unwrap_or_else(|| format!("{deployed}{ending}"))
        };
        Self {
            exchange: name(exchange, "-exchange"),
            routing_key: name(routing_key, ""),
            queue: name(queue, "-queue"),
        }
    }

    pub fn dead_letters(&self) -> Self {
        let [exchange, routing_key, queue] =
            [&self.exchange, &self.routing_key, &self.queue].map(|name| format!("{name}-dlq"));
        Self { exchange, routing_key, queue }
    }
}

impl Settings {
    /// DiSSCo records the agent with every annotation, for good.
    pub fn require_agent(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !["", NO_AGENT].contains(&self.agent_id.trim()),
            "an annotation request needs an agent; set [specimen] agent_id to this checker's \
             identifier, \
             and retry the events that failed for lack of it"
        );
        Ok(())
    }

    pub fn input(&self) -> Route {
        Route::new(
            "source-system-data-checker",
            [&self.input_exchange, &self.input_routing_key, &self.input_queue],
        )
    }

    pub fn route(&self, output: Output) -> Route {
        match output {
            Output::Specimens => Route::new(
                "nu-search",
                [&self.specimens_exchange, &self.specimens_routing_key, &self.specimens_queue],
            ),
            Output::Media => Route::new(
                "digital-media",
                [&self.media_exchange, &self.media_routing_key, &self.media_queue],
            ),
            Output::Mas => Route::new(
                "mas-scheduler",
                [&self.mas_exchange, &self.mas_routing_key, &self.mas_queue],
            ),
        }
    }

    pub fn routes(&self) -> impl Iterator<Item = Route> {
        [self.input()].into_iter().chain(Output::ALL.map(|output| self.route(output)))
    }
}
