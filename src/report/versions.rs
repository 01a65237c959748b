//! A finding's history over builds of LLVM, in a few words.

use crate::store::{Build, Finding, Standing};

/// Such as "fails on 21 and 22, fixed in 23" or "a regression in 23".
pub fn versions(finding: &Finding) -> String {
    let words = describe(&history_of(finding));
    if finding.returned_on().is_some() { words + ", returned after a fix" } else { words }
}

/// Whether it fails on a build after one that got it right.
pub(super) fn is_regression(finding: &Finding) -> bool {
    let history = history_of(finding);
    let mut since_passing = history.iter().skip_while(|(_, standing)| *standing != Standing::Fixed);
    finding.returned_on().is_some() || since_passing.any(|(_, standing)| *standing == Standing::StillFails)
}

/// Whether the newest build that was tried passes or refuses it. A baseline counts as older, whatever its version.
pub(super) fn is_gone(finding: &Finding) -> bool {
    let history = history(results_since_found(finding));
    history.last().is_some_and(|(_, standing)| !standing.is_failure())
}

fn history_of(finding: &Finding) -> Vec<(&Build, Standing)> {
    let baseline = finding.baseline.iter().map(|build| (build, Standing::Fixed));
    history(baseline.chain(results_since_found(finding)))
}

fn results_since_found(finding: &Finding) -> impl Iterator<Item = (&Build, Standing)> {
    let retests = finding.retests.iter().map(|retest| (&retest.build, retest.standing));
    std::iter::once((&finding.build, Standing::StillFails)).chain(retests)
}

/// The latest result of each build that gave one, the oldest version first. Equal versions keep their order.
fn history<'a>(results: impl Iterator<Item = (&'a Build, Standing)>) -> Vec<(&'a Build, Standing)> {
    let mut history: Vec<(&Build, Standing)> = Vec::new();
    for (build, standing) in results {
        if !standing.is_conclusive() {
            continue;
        }
        match history.iter_mut().find(|(earlier, _)| earlier.has_name_of(build)) {
            Some(earlier) => earlier.1 = standing,
            None => history.push((build, standing)),
        }
    }
    history.sort_by_cached_key(|(build, _)| build.version_order());
    history
}

fn describe(history: &[(&Build, Standing)]) -> String {
    let runs: Vec<_> = history.chunk_by(|a, b| a.1 == b.1).collect();
    let standings: Vec<Standing> = runs.iter().map(|run| run[0].1).collect();
    let mut phrases = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let names: Vec<String> = run.iter().map(|(build, _)| short_name(build, history)).collect();
        let (before, after) = (&standings[..index], &standings[index + 1..]);
        match standings[index] {
            Standing::StillFails if before.last() == Some(&Standing::Fixed) => {
                phrases.push(format!("a regression in {}", names[0]));
                phrases.extend((names.len() > 1).then(|| format!("still fails on {}", listed(&names[1..]))));
            }
            Standing::StillFails => phrases.push(format!("fails on {}", listed(&names))),
            Standing::Changed => phrases.push(format!("fails differently on {}", listed(&names))),
            Standing::Refused => phrases.push(format!("refused by {}", listed(&names))),
            _ if before.contains(&Standing::StillFails) || after.is_empty() => {
                phrases.push(format!("fixed in {}", names[0]));
            }
            // "A regression" says that what came before passes.
            _ if after[0] == Standing::StillFails => {}
            _ => phrases.push(format!("passes on {}", listed(&names))),
        }
    }
    phrases.join(", ")
}

/// The major version if that tells a build from the others, or else its version, or else its place too.
fn short_name(build: &Build, history: &[(&Build, Standing)]) -> String {
    let major = |build: &Build| build.version.split('.').next().unwrap_or_default().to_owned();
    let others = || history.iter().map(|(other, _)| *other).filter(|other| !other.has_name_of(build));
    if others().all(|other| major(other) != major(build)) {
        major(build)
    } else if others().all(|other| other.version != build.version) {
        build.version.clone()
    } else {
        build.to_string()
    }
}

fn listed(names: &[String]) -> String {
    match names {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => names.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Standing::*;

    /// Each build is a version, with its place after a space.
    fn said(results: &[(&str, Standing)]) -> String {
        let build = |name: &str| {
            let (version, place) = name.split_once(' ').unwrap_or((name, "/llvm"));
            Build { version: version.into(), linked: false, place: Some(place.into()), build_id: None }
        };
        let builds: Vec<Build> = results.iter().map(|(name, _)| build(name)).collect();
        describe(&history(builds.iter().zip(results.iter().map(|result| result.1))))
    }

    #[test]
    fn a_history_is_told_in_the_order_of_versions() {
        let fails = |version| (version, StillFails);
        let cases: [(&[_], &str); 10] = [
            (&[fails("22.1.8"), ("23.1.1", Fixed), fails("21.1.0")], "fails on 21 and 22, fixed in 23"),
            (&[fails("23.0.0git"), ("22.1.8", Fixed), ("9.0.1", Fixed)], "a regression in 23"),
            (&[fails("23.1.1"), fails("22.1.8"), ("21.1.0", Fixed)], "a regression in 22, still fails on 23"),
            (&[fails("21.1.0"), ("22.1.8", Fixed), fails("23.1.1")], "fails on 21, fixed in 22, a regression in 23"),
            (&[fails("22.1.8"), ("21.1.0", Unreadable), ("23.1.1", NotJudged)], "fails on 22"),
            (
                &[fails("22.1.8"), ("21.1.0", Changed), ("23.1.1", Refused)],
                "fails differently on 21, fails on 22, refused by 23",
            ),
            (&[fails("23.1.0"), ("23.1.0-rc1", Fixed)], "a regression in 23.1.0"),
            (&[fails("22.1.10"), fails("22.1.8"), fails("21.1.0")], "fails on 21, 22.1.8 and 22.1.10"),
            (&[fails("22.1.8 /a"), ("22.1.8 /b", Fixed)], "fails on 22.1.8 at /a, fixed in 22.1.8 at /b"),
            (&[fails("23.0.0git"), ("23.0.0git", Fixed)], "fixed in 23"),
        ];
        for (results, expected) in cases {
            assert_eq!(said(results), expected);
        }
    }
}
