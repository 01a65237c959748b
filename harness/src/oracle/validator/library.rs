//! Chooses the SPIRV-Tools to use: one that the user has, or the one that `build.rs` embeds in the executable.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr, c_char};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use libloading::{Library, Symbol};

use crate::system::memory_file;

static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/spirv-tools.so"));

const PREFIX_VARIABLE: &str = "KERNELSMITH_SPIRV_TOOLS";
/// The first release that is believed whatever it complains of.
const CURRENT_RELEASE: &str = "2026";

static CHOSEN: LazyLock<Result<SpirvTools, String>> = LazyLock::new(|| match env::var_os(PREFIX_VARIABLE) {
    Some(prefix) if !prefix.is_empty() => {
        SpirvTools::under(prefix.as_ref()).map_err(|why| format!("{PREFIX_VARIABLE}: {why}"))
    }
    _ => SpirvTools::embedded().map(|embedded| embedded.or_newer_on(&env::var_os("PATH").unwrap_or_default())),
});

struct SpirvTools {
    library: Library,
    bytes: Cow<'static, [u8]>,
    version: String,
    /// The `spirv-val` that came with the library.
    executable: PathBuf,
}

impl SpirvTools {
    fn embedded() -> Result<Self, String> {
        let write = || memory_file(c"spirv-tools").and_then(|mut file| file.write_all(EMBEDDED).map(|()| file));
        let file = write().map_err(|error| format!("can't unpack SPIRV-Tools: {error}"))?;
        Self::load(
            format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref(),
            EMBEDDED.into(),
            env!("SPIRV_VAL_PATH").into(),
        )
    }

    fn under(prefix: &Path) -> Result<Self, String> {
        let mut places = ["lib", "lib64", "lib/x86_64-linux-gnu"]
            .into_iter()
            .map(|lib| prefix.join(lib).join("libSPIRV-Tools-shared.so"));
        let path = places.find(|path| path.exists());
        let path = path.ok_or_else(|| format!("{} has no lib/libSPIRV-Tools-shared.so", prefix.display()))?;
        let bytes = fs::read(&path).map_err(|error| format!("can't read {}: {error}", path.display()))?;
        Self::load(&path, bytes.into(), std::path::absolute(prefix.join("bin/spirv-val")).unwrap_or_default())
    }

    fn load(path: &Path, bytes: Cow<'static, [u8]>, executable: PathBuf) -> Result<Self, String> {
        let unusable = |error: libloading::Error| format!("can't load {}: {error}", path.display());
        // SAFETY: the library's initializers only set up its own tables. The function has the signature of
        // libspirv.h, and gives a static C string.
        let (library, version) = unsafe {
            let library = Library::new(path).map_err(unusable)?;
            let version =
                library.get::<extern "C" fn() -> *const c_char>("spvSoftwareVersionString").map_err(unusable)?();
            (library, CStr::from_ptr(version).to_string_lossy())
        };
        Ok(Self { library, bytes, version: version.trim_start_matches('v').into(), executable })
    }

    /// If this is an old release, the newest that belongs to a `spirv-val` in one of the folders of `path`.
    fn or_newer_on(self, path: &OsStr) -> Self {
        if self.is_current() {
            return self;
        }
        let executables = env::split_paths(path).filter_map(|folder| folder.join("spirv-val").canonicalize().ok());
        let installed = executables.filter_map(|executable| Self::under(executable.parent()?.parent()?).ok());
        installed.fold(self, |newest, other| if other.version > newest.version { other } else { newest })
    }

    fn is_current(&self) -> bool {
        self.version.as_str() >= CURRENT_RELEASE
    }
}

fn chosen() -> &'static SpirvTools {
    CHOSEN.as_ref().expect("a runner has checked the validator")
}

/// Fails if the validator that the user names can't be used.
pub(crate) fn check_validator() -> io::Result<()> {
    CHOSEN.as_ref().map(drop).map_err(|why| io::Error::other(why.clone()))
}

/// The version of SPIRV-Tools, such as `2026.4`.
pub fn validator_version() -> String {
    chosen().version.clone()
}

/// For the user, if the release is one that misses much.
pub fn validator_notice() -> Option<String> {
    let remedy =
        format!("put the spirv-val of {CURRENT_RELEASE} or later on PATH, or its prefix into {PREFIX_VARIABLE}");
    (!is_current()).then(|| format!("SPIRV-Tools {} misses some invalid output; {remedy}", validator_version()))
}

/// The `spirv-val` of the same release, or once that is gone, the one on `PATH`.
pub(crate) fn validator_executable() -> PathBuf {
    Some(chosen().executable.clone()).filter(|path| path.exists()).unwrap_or("spirv-val".into())
}

pub(super) fn is_current() -> bool {
    chosen().is_current()
}

/// The library has no call for this, but it holds the name of each extension that it knows.
pub(super) fn knows_extension(name: &str) -> bool {
    static KNOWN: LazyLock<Vec<&[u8]>> = LazyLock::new(|| {
        let names = regex::bytes::Regex::new(r"(?-u)SPV_\w+").unwrap();
        names.find_iter(&chosen().bytes).map(|found| found.as_bytes()).collect()
    });
    KNOWN.contains(&name.as_bytes())
}

/// # Safety
/// `F` must be the type of the function.
pub(super) unsafe fn function<F>(name: &str) -> Symbol<'static, F> {
    // SAFETY: the caller vouches for the type.
    unsafe { chosen().library.get(name) }.expect("SPIRV-Tools exports its C API")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn an_old_embedded_release_gives_way_to_a_newer_one_on_the_path() {
        let (prefix, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        for (name, bytes) in [("bin/spirv-val", &[][..]), ("lib/libSPIRV-Tools-shared.so", EMBEDDED)] {
            fs::create_dir(prefix.path().join(name).parent().unwrap()).unwrap();
            fs::write(prefix.path().join(name), bytes).unwrap();
        }
        symlink(prefix.path().join("bin/spirv-val"), elsewhere.path().join("spirv-val")).unwrap();
        let old = || SpirvTools { version: "2020.1".into(), ..SpirvTools::embedded().unwrap() };
        assert_eq!(old().or_newer_on("/absent".as_ref()).version, "2020.1");
        let newer = old().or_newer_on(&env::join_paths([Path::new("/absent"), elsewhere.path()]).unwrap());
        assert_eq!(newer.executable, prefix.path().canonicalize().unwrap().join("bin/spirv-val"));
    }
}
