//! Whether an event changed anything. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::pipelines::specimen::{
    clients::dissco::{Row, Stored},
    formats::{
        digest::Digest,
        event::{Event, Object},
    },
    tables::{
        media::Passed,
        sent::{Offer, Sent, Snapshot},
    },
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    New,
    Changed,
    /// Perhaps unchanged, but everything was asked for.
    Resent,
    MediaOnly,
    Unchanged,
}

impl Verdict {
    pub fn is_whole(self) -> bool {
        matches!(self, Self::New | Self::Changed | Self::Resent)
    }

    pub fn counted_as(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Changed | Self::Resent => "changed",
            Self::MediaOnly => "media_only",
            Self::Unchanged => "unchanged",
        }
    }
}

/// What is to be published. It is the item's env, and so commits before anything is sent.
#[derive(Serialize, Deserialize)]
pub(crate) struct Plan {
    pub verdict: Verdict,
    /// Places in the event's list.
    pub media: Vec<usize>,
    pub annotate: Vec<Target>,
}

impl Plan {
    /// Whether the media object at this place goes on, by itself or inside its event.
    pub fn passes_on(&self, place: usize) -> bool {
        self.verdict.is_whole() || self.media.binary_search(&place).is_ok()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Target {
    pub id: String,
    /// `None` for the specimen.
    pub medium: Option<usize>,
}

pub(crate) enum Baseline<'a> {
    Own,
    Dissco(Option<&'a Stored>),
}

pub(crate) struct Judgement {
    pub plan: Plan,
    pub snapshot: Snapshot,
    pub touched_specimen: Option<String>,
    pub touched_media: Vec<String>,
}

/// `resend_after` is the last item before everything was asked for.
pub(crate) fn judge(
    item_id: i64,
    event: &Event,
    baseline: Baseline,
    sent: Option<&Sent>,
    passed: &Passed,
    resend_after: Option<i64>,
) -> Judgement {
    let mut snapshot = Snapshot::of(event, item_id);
    let stored = match baseline {
        Baseline::Own => None,
        Baseline::Dissco(stored) => stored,
    };
    let last = sent.map(|sent| &sent.snapshot);
    let is_known = stored.is_some() || (matches!(baseline, Baseline::Own) && sent.is_some());
    let is_asked_for = resend_after.is_some_and(|after| {
        item_id > after && last.is_none_or(|last| last.whole_item_id <= after)
    });
    // What was sent last may not have reached DiSSCo's tables yet, and would then undo this event.
    let is_as_sent =
        sent.is_none_or(|sent| sent.is_confirmed && sent.snapshot.specimen == snapshot.specimen);
    let is_as_stored = stored.is_none_or(|stored| {
        stored.specimen.original == event.specimen.original
            && stored.media.keys().map(String::as_str).eq(event.uris())
    });
    let mut plan = Plan { verdict: Verdict::Unchanged, media: Vec::new(), annotate: Vec::new() };
    if !is_known {
        plan.verdict = Verdict::New;
    } else if is_asked_for {
        plan.verdict = Verdict::Resent;
    } else if event.specimen.original.is_none() || !is_as_sent || !is_as_stored {
        plan.verdict = Verdict::Changed;
    }
    if plan.verdict.is_whole() {
        return Judgement { plan, snapshot, touched_specimen: None, touched_media: Vec::new() };
    }

    let mut annotate = |object: &Object, row: Option<&Row>, medium| {
        if object.is_forced && !object.services.is_empty() {
            plan.annotate
                .push(Target { id: row.map_or_else(|| object.key.clone(), Row::doi), medium });
        }
    };
    annotate(&event.specimen, stored.map(|stored| &stored.specimen), None);
    let mut touched_media = Vec::new();
    for (place, medium) in event.media.iter().enumerate() {
        let rows =
            stored.and_then(|stored| stored.media.get(&medium.key)).map_or(&[][..], Vec::as_slice);
        let row = rows.iter().find(|row| row.original == medium.original).or(rows.first());
        let mention = event.mention(medium);
        let passed = passed.get(&mention.subject);
        // After another specimen's version, the processor's answer is to that one.
        let offers = last.filter(|_| passed.is_none_or(|version| *version == mention.version));
        let is_stored = row.is_none_or(|row| {
            row.original == medium.original
                || was_found_equal(medium, row, offers, &mut snapshot.offered)
        });
        // Another specimen may have passed on a version that is still on its way.
        let is_harmless = |version: &Digest| {
            *version == mention.version
                || row.is_some_and(|row| *version == medium.version_with(row.original))
        };
        let is_as_sent = last.is_none_or(|last| last.media.contains(&mention.version))
            && passed.is_none_or(is_harmless);
        if medium.original.is_some() && is_stored && is_as_sent {
            annotate(medium, row, Some(place));
            touched_media.extend(row.map(|row| row.id.clone()));
        } else {
            plan.media.push(place);
        }
    }
    if !plan.media.is_empty() {
        plan.verdict = Verdict::MediaOnly;
    }
    snapshot.whole_item_id = last.map_or(0, |last| last.whole_item_id);
    Judgement {
        plan,
        snapshot,
        touched_specimen: stored.map(|stored| stored.specimen.id.clone()),
        touched_media,
    }
}

/// Where a new original translates to the same media object, DiSSCo's processor keeps the old one
/// and only sets `last_checked`. Unless that counts as its answer, the event is sent for ever.
/// It takes two answers, since the first may be to an earlier event.
fn was_found_equal(
    medium: &Object,
    row: &Row,
    last: Option<&Snapshot>,
    offered: &mut BTreeMap<Digest, Offer>,
) -> bool {
    let pair = Digest::of([medium.version()].into_iter().chain(row.original));
    let before = last.and_then(|last| last.offered.get(&pair));
    let is_answered =
        |offer: &Offer| offer.last_checked != row.last_checked && !row.is_checked_by_us();
    let answers = before.map_or(0, |offer| (offer.answers + u8::from(is_answered(offer))).min(2));
    offered.insert(pair, Offer { last_checked: row.last_checked, answers });
    before.is_some_and(|offer| offer.answers == 2)
}

impl Snapshot {
    fn of(event: &Event, item_id: i64) -> Self {
        let version = event.specimen.version();
        let specimen = Digest::of(
            [version.as_ref()].into_iter().chain(event.uris().into_iter().map(str::as_bytes)),
        );
        let media: BTreeSet<Digest> = event.media.iter().map(Object::version).collect();
        Self { specimen, media, whole_item_id: item_id, offered: BTreeMap::new() }
    }
}
