//! `kernelsmith retest`

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use kernelsmith_harness::LlvmBuild;
use serde_json::json;

use super::folders;
use super::options::libraries;
use super::retester::Retester;
use super::status::Status;
use crate::campaign::{Ledger, Splitting};
use crate::report;
use crate::store::{self, Finding, Folder, Standing, Writer};

#[derive(Args)]
pub struct Retest {
    /// A campaign folder, or one finding's
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print one JSON object for each finding and build
    #[arg(long)]
    json: bool,
    /// For `git bisect run`: record nothing, and exit with 0 if the finding passes, 1 if it fails as it did, or else 125
    #[arg(long)]
    bisect: bool,
    /// A build tree, install prefix or llvm-config, or `linked`; may be repeated [default: linked]
    #[arg(long, value_name = "DIR", help_heading = "What runs programs")]
    llvm: Vec<PathBuf>,
    /// An llc, with opt beside it; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "What runs programs")]
    llc: Vec<PathBuf>,
}

/// A finding, with the folder that holds its files.
type Located = (PathBuf, Finding);

impl Retest {
    pub fn run(self) -> Result<Status> {
        if self.bisect {
            // Any other status would make git blame a commit that could not be judged.
            return self.run_for_bisect().or_else(|error| {
                eprintln!("kernelsmith: {error:#}");
                Ok(Status::CannotJudge)
            });
        }
        let (campaign, findings) = self.open()?;
        let mut ledger = campaign.as_ref().map(|folder| Ledger::read(folder, None)).transpose()?;
        let builds = self.builds()?;
        let mut retesters = builds.iter().cloned().map(Retester::new).collect::<Result<Vec<_>>>()?;
        let mut totals = vec![BTreeMap::<Standing, usize>::new(); retesters.len()];
        let (mut waiting, mut standings) = (VecDeque::from(findings), BTreeSet::new());
        while let Some((home, mut finding)) = waiting.pop_front() {
            for retester in &mut retesters {
                retester.accept_edits(&home, &mut finding)?;
            }
            let trials = retesters.iter_mut().map(|retester| retester.trial(&home, &finding));
            let trials = trials.collect::<Result<Vec<_>>>()?;
            if let Some((folder, ledger)) = campaign.as_ref().zip(ledger.as_mut()) {
                let parts =
                    Splitting { folder, finding: &mut finding, builds: &builds, trials: &trials }.run(ledger)?;
                for part in parts.iter().rev().map(|id| ledger.get(id)) {
                    waiting.push_front((folder.home_of(part), part.clone()));
                }
            }
            let results: Vec<_> = trials.iter().map(|trial| trial.result(&finding)).collect();
            for (result, totals) in results.iter().zip(&mut totals) {
                *totals.entry(result.standing).or_default() += 1;
            }
            match campaign.as_ref().zip(ledger.as_mut()) {
                Some((folder, ledger)) => finding = save(folder, ledger, &finding, &results)?,
                None => results.iter().for_each(|result| finding.record(result.clone())),
            }
            if !finding.is_dismissed(ledger.as_ref().map_or(&[], Ledger::findings)) {
                standings.extend(results.iter().map(|result| result.standing));
            }
            self.print(&finding, &results)?;
        }
        campaign.map(|folder| folders::write_report(&folder)).transpose()?;
        for (retester, totals) in retesters.iter().zip(&totals) {
            let counts: String = totals.iter().map(|(standing, count)| format!("; {standing}: {count}")).collect();
            let build = retester.build();
            let name = if retesters.len() == 1 { build.version.clone() } else { build.to_string() };
            eprintln!("{} findings on LLVM {name}{counts}", totals.values().sum::<usize>());
        }
        Ok(if standings.iter().any(|standing| standing.is_failure()) {
            Status::Bug
        } else if standings.contains(&Standing::Unreadable) {
            Status::Trouble
        } else {
            Status::NoBug
        })
    }

    /// Only `reduced.ll` is run, since a witness may have come with another commit.
    fn run_for_bisect(&self) -> Result<Status> {
        let home = self.finding_folder()?.context("--bisect takes one finding's folder, such as out/findings/ID")?;
        let mut finding = Finding::read(&home)?;
        let [build] = &self.builds()?[..] else { bail!("--bisect takes one build") };
        let result = Retester::new(build.clone())?.reduced(&home, &finding)?;
        finding.record(result.clone());
        self.print(&finding, std::slice::from_ref(&result))?;
        Ok(match result.standing {
            Standing::Fixed => Status::NoBug,
            Standing::StillFails => Status::Bug,
            _ => Status::CannotJudge,
        })
    }

    /// The campaign that keeps the results, and the findings to retest.
    fn open(&self) -> Result<(Option<Writer>, Vec<Located>)> {
        let Some(home) = self.finding_folder()? else {
            let folder = Writer::open(&self.folder)?;
            let findings = folder.findings()?.into_iter().map(|finding| (folder.home_of(&finding), finding));
            let findings = findings.collect();
            return Ok((Some(folder), findings));
        };
        let campaign = Folder::around(&home).map(|folder| Writer::open(folder.root())).transpose()?;
        if campaign.is_none() {
            eprintln!("note: {} is in no campaign folder, so nothing is recorded", self.folder.display());
        }
        let finding = Finding::read(&home)?;
        Ok((campaign, vec![(home, finding)]))
    }

    /// The full path of the folder, if it is a finding's.
    fn finding_folder(&self) -> Result<Option<PathBuf>> {
        Ok(self.folder.join(Finding::FILE).exists().then(|| self.folder.canonicalize()).transpose()?)
    }

    fn builds(&self) -> Result<Vec<LlvmBuild>> {
        let through_libraries = self.llvm.iter().map(|place| libraries(place));
        let builds = through_libraries.chain(self.llc.iter().map(|llc| Ok(LlvmBuild::executables(llc)?)));
        let mut builds = builds.collect::<Result<Vec<_>>>()?;
        if builds.is_empty() {
            builds.push(LlvmBuild::linked());
        }
        Ok(builds)
    }

    fn print(&self, finding: &Finding, results: &[store::Retest]) -> Result<()> {
        let (id, versions, mut out) = (&finding.id, report::versions(finding), io::stdout());
        let name = if finding.state.is_open() { id.clone() } else { format!("{id} ({})", finding.state) };
        match results {
            _ if self.json => {
                for result in results {
                    let mut object = json!(result);
                    (object["id"], object["versions"]) = (json!(id), json!(versions));
                    object["state"] = json!(finding.state);
                    writeln!(out, "{object}")?;
                }
            }
            [result] => writeln!(out, "{}", line(result, &name))?,
            _ => {
                writeln!(out, "{name}: {versions}")?;
                for result in results.iter().filter(|result| !result.detail.is_empty()) {
                    writeln!(out, "    {}", line(result, &result.build.to_string()))?;
                }
            }
        }
        Ok(())
    }
}

/// Records results in the campaign's folder, and gives the finding as it then is.
fn save(folder: &Writer, ledger: &mut Ledger, finding: &Finding, results: &[store::Retest]) -> Result<Finding> {
    let was_found_again = ledger.has_found_again(finding);
    ledger.update(folder, &finding.id, |stored| {
        stored.accepted_edits.clone_from(&finding.accepted_edits);
        results.iter().for_each(|result| stored.record(result.clone()));
        // That campaign has failed for this return already.
        if was_found_again && stored.returns.len() > finding.returns.len() {
            stored.announce_returns();
        }
        Ok(())
    })?;
    let finding = ledger.get(&finding.id);
    folders::note_edited_report(folder, finding);
    Ok(finding.clone())
}

fn line(store::Retest { standing, detail, .. }: &store::Retest, name: &str) -> String {
    match detail.as_str() {
        "" => format!("{standing:11}  {name}"),
        _ => format!("{standing:11}  {name}: {detail}"),
    }
}
