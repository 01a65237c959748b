//! Which signatures have been triaged, and the failures with other signatures that wait for it.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use kernelsmith_model::Signature;

use crate::store::{Build, Novelty, Pending, PendingList};

pub struct Backlog {
    /// The signatures whose triage has begun. One that only waits is still new.
    seen: HashSet<Signature>,
    waiting: VecDeque<Pending>,
    /// They are saved with those that wait, since a campaign can end at any moment.
    in_triage: Vec<Pending>,
    /// What earlier runs left and this one has no use for. It is saved, and never taken up.
    aside: Vec<Pending>,
    /// For each signature that a fresh process did not repeat, the programs that have had it since.
    unrepeated: HashMap<Signature, u64>,
    /// The ids of the failures that earlier runs left, settled or not.
    left_over: BTreeSet<String>,
}

impl Backlog {
    /// Starts from the signatures of the open findings, and from what earlier runs left.
    pub fn new(seen: HashSet<Signature>, PendingList { waiting, settled }: PendingList) -> Self {
        let left_over = waiting.iter().map(Pending::id).chain(settled).collect();
        let waiting = waiting.into_iter().filter(|pending| !seen.contains(&pending.signature)).collect();
        Self { seen, waiting, in_triage: Vec::new(), aside: Vec::new(), unrepeated: HashMap::new(), left_over }
    }

    /// Whether a signature that needs no triage is new. From now on it isn't.
    pub fn is_first(&mut self, signature: &Signature) -> bool {
        self.seen.insert(signature.clone())
    }

    /// Whether a program's failure is new. If so, the caller has to triage and [settle](Self::settle) it.
    pub fn take_up(&mut self, failure: Pending) -> bool {
        // A signature that doesn't repeat gets ever rarer tries, so that it neither hides a bug nor takes all the time.
        if let Some(programs) = self.unrepeated.get_mut(&failure.signature) {
            *programs += 1;
            if !programs.is_power_of_two() {
                return false;
            }
        }
        self.begin(failure)
    }

    /// Queues a failure, if its signature is new.
    pub fn postpone(&mut self, failure: Pending) {
        let signature = &failure.signature;
        let is_queued = self.waiting.iter().any(|other| other.signature == *signature);
        if !(is_queued || self.seen.contains(signature) || self.unrepeated.contains_key(signature)) {
            self.waiting.push_back(failure);
        }
    }

    /// Takes up the failure that has waited longest. Those that earlier runs left don't wait for `has_time`.
    pub fn take_next(&mut self, has_time: bool) -> Option<Pending> {
        let index = self.waiting.iter().position(|failure| !self.seen.contains(&failure.signature))?;
        if !has_time && !self.left_over.contains(&self.waiting[index].id()) {
            return None;
        }
        self.waiting.remove(index).filter(|failure| self.begin(failure.clone()))
    }

    /// Ends the triage of a signature. If it did not repeat, it is new again, and the first time its program waits again.
    pub fn settle(&mut self, signature: &Signature, repeated: bool) {
        let triaged = self.in_triage.extract_if(.., |failure| failure.signature == *signature).last();
        if repeated {
            self.unrepeated.remove(signature);
            self.waiting.retain(|failure| failure.signature != *signature);
            return;
        }
        self.seen.remove(signature);
        if !self.unrepeated.contains_key(signature) {
            self.unrepeated.insert(signature.clone(), 0);
            self.waiting.extend(triaged);
        }
    }

    /// Gives up a failure that has been taken up, and makes its signature new again.
    pub fn set_aside(&mut self, signature: &Signature) {
        let given_up = self.in_triage.extract_if(.., |failure| failure.signature == *signature);
        self.aside.extend(given_up.filter(|failure| self.left_over.contains(&failure.id())));
        self.seen.remove(signature);
    }

    /// The build on which a campaign of `--known` met this signature, if it left that untriaged.
    pub fn known_from(&self, signature: &Signature) -> Option<Build> {
        let mut alike = self.unsettled().filter(|failure| failure.signature == *signature);
        alike.find(|failure| failure.novelty == Novelty::Known).map(|failure| failure.build.clone())
    }

    /// The number of signatures that wait or are in triage.
    pub fn count(&self) -> usize {
        self.unsettled().map(|failure| &failure.signature).collect::<HashSet<_>>().len()
    }

    pub fn to_save(&self) -> PendingList {
        let settled = &self.left_over - &self.unsettled().map(Pending::id).collect();
        PendingList { waiting: self.unsettled().cloned().collect(), settled }
    }

    fn begin(&mut self, failure: Pending) -> bool {
        let is_new = self.is_first(&failure.signature);
        self.in_triage.extend(is_new.then_some(failure));
        is_new
    }

    fn unsettled(&self) -> impl Iterator<Item = &Pending> {
        self.in_triage.iter().chain(&self.waiting).chain(&self.aside)
    }
}
