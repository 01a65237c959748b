//! The symbol tables of the code in this process: the executable, and the libraries of the LLVM under test.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{io, ptr};

use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};

use super::files::map_file;

unsafe extern "C" {
    fn __cxa_demangle(name: *const c_char, buffer: *mut c_char, length: *mut usize, status: *mut c_int) -> *mut c_char;
}

/// A function, at the address where it is loaded.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub start: usize,
    pub size: usize,
    pub mangled: &'static str,
    /// The source file, which is only known for functions with internal linkage.
    pub file: &'static str,
}

/// The executable, and then the libraries.
pub(crate) struct Symbols(Vec<LoadedObject>);

/// An executable or a shared library.
pub(crate) struct LoadedObject {
    /// A name under which other processes find it too.
    path: PathBuf,
    elf: ElfFile64<'static, Endianness>,
    /// What loading added to the file's addresses.
    bias: usize,
    /// In ascending order. A stripped file has only those that it exports.
    functions: Vec<Function>,
}

impl Symbols {
    /// The libraries are those that have been loaded from the folder `libraries`.
    pub(crate) fn load(libraries: Option<&Path>) -> io::Result<Self> {
        // The loader lists the executable first, without a name.
        let mut loaded = shared_objects().into_iter();
        let executable = loaded.next().map(|(_, bias)| (PathBuf::from("/proc/self/exe"), bias));
        let libraries = loaded.filter(|(path, _)| libraries.is_some_and(|folder| path.starts_with(folder)));
        let objects = executable.into_iter().chain(libraries).map(|(path, bias)| LoadedObject::read(&path, bias));
        objects.collect::<io::Result<_>>().map(Self)
    }

    pub(crate) fn objects(&self) -> &[LoadedObject] {
        &self.0
    }

    /// The objects that hold the LLVM under test.
    pub(crate) fn llvm_objects(&self) -> &[LoadedObject] {
        &self.0[usize::from(self.0.len() > 1)..]
    }

    /// The size of the files, which are mapped whole.
    pub(crate) fn mapped_bytes(&self) -> usize {
        self.0.iter().map(|object| object.elf.data().len()).sum()
    }

    pub(crate) fn function_at(&self, address: usize) -> Option<&Function> {
        self.0.iter().find_map(|object| object.function_at(address))
    }
}

impl LoadedObject {
    fn read(path: &Path, bias: usize) -> io::Result<Self> {
        let elf = ElfFile64::<Endianness>::parse(map_file(path)?).map_err(io::Error::other)?;
        let (mut functions, mut file) = (Vec::new(), "");
        for symbol in symbols_of(&elf) {
            match symbol.kind() {
                SymbolKind::File => file = symbol.name().unwrap_or_default(),
                SymbolKind::Text if symbol.size() > 0 => functions.push(Function {
                    start: bias + symbol.address() as usize,
                    size: symbol.size() as usize,
                    mangled: symbol.name().unwrap_or_default(),
                    file: if symbol.is_local() { file } else { "" },
                }),
                _ => {}
            }
        }
        functions.sort_by_key(|function| function.start);
        functions.dedup_by_key(|function| function.start);
        Ok(Self { path: path.canonicalize().unwrap_or_else(|_| path.into()), elf, bias, functions })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn address_in_file(&self, loaded: u64) -> u64 {
        loaded - self.bias as u64
    }

    pub(crate) fn is_stripped(&self) -> bool {
        self.elf.symbol_table().is_none()
    }

    pub(crate) fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The address and size of the symbol with this mangled name.
    pub(crate) fn find(&self, mangled: &str) -> Option<(usize, usize)> {
        let symbol = symbols_of(&self.elf)
            .find(|symbol| symbol.is_definition() && symbol.name_bytes() == Ok(mangled.as_bytes()))?;
        let address = self.bias + symbol.address() as usize;
        Some((address, symbol.size() as usize))
    }

    /// The address and size of a section.
    pub(crate) fn section(&self, name: &str) -> Option<(usize, usize)> {
        let section = self.elf.section_by_name(name)?;
        Some((self.bias + section.address() as usize, section.size() as usize))
    }

    fn function_at(&self, address: usize) -> Option<&Function> {
        let after = self.functions.partition_point(|it| it.start <= address);
        let function = &self.functions[after.checked_sub(1)?];
        (address < function.start + function.size).then_some(function)
    }

    /// Where it is loaded.
    pub(crate) fn base(&self) -> usize {
        let headers = self.elf.elf_program_headers().iter();
        let loaded = headers.filter(|it| it.p_type(self.elf.endian()) == object::elf::PT_LOAD);
        let lowest = loaded.map(|it| it.p_vaddr(self.elf.endian())).min();
        self.bias + lowest.unwrap_or(0) as usize
    }

    /// The addresses of each segment that can't be written, and whether it is code.
    pub(crate) fn read_only_segments(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        self.elf.segments().filter(|it| !it.permissions().writable()).map(|it| {
            let start = self.bias + it.address() as usize;
            (start..start + it.size() as usize, it.permissions().executable())
        })
    }

    /// The file's bytes from a loaded address to the end of its segment.
    pub(crate) fn bytes_at(&self, address: usize) -> &'static [u8] {
        let (endian, address) = (self.elf.endian(), address.wrapping_sub(self.bias) as u64);
        let within = |header: &object::elf::ProgramHeader64<Endianness>| {
            let offset = address.checked_sub(header.p_vaddr(endian))?;
            let bytes = header.data(endian, self.elf.data()).ok()?;
            bytes.get(offset as usize..).filter(|rest| !rest.is_empty())
        };
        let mut headers = self.elf.elf_program_headers().iter();
        headers.find_map(within).unwrap_or_default()
    }
}

fn symbols_of<'a>(elf: &'a ElfFile64<'static, Endianness>) -> impl Iterator<Item = impl ObjectSymbol<'static> + 'a> {
    if elf.symbol_table().is_some() { elf.symbols() } else { elf.dynamic_symbols() }
}

impl Function {
    pub(crate) fn is_rust(&self) -> bool {
        let hash = self.mangled.rsplit_once("17h").map(|(_, hash)| hash);
        self.mangled.starts_with("_R") || hash.is_some_and(|it| it.find('E') == Some(16))
    }

    /// Whether it is ours, as a signal handler and the shim's handlers of errors are.
    pub(crate) fn is_ours(&self) -> bool {
        self.is_rust() || self.mangled.contains("kernelsmith_handlers")
    }

    /// The qualified name, without parameters or template arguments.
    pub(crate) fn name(&self) -> String {
        let mangled = CString::new(self.mangled).expect("ELF names hold no NUL");
        // SAFETY: the name is a C string, and so is the result, which is ours to free.
        unsafe {
            let name = __cxa_demangle(mangled.as_ptr(), ptr::null_mut(), ptr::null_mut(), &mut 0);
            if name.is_null() {
                return self.mangled.into();
            }
            let short = super::function_name(&CStr::from_ptr(name).to_string_lossy());
            libc::free(name.cast());
            short
        }
    }
}

/// Whether a shared library has more symbols than those that it exports.
pub(crate) fn has_symbol_table(path: &Path) -> bool {
    File::open(path).map(ReadCache::new).is_ok_and(|file| {
        let sections =
            FileHeader64::<Endianness>::parse(&file).and_then(|header| header.sections(header.endian()?, &file));
        sections.is_ok_and(|sections| sections.section_by_name(Endianness::Little, b".symtab").is_some())
    })
}

/// The path of each shared object of this process, and what loading added to its addresses.
fn shared_objects() -> Vec<(PathBuf, usize)> {
    unsafe extern "C" fn note(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader passes a live record whose name is a C string, and the vector that it was given.
        unsafe {
            let path = OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes());
            (*found.cast::<Vec<(PathBuf, usize)>>()).push((path.into(), (*info).dlpi_addr as usize));
        }
        0
    }
    let mut found = Vec::new();
    // SAFETY: the vector outlives the call, and has the type that `note` takes it for.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut found).cast()) };
    found
}
