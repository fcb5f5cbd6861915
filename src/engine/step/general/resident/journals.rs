//! The journals of an exchange. Only a request that is slow, cut short or reports has one.

use std::collections::BTreeMap;

use super::{Request, output::Output};
use crate::engine::step::journal::{Audience, Journal, Pen, Stream};

pub(super) struct Journals<'a> {
    audience: &'a Audience,
    /// By the number of their request.
    open: BTreeMap<usize, Journal>,
    /// The request whose log goes into its journal.
    tapped: Option<usize>,
}

impl<'a> Journals<'a> {
    pub fn new(audience: &'a Audience) -> Self {
        Self { audience, open: BTreeMap::new(), tapped: None }
    }

    pub fn pen(&mut self, number: usize, request: &Request) -> &Pen {
        let open = || Journal::open(self.audience, request.author.clone());
        &self.open.entry(number).or_insert_with(open).pen
    }

    pub fn is_tapped(&self, number: usize) -> bool {
        self.tapped == Some(number)
    }

    /// `request` is the one that the program is working on.
    pub fn tap(&mut self, number: usize, request: &Request, output: &mut Output) {
        if self.tapped.replace(number) != Some(number) {
            let pen = self.pen(number, request);
            output.tap(Stream::new(pen));
            pen.hurry();
        }
    }

    /// Closes those of the requests before `head`, which have ended.
    pub async fn close_before(&mut self, head: usize, requests: &[Request]) {
        while let Some(first) = self.open.first_entry().filter(|first| *first.key() < head) {
            let is_cut_short = requests[*first.key()].halt.is_cancelled();
            first.remove().close(is_cut_short).await;
        }
    }
}
