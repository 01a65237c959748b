//! A unified diff, and the files that it changes where they can be found.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use diffy::patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet};
use kernelsmith_harness::LlvmBuild;
use kernelsmith_model::pattern;

pub struct Patch {
    /// A series of commits has a file once for each that changes it.
    pub(super) files: Vec<ChangedFile>,
}

pub(super) struct ChangedFile {
    pub path: PathBuf,
    pub hunks: Vec<Hunk>,
    pub is_deleted: bool,
    /// All of its lines after the change.
    pub whole: Option<Vec<String>>,
    /// Where they were read, if they weren't in the diff.
    pub found_at: Option<PathBuf>,
}

#[derive(Clone)]
pub(super) struct Hunk {
    /// The line that the diff quotes after `@@`, which is the nearest unindented one above the hunk.
    pub heading: Option<String>,
    /// How many lines of the old file and of the new one precede it.
    pub old_offset: usize,
    pub new_offset: usize,
    pub lines: Vec<(Edit, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    Kept,
    Removed,
    Added,
}

impl Patch {
    /// Reads what `git diff`, `git format-patch` or `diff -u` wrote.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n");
        ensure!(!text.trim().is_empty(), "the diff is empty, so there is nothing to aim at");
        let is_from_git = pattern!("(?m)^diff --git ").is_match(&text);
        let format = if is_from_git { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
        let mut files: Vec<ChangedFile> = Vec::new();
        for file in PatchSet::parse(&text, format) {
            let file = file.context("this is not a unified diff, as `git diff --no-color` writes one")?;
            let mut file = ChangedFile::new(&file, is_from_git);
            let earlier = files.iter().rfind(|earlier| earlier.path == file.path);
            if let Some(before) = earlier.and_then(|earlier| earlier.whole.as_ref()) {
                file.whole = file.applied_to(before);
            }
            files.push(file);
        }
        // The parser passes over what it takes for a mail's text, and a change that is lost would go untested.
        let hunks = pattern!(r"(?m)^(\x1b\[[\d;]*m)*@@\s+-\d").find_iter(&text).count();
        let read: usize = files.iter().map(|file| file.hunks.len()).sum();
        ensure!(read >= hunks, "the diff is damaged: only {read} of its {hunks} hunks can be read");
        Ok(Self { files })
    }

    /// Looks for the changed files in the current folder, and in the source tree that `build` was configured from.
    pub fn with_files_of(self, build: &LlvmBuild) -> Self {
        let roots: Vec<PathBuf> = [PathBuf::new()].into_iter().chain(build.place().and_then(source_tree)).collect();
        self.with_files_under(&roots)
    }

    pub(super) fn with_files_under(mut self, roots: &[PathBuf]) -> Self {
        for file in self.files.iter_mut().filter(|file| file.whole.is_none() && !file.is_deleted) {
            (file.found_at, file.whole) = file.find(roots).unzip();
        }
        self
    }

    /// The path and the text of each test that it adds, and of each that it changes and that was found.
    pub fn tests(&self) -> Vec<(String, Vec<u8>)> {
        let with_text = |file: &ChangedFile| {
            let text: String = file.whole.as_ref()?.iter().flat_map(|line| [line, "\n"]).collect();
            Some((file.path.display().to_string(), text.into_bytes()))
        };
        self.last_versions_of_tests().filter_map(with_text).collect()
    }

    pub(super) fn last_versions_of_tests(&self) -> impl Iterator<Item = &ChangedFile> {
        let is_last = |&(index, file): &(usize, &ChangedFile)| {
            self.files[index + 1..].iter().all(|later| later.path != file.path)
        };
        let last_versions = self.files.iter().enumerate().filter(is_last).map(|(_, file)| file);
        last_versions.filter(|file| file.has_extension(&["ll", "cl"]) && !file.is_deleted && !file.hunks.is_empty())
    }
}

fn source_tree(build_folder: &Path) -> Option<PathBuf> {
    let cache = fs::read_to_string(build_folder.join("CMakeCache.txt")).ok()?;
    cache.lines().find_map(|line| line.strip_prefix("CMAKE_HOME_DIRECTORY:INTERNAL=")).map(PathBuf::from)
}

pub(super) fn read_lines(path: &Path) -> Option<Vec<String>> {
    let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.lines().map(String::from).collect())
}

impl ChangedFile {
    fn new(patch: &FilePatch<str>, is_from_git: bool) -> Self {
        let (FileOperation::Delete(path)
        | FileOperation::Create(path)
        | FileOperation::Modify { modified: path, .. }
        | FileOperation::Rename { to: path, .. }
        | FileOperation::Copy { to: path, .. }) = patch.operation();
        let hunks = patch.patch().as_text().map_or(&[][..], |text| text.hunks());
        // `diff -N` marks a file that one side lacks by nothing but its empty range.
        let is_all = |range: diffy::HunkRange| range.is_empty() && range.start() == 0;
        let has_missing_side = |side: fn(&diffy::Hunk<str>) -> diffy::HunkRange| match hunks {
            [only] => !is_from_git && is_all(side(only)),
            _ => false,
        };
        let is_new = patch.operation().is_create() || has_missing_side(|hunk| hunk.old_range());
        let is_deleted = patch.operation().is_delete() || has_missing_side(|hunk| hunk.new_range());
        let hunks: Vec<Hunk> = hunks.iter().map(Hunk::new).collect();
        let whole = is_new.then(|| hunks.iter().flat_map(|hunk| hunk.without(Edit::Removed)).cloned().collect());
        let path = path.strip_prefix("b/").or(path.strip_prefix("a/")).unwrap_or(path).into();
        Self { path, hunks, is_deleted, whole, found_at: None }
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        extensions.iter().any(|wanted| self.path.extension().is_some_and(|extension| extension == *wanted))
    }

    /// A diff may have been made from any folder, so each tail of the path is tried. Only a file that has the lines of
    /// the diff, from after the change or from before it, is taken.
    fn find(&self, roots: &[PathBuf]) -> Option<(PathBuf, Vec<String>)> {
        let parts: Vec<_> = self.path.components().collect();
        let tails = (0..parts.len()).map(|skipped| parts[skipped..].iter().collect::<PathBuf>());
        let mut places = tails.flat_map(|tail| roots.iter().map(move |root| root.join(&tail)));
        places.find_map(|place| {
            let lines = read_lines(&place)?;
            let is_changed = self.hunks.iter().all(|hunk| has_at(&lines, hunk.new_offset, hunk.without(Edit::Removed)));
            Some((place, if is_changed { lines } else { self.applied_to(&lines)? }))
        })
    }

    fn applied_to(&self, old: &[String]) -> Option<Vec<String>> {
        let mut lines = old.to_vec();
        for hunk in self.hunks.iter().rev() {
            has_at(&lines, hunk.old_offset, hunk.without(Edit::Added)).then_some(())?;
            let replaced = hunk.old_offset..hunk.old_offset + hunk.without(Edit::Added).count();
            lines.splice(replaced, hunk.without(Edit::Removed).cloned());
        }
        Some(lines)
    }

    /// The hunks, or one that has all the file as its context if that is known.
    pub fn widest_hunks(&self) -> Vec<Hunk> {
        let Some(whole) = &self.whole else { return self.hunks.clone() };
        let (mut lines, mut next) = (Vec::new(), 0);
        let kept = |line: &String| (Edit::Kept, line.clone());
        for hunk in &self.hunks {
            lines.extend(whole.iter().take(hunk.new_offset).skip(next).map(kept));
            lines.extend(hunk.lines.iter().cloned());
            next = hunk.new_offset + hunk.without(Edit::Removed).count();
        }
        lines.extend(whole.iter().skip(next).map(kept));
        vec![Hunk { heading: None, old_offset: 0, new_offset: 0, lines }]
    }
}

fn has_at<'a>(lines: &[String], offset: usize, wanted: impl Iterator<Item = &'a String>) -> bool {
    offset <= lines.len() && wanted.enumerate().all(|(index, line)| lines.get(offset + index) == Some(line))
}

impl Hunk {
    fn new(hunk: &diffy::Hunk<str>) -> Self {
        // An empty range names the line before it, and any other its first line.
        let offset = |range: diffy::HunkRange| range.start().saturating_sub(usize::from(!range.is_empty()));
        let owned = |text: &str| text.trim_end_matches('\n').to_owned();
        let line = |line: &diffy::Line<str>| match line {
            diffy::Line::Context(text) => (Edit::Kept, owned(text)),
            diffy::Line::Delete(text) => (Edit::Removed, owned(text)),
            diffy::Line::Insert(text) => (Edit::Added, owned(text)),
        };
        Self {
            heading: hunk.function_context().map(owned),
            old_offset: offset(hunk.old_range()),
            new_offset: offset(hunk.new_range()),
            lines: hunk.lines().iter().map(line).collect(),
        }
    }

    /// One side of it: the old lines without the added ones, or the new lines without the removed ones.
    pub fn without(&self, left_out: Edit) -> impl Iterator<Item = &String> {
        self.lines.iter().filter(move |(edit, _)| *edit != left_out).map(|(_, text)| text)
    }
}
