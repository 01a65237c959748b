//! What one build makes of each reproducer of a finding.

use std::collections::BTreeMap;

use crate::store::{Build, Finding, Retest, Standing, Witness, now};

pub struct Trial {
    pub build: Build,
    /// By file: the standing, and what happens now where that is news.
    pub results: BTreeMap<String, (Standing, String)>,
}

impl Trial {
    /// Whether one of the two files fails, and the other is fixed or refused.
    pub fn tells_apart(&self, one: &str, other: &str) -> bool {
        self.fails(one).zip(self.fails(other)).is_some_and(|(one, other)| one != other)
    }

    /// None if the result says nothing about the bug.
    pub fn fails(&self, file: &str) -> Option<bool> {
        let (standing, _) = self.results.get(file)?;
        standing.is_conclusive().then(|| standing.is_failure())
    }

    /// The result for one file alone.
    pub fn result_for(&self, file: &str) -> Retest {
        let (standing, detail) = self.results[file].clone();
        Retest { build: self.build.clone(), standing, detail, time: now() }
    }

    /// The result for a finding, which is fixed only if its witnesses are too.
    pub fn result(&self, finding: &Finding) -> Retest {
        let mut result = self.result_for(Finding::REDUCED);
        if result.standing == Standing::Fixed {
            (result.standing, result.detail) = self.sum_up(&finding.witnesses);
        }
        if result.detail.is_empty() && finding.returns_with(&result) {
            result.detail = "it has returned".into();
        }
        result
    }

    /// A witness that fails counts before one that says nothing.
    fn sum_up(&self, witnesses: &[Witness]) -> (Standing, String) {
        let mut doubt = None;
        for Witness { file, cause, .. } in witnesses {
            let (standing, detail) = self.results[file].clone();
            let gives = |signature| (Standing::Changed, format!("passes, but {file} gives {signature}"));
            match standing {
                Standing::StillFails => return gives(cause.signature.to_string()),
                Standing::Changed => return gives(detail),
                Standing::Refused | Standing::Fixed => {}
                Standing::Unreadable | Standing::NotJudged => {
                    doubt.get_or_insert((standing, format!("passes, but {file} is {standing}: {detail}")));
                }
            }
        }
        doubt.unwrap_or((Standing::Fixed, String::new()))
    }
}
