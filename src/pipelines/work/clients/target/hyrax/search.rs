//! Finds a work by its marker.

use std::collections::BTreeSet;

use serde_json::Value;
use stepwell::{StepError, StepResult};
use url::Url;

use super::{
    Hyrax,
    marker::{FIELD, Marker},
    read::Work,
    texts,
};

const PAGES_MAX: u64 = 10;

impl Hyrax {
    /// The works that have this pid's word, from whichever source, each with its marker. The search
    /// matches words and may lag, so each hit is read to confirm it.
    pub(super) async fn find(&self, work_type: &str, pid: &str) -> StepResult<Vec<(Work, Marker)>> {
        let word = self.mapping.marker_word(pid);
        let mut found = Vec::new();
        for id in self.hits(&word).await? {
            let Some(work) = self.work(work_type, &id).await? else { continue };
            let marker = Marker::all_in(&work.json).into_iter().find(|marker| marker.word == word);
            found.extend(marker.map(|marker| (work, marker)));
        }
        Ok(found)
    }

    async fn hits(&self, marker: &str) -> StepResult<BTreeSet<String>> {
        let query = |parts: &[&str]| {
            let mut url = self.site.at(parts);
            url.query_pairs_mut()
                .append_pair("search_field", "all_fields")
                .append_pair("q", marker);
            url
        };
        let mut ids = BTreeSet::new();
        if let Some(documents) = self.solr(&format!("{FIELD}_tesim:{marker}")).await? {
            ids.extend(documents.iter().flat_map(|document| texts(&document["id"])));
        }
        for page in 1..=PAGES_MAX {
            let mut url = query(&["catalog.json"]);
            if page > 1 {
                url.query_pairs_mut().append_pair("page", &page.to_string());
            }
            let Some(listing) = self.site.get(&url).await?.map(|reply| reply.json()).transpose()?
            else {
                break;
            };
            ids.extend(texts(&listing["data"]));
            if listing["meta"]["pages"]["total_pages"].as_u64().unwrap_or(1) <= page {
                break;
            }
        }
        // The catalogue leaves out works that await review.
        if let Some(feed) = self.site.get(&query(&["dashboard", "my", "works.atom"])).await? {
            ids.extend(entry_ids(&String::from_utf8_lossy(&feed.body)));
        }
        Ok(ids)
    }

    /// `None` where the settings name no Solr.
    pub(super) async fn solr(&self, query: &str) -> StepResult<Option<Vec<Value>>> {
        let Some(core) = &self.site.settings.solr_url else { return Ok(None) };
        let select = format!("{}/select", core.reveal()?.trim().trim_end_matches('/'));
        let url = Url::parse_with_params(
            &select,
            [("q", query), ("defType", "lucene"), ("fl", "*"), ("wt", "json")],
        );
        let url = url.map_err(|_| StepError::pause("[hyrax] solr_url is not a URL"))?;
        let answer =
            self.site.get_as_stranger(&url).await?.success("let its Solr be read")?.json()?;
        Ok(Some(answer["response"]["docs"].as_array().cloned().unwrap_or_default()))
    }
}

/// An entry's id is the work's URL.
fn entry_ids(feed: &str) -> Vec<String> {
    let Ok(feed) = roxmltree::Document::parse(feed.trim_start()) else { return Vec::new() };
    let is_id = |node: &roxmltree::Node| {
        node.tag_name().name() == "id"
            && node.parent().is_some_and(|parent| parent.tag_name().name() == "entry")
    };
    let urls = feed.descendants().filter(is_id).filter_map(|node| node.text());
    urls.filter_map(|url| url.trim().split('?').next()?.rsplit(['/', ':']).next())
        .map(Into::into)
        .collect()
}
