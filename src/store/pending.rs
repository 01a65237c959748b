//! `pending.json`: failures with a new signature whose triage is still to come.

use std::collections::BTreeSet;

use kernelsmith_model::Signature;
use serde::{Deserialize, Serialize};

use super::build::Build;
use super::integrity::checksum;
use super::module::UserModule;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PendingList {
    pub waiting: Vec<Pending>,
    /// The ids of those that an earlier run left and a later one has triaged, since other folders may still list them.
    pub settled: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pending {
    pub signature: Signature,
    /// The build that failed.
    pub build: Build,
    pub novelty: Novelty,
    /// The program, in the generator's format.
    pub input: Vec<u8>,
    /// The program, if it is no generated one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub module: Option<UserModule>,
}

/// Whether the finding that comes of a pending failure is new.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Novelty {
    /// It is new to its own campaign, and known to those that start from that one.
    New,
    /// It was met under `--fail-on-new`, and no run has failed for it yet. So it is new to any campaign.
    Unannounced,
    /// It came with `--known`.
    Known,
}

impl Pending {
    pub fn id(&self) -> String {
        let ir = self.module.as_ref().map_or("", |module| &module.reproducer.ir);
        checksum(&[self.signature.to_string().as_bytes(), &self.input, ir.as_bytes()].concat())
    }
}

impl PendingList {
    /// Joins the list of another folder in.
    pub fn absorb(&mut self, other: Self) {
        let own: BTreeSet<String> = self.waiting.iter().map(Pending::id).collect();
        self.waiting.extend(other.waiting.into_iter().filter(|pending| !own.contains(&pending.id())));
        self.settled.extend(other.settled);
        self.waiting.retain(|pending| !self.settled.contains(&pending.id()));
    }

    /// The list as a campaign sees it that names this one's folder with `--known`.
    pub fn into_known(mut self) -> Self {
        for pending in self.waiting.iter_mut().filter(|pending| pending.novelty == Novelty::New) {
            pending.novelty = Novelty::Known;
        }
        self
    }
}
