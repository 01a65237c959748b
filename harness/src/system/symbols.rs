//! The symbol table of the running executable, which holds LLVM's functions.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::{ptr, slice};

use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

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

pub(crate) struct Symbols {
    elf: ElfFile64<'static, Endianness>,
    /// What loading added to the file's addresses.
    bias: usize,
    /// In ascending order. A stripped executable has none.
    functions: Vec<Function>,
}

impl Symbols {
    pub(crate) fn load() -> io::Result<Self> {
        let elf = ElfFile64::<Endianness>::parse(map_executable()?).map_err(io::Error::other)?;
        // SAFETY: reading the auxiliary vector has no preconditions.
        let entry = unsafe { libc::getauxval(libc::AT_ENTRY) };
        let bias = (entry - elf.entry()) as usize;

        let (mut functions, mut file) = (Vec::new(), "");
        for symbol in elf.symbols() {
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
        Ok(Self { elf, bias, functions })
    }

    pub(crate) fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The address and size of the symbol with this mangled name.
    pub(crate) fn find(&self, mangled: &str) -> Option<(usize, usize)> {
        let symbol = self.elf.symbol_by_name(mangled)?;
        let address = self.bias + symbol.address() as usize;
        Some((address, symbol.size() as usize))
    }

    /// The address and size of a section.
    pub(crate) fn section(&self, name: &str) -> Option<(usize, usize)> {
        let section = self.elf.section_by_name(name)?;
        Some((self.bias + section.address() as usize, section.size() as usize))
    }

    pub(crate) fn function_at(&self, address: usize) -> Option<&Function> {
        let after = self.functions.partition_point(|it| it.start <= address);
        let function = &self.functions[after.checked_sub(1)?];
        (address < function.start + function.size).then_some(function)
    }

    /// Where the executable is loaded.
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

impl Function {
    pub(crate) fn is_rust(&self) -> bool {
        let hash = self.mangled.rsplit_once("17h").map(|(_, hash)| hash);
        self.mangled.starts_with("_R") || hash.is_some_and(|it| it.find('E') == Some(16))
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

fn map_executable() -> io::Result<&'static [u8]> {
    let file = File::open("/proc/self/exe")?;
    let (size, fd) = (file.metadata()?.len() as usize, file.as_raw_fd());
    // SAFETY: a running executable can't be written to, and the mapping is never removed.
    unsafe {
        match libc::mmap(ptr::null_mut(), size, libc::PROT_READ, libc::MAP_PRIVATE, fd, 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(slice::from_raw_parts(start.cast(), size)),
        }
    }
}
