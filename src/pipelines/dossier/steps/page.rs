//! The steps of the `dossier_page` machine. Pages that follow each other share one call of a
//! program.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;
use stepwell::{Context, Item, Next, StepError, StepResult};

use crate::pipelines::dossier::{
    clients::tools::{Paged, Pages},
    formats::layer,
    operations::contents,
    shared::Shared,
    tables::texts::{self, Text},
};

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Env {
    content: String,
    page: i32,
    /// A picture or outlines on it may hold more than its typed text.
    #[serde(default)]
    is_pictured: bool,
    /// The file's media type, unless it is a PDF.
    picture: Option<String>,
}

impl Env {
    fn paged(&self, file: &contents::Local) -> Paged {
        Paged { path: file.path.clone(), picture: self.picture.clone() }
    }
}

/// An answer for each item. Where a run of pages fails, each is tried by itself, so that a bad one
/// fails alone.
async fn in_runs<T, Work>(
    shared: &Shared,
    context: &Context,
    items: &[Item<Env>],
    work: impl Fn(Paged, Pages) -> Work,
) -> Vec<StepResult<T>>
where
    Work: Future<Output = StepResult<Vec<T>>>,
{
    let mut wanted: Vec<&Env> = items.iter().map(|item| &item.env).collect();
    wanted.sort();
    let follows = |one: &&Env, next: &&Env| {
        one.content == next.content && one.page.checked_add(1) == Some(next.page)
    };
    let mut runs: Vec<_> = wanted.chunk_by(follows).collect();
    let mut answers: HashMap<&Env, StepResult<T>> = HashMap::new();
    while let Some(run) = runs.pop() {
        let first = run[0];
        let last = run[run.len() - 1];
        let file = match contents::fetch(shared, context, &first.content).await {
            Ok(file) => file,
            Err(error) => {
                answers.extend(run.iter().map(|page| (*page, Err(error.clone()))));
                continue;
            }
        };
        match work(first.paged(&file), first.page..=last.page).await {
            Ok(results) if results.len() == run.len() => {
                answers.extend(run.iter().copied().zip(results.into_iter().map(Ok)))
            }
            _ if run.len() > 1 => runs.extend(run.chunks(1)),
            outcome => answers.extend(outcome.err().map(|error| (first, Err(error)))),
        }
    }
    items
        .iter()
        .map(|item| {
            answers
                .remove(&item.env)
                .unwrap_or_else(|| Err(StepError::permanent("the page gave no result")))
        })
        .collect()
}

pub(crate) async fn text(
    shared: Arc<Shared>,
    context: Context,
    items: Vec<Item<Env>>,
) -> StepResult<Vec<StepResult>> {
    let tools = &shared.tools;
    let attempt = &context;
    let read = |file: Paged, pages: Pages| async move {
        let texts = tools.texts(&file, &pages).await?;
        let judge = |text: &String| (layer::is_sound(text), Text::new(&layer::clean(text), false));
        attempt.blocking(move |_| Ok(texts.iter().map(judge).collect())).await
    };
    let results = in_runs(&shared, &context, &items, read).await;
    let mut rows = Vec::new();
    let answer = |(item, result): (_, StepResult<(bool, Text)>)| {
        let Item::<Env> { env, .. } = item;
        let (is_sound, text) = result?;
        rows.push((env.content, env.page, text));
        Ok(if is_sound && !env.is_pictured { Next::outcome("sound") } else { Next::go() })
    };
    let answers = items.into_iter().zip(results).map(answer).collect();
    texts::save(&mut *context.transaction().await?, rows).await?;
    Ok(answers)
}

pub(crate) async fn ocr(shared: Arc<Shared>, context: Context, item: Item<Env>) -> StepResult {
    let file = contents::fetch(&shared, &context, &item.env.content).await?;
    let paged = item.env.paged(&file);
    let Env { content, page, .. } = item.env;
    let recognised = shared.tools.recognise(&paged, page).await?;
    let layer = shared.tools.texts(&paged, &(page..=page)).await?.concat();
    let join = move |_: &_| {
        Ok(Text::new(&layer::joined(&layer::clean(&layer), &layer::clean(&recognised)), true))
    };
    let text = context.blocking(join).await?;
    texts::save(&mut *context.transaction().await?, vec![(content, page, text)]).await?;
    Ok(Next::go())
}

pub(crate) async fn thumbnail(
    shared: Arc<Shared>,
    context: Context,
    items: Vec<Item<Env>>,
) -> StepResult<Vec<StepResult>> {
    if !shared.settings.thumbnails {
        return Ok(items.iter().map(|_| Ok(Next::go())).collect());
    }
    let tools = &shared.tools;
    let draw = |file: Paged, pages: Pages| async move { tools.thumbnails(&file, &pages).await };
    let results = in_runs(&shared, &context, &items, draw).await;
    let mut rows = Vec::new();
    let answer = |(item, jpeg): (Item<Env>, StepResult<Vec<u8>>)| {
        rows.push((item.env.content, item.env.page, jpeg?));
        Ok(Next::go())
    };
    let answers = items.into_iter().zip(results).map(answer).collect();
    texts::save_thumbnails(&mut *context.transaction().await?, rows).await?;
    Ok(answers)
}
