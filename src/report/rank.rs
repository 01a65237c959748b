//! The order in which to work on findings, and the reason for each one's place.

use std::cmp::Reverse;

use kernelsmith_harness::Confirmation;
use kernelsmith_model::{MismatchKind, Signature, Verdict};

use super::versions::{is_gone, is_regression, versions};
use crate::store::{Finding, Rank};

/// What speaks for a finding by one criterion: a weight, of which more comes first, and the words for it.
type Merit = Option<(u64, String)>;

/// Each criterion decides only between findings that are equal by those above it.
const CRITERIA: [fn(&Finding) -> Merit; 5] = [
    |finding| is_regression(finding).then(|| (1, "a regression".into())),
    |finding| Some(harm(finding)),
    |finding| finding.source.is_some().then(|| (1, "reachable from OpenCL C".into())),
    |finding| {
        matches!(finding.device, Some(Confirmation::Confirmed { .. })).then(|| (1, "confirmed on a device".into()))
    },
    |finding| (finding.hits > 0).then(|| (finding.hits, format!("hit by {}", counted(finding.hits, "program")))),
];

/// A folder's findings, the most pressing first.
pub struct WorkList {
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub rank: Rank,
    pub item: Item,
}

pub enum Item {
    Finding(Box<Finding>),
    /// All failures that only say that something is not implemented, the most pressing first.
    Checklist(Vec<Finding>),
}

impl WorkList {
    pub fn new(mut findings: Vec<Finding>) -> Self {
        findings.sort_by_cached_key(|finding| {
            let weights = CRITERIA.map(|criterion| criterion(finding).map_or(0, |merit| merit.0));
            let ties = (Reverse(finding.verdict), finding.instructions, finding.id.clone());
            (settlement(finding).is_some(), is_elusive(finding), Reverse(weights), ties)
        });
        // The checklist stands where the first of its findings would.
        let checklist_index = findings.iter().position(belongs_on_checklist);
        let (gathered, single): (Vec<_>, Vec<_>) = findings.into_iter().partition(belongs_on_checklist);
        let mut items: Vec<Item> = single.into_iter().map(|finding| Item::Finding(finding.into())).collect();
        if let Some(index) = checklist_index {
            items.insert(index, Item::Checklist(gathered));
        }
        let entry = |(place, item): (usize, Item)| Entry { rank: Rank { place, reason: item.reason() }, item };
        Self { entries: (1..).zip(items).map(entry).collect() }
    }

    /// Each finding in order, with its own reason.
    pub fn findings(&self) -> impl Iterator<Item = (&Finding, Rank)> {
        self.entries.iter().flat_map(|Entry { rank, item }| {
            item.findings().iter().map(|finding| (finding, Rank { place: rank.place, reason: reason(finding) }))
        })
    }

    /// The findings of the checklist, if there is one.
    pub fn checklist(&self) -> Option<&[Finding]> {
        let mut items = self.entries.iter().map(|entry| &entry.item);
        items.find(|item| matches!(item, Item::Checklist(_))).map(Item::findings)
    }
}

impl Item {
    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::Finding(finding) => std::slice::from_ref(finding),
            Self::Checklist(findings) => findings,
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Finding(finding) => finding.title.clone(),
            Self::Checklist(findings) => {
                format!("Not implemented: a checklist of {}", counted(findings.len() as u64, "finding"))
            }
        }
    }

    fn reason(&self) -> String {
        match self {
            Self::Finding(finding) => reason(finding),
            Self::Checklist(findings) => {
                match findings.iter().filter(|finding| settlement(finding).is_none()).count() {
                    0 => "all are fixed or marked".into(),
                    open => format!("{open} open; the first is {}", reason(&findings[0])),
                }
            }
        }
    }
}

/// Why a finding needs no more work here, if it doesn't.
pub(super) fn settlement(finding: &Finding) -> Option<String> {
    let gone = is_gone(finding).then(|| versions(finding));
    let marked = (!finding.state.is_open()).then(|| finding.state.to_string());
    [marked, gone].into_iter().flatten().reduce(|marked, gone| format!("{marked}; {gone}"))
}

pub(super) fn reason(finding: &Finding) -> String {
    let merits = || CRITERIA.iter().filter_map(|criterion| criterion(finding)).map(|merit| merit.1);
    let doubt = is_elusive(finding).then(|| "but stock tools don't repeat it".into());
    settlement(finding).unwrap_or_else(|| merits().chain(doubt).collect::<Vec<_>>().join(", "))
}

/// A maintainer can do little with a failure that `llc` doesn't show.
fn is_elusive(finding: &Finding) -> bool {
    finding.stock_repeats == Some(false)
}

/// What worked before was implemented, so a regression is a bug of its own.
fn belongs_on_checklist(finding: &Finding) -> bool {
    finding.signature.is_not_implemented() && !is_regression(finding)
}

/// Wrong code comes before every failure that announces itself.
fn harm(finding: &Finding) -> (u64, String) {
    use MismatchKind::*;
    let kind = match finding.signature {
        Signature::WrongCode { kind, .. } | Signature::Misoptimized(kind) => Some(kind),
        _ => None,
    };
    let (weight, words) = match (kind, finding.verdict) {
        (Some(WrongValue), _) => (3, "a wrong value"),
        (Some(UndefinedValue | UndefinedBehaviour), _) => (2, "undefined by the specification"),
        (Some(ChangedInterface), _) => (3, "a changed interface"),
        (Some(FalseClaim), _) => (1, "a false claim"),
        (Some(LostPrecision), _) => (1, "lost precision"),
        (Some(LostGuarantee), _) => (1, "a lost guarantee"),
        (Some(UnexpectedImport), _) => (0, "an unexpected import"),
        (Some(MissingBuiltin), _) | (None, Verdict::MissingBuiltin) => (0, "a missing builtin"),
        (None, Verdict::Invalid) => (0, "invalid SPIR-V"),
        (None, Verdict::Crash) => (0, "a crash"),
        (None, Verdict::Hang) => (0, "a hang"),
        (None, _) => (0, "a fatal error"),
    };
    (weight, words.into())
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const WRONG: &str = "wrong-code: wrong value";
    const CRASH: &str = "crash: SIGSEGV";
    const MISSING: &str = "fatal: Intrinsic selection not implemented: llvm.sincospi";

    fn finding(id: &str, signature: &str, changes: Value) -> Finding {
        let verdict = signature.parse::<Signature>().unwrap().verdict();
        let cause = json!({
            "verdict": verdict, "signature": signature, "op": "xor", "family": "xor", "feature": "int-arithmetic",
            "aspect": null, "any_op": false, "beside": [], "optimized": false, "options": [], "instructions": [],
        });
        let mut stored = json!({
            "id": id, "title": id, "verdict": verdict, "signature": signature, "level": "O0", "stage": "backend",
            "cause": cause, "regenerate": "", "instructions": 1, "other_level": "ok", "llvm": "22.1.8", "linked": true,
            "validator": "", "command": "", "output": "", "stack": [], "witnesses": [], "retests": [],
        });
        stored.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        serde_json::from_value(stored).unwrap()
    }

    fn passes_on(version: &str) -> Value {
        json!({ "retests": [{ "llvm": version, "linked": false, "standing": "fixed", "detail": "" }] })
    }

    #[test]
    fn each_criterion_outweighs_the_later_ones_and_is_put_into_words() {
        let confirmed = json!({ "device": { "confirmed": { "device": "cpu", "difference": "" } }, "hits": 1 });
        let expected = [
            (CRASH, passes_on("21.1.0"), "a regression, a crash"),
            (
                WRONG,
                json!({ "source": { "text": "", "level": "O0", "command": "" } }),
                "a wrong value, reachable from OpenCL C",
            ),
            (WRONG, confirmed, "a wrong value, confirmed on a device, hit by 1 program"),
            (WRONG, json!({ "hits": 9 }), "a wrong value, hit by 9 programs"),
            (WRONG, json!({}), "a wrong value"),
            (
                "wrong-code: undefined value",
                json!({ "hits": 20 }),
                "undefined by the specification, hit by 20 programs",
            ),
            (
                "wrong-code: lost guarantee (fence is missing)",
                json!({ "hits": 50 }),
                "a lost guarantee, hit by 50 programs",
            ),
            (CRASH, json!({ "hits": 99 }), "a crash, hit by 99 programs"),
            ("invalid: no", json!({}), "invalid SPIR-V"),
            (WRONG, json!({ "stock_repeats": false }), "a wrong value, but stock tools don't repeat it"),
            (WRONG, passes_on("23.1.0"), "fails on 22, fixed in 23"),
            (CRASH, json!({ "state": { "decision": "wont-fix" } }), "won't fix"),
        ];
        // The ids run against the expected order.
        let rows = expected.iter().rev().enumerate();
        let findings = rows.map(|(id, (signature, changes, _))| finding(&id.to_string(), signature, changes.clone()));
        let reasons: Vec<String> = WorkList::new(findings.collect()).findings().map(|(_, rank)| rank.reason).collect();
        assert_eq!(reasons, expected.map(|row| row.2));
    }

    #[test]
    fn what_is_not_implemented_shares_one_place_unless_it_once_worked() {
        let list = WorkList::new(vec![
            finding("fixed", MISSING, passes_on("23.1.0")),
            finding("rare", CRASH, json!({ "hits": 1 })),
            finding("common", MISSING, json!({ "hits": 5 })),
            finding("regressed", MISSING, passes_on("21.1.0")),
        ]);
        let places: Vec<_> = list.findings().map(|(finding, rank)| (finding.id.as_str(), rank.place)).collect();
        assert_eq!(places, [("regressed", 1), ("common", 2), ("fixed", 2), ("rare", 3)]);
        assert_eq!(list.entries[1].rank.reason, "1 open; the first is a fatal error, hit by 5 programs");
    }
}
