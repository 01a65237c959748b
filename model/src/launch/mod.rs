//! How a kernel is launched, and the `; LAUNCH:` line that says so.

mod binding;
mod image;

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use binding::{Binding, Resource, Slot};
pub use image::{Addressing, Channel, Filter, Image, Sampler};

const LINE_PREFIX: &str = "; LAUNCH:";

/// One dispatch of one entry point.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Launch {
    /// The name of the entry point.
    pub kernel: String,
    /// Work-items in each dimension; a multiple of `local`.
    pub global: [u32; 3],
    /// Work-items of one work-group in each dimension.
    pub local: [u32; 3],
    /// A kernel's arguments in order, or a shader's resources.
    pub args: Vec<Argument>,
}

/// One argument of a kernel, or one resource of a shader.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Where it is found. A kernel's parameters go by position and have none.
    pub binding: Option<Binding>,
    /// What is passed.
    pub data: Data,
}

/// What an argument holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Data {
    /// Global or constant memory.
    Buffer(Contents),
    /// So many bytes of local memory.
    Local(usize),
    /// Anything passed by value, with its bytes in memory order if they are pinned.
    Value(Option<Vec<u8>>),
    /// An image or a typed buffer.
    Image(Image),
    /// A sampler.
    Sampler(Sampler),
    /// So many bytes that start as zeros, and are only there to be written.
    Output(usize),
    /// Whatever the module declares there, made up: an image, sampler, pipe, event, queue or array of resources.
    Opaque,
}

/// What a buffer holds when the kernel starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contents {
    /// So many bytes, made up from a seed.
    MadeUp(usize),
    /// Exactly these bytes.
    Pinned(Vec<u8>),
}

/// Why a `; LAUNCH:` line can't be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad LAUNCH line: {0}")]
pub struct LaunchError(String);

impl Launch {
    /// The launches on the `; LAUNCH:` lines of a module's text.
    pub fn all_in(text: &str) -> Result<Vec<Self>, LaunchError> {
        text.trim_start_matches('\u{feff}')
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix(LINE_PREFIX))
            .map(str::parse)
            .collect()
    }

    /// The whole comment line that [`Launch::all_in`] reads back.
    pub fn line(&self) -> String {
        format!("{LINE_PREFIX} {self}")
    }

    /// Whether no contents are left to make up.
    pub fn is_pinned(&self) -> bool {
        let open = |data: &Data| {
            matches!(
                data,
                Data::Buffer(Contents::MadeUp(_)) | Data::Value(None) | Data::Image(Image { pinned: None, .. })
            )
        };
        !self.args.iter().any(|argument| open(&argument.data))
    }
}

impl FromStr for Launch {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let (mut kernel, mut global, mut local, mut args) = (None, [1; 3], [1; 3], Vec::new());
        for field in text.split_whitespace() {
            match field.split_once('=') {
                Some(("kernel", name)) => kernel = Some(unescape(name)?),
                Some(("global", sizes)) => global = parse_sizes(sizes)?,
                Some(("local", sizes)) => local = parse_sizes(sizes)?,
                Some(("args", list)) => {
                    args = list.split_terminator(',').map(str::parse).collect::<Result<_, _>>()?;
                }
                _ => return Err(expected("kernel=, global=, local= or args=", field)),
            }
        }
        if global.iter().zip(local).any(|(global, local)| global % local != 0) {
            return Err(LaunchError("global= must be a multiple of local=".into()));
        }
        let kernel = kernel.ok_or_else(|| LaunchError("kernel= is missing".into()))?;
        Ok(Self { kernel, global, local, args })
    }
}

impl FromStr for Argument {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let (binding, data) = match text.split_once('=') {
            Some((binding, data)) => (Some(binding.parse()?), data),
            None => (None, text),
        };
        let size = |text: &str| text.parse().map_err(|_| expected("a size in bytes", text));
        let data = match data.split_once(':').unwrap_or((data, "")) {
            ("buffer", hex) if hex.starts_with("0x") => Data::Buffer(Contents::Pinned(parse_hex(hex)?)),
            ("buffer", bytes) => Data::Buffer(Contents::MadeUp(size(bytes)?)),
            ("local", bytes) => Data::Local(size(bytes)?),
            ("value", "") => Data::Value(None),
            ("value", hex) => Data::Value(Some(parse_hex(hex)?)),
            ("image", image) => Data::Image(image.parse()?),
            ("sampler", sampler) => Data::Sampler(sampler.parse()?),
            ("output", bytes) => Data::Output(size(bytes)?),
            ("opaque", "") => Data::Opaque,
            _ => return Err(expected("buffer:, local:, value, image:, sampler:, output: or opaque", data)),
        };
        Ok(Self { binding, data })
    }
}

fn expected(what: &str, found: &str) -> LaunchError {
    LaunchError(format!("expected {what}, found {found:?}"))
}

fn parse_sizes(text: &str) -> Result<[u32; 3], LaunchError> {
    let positive = |size: &str| size.parse().ok().filter(|&size: &u32| size > 0);
    let sizes: Option<Vec<u32>> = text.split(',').map(positive).collect();
    sizes.and_then(|sizes| sizes.try_into().ok()).ok_or_else(|| expected("three positive sizes", text))
}

fn parse_byte(digits: &[u8]) -> Option<u8> {
    let digit = |at: usize| char::from(*digits.get(at)?).to_digit(16);
    Some((digit(0)? * 16 + digit(1)?) as u8)
}

fn parse_hex(text: &str) -> Result<Vec<u8>, LaunchError> {
    text.strip_prefix("0x")
        .and_then(|digits| digits.as_bytes().chunks(2).map(parse_byte).collect())
        .ok_or_else(|| expected("0x and two hex digits a byte", text))
}

fn write_hex(f: &mut fmt::Formatter, kind: &str, bytes: &[u8]) -> fmt::Result {
    write!(f, "{kind}:0x")?;
    bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
}

/// Undoes the `\XX` escapes that keep a kernel's name one word.
fn unescape(name: &str) -> Result<String, LaunchError> {
    let mut parts = name.as_bytes().split(|&byte| byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        bytes.push(parse_byte(part).ok_or_else(|| expected("two hex digits after \\", name))?);
        bytes.extend(&part[2..]);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl fmt::Display for Launch {
    /// The alternate form, `{:#}`, leaves the arguments out.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("kernel=")?;
        for byte in self.kernel.bytes() {
            if byte.is_ascii_graphic() && byte != b'\\' {
                write!(f, "{}", char::from(byte))?;
            } else {
                write!(f, "\\{byte:02X}")?;
            }
        }
        for (name, [x, y, z]) in [("global", self.global), ("local", self.local)] {
            write!(f, " {name}={x},{y},{z}")?;
        }
        if f.alternate() {
            return Ok(());
        }
        let args: Vec<String> = self.args.iter().map(Argument::to_string).collect();
        write!(f, " args={}", args.join(","))
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.binding.iter().try_for_each(|binding| write!(f, "{binding}="))?;
        match &self.data {
            Data::Buffer(Contents::Pinned(bytes)) => write_hex(f, "buffer", bytes),
            Data::Value(Some(bytes)) => write_hex(f, "value", bytes),
            Data::Buffer(Contents::MadeUp(size)) => write!(f, "buffer:{size}"),
            Data::Local(size) => write!(f, "local:{size}"),
            Data::Value(None) => f.write_str("value"),
            Data::Image(image) => write!(f, "image:{image}"),
            Data::Sampler(sampler) => write!(f, "sampler:{sampler}"),
            Data::Output(size) => write!(f, "output:{size}"),
            Data::Opaque => f.write_str("opaque"),
        }
    }
}

impl From<Launch> for String {
    fn from(launch: Launch) -> Self {
        launch.to_string()
    }
}

impl TryFrom<String> for Launch {
    type Error = LaunchError;

    fn try_from(text: String) -> Result<Self, LaunchError> {
        text.parse()
    }
}
