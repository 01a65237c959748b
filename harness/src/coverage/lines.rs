//! The source lines of the backend's blocks, for a build with debug information.

use std::collections::BTreeMap;
use std::iter;
use std::path::{Path, PathBuf};

use addr2line::{Loader, Location};
use serde::{Deserialize, Serialize};

/// Where each block is in the file that holds its code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceLines {
    objects: Vec<ObjectBlocks>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ObjectBlocks {
    path: PathBuf,
    first_block: u32,
    /// The address of each block, as the file gives it.
    addresses: Vec<u64>,
}

impl SourceLines {
    pub(super) fn add(&mut self, path: &Path, first_block: u32, addresses: Vec<u64>) {
        self.objects.push(ObjectBlocks { path: path.into(), first_block, addresses });
    }

    /// The file's name and the line, such as `SPIRVUtils.cpp:120`. Inlined code counts as the line that calls it.
    pub fn line_of(&self, block: u32) -> Option<String> {
        let object = self.objects.iter().rfind(|object| object.first_block <= block)?;
        let address = *object.addresses.get((block - object.first_block) as usize)?;
        let (file, line) = lines_at(&Loader::new(&object.path).ok()?, address).pop()?;
        Some(format!("{file}:{line}"))
    }

    /// The blocks that start at each line of each file's name. Inlined code counts as its own line and as those that
    /// call it.
    pub fn blocks_by_line(&self) -> BTreeMap<(String, usize), Vec<u32>> {
        let mut blocks = BTreeMap::<_, Vec<u32>>::new();
        for object in &self.objects {
            let Ok(loader) = Loader::new(&object.path) else { continue };
            for (&address, block) in object.addresses.iter().zip(object.first_block..) {
                for line in lines_at(&loader, address) {
                    blocks.entry(line).or_default().push(block);
                }
            }
        }
        blocks
    }
}

/// The file's name and the line of an address, and then of each call that it was inlined at.
fn lines_at(loader: &Loader, address: u64) -> Vec<(String, usize)> {
    let Ok(mut frames) = loader.find_frames(address) else { return Vec::new() };
    let locations = iter::from_fn(|| frames.next().ok()?).filter_map(|frame| frame.location);
    let line = |at: Location| Some((Path::new(at.file?).file_name()?.display().to_string(), at.line? as usize));
    locations.filter_map(line).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use object::{Endianness, Object, ObjectSymbol, read::elf::ElfFile64};

    use super::*;

    #[test]
    fn a_block_has_the_line_that_debug_information_gives_it() {
        let folder = tempfile::tempdir().unwrap();
        let (source, library) = (folder.path().join("SPIRVPass.c"), folder.path().join("pass.so"));
        fs::write(&source, "int first(void) { return 1; }\n\nint second(void) { return 2; }\n").unwrap();
        assert!(Command::new("cc").args(["-g", "-shared", "-o"]).args([&library, &source]).status().unwrap().success());
        let bytes = fs::read(&library).unwrap();
        let elf = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
        let mut lines = SourceLines::default();
        lines.add(&library, 7, ["first", "second"].map(|name| elf.symbol_by_name(name).unwrap().address()).into());
        let found = [6, 7, 8, 9].map(|block| lines.line_of(block));
        assert_eq!(found, [None, Some("SPIRVPass.c:1".into()), Some("SPIRVPass.c:3".into()), None]);
        let at = |line| ("SPIRVPass.c".to_owned(), line);
        assert_eq!(lines.blocks_by_line(), [(at(1), vec![7]), (at(3), vec![8])].into());
    }
}
