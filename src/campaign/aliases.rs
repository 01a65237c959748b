//! Asks the build under test what it calls the crashes and hangs that other builds have shown.

use anyhow::Result;
use kernelsmith_model::{Depth, Levels, Request, Verdict};
use kernelsmith_triage::{Alias, Testbed};

use super::state::{Campaign, Stopped};
use crate::files;
use crate::store::{Finding, Witness};

/// Gives the ledger its aliases, the first time that any job asks. Other jobs wait for that.
pub fn learn_once(campaign: &Campaign, testbed: &mut dyn Testbed) -> Result<()> {
    let mut has_aliases = campaign.has_aliases.lock().unwrap();
    if *has_aliases {
        return Ok(());
    }
    let findings: Vec<Finding> = campaign.ledger().open_findings().cloned().collect();
    for finding in &findings {
        for witness in finding.reproducers().filter(|witness| may_have_alias(campaign, witness)) {
            if campaign.is_stopping() {
                return Err(Stopped.into());
            }
            // A reproducer that is lost has no alias, and `retest` is the one to report it.
            let Ok(module) = files::read_ir(&campaign.folder.file_of(finding, &witness.file)) else {
                continue;
            };
            let request = Request { levels: Levels::Only(witness.level), depth: Depth::Compile, ..Request::ir(module) };
            if let Some(bug) = testbed.run_fresh(&request)?.failure().filter(|failure| failure.verdict().is_bug()) {
                campaign.ledger().add_alias(&finding.id, Alias::new(witness.cause, &bug.signature));
            }
        }
    }
    *has_aliases = true;
    Ok(())
}

/// The signatures of other failures come from messages, which don't depend on how LLVM was built.
fn may_have_alias(campaign: &Campaign, witness: &Witness) -> bool {
    let is_from_here = witness.build.as_ref().is_some_and(|build| build.has_code_of(&campaign.build));
    matches!(witness.cause.verdict, Verdict::Crash | Verdict::Hang) && !is_from_here
}
