//! poppler and Tesseract, as child processes under limits of time, memory and pixels.

use std::{
    ffi::OsStr,
    io::{ErrorKind, Write},
    ops::RangeInclusive,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use stepwell::{
    StepError, StepResult,
    kit::process::{self, Tail},
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    task::spawn_blocking,
};

use crate::pipelines::dossier::{
    formats::{picture, recognition::Recognition, typed},
    settings::Settings,
};

const OUTPUT_BYTES_MAX: usize = 128 << 20;
const NOT_INSTALLED: i32 = 127;
/// Where one JPEG ends and the next begins.
const JPEG_SEAM: &[u8] = b"\xFF\xD9\xFF\xD8\xFF\xE0";

const THUMBNAIL_PIXELS: u16 = 200;

pub(crate) type Pages = RangeInclusive<i32>;

/// A file that has pages.
#[derive(Clone)]
pub(crate) struct Paged {
    pub path: PathBuf,
    /// Its media type, unless it is a PDF.
    pub picture: Option<String>,
}

/// Of the process that draws a picture's page, so that no file can crash or fill a worker.
#[derive(clap::Args)]
pub struct Drawing {
    #[arg(long)]
    thumbnail: bool,
    media_type: String,
    page: u32,
    pixels: u32,
    file: PathBuf,
}

impl Drawing {
    /// The child's side. It blocks.
    pub fn print(self) -> anyhow::Result<()> {
        let draw = if self.thumbnail { picture::thumbnail } else { picture::for_ocr };
        let bytes = draw(&self.file, &self.media_type, self.page, self.pixels)?;
        Ok(std::io::stdout().write_all(&bytes)?)
    }
}

pub(crate) struct Tools {
    timeout: Duration,
    memory_mb: u32,
    pixels: u16,
    languages: String,
    /// One for each core, so that the time limit is not spent waiting for one.
    /// OCR and inspections have their own, or they would hold up the rest.
    quick: Semaphore,
    slow: Semaphore,
    inspecting: Semaphore,
}

impl Tools {
    pub fn new(settings: &Settings) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            timeout: settings.page_timeout,
            memory_mb: settings.memory_mb.get(),
            pixels: settings.ocr_pixels.get(),
            languages: settings.languages.join("+"),
            quick: Semaphore::new(cores),
            slow: Semaphore::new(cores),
            inspecting: Semaphore::new(cores),
        }
    }

    /// A dossier of text files needs neither program, so only one that is there is checked.
    pub fn check(&self) -> anyhow::Result<()> {
        let Some(tesseract) = process::find("tesseract", Path::new("")) else { return Ok(()) };
        let listed = process::command(tesseract)
            .into_std()
            .arg("--list-langs")
            .output()
            .context("tesseract")?
            .stdout;
        for language in self.languages.split('+') {
            ensure!(
                String::from_utf8_lossy(&listed).lines().any(|line| line == language),
                "Tesseract lacks the language {language}; install it (Debian: \
                 tesseract-ocr-{language}), or set [dossier] languages"
            );
        }
        Ok(())
    }

    async fn run(
        &self,
        program: impl AsRef<Path>,
        arguments: &[&OsStr],
        input: &[u8],
    ) -> StepResult<Vec<u8>> {
        let mut command = process::confined(program.as_ref(), self.memory_mb);
        let program = &*program.as_ref().file_name().unwrap_or_default().to_string_lossy();
        let tail = Tail::default();
        command.args(arguments);
        let exit = process::run_within(self.timeout, command, input, OUTPUT_BYTES_MAX, &tail).await;
        let exit = exit.map_err(|error| match error.kind() {
            ErrorKind::TimedOut => {
                StepError::temporary(format!("{error}; see [dossier] page_timeout")).about(program)
            }
            ErrorKind::FileTooLarge => StepError::permanent(error).about(program),
            _ => StepError::from(error).about(program),
        })?;
        let said = exit.stderr_tail.lines().next_back().unwrap_or_default();
        let lacks_memory = ["out of memory", "alloc"]
            .iter()
            .any(|sign| exit.stderr_tail.to_lowercase().contains(sign));
        match (exit.status.code(), exit.status.signal()) {
            (Some(NOT_INSTALLED), _) if !said.contains("shared libraries") => {
                Err(StepError::pause(format!(
                    "{program} is not installed (Debian: poppler-utils, tesseract-ocr, \
                     tesseract-ocr-nld)"
                )))
            }
            _ if exit.stderr_tail.contains("Failed loading language") => {
                Err(StepError::pause(format!(
                    "Tesseract lacks one of the languages {}, or osd; see [dossier] languages",
                    self.languages
                )))
            }
            (Some(code), _) if lacks_memory || code == NOT_INSTALLED => Err(self.starved(program)),
            (Some(0), _) => Ok(exit.stdout),
            (_, Some(_)) if lacks_memory => Err(self.starved(program)),
            (_, Some(signal)) => {
                Err(StepError::temporary(format!("{program} was killed by signal {signal}")))
            }
            _ if said.contains("Incorrect password") => Err(StepError::permanent(
                "the PDF is locked with a password; hand in an open copy with `stepwell dossiers \
                 add-file`, or withdraw it",
            )),
            _ => Err(StepError::permanent(format!("{program} cannot read it: {said:.300}"))),
        }
    }

    fn starved(&self, program: &str) -> StepError {
        StepError::permanent(format!(
            "{program} needs more than {} MB for it; see [dossier] memory_mb",
            self.memory_mb
        ))
    }

    async fn poppler(
        &self,
        program: &str,
        options: &str,
        pages: &Pages,
        file: &Path,
    ) -> StepResult<Vec<u8>> {
        let options = format!("-f {} -l {} {options}", pages.start(), pages.end());
        let mut arguments: Vec<_> =
            options.split_whitespace().map(AsRef::as_ref).chain([file.as_os_str()]).collect();
        if program == "pdftotext" {
            arguments.push(OsStr::new("-"));
        }
        let _turn = self.quick.acquire().await?;
        self.run(program, &arguments, &[]).await
    }

    pub async fn page_count(&self, file: &Path) -> StepResult<i32> {
        let output = self.poppler("pdfinfo", "", &(1..=1), file).await?;
        // The last, since the document's own title comes before it and may hold anything.
        let count = String::from_utf8_lossy(&output)
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix("Pages:")?.trim().parse().ok());
        count.filter(|count| *count > 0).ok_or_else(|| StepError::permanent("the PDF has no pages"))
    }

    /// The typed text of each.
    pub async fn texts(&self, file: &Paged, pages: &Pages) -> StepResult<Vec<String>> {
        if file.picture.is_some() {
            return Ok(pages.clone().map(|_| String::new()).collect());
        }
        let output =
            self.poppler("pdftotext", "-enc UTF-8 -bbox-layout", pages, &file.path).await?;
        spawn_blocking(move || typed::pages(&output)).await?.map_err(StepError::permanent)
    }

    /// One page of a picture. `options` and `pixels` are those of [`Drawing`].
    async fn draw(
        &self,
        file: &Path,
        options: &str,
        page: i32,
        pixels: u16,
    ) -> StepResult<Vec<u8>> {
        let words = format!("dossiers draw-here {options} {page} {pixels}");
        let arguments: Vec<_> =
            words.split(' ').map(OsStr::new).chain([file.as_os_str()]).collect();
        let _turn = self.quick.acquire().await?;
        self.run(process::stepwell(), &arguments, &[]).await
    }

    /// Waits for a core to inspect a file on.
    pub async fn turn_to_inspect(&self) -> StepResult<SemaphorePermit<'_>> {
        Ok(self.inspecting.acquire().await?)
    }

    /// As a JPEG that is large enough to read.
    pub async fn picture(&self, file: &Path, page: i32) -> StepResult<Vec<u8>> {
        self.poppler("pdftoppm", "-jpeg -cropbox -scale-to 1400", &(page..=page), file).await
    }

    pub async fn thumbnails(&self, file: &Paged, pages: &Pages) -> StepResult<Vec<Vec<u8>>> {
        if let Some(media_type) = &file.picture {
            let options = format!("--thumbnail {media_type}");
            let each =
                pages.clone().map(|page| self.draw(&file.path, &options, page, THUMBNAIL_PIXELS));
            return futures_util::future::try_join_all(each).await;
        }
        let options = format!("-jpeg -cropbox -scale-to {THUMBNAIL_PIXELS}");
        let bytes = self.poppler("pdftoppm", &options, pages, &file.path).await?;
        let seams = bytes
            .windows(JPEG_SEAM.len())
            .enumerate()
            .filter(|(_, window)| *window == JPEG_SEAM)
            .map(|(at, _)| at + 2);
        let bounds: Vec<usize> = [0].into_iter().chain(seams).chain([bytes.len()]).collect();
        Ok(bounds.windows(2).map(|pair| bytes[pair[0]..pair[1]].to_vec()).collect())
    }

    /// Tesseract's table of the words in an upright picture, with their places.
    pub async fn locate_words(&self, picture: &[u8], is_one_column: bool) -> StepResult<String> {
        self.table_of_words(picture, if is_one_column { "6" } else { "3" }, "216").await
    }

    async fn table_of_words(&self, picture: &[u8], mode: &str, dpi: &str) -> StepResult<String> {
        let arguments =
            ["stdin", "stdout", "--psm", mode, "--dpi", dpi, "-l", &self.languages, "tsv"];
        let table = self.run("tesseract", &arguments.map(AsRef::as_ref), picture).await?;
        Ok(String::from_utf8_lossy(&table).into())
    }

    /// Whichever way up it lies. No picture of the page touches the disk.
    pub async fn recognise(&self, file: &Paged, page: i32) -> StepResult<String> {
        let _turn = self.slow.acquire().await?;
        let mut drawn = match &file.picture {
            Some(media_type) => self.draw(&file.path, media_type, page, self.pixels).await?,
            None => {
                let options = format!("-gray -cropbox -scale-to {}", self.pixels);
                self.poppler("pdftoppm", &options, &(page..=page), &file.path).await?
            }
        };
        // Mode 1 turns a page upright by itself, but a few lines are too little for it to go by.
        let mut best = Recognition::of(&self.table_of_words(&drawn, "1", "300").await?);
        for _ in 0..4 {
            if best.is_surely_upright() {
                break;
            }
            drawn = spawn_blocking(move || picture::turned(&drawn)).await??;
            let other = Recognition::of(&self.table_of_words(&drawn, "3", "300").await?);
            if other.sure_letters > best.sure_letters {
                best = other;
            }
        }
        Ok(best.text)
    }
}
