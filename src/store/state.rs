//! What people have decided about a finding.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, ensure};
use kernelsmith_model::pattern;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

/// The latest decision about a finding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    #[serde(flatten)]
    pub decision: Decision,
    /// When it was made, in microseconds since 1970. None if the finding was never marked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "decision", rename_all = "kebab-case")]
pub enum Decision {
    #[default]
    Open,
    Filed {
        url: WebAddress,
    },
    WontFix,
    Duplicate {
        /// The id of another finding of the same folder.
        of: String,
    },
}

/// An http or https URL. No other kind is safe to follow from a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct WebAddress(String);

impl State {
    /// Whether it still waits for a decision.
    pub fn is_open(&self) -> bool {
        self.decision == Decision::Open
    }

    pub fn is_unmarked(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it replaces `other` when two folders meet. One that was written by hand has no time.
    pub fn is_later_than(&self, other: &Self) -> bool {
        (self.time, !self.is_open()) > (other.time, !other.is_open())
    }

    /// The id of the finding that this one duplicates.
    pub fn original(&self) -> Option<&str> {
        match &self.decision {
            Decision::Duplicate { of } => Some(of),
            _ => None,
        }
    }

    pub fn original_mut(&mut self) -> Option<&mut String> {
        match &mut self.decision {
            Decision::Duplicate { of } => Some(of),
            _ => None,
        }
    }

    /// People may have added a key of this name for their own notes, and it stays theirs.
    pub(super) fn unless_foreign<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        match value.get("decision") {
            Some(_) => Self::deserialize(value).map_err(de::Error::custom),
            None => Ok(Self::default()),
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.decision {
            Decision::Open => f.write_str("open"),
            Decision::Filed { url } => write!(f, "filed as {url}"),
            Decision::WontFix => f.write_str("won't fix"),
            Decision::Duplicate { of } => write!(f, "a duplicate of {of}"),
        }
    }
}

impl TryFrom<String> for WebAddress {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let is_sound = pattern!(r"^(?i:https?)://[\w\[][^\s\p{C}]*$").is_match(&text);
        ensure!(is_sound, "{text:?} is not an http or https URL");
        Ok(Self(text))
    }
}

impl FromStr for WebAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for WebAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
