//! The seam between the engine and whatever is built on it.

use crate::{Mistake, Registry, Settings, Site, engine::site::Needed};

/// Steps, machines and commands that belong together, with settings of their own.
pub trait Pipeline: Send + Sync + 'static {
    /// The names of its sections in the settings, which it reads with [`Settings::section`].
    /// While the settings have none of them and its machines have no item, it stays out of `check`,
    /// `doctor` and the console's menu.
    const SECTIONS: &'static [&'static str];

    /// Adds what the pipeline brings. Every command calls this, so it should be quick, and
    /// leave the reading of files and the calling of servers to its steps and checks.
    fn register(&self, settings: &Settings, registry: &mut Registry) -> Result<(), Mistake>;

    /// Its own subcommands.
    #[cfg(feature = "cli")]
    fn commands(&self) -> Vec<crate::cli::Command> {
        Vec::new()
    }

    /// What `run` and `submit` take for its machines, which their readers get from
    /// [`Intake::option`](crate::Intake::option).
    fn options(&self) -> Vec<InputOption> {
        Vec::new()
    }
}

/// An option of `run` and `submit` for one machine, which takes a value.
#[derive(Debug, Clone, Copy)]
pub struct InputOption {
    /// The machine.
    pub machine: &'static str,
    /// Without its dashes.
    pub name: &'static str,
    /// For `--help`.
    pub help: &'static str,
}

type Registration = Box<dyn Fn(&Settings, &mut Registry) -> Result<(), Mistake> + Send + Sync>;

/// A Stepwell program: the engine, with the pipelines and steps that you choose.
///
/// ```no_run
/// use stepwell::{App, Context, Item, Next, StepResult};
///
/// async fn greet(_: Context, item: Item) -> StepResult {
///     Ok(Next::go().set("greeting", format!("Hello, {}", item.key)))
/// }
///
/// fn main() -> std::process::ExitCode {
///     App::new().register(|registry| registry.step("greet", greet)).main()
/// }
/// ```
#[derive(Default)]
pub struct App {
    registrations: Vec<Registration>,
    sections: Vec<&'static str>,
    #[cfg(feature = "cli")]
    pub(crate) commands: Vec<crate::cli::Command>,
    pub(crate) options: Vec<InputOption>,
}

impl App {
    /// The engine alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pipeline.
    #[must_use]
    pub fn install<P: Pipeline>(mut self, pipeline: P) -> Self {
        self.sections.extend(P::SECTIONS);
        #[cfg(feature = "cli")]
        self.commands.extend(pipeline.commands());
        self.options.extend(pipeline.options());
        self.registrations.push(Box::new(move |settings, registry| {
            let is_configured = P::SECTIONS.iter().any(|section| settings.mentions(section));
            registry.unconfigured = P::SECTIONS.first().copied().filter(|_| !is_configured);
            pipeline.register(settings, registry)?;
            registry.unconfigured = None;
            Ok(())
        }));
        self
    }

    /// Adds steps and machines that need no settings.
    #[must_use]
    pub fn register(
        mut self,
        add: impl Fn(&mut Registry) -> &mut Registry + Send + Sync + 'static,
    ) -> Self {
        self.registrations.push(Box::new(move |_, registry| {
            add(registry);
            Ok(())
        }));
        self
    }

    /// Reads and checks the machines, for use as a library. It touches no database.
    pub fn site(&self, settings: Settings) -> Result<Site, Mistake> {
        self.site_needing(settings, Needed::All)
    }

    pub(crate) fn site_needing(&self, settings: Settings, needed: Needed) -> Result<Site, Mistake> {
        self.check_settings(&settings)?;
        let mut registry = Registry::new(&settings.base_dir);
        for add in &self.registrations {
            add(&settings, &mut registry)?;
        }
        Site::load(settings, registry, needed)
    }

    /// Runs the command line.
    #[cfg(feature = "cli")]
    pub fn main(self) -> std::process::ExitCode {
        crate::cli::main(self)
    }

    pub(crate) fn check_settings(&self, settings: &Settings) -> Result<(), Mistake> {
        // One file may serve programs that are built with different features.
        settings.refuse_unknown(&[&self.sections[..], &["web", "s3"]].concat())?;
        #[cfg(feature = "console")]
        crate::web::WebSettings::of(settings)?;
        #[cfg(feature = "storage")]
        crate::kit::storage::Storage::new(settings)?;
        Ok(())
    }
}
