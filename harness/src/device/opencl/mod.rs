//! Runs a kernel through the OpenCL loader, which `opencl3` loads when it is first called.
//!
//! A driver runs whatever the kernel says in this process, which no `unsafe` block here can vouch for. That is why
//! the process does nothing else, and why its crash is only an answer.
#![allow(unsafe_code)]

mod images;

use std::ptr;

use kernelsmith_model::{Data, Launch};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem, Sampler};
use opencl3::platform::get_platforms;
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;
use spirv::AddressingModel;

use super::{Fallible, Runtime, pinned};
use crate::oracle::binary::{self, ImageType};

pub(super) struct OpenCl {
    device: Device,
    queue: CommandQueue,
    context: Context,
}

/// What the device holds for an argument, which has to outlive the launch.
enum Object {
    Buffer(Buffer<u8>),
    Image(images::Uploaded),
    Sampler(Sampler),
}

/// Puts the name of the function that failed to its status.
fn failed(function: &str) -> impl Fn(ClError) -> String {
    move |ClError(status)| format!("{function} failed with error {status}")
}

/// The devices of every platform.
fn devices() -> Fallible<Vec<Device>> {
    // OpenCL counts it as an error when there is nothing to list.
    let platforms = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Err("no OpenCL loader (libOpenCL.so.1) is installed".into()),
        listed => listed.unwrap_or_default(),
    };
    let ids = platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    Ok(ids.map(Device::new).collect())
}

fn name_of(device: &Device) -> String {
    device.name().unwrap_or_default().trim().into()
}

impl OpenCl {
    pub(super) fn open(is_wanted: impl Fn(&str) -> bool) -> Fallible<Self> {
        let takes_spirv = |device: &Device| device.il_version().is_ok_and(|languages| languages.contains("SPIR-V"));
        let device = devices()?.into_iter().find(|device| takes_spirv(device) && is_wanted(&name_of(device)));
        let device = device.ok_or("no such OpenCL device takes SPIR-V")?;
        let context = Context::from_device(&device).map_err(failed("clCreateContext"))?;
        let queue = CommandQueue::create_default_with_properties(&context, 0, 0)
            .map_err(failed("clCreateCommandQueueWithProperties"))?;
        Ok(Self { device, queue, context })
    }

    fn build(&self, words: &[u32]) -> Fallible<Program> {
        let bits = self.device.address_bits().map_err(failed("clGetDeviceInfo"))?;
        if (bits == 32) != (binary::addressing_model(words) == Some(AddressingModel::Physical32)) {
            return Err(format!("the device only has {bits}-bit pointers").into());
        }
        let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut program = Program::create_from_il(&self.context, &code).map_err(failed("clCreateProgramWithIL"))?;
        if let Err(error) = program.build(&[self.device.id()], "-cl-std=CL3.0").map_err(failed("clBuildProgram")) {
            let log = program.get_build_log(self.device.id()).unwrap_or_default();
            return Err(format!("{error}: {}", log.trim().lines().next().unwrap_or("no log")).into());
        }
        Ok(program)
    }

    /// Passes one argument, to a parameter that may have the type of an `image`.
    fn pass(&self, kernel: &Kernel, index: u32, data: &Data, image: Option<ImageType>) -> Fallible<Option<Object>> {
        let object = match (data, image) {
            (Data::Buffer(_), _) => Some(Object::Buffer(self.upload(pinned(data)?)?)),
            (Data::Image(image), Some(ty)) => Some(Object::Image(self.upload_image(image, ty, pinned(data)?)?)),
            (Data::Image(_), None) => return Err("the kernel takes no image where the launch has one".into()),
            (Data::Sampler(sampler), _) => Some(Object::Sampler(self.sampler(*sampler)?)),
            _ => None,
        };
        let handle = object.as_ref().map(|object| match object {
            Object::Buffer(buffer) => buffer.get(),
            Object::Image(uploaded) => uploaded.image.get(),
            Object::Sampler(sampler) => sampler.get(),
        });
        let (size, value) = match (&handle, data) {
            (Some(handle), _) => (size_of_val(handle), ptr::from_ref(handle).cast()),
            (None, Data::Local(size)) => (*size, ptr::null()),
            (None, _) => pinned(data).map(|bytes| (bytes.len(), bytes.as_ptr().cast()))?,
        };
        // SAFETY: `value` points to `size` bytes, which the call copies, or is null to ask for local memory.
        let passed = unsafe { set_kernel_arg(kernel.get(), index, size, value) };
        passed.map_err(ClError).map_err(failed("clSetKernelArg"))?;
        Ok(object)
    }

    fn upload(&self, bytes: &[u8]) -> Fallible<Buffer<u8>> {
        // A buffer can't be empty.
        let bytes = if bytes.is_empty() { &[0] } else { bytes };
        let start = bytes.as_ptr().cast_mut().cast();
        // SAFETY: with this flag the call only reads that many bytes, and keeps no pointer to them.
        let buffer = unsafe { Buffer::create(&self.context, CL_MEM_COPY_HOST_PTR, bytes.len(), start) };
        Ok(buffer.map_err(failed("clCreateBuffer"))?)
    }

    fn download(&self, buffer: &Buffer<u8>, size: usize) -> Fallible<Vec<u8>> {
        let mut bytes = vec![0; size];
        if size > 0 {
            // SAFETY: the read blocks, so the driver is done with `bytes` when it returns.
            let read = unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut bytes, &[]) };
            read.map_err(failed("clEnqueueReadBuffer"))?;
        }
        Ok(bytes)
    }

    /// Runs a kernel whose arguments are set, and waits for it.
    fn execute(&self, kernel: &Kernel, launch: &Launch) -> Fallible<()> {
        let [global, local] = [launch.global, launch.local].map(|sizes| sizes.map(|size| size as usize));
        let (axes, no_offset) = (global.len() as u32, ptr::null());
        // SAFETY: both arrays have a size for each axis, and the call copies them.
        let enqueued = unsafe {
            self.queue.enqueue_nd_range_kernel(kernel.get(), axes, no_offset, global.as_ptr(), local.as_ptr(), &[])
        };
        enqueued.map_err(failed("clEnqueueNDRangeKernel"))?;
        Ok(self.queue.finish().map_err(failed("clFinish"))?)
    }
}

impl Runtime for OpenCl {
    fn name(&self) -> String {
        name_of(&self.device)
    }

    fn run(&self, words: &[u32], launch: &Launch) -> Fallible<Vec<Vec<u8>>> {
        let program = self.build(words)?;
        let kernel = Kernel::create(&program, &launch.kernel).map_err(failed("clCreateKernel"))?;
        let mut objects = Vec::new();
        for (index, argument) in (0..).zip(&launch.args) {
            let image = binary::image_parameter(words, &launch.kernel, index as usize);
            objects.push(self.pass(&kernel, index, &argument.data, image)?);
        }
        self.execute(&kernel, launch)?;
        let results = objects.iter().zip(&launch.args).map(|(object, argument)| match object {
            Some(Object::Buffer(buffer)) => self.download(buffer, pinned(&argument.data)?.len()),
            Some(Object::Image(image)) => self.download_image(image, pinned(&argument.data)?.len()),
            Some(Object::Sampler(_)) | None => Ok(Vec::new()),
        });
        results.collect()
    }
}
