//! poppler and Tesseract, as child processes under limits of time, memory and pixels.

use std::{
    io::ErrorKind, ops::RangeInclusive, os::unix::process::ExitStatusExt, path::Path,
    time::Duration,
};

use anyhow::{Context, ensure};
use stepwell::{
    StepError, StepResult,
    kit::process::{self, Tail},
};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::pipelines::dossier::settings::Settings;

const OUTPUT_BYTES_MAX: usize = 128 << 20;
const NOT_INSTALLED: i32 = 127;
/// Where one JPEG ends and the next begins.
const JPEG_SEAM: &[u8] = b"\xFF\xD9\xFF\xD8\xFF\xE0";

pub(crate) type Pages = RangeInclusive<i32>;

pub(crate) struct Tools {
    timeout: Duration,
    memory_mb: u32,
    pixels: String,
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
            pixels: settings.ocr_pixels.to_string(),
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
        program: &str,
        arguments: &[&std::ffi::OsStr],
        input: &[u8],
    ) -> StepResult<Vec<u8>> {
        let mut command = process::confined(program, self.memory_mb);
        let tail = Tail::default();
        command.args(arguments).env("OMP_THREAD_LIMIT", "1");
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
            arguments.push(std::ffi::OsStr::new("-"));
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

    pub async fn texts(&self, file: &Path, pages: &Pages) -> StepResult<Vec<String>> {
        let output = self.poppler("pdftotext", "-enc UTF-8", pages, file).await?;
        let text = String::from_utf8_lossy(&output);
        Ok(match pages.start() == pages.end() {
            true => vec![text.into()],
            false => text.split_terminator('\u{C}').map(Into::into).collect(),
        })
    }

    /// Waits for a core to inspect a file on.
    pub async fn turn_to_inspect(&self) -> StepResult<SemaphorePermit<'_>> {
        Ok(self.inspecting.acquire().await?)
    }

    /// As a JPEG that is large enough to read.
    pub async fn picture(&self, file: &Path, page: i32) -> StepResult<Vec<u8>> {
        self.poppler("pdftoppm", "-jpeg -cropbox -scale-to 1400", &(page..=page), file).await
    }

    pub async fn thumbnails(&self, file: &Path, pages: &Pages) -> StepResult<Vec<Vec<u8>>> {
        let bytes = self.poppler("pdftoppm", "-jpeg -cropbox -scale-to 200", pages, file).await?;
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
        let layout = if is_one_column { "6" } else { "3" };
        let arguments =
            ["stdin", "stdout", "--psm", layout, "--dpi", "216", "-l", &self.languages, "tsv"];
        let table = self.run("tesseract", &arguments.map(AsRef::as_ref), picture).await?;
        Ok(String::from_utf8_lossy(&table).into())
    }

    /// No picture of the page touches the disk.
    pub async fn recognise(&self, file: &Path, page: i32) -> StepResult<String> {
        let _turn = self.slow.acquire().await?;
        let picture = self
            .poppler(
                "pdftoppm",
                &format!("-gray -cropbox -scale-to {}", self.pixels),
                &(page..=page),
                file,
            )
            .await?;
        // Mode 1 also turns a scan upright.
        let arguments = ["stdin", "stdout", "--psm", "1", "--dpi", "300", "-l", &self.languages]
            .map(AsRef::as_ref);
        Ok(String::from_utf8_lossy(&self.run("tesseract", &arguments, &picture).await?).into())
    }
}
