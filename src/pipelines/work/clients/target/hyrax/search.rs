//! Finds a work by its marker.

use std::collections::BTreeSet;

use serde_json::Value;
use stepwell::{StepError, StepResult};
use url::Url;

use super::{
    Hyrax, TRIAL_ADVICE,
    marker::{FIELD, Marker},
    read::Work,
    site::Site,
    texts,
};

pub(super) const OWN_WORKS: [&str; 3] = ["dashboard", "my", "works"];
pub(super) const OWN_WORKS_ADVICE: &str = "give the user a role that may use the dashboard";
/// The most that Blacklight gives. There is one hit for each source that has the pid.
const HITS_MAX: &str = "100";

impl Site {
    pub(super) fn search_url(&self, parts: &[&str], word: &str) -> Url {
        let mut url = self.at(parts);
        let query = [("search_field", "all_fields"), ("per_page", HITS_MAX), ("q", word)];
        url.query_pairs_mut().extend_pairs(query);
        url
    }
}

impl Hyrax {
    /// The works that have this pid's word, from whichever source, each with its marker. The search
    /// matches words in any field, so each hit is read to confirm it.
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

    async fn hits(&self, word: &str) -> StepResult<BTreeSet<String>> {
        if let Some(documents) = self.solr(&format!("{FIELD}_tesim:{word}")).await? {
            return Ok(texts(&documents.into()).into_iter().collect());
        }
        // The catalogue leaves out works that await review, and the dashboard other users' works.
        let (listed, own) = tokio::try_join!(self.catalogue_hits(word), self.own_hits(word))?;
        Ok(listed.into_iter().chain(own).collect())
    }

    async fn catalogue_hits(&self, word: &str) -> StepResult<Vec<String>> {
        let doing = "search its catalogue";
        let advice = format!("set [hyrax] solr_url, or {TRIAL_ADVICE}");
        let reply = self.site.get(&self.site.search_url(&["catalog.json"], word)).await?;
        let reply = self.site.vital(reply, doing, &advice)?;
        let listing = reply.json()?;
        // The second is where Blacklight 6, which Hyrax 3 has, puts them.
        match listing.get("data").or(listing["response"].get("docs")) {
            Some(documents) => Ok(texts(documents)),
            None => Err(reply.mismatch(doing, &format!("that has no hits; {advice}")).into()),
        }
    }

    async fn own_hits(&self, word: &str) -> StepResult<Vec<String>> {
        let reply = self.site.get(&self.site.search_url(&OWN_WORKS, word)).await?;
        let page = self.site.vital(reply, "list this user's works", OWN_WORKS_ADVICE)?;
        let [rows] = page.select([("tr[id^=document_]", "id")]).await?;
        Ok(rows.iter().filter_map(|row| row.strip_prefix("document_")).map(Into::into).collect())
    }

    /// `None` where the settings name no Solr.
    pub(super) async fn solr(&self, query: &str) -> StepResult<Option<Vec<Value>>> {
        let Some(core) = &self.site.settings.solr_url else { return Ok(None) };
        let select = format!("{}/select", core.reveal()?.trim().trim_end_matches('/'));
        let parameters =
            [("q", query), ("defType", "lucene"), ("fl", "*"), ("rows", HITS_MAX), ("wt", "json")];
        let url = Url::parse_with_params(&select, parameters)
            .map_err(|_| StepError::pause("[hyrax] solr_url is not a URL"))?;
        let doing = "let its Solr be read";
        let advice = "correct [hyrax] solr_url, which ends in the core's name";
        let reply = self.site.vital(self.site.get_as_stranger(&url).await?, doing, advice)?;
        match reply.json()?["response"]["docs"].as_array() {
            Some(documents) => Ok(Some(documents.clone())),
            None => Err(reply.mismatch(doing, advice).into()),
        }
    }
}
