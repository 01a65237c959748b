//! Runs a kernel through the OpenCL loader. A launch that fails leaks its few objects.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::ptr::{from_mut, from_ref, null_mut};

use kernelsmith_model::{Data, Launch};
use libloading::Library;

use super::{Fallible, Runtime, pinned};
use crate::binary;

const DEVICE_TYPE_ALL: u64 = 0xffff_ffff;
const DEVICE_ADDRESS_BITS: u32 = 0x100d;
const DEVICE_NAME: u32 = 0x102b;
const DEVICE_IL_VERSION: u32 = 0x105b;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const MEM_COPY_HOST_PTR: u64 = 1 << 5;
const MAX_HANDLES: usize = 32;
const MAX_INFO_BYTES: usize = 1 << 16;

type Handle = *mut c_void;
const NULL: Handle = null_mut();

/// Calls a function of the loader with the types of the arguments as written.
macro_rules! call {
    ($loader:expr, $name:ident($($arg:expr),*) -> $result:ty) => {{
        let function = $loader.get::<unsafe extern "C" fn($(call!(@infer $arg)),*) -> $result>(stringify!($name));
        function?($($arg),*)
    }};
    (@infer $arg:expr) => { _ };
}

/// For a function that returns its status.
macro_rules! run {
    ($loader:expr, $name:ident($($arg:expr),*)) => {
        checked(stringify!($name), call!($loader, $name($($arg),*) -> i32))
    };
}

/// For a function that returns a handle, and its status through a last argument.
macro_rules! create {
    ($loader:expr, $name:ident($($arg:expr),*)) => {{
        let mut status = 0i32;
        let handle = call!($loader, $name($($arg,)* from_mut(&mut status)) -> Handle);
        checked(stringify!($name), status).map(|()| handle)
    }};
}

fn checked(function: &str, status: i32) -> Fallible<()> {
    match status {
        0 => Ok(()),
        _ => Err(format!("{function} failed with error {status}").into()),
    }
}

pub(super) struct OpenCl {
    loader: Library,
    device: Handle,
    context: Handle,
    queue: Handle,
}

impl OpenCl {
    pub(super) fn open(is_wanted: impl Fn(&str) -> bool) -> Fallible<Self> {
        // SAFETY: each call has the argument types of CL/cl.h, and room for what it writes.
        unsafe {
            let loader = Library::new("libOpenCL.so.1");
            let loader = loader.map_err(|_| "no OpenCL loader (libOpenCL.so.1) is installed")?;
            let (room, mut count) = (MAX_HANDLES as u32, 0u32);
            let (count, mut platforms, mut devices) = (from_mut(&mut count), [NULL; MAX_HANDLES], Vec::new());
            // Both calls count it as an error when there is nothing to list.
            run!(loader, clGetPlatformIDs(room, platforms.as_mut_ptr(), count)).ok();
            for platform in platforms.into_iter().filter(|it| !it.is_null()) {
                let mut found = [NULL; MAX_HANDLES];
                run!(loader, clGetDeviceIDs(platform, DEVICE_TYPE_ALL, room, found.as_mut_ptr(), count)).ok();
                devices.extend(found.into_iter().filter(|it| !it.is_null()));
            }
            let info = |device, what| text(device_info(&loader, device, what).unwrap_or_default());
            let fits = |&device: &Handle| {
                info(device, DEVICE_IL_VERSION).contains("SPIR-V") && is_wanted(&info(device, DEVICE_NAME))
            };
            let device = devices.into_iter().find(fits).ok_or("no such OpenCL device takes SPIR-V")?;
            let context = create!(loader, clCreateContext(NULL, 1u32, from_ref(&device), NULL, NULL))?;
            let queue = create!(loader, clCreateCommandQueueWithProperties(context, device, NULL))?;
            Ok(Self { loader, device, context, queue })
        }
    }

    fn build(&self, words: &[u32]) -> Fallible<Handle> {
        let Self { loader, device, context, .. } = self;
        let bits = device_info(loader, *device, DEVICE_ADDRESS_BITS)?[0];
        if (bits == 32) != (binary::addressing_model(words) == Some(binary::ADDRESSING_PHYSICAL_32)) {
            return Err(format!("the device only has {bits}-bit pointers").into());
        }
        // SAFETY: each call has the argument types of CL/cl.h, and room for what it writes.
        unsafe {
            let program = create!(loader, clCreateProgramWithIL(*context, words.as_ptr(), size_of_val(words)))?;
            let options = c"-cl-std=CL3.0".as_ptr();
            if let Err(error) = run!(loader, clBuildProgram(program, 1u32, from_ref(device), options, NULL, NULL)) {
                let mut log = vec![0u8; MAX_INFO_BYTES];
                run!(
                    loader,
                    clGetProgramBuildInfo(program, *device, PROGRAM_BUILD_LOG, log.len(), log.as_mut_ptr(), NULL)
                )
                .ok();
                return Err(format!("{error}: {}", text(log).lines().next().unwrap_or("no log")).into());
            }
            Ok(program)
        }
    }
}

impl Runtime for OpenCl {
    fn name(&self) -> String {
        text(device_info(&self.loader, self.device, DEVICE_NAME).unwrap_or_default())
    }

    fn run(&self, words: &[u32], launch: &Launch) -> Fallible<Vec<Vec<u8>>> {
        let (loader, program) = (&self.loader, self.build(words)?);
        let name = CString::new(launch.kernel.as_str())?;
        let [global, local] = [launch.global, launch.local].map(|sizes| sizes.map(|it| it as usize));
        let mut results = vec![Vec::new(); launch.args.len()];
        // SAFETY: each call has the argument types of CL/cl.h, and room for what it writes. What
        // the kernel itself does can only harm this process, which is why it is apart.
        unsafe {
            let kernel = create!(loader, clCreateKernel(program, name.as_ptr()))?;
            let mut buffers = Vec::new();
            for (index, argument) in (0u32..).zip(&launch.args) {
                let set = |size: usize, value: *const u8| run!(loader, clSetKernelArg(kernel, index, size, value));
                match &argument.data {
                    Data::Local(size) => set(*size, null_mut())?,
                    Data::Buffer(_) => {
                        let mut bytes = pinned(&argument.data)?.to_vec();
                        results[index as usize] = bytes.clone();
                        // A buffer can't be empty.
                        bytes.resize(bytes.len().max(1), 0);
                        let buffer = create!(
                            loader,
                            clCreateBuffer(self.context, MEM_COPY_HOST_PTR, bytes.len(), bytes.as_ptr())
                        )?;
                        set(size_of::<Handle>(), from_ref(&buffer).cast())?;
                        buffers.push((index as usize, buffer));
                    }
                    value => pinned(value).and_then(|bytes| set(bytes.len(), bytes.as_ptr()))?,
                }
            }
            run!(
                loader,
                clEnqueueNDRangeKernel(
                    self.queue,
                    kernel,
                    3u32,
                    NULL,
                    global.as_ptr(),
                    local.as_ptr(),
                    0u32,
                    NULL,
                    NULL
                )
            )?;
            run!(loader, clFinish(self.queue))?;
            for (index, buffer) in buffers {
                let (size, bytes) = (results[index].len(), results[index].as_mut_ptr());
                if size > 0 {
                    run!(loader, clEnqueueReadBuffer(self.queue, buffer, 1u32, 0usize, size, bytes, 0u32, NULL, NULL))?;
                }
                run!(loader, clReleaseMemObject(buffer))?;
            }
            run!(loader, clReleaseKernel(kernel))?;
            run!(loader, clReleaseProgram(program))?;
        }
        Ok(results)
    }
}

fn device_info(loader: &Library, device: Handle, what: u32) -> Fallible<Vec<u8>> {
    let mut info = vec![0u8; MAX_INFO_BYTES];
    // SAFETY: the call has the argument types of CL/cl.h, and room for what it writes.
    unsafe { run!(loader, clGetDeviceInfo(device, what, info.len(), info.as_mut_ptr(), NULL))? };
    Ok(info)
}

fn text(info: Vec<u8>) -> String {
    String::from_utf8_lossy(&info).trim_end_matches('\0').trim().into()
}
