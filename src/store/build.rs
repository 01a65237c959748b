//! How a folder names a build of LLVM.

use std::fmt;

use kernelsmith_harness::LlvmBuild;
use kernelsmith_model::pattern;
use serde::{Deserialize, Serialize};

/// A build of LLVM, as it was when it was used. The first folders of format 1 have neither place nor id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build {
    #[serde(rename = "llvm")]
    pub version: String,
    /// Whether it is the LLVM that kernelsmith is linked with, which has no place.
    pub linked: bool,
    /// Where it is, which stays the same when it is rebuilt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// Changes when its code does. It is text, since some readers of JSON round large numbers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
}

impl Build {
    pub fn of(build: &LlvmBuild) -> Self {
        Self {
            version: build.version(),
            linked: build.place().is_none(),
            place: build.place().map(|place| place.to_string_lossy().into()),
            build_id: Some(format!("{:016x}", build.id())),
        }
    }

    pub fn has_place_of(&self, other: &Self) -> bool {
        (self.linked, &self.place) == (other.linked, &other.place)
    }

    /// Whether people would call the two by one name, though one may be a rebuild of the other.
    pub fn has_name_of(&self, other: &Self) -> bool {
        self.has_place_of(other) && self.version == other.version
    }

    pub fn has_code_of(&self, other: &Self) -> bool {
        self.build_id.is_some() && (&self.build_id, &self.version) == (&other.build_id, &other.version)
    }

    /// Orders versions. One with a suffix, such as `23.0.0git` or `23.1.0-rc1`, comes before its release.
    pub fn version_order(&self) -> (Vec<u64>, bool) {
        let numbers = pattern!(r"^[\d.]*").find(&self.version).map_or("", |found| found.as_str());
        (numbers.split('.').filter_map(|number| number.parse().ok()).collect(), numbers == self.version)
    }

    /// Adds this build to the end of a list, in place of any that has its name.
    pub fn add_to(self, builds: &mut Vec<Self>) {
        builds.retain(|earlier| !earlier.has_name_of(&self));
        builds.push(self);
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{} at {place}", self.version),
            None if self.linked => write!(f, "{} (linked)", self.version),
            None => f.write_str(&self.version),
        }
    }
}
