//! Records decisions about findings, so that no finding is ever a duplicate of itself.

use anyhow::{Result, ensure};

use super::ledger::Ledger;
use crate::store::{Decision, Finding, State, Writer};

/// Gives the finding `id` a new state.
pub fn mark(folder: &Writer, ledger: &mut Ledger, id: &str, state: State) -> Result<()> {
    ensure!(state.original() != Some(id), "{id} can't be a duplicate of itself");
    let cycle: Vec<&str> = cycle(ledger, id, &state).iter().map(|finding| finding.id.as_str()).collect();
    ensure!(cycle.is_empty(), "that would be a cycle of duplicates: {id} -> {} -> {id}", cycle.join(" -> "));
    set(folder, ledger, id, state)
}

/// Takes a decision from another folder, unless a later one contradicts it.
pub fn absorb(folder: &Writer, ledger: &mut Ledger, id: &str, theirs: State) -> Result<()> {
    // A duplicate that has been joined with its original has nothing left to say.
    if theirs.original() == Some(id) {
        return Ok(());
    }
    let ours = ledger.get(id).state.clone();
    if !theirs.is_later_than(&ours) {
        note_overruled(id, &theirs, &ours);
        return Ok(());
    }
    let oldest = cycle(ledger, id, &theirs).into_iter().min_by_key(|finding| finding.state.time).cloned();
    if let Some(oldest) = oldest {
        if !theirs.is_later_than(&oldest.state) {
            eprintln!("note: {id} is not marked as {theirs}, since later decisions would make that a cycle");
            return Ok(());
        }
        let reopened = State { decision: Decision::Open, time: theirs.time };
        note_overruled(&oldest.id, &oldest.state, &reopened);
        set(folder, ledger, &oldest.id, reopened)?;
    }
    note_overruled(id, &ours, &theirs);
    set(folder, ledger, id, theirs)
}

/// The findings through which `state` would lead back to the finding `id`, if it would.
fn cycle<'a>(ledger: &'a Ledger, id: &str, state: &State) -> Vec<&'a Finding> {
    let all = ledger.findings();
    let original = state.original().and_then(|original| Finding::named(original, all));
    let mut chain: Vec<&Finding> = original.into_iter().flat_map(|original| original.with_originals(all)).collect();
    chain.truncate(chain.iter().position(|finding| finding.id == id).unwrap_or(0));
    chain
}

fn set(folder: &Writer, ledger: &mut Ledger, id: &str, state: State) -> Result<()> {
    ledger.update(folder, id, |finding| {
        finding.state = state;
        Ok(())
    })
}

fn note_overruled(id: &str, earlier: &State, later: &State) {
    if !earlier.is_open() && earlier.decision != later.decision {
        eprintln!("note: {id} was marked \"{earlier}\", and the later decision is \"{later}\"");
    }
}
