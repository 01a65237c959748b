//! The images and samplers of a launch.

use std::fmt;
use std::str::FromStr;

use strum::{Display, EnumString};

use super::{LaunchError, expected, parse_hex, write_hex};

/// An image of one level, whose texels lie side by side with the first coordinate varying fastest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The type of each channel.
    pub channel: Channel,
    /// How many of red, green, blue and alpha a texel has.
    pub channels: u8,
    /// Texels along each coordinate. The layers of an array come after its axes.
    pub size: [u32; 3],
    /// The texels' bytes, unless they are made up from a seed.
    pub pinned: Option<Vec<u8>>,
}

/// The type of an image's channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "the names are those of the numbers")]
pub enum Channel {
    F16,
    F32,
    I32,
    U32,
    I64,
    U64,
}

/// How an image is read at coordinates that needn't be a texel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    /// Whether coordinates go from 0 to 1, as opposed to counting texels.
    pub is_normalized: bool,
    /// What lies outside the image.
    pub addressing: Addressing,
    /// What lies between texels.
    pub filter: Filter,
}

/// OpenCL's addressing modes, with SPIR-V's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Addressing {
    /// Anything.
    None,
    /// The nearest texel.
    ClampToEdge,
    /// A border of zeros.
    Clamp,
    /// Copies of the image.
    Repeat,
    /// Copies of which every other is flipped.
    MirroredRepeat,
}

/// OpenCL's filters, with SPIR-V's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Filter {
    /// The nearest texel.
    Nearest,
    /// A blend of the nearest texels.
    Linear,
}

impl Channel {
    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::I64 | Self::U64 => 8,
        }
    }
}

impl Image {
    /// The size of all its texels.
    pub fn bytes(&self) -> usize {
        let texel = self.channel.bytes() * usize::from(self.channels);
        self.size.iter().fold(texel, |bytes, &count| bytes.saturating_mul(count as usize))
    }

    fn without_contents(format: &str, size: &str) -> Option<Self> {
        let (channel, channels) = format.split_once('x')?;
        let channels = channels.parse().ok().filter(|channels| (1..=4).contains(channels))?;
        let positive = |count: &str| count.parse().ok().filter(|&count: &u32| count > 0);
        let size = size.split('x').map(positive).collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(Self { channel: channel.parse().ok()?, channels, size, pinned: None })
    }
}

impl FromStr for Image {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        let mut parts = text.splitn(3, ':');
        let image = parts.next().zip(parts.next()).and_then(|(format, size)| Self::without_contents(format, size));
        let image = image.ok_or_else(|| expected("a format and a size, such as f32x4:8x8x1", text))?;
        match parts.next().map(parse_hex).transpose()? {
            Some(bytes) if bytes.len() != image.bytes() => {
                Err(expected(&format!("{} bytes of texels", image.bytes()), &bytes.len().to_string()))
            }
            pinned => Ok(Self { pinned, ..image }),
        }
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { channel, channels, size: [x, y, z], pinned } = self;
        write!(f, "{channel}x{channels}:{x}x{y}x{z}")?;
        pinned.iter().try_for_each(|bytes| write_hex(f, "", bytes))
    }
}

impl FromStr for Sampler {
    type Err = LaunchError;

    fn from_str(text: &str) -> Result<Self, LaunchError> {
        if let [coordinates @ ("normalized" | "unnormalized"), addressing, filter] =
            text.split(':').collect::<Vec<_>>()[..]
            && let (Ok(addressing), Ok(filter)) = (addressing.parse(), filter.parse())
        {
            return Ok(Self { is_normalized: coordinates == "normalized", addressing, filter });
        }
        Err(expected("a sampler such as normalized:repeat:nearest", text))
    }
}

impl fmt::Display for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let coordinates = if self.is_normalized { "normalized" } else { "unnormalized" };
        write!(f, "{coordinates}:{}:{}", self.addressing, self.filter)
    }
}
