//! The layout of a campaign folder. Anyone may read one at any time, and one process may write.

use std::fs::{self, File, TryLockError};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kernelsmith_model::{Signature, fingerprint};
use kernelsmith_triage::Rule;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::added_keys::copy_added_keys;
use super::atomic::{self, Files};
use super::build::Build;
use super::coverage::Coverage;
use super::finding::Finding;
use super::pending::PendingList;
use super::runs::Runs;
use super::stats::Stats;

/// An empty file whose name ends with the format's version. It appears in one step, and is the lock.
const MARKER: &str = "kernelsmith-format-";
const FORMAT: &str = "1";
const SCRATCH: &str = ".scratch";
const FINDINGS: &str = "findings";
const CORPUS: &str = "corpus";
const FAULTS: &str = "faults";
const STATS: &str = "stats.json";
const COVERAGE: &str = "coverage.json";
const RESTRICTIONS: &str = "restrictions.json";
const PENDING: &str = "pending.json";
const RUNS: &str = "runs.json";
const PAGE: &str = "report.html";

/// A campaign folder, for reading.
pub struct Folder {
    root: PathBuf,
}

/// A campaign folder that this process has locked.
pub struct Writer {
    folder: Folder,
    _lock: File,
}

impl Folder {
    pub const CHECKLIST: &str = "not-implemented.md";

    /// Names on stderr each entry of `findings/` that is no readable finding. Everything else passes over those.
    pub fn open(root: &Path) -> Result<Self> {
        let folder = Self::open_quietly(root)?;
        for (path, finding) in folder.entries()? {
            if let Err(error) = finding {
                eprintln!("note: {} is no readable finding, and is left alone: {error:#}", path.display());
            }
        }
        Ok(folder)
    }

    fn open_quietly(root: &Path) -> Result<Self> {
        let names = names_in(root)?;
        let format = names.iter().find_map(|name| name.strip_prefix(MARKER));
        match format {
            Some(FORMAT) => Ok(Self { root: root.into() }),
            Some(other) => bail!("{} has format {other}, and this kernelsmith reads format {FORMAT}", root.display()),
            None => bail!("{} is not a campaign folder", root.display()),
        }
    }

    /// The campaign that holds a finding's folder, if any does.
    pub fn around(finding: &Path) -> Option<Self> {
        let findings = finding.parent().filter(|parent| parent.ends_with(FINDINGS))?;
        Self::open_quietly(findings.parent()?).ok()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A finding's own folder.
    pub fn home_of(&self, finding: &Finding) -> PathBuf {
        self.root.join(FINDINGS).join(&finding.id)
    }

    /// The path of one of a finding's files.
    pub fn file_of(&self, finding: &Finding, name: &str) -> PathBuf {
        self.home_of(finding).join(name)
    }

    /// All that a finding's folder holds, hidden files too.
    pub fn files_of(&self, finding: &Finding) -> Result<Files> {
        let (home, mut files) = (self.home_of(finding), Files::new());
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            let cannot_read = || format!("cannot read all of {}", home.join(&folder).display());
            for entry in fs::read_dir(home.join(&folder)).with_context(cannot_read)? {
                let entry = entry?;
                let name = folder.join(entry.file_name());
                // Links to folders aren't followed, since they can form a loop.
                if entry.file_type()?.is_dir() {
                    folders.push(name);
                } else if entry.path().is_file() {
                    files.push((name.to_string_lossy().into(), fs::read(entry.path()).with_context(cannot_read)?));
                }
            }
        }
        Ok(files)
    }

    /// Whether anything in `findings/` has this name, be it a finding or not.
    pub fn has_entry(&self, id: &str) -> bool {
        self.root.join(FINDINGS).join(id).symlink_metadata().is_ok()
    }

    pub fn page(&self) -> PathBuf {
        self.root.join(PAGE)
    }

    /// Needs no lock: the page is made from the other files, and nothing reads it.
    pub fn save_page(&self, page: &str) -> Result<()> {
        atomic::replace(&self.root, &self.page(), page.as_bytes())
    }

    pub fn checklist(&self) -> PathBuf {
        self.root.join(Self::CHECKLIST)
    }

    /// Needs no lock either. With nothing to put on it, there is no checklist.
    pub fn save_checklist(&self, checklist: Option<&str>) -> Result<()> {
        let path = self.checklist();
        match checklist {
            Some(text) => atomic::replace(&self.root, &path, text.as_bytes()),
            None if path.exists() => {
                fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
            }
            None => Ok(()),
        }
    }

    /// This folder for writing, if its lock can be had at once.
    pub fn try_writer(&self) -> Result<Option<Writer>> {
        let marker = File::options().write(true).open(self.root.join(format!("{MARKER}{FORMAT}")));
        let lock = marker.ok().filter(|marker| marker.try_lock().is_ok());
        lock.map(|lock| Writer::new(Self { root: self.root.clone() }, lock)).transpose()
    }

    pub fn read_text(&self, finding: &Finding, name: &str) -> Result<String> {
        let path = self.file_of(finding, name);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn corpus(&self) -> PathBuf {
        self.root.join(CORPUS)
    }

    pub fn restrictions(&self) -> PathBuf {
        self.root.join(RESTRICTIONS)
    }

    /// In the order of their ids.
    pub fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings: Vec<Finding> = self.entries()?.into_iter().filter_map(|(_, finding)| finding.ok()).collect();
        if findings.iter().any(|finding| finding.former_id.is_some()) {
            let all = findings.clone();
            findings.iter_mut().for_each(|finding| finding.follow_renames(&all));
        }
        Ok(findings)
    }

    fn entries(&self) -> Result<Vec<(PathBuf, Result<Finding>)>> {
        let folder = self.root.join(FINDINGS);
        let ids = match folder.exists() {
            true => names_in(&folder)?,
            false => Vec::new(),
        };
        Ok(ids.iter().map(|id| (folder.join(id), Finding::read(&folder.join(id)))).collect())
    }

    pub fn pending(&self) -> Result<PendingList> {
        self.read_or_default(PENDING)
    }

    /// The runs whose counts make up the statistics.
    pub fn runs(&self) -> Result<Runs> {
        // A campaign that resumes meanwhile moves the latest run from the first file to the second.
        let stats = self.stats()?;
        Ok(self.read_or_default::<Runs>(RUNS)?.completed_from(stats))
    }

    /// `contents` as JSON, with the keys that someone has added to the file of `finding`.
    pub fn with_added_keys(&self, finding: &Finding, contents: &Finding) -> Result<Vec<u8>> {
        let plain = serde_json::to_value(contents)?;
        let mut whole = plain.clone();
        self.put_added_keys(finding, &mut whole)?;
        // Only the type knows the order of the fields.
        Ok(if whole == plain { serde_json::to_vec_pretty(contents) } else { serde_json::to_vec_pretty(&whole) }?)
    }

    /// Whether saving `finding` would keep every key that someone has added to its file.
    pub fn has_room_for_added_keys(&self, finding: &Finding) -> Result<bool> {
        self.put_added_keys(finding, &mut serde_json::to_value(finding)?)
    }

    fn put_added_keys(&self, finding: &Finding, target: &mut Value) -> Result<bool> {
        let stored: Value = atomic::read_json(&self.file_of(finding, Finding::FILE))?;
        let understood = serde_json::to_value(serde_json::from_value::<Finding>(stored.clone())?)?;
        Ok(copy_added_keys(&stored, &understood, target))
    }

    pub fn stats(&self) -> Result<Stats> {
        self.read_or_default(STATS)
    }

    pub fn coverage(&self) -> Result<Coverage> {
        self.read_or_default(COVERAGE)
    }

    /// What has been learned, but for the findings that have since been fixed.
    pub fn rules(&self) -> Result<Vec<Rule>> {
        self.rules_for(None)
    }

    /// The same for a campaign on the build `fuzzed`, if there is one.
    pub fn rules_for(&self, fuzzed: Option<&Build>) -> Result<Vec<Rule>> {
        let mut rules: Vec<Rule> = self.read_or_default(RESTRICTIONS)?;
        let findings = self.findings()?;
        rules.retain_mut(|rule| {
            let Some(finding) = Finding::named(&rule.finding, &findings) else { return true };
            rule.finding.clone_from(&finding.id);
            !finding.is_fixed(fuzzed) || finding.is_dismissed(&findings)
        });
        Ok(rules)
    }

    fn read_or_default<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let path = self.root.join(name);
        match path.exists() {
            true => atomic::read_json(&path),
            false => Ok(T::default()),
        }
    }
}

impl Writer {
    /// Opens a campaign folder, or makes one where there is nothing yet.
    pub fn create(root: &Path) -> Result<Self> {
        let cannot_create = || format!("cannot create {}", root.display());
        fs::create_dir_all(root).with_context(cannot_create)?;
        // The root of a file system is never quite empty.
        if names_in(root)?.iter().all(|name| name == "lost+found") {
            File::create(root.join(format!("{MARKER}{FORMAT}"))).with_context(cannot_create)?;
        }
        ensure!(
            names_in(root)?.iter().any(|name| name.starts_with(MARKER)),
            "{} holds something else than a campaign; choose an empty or new folder",
            root.display()
        );
        Self::open(root)
    }

    /// Opens an existing campaign folder.
    pub fn open(root: &Path) -> Result<Self> {
        let folder = Folder::open(root)?;
        let lock =
            lock(&root.join(format!("{MARKER}{FORMAT}"))).with_context(|| format!("cannot lock {}", root.display()))?;
        Self::new(folder, lock)
    }

    fn new(folder: Folder, lock: File) -> Result<Self> {
        let root = folder.root();
        // Whatever is there was left half written.
        drop(fs::remove_dir_all(root.join(SCRATCH)));
        for name in [SCRATCH, FINDINGS, CORPUS] {
            let path = root.join(name);
            fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
        }
        Ok(Self { folder, _lock: lock })
    }

    /// Replaces one file, named by its path in the folder.
    pub fn write(&self, name: impl AsRef<Path>, contents: &[u8]) -> Result<()> {
        atomic::replace(&self.root.join(SCRATCH), &self.root.join(name), contents)
    }

    pub fn write_file_of(&self, finding: &Finding, name: &str, contents: &[u8]) -> Result<()> {
        self.write(Path::new(FINDINGS).join(&finding.id).join(name), contents)
    }

    /// Writes `finding.json` again, with the keys that someone has added to it.
    pub fn save_finding(&self, finding: &Finding) -> Result<()> {
        let stated = Finding { id: finding.former_id.as_ref().unwrap_or(&finding.id).clone(), ..finding.clone() };
        self.write_file_of(finding, Finding::FILE, &self.with_added_keys(finding, &stated)?)
    }

    /// Copies the keys that someone has added to a finding of `other`. False if there is no room for some.
    pub fn copy_added_keys(&self, finding: &Finding, other: &Folder, theirs: &Finding) -> Result<bool> {
        let before: Value = atomic::read_json(&self.file_of(finding, Finding::FILE))?;
        let mut after = before.clone();
        let all_fit = other.put_added_keys(theirs, &mut after)?;
        if after != before {
            self.write_file_of(finding, Finding::FILE, &serde_json::to_vec_pretty(&after)?)?;
        }
        Ok(all_fit)
    }

    /// Makes a finding's folder appear with all its files.
    pub fn create_finding(&self, id: &str, files: &[(String, Vec<u8>)]) -> Result<()> {
        let path = self.root.join(FINDINGS).join(id);
        atomic::create_folder(&self.root.join(SCRATCH), &path, files)
    }

    pub fn add_to_corpus(&self, input: &[u8]) -> Result<()> {
        let name = format!("{CORPUS}/{:016x}.bin", fingerprint(input));
        self.write(name, input)
    }

    pub fn add_mutant_to_corpus(&self, text: &[u8]) -> Result<()> {
        self.write(format!("{CORPUS}/{:016x}.ll", fingerprint(text)), text)
    }

    /// Keeps an input that shows a fault of ours, and says where.
    pub fn save_fault(&self, signature: &Signature, input: &[u8]) -> Result<PathBuf> {
        let name = format!("{FAULTS}/{:016x}.bin", fingerprint(signature));
        self.write(&name, input)?;
        Ok(self.root.join(name))
    }

    pub fn save_stats(&self, stats: &Stats) -> Result<()> {
        self.write(STATS, &serde_json::to_vec_pretty(stats)?)
    }

    pub fn save_runs(&self, runs: &Runs) -> Result<()> {
        self.write(RUNS, &serde_json::to_vec(runs)?)
    }

    pub fn save_pending(&self, pending: &PendingList) -> Result<()> {
        self.write(PENDING, &serde_json::to_vec(pending)?)
    }

    pub fn save_coverage(&self, coverage: &Coverage) -> Result<()> {
        self.write(COVERAGE, &serde_json::to_vec(coverage)?)
    }

    pub fn save_rules<'a>(&self, rules: impl Iterator<Item = &'a Rule>) -> Result<()> {
        self.write(RESTRICTIONS, &one_per_line(rules)?)
    }
}

impl Deref for Writer {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

/// A JSON array that people can read, edit and diff.
fn one_per_line(items: impl Iterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    let lines = items.map(|item| serde_json::to_string(&item));
    let lines: Vec<String> = lines.collect::<Result<_, _>>()?;
    Ok(format!("[\n{}\n]\n", lines.join(",\n")).into_bytes())
}

/// Waits a moment, since a process that was just killed takes one to let go.
fn lock(path: &Path) -> Result<File> {
    let file = File::options().write(true).open(path)?;
    let (tries, pause) = (20, Duration::from_millis(50));
    for _ in 0..tries {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => thread::sleep(pause),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    bail!("another kernelsmith is using it; try again when that has ended")
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()));
    let names = entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names: Vec<String> = names.collect::<Result<_>>()?;
    names.sort();
    Ok(names)
}
