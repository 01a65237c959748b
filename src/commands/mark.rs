//! `kernelsmith mark`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};

use super::folders;
use super::status::Status;
use crate::campaign::{self, Ledger};
use crate::store::{Decision, Finding, Folder, State, WebAddress, Writer, now};

#[derive(Args)]
#[command(subcommand_value_name = "DECISION", subcommand_help_heading = "Decisions", disable_help_subcommand = true)]
pub struct Mark {
    /// A finding's folder, such as out/findings/ID
    #[arg(value_name = "FINDING")]
    finding: PathBuf,
    #[command(subcommand)]
    choice: Choice,
}

#[derive(Subcommand)]
enum Choice {
    /// It has been reported
    Filed {
        /// The http or https address of the report
        url: WebAddress,
    },
    /// It is not going to be fixed
    WontFix,
    /// It is the same bug as another finding of its campaign
    Duplicate {
        /// That finding's id, or its folder
        id: String,
    },
    /// It waits for a decision again
    Open,
}

impl Mark {
    pub fn run(self) -> Result<Status> {
        let name = self.finding.display();
        ensure!(self.finding.join(Finding::FILE).exists(), "{name} is not a finding's folder, such as out/findings/ID");
        let home = self.finding.canonicalize()?;
        let campaign = Folder::around(&home).with_context(|| format!("{name} is in no campaign folder"))?;
        let folder = Writer::open(campaign.root()).context("nothing is marked")?;
        let (id, mut ledger) = (Finding::read(&home)?.id, Ledger::read(&folder, None)?);
        let decision = match self.choice {
            Choice::Filed { url } => Decision::Filed { url },
            Choice::WontFix => Decision::WontFix,
            Choice::Duplicate { id } => Decision::Duplicate { of: present_id(&folder, ledger.findings(), &id)? },
            Choice::Open => Decision::Open,
        };
        // Another machine's clock may have been ahead of ours, and this decision is still the later one.
        let time = now().max(ledger.get(&id).state.time.map(|earlier| earlier.saturating_add(1)));
        campaign::mark(&folder, &mut ledger, &id, State { decision, time })?;
        folders::write_report(&folder)?;
        let finding = ledger.get(&id);
        folders::note_edited_report(&folder, finding);
        writeln!(io::stdout(), "{id}: {}", finding.state)?;
        Ok(Status::NoBug)
    }
}

/// The id of the finding that the user names by an id or by its folder.
fn present_id(folder: &Folder, findings: &[Finding], name: &str) -> Result<String> {
    let path = Path::new(name).canonicalize().ok();
    let by_folder = || findings.iter().find(|finding| Some(folder.home_of(finding)) == path);
    let finding = Finding::named(name, findings).or_else(by_folder);
    Ok(finding.with_context(|| format!("{} has no finding {name}", folder.root().display()))?.id.clone())
}
