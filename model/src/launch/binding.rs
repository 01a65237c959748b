//! Where a kernel or a shader finds what is not one of its parameters.

use std::fmt;
use std::str::FromStr;

use super::{LaunchError, expected};

/// Where an argument is found that doesn't go by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    /// `SET.BINDING=`, which is also the first element of an array.
    Descriptor {
        /// The descriptor set.
        set: u32,
        /// The binding in that set.
        binding: u32,
    },
    /// `push=`
    PushConstants,
    /// Any resource that is not a plain `Descriptor`.
    Resource(Resource),
    /// `in.SLOT=` or `out.SLOT=`: a variable of a vertex or pixel shader.
    Stage {
        /// Whether the shader writes it.
        is_output: bool,
        /// Which one it is.
        slot: Slot,
    },
    /// `calls=`: the records of what is printed, and of calls that leave the module.
    Calls,
    /// `result=`: what a function that is not a kernel returns.
    Result,
}

/// `[implicit.]SET.NUMBER[[ELEMENT]][.counter]=`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    /// The descriptor set.
    pub set: u32,
    /// The binding or, if that is implicit, the number that the IR orders it by.
    pub number: u32,
    /// Whether the backend chooses the binding.
    pub is_implicit: bool,
    /// Its index in an array of resources.
    pub element: u32,
    /// Whether it is the counter of that buffer.
    pub is_counter: bool,
}

/// What tells a stage's inputs apart, or its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    /// `N`
    Location(u32),
    /// `builtin.N`, with SPIR-V's number.
    BuiltIn(u32),
}

impl From<Resource> for Binding {
    fn from(resource: Resource) -> Self {
        match resource {
            Resource { set, number, is_implicit: false, element: 0, is_counter: false } => {
                Self::Descriptor { set, binding: number }
            }
            _ => Self::Resource(resource),
        }
    }
}

impl Resource {
    fn parse(text: &str) -> Option<Self> {
        let (is_implicit, text) = text.strip_prefix("implicit.").map_or((false, text), |rest| (true, rest));
        let (is_counter, text) = text.strip_suffix(".counter").map_or((false, text), |rest| (true, rest));
        let (text, element) = text.strip_suffix(']').map_or(Some((text, "0")), |rest| rest.split_once('['))?;
        let (set, number) = text.split_once('.')?;
        let [set, number, element] = [set, number, element].map(|digits| digits.parse().ok());
        Some(Self { set: set?, number: number?, is_implicit, element: element?, is_counter })
    }
}

impl Slot {
    fn parse(text: &str) -> Option<Self> {
        match text.strip_prefix("builtin.") {
            Some(number) => number.parse().ok().map(Self::BuiltIn),
            None => text.parse().ok().map(Self::Location),
        }
    }
}

impl FromStr for Binding {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let binding = match (text, text.split_once('.')) {
            ("push", _) => Some(Self::PushConstants),
            ("calls", _) => Some(Self::Calls),
            ("result", _) => Some(Self::Result),
            (_, Some((side @ ("in" | "out"), slot))) => {
                Slot::parse(slot).map(|slot| Self::Stage { is_output: side == "out", slot })
            }
            _ => Resource::parse(text).map(Self::from),
        };
        binding.ok_or_else(|| expected("SET.BINDING or push", text))
    }
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Descriptor { set, binding } => write!(f, "{set}.{binding}"),
            Self::PushConstants => f.write_str("push"),
            Self::Calls => f.write_str("calls"),
            Self::Result => f.write_str("result"),
            Self::Stage { is_output, slot } => {
                f.write_str(if is_output { "out." } else { "in." })?;
                match slot {
                    Slot::Location(location) => write!(f, "{location}"),
                    Slot::BuiltIn(number) => write!(f, "builtin.{number}"),
                }
            }
            Self::Resource(Resource { set, number, is_implicit, element, is_counter }) => {
                write!(f, "{}{set}.{number}", if is_implicit { "implicit." } else { "" })?;
                if element > 0 {
                    write!(f, "[{element}]")?;
                }
                f.write_str(if is_counter { ".counter" } else { "" })
            }
        }
    }
}
