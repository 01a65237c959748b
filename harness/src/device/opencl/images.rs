//! A launch's images and samplers as OpenCL's objects.

use std::ptr;

use kernelsmith_model as model;
use kernelsmith_model::{Addressing, Channel, Filter};
use opencl3::memory::*;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};
use spirv::Dim;

use super::{OpenCl, failed};
use crate::device::Fallible;
use crate::oracle::binary::ImageType;

/// An image on the device.
pub(super) struct Uploaded {
    pub image: Image,
    size: [usize; 3],
    /// What holds the texels of an `image1d_buffer_t`.
    _buffer: Option<Buffer<u8>>,
}

fn format(image: &model::Image, ty: ImageType) -> Fallible<cl_image_format> {
    let image_channel_data_type = match image.channel {
        Channel::F16 => CL_HALF_FLOAT,
        Channel::F32 => CL_FLOAT,
        Channel::I32 => CL_SIGNED_INT32,
        Channel::U32 => CL_UNSIGNED_INT32,
        Channel::I64 | Channel::U64 => return Err("OpenCL has no images with 64-bit channels".into()),
    };
    let orders = [if ty.is_depth { CL_DEPTH } else { CL_R }, CL_RG, CL_RGB, CL_RGBA];
    Ok(cl_image_format { image_channel_order: orders[usize::from(image.channels) - 1], image_channel_data_type })
}

impl OpenCl {
    pub(super) fn upload_image(&self, image: &model::Image, ty: ImageType, texels: &[u8]) -> Fallible<Uploaded> {
        let size @ [image_width, image_height, image_depth] = image.size.map(|count| count as usize);
        let (image_type, image_array_size) = match (ty.dim, ty.is_arrayed) {
            _ if ty.is_multisampled => return Err("only OpenGL can make an image with several samples".into()),
            (Dim::Dim1D, false) => (CL_MEM_OBJECT_IMAGE1D, 0),
            (Dim::Dim1D, true) => (CL_MEM_OBJECT_IMAGE1D_ARRAY, image_height),
            (Dim::DimBuffer, false) => (CL_MEM_OBJECT_IMAGE1D_BUFFER, 0),
            (Dim::Dim2D, false) => (CL_MEM_OBJECT_IMAGE2D, 0),
            (Dim::Dim2D, true) => (CL_MEM_OBJECT_IMAGE2D_ARRAY, image_depth),
            (Dim::Dim3D, false) => (CL_MEM_OBJECT_IMAGE3D, 0),
            _ => return Err("OpenCL has no such kind of image".into()),
        };
        let buffer = (ty.dim == Dim::DimBuffer).then(|| self.upload(texels)).transpose()?;
        let description = cl_image_desc {
            image_type,
            image_width,
            image_height,
            image_depth,
            image_array_size,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: buffer.as_ref().map_or(ptr::null_mut(), Buffer::get),
        };
        let (flags, start) = match buffer {
            Some(_) => (0, ptr::null_mut()),
            None => (CL_MEM_COPY_HOST_PTR, texels.as_ptr().cast_mut().cast()),
        };
        // SAFETY: a launch has as many texels as its size and format say, and the call only copies them.
        let created = unsafe { Image::create(&self.context, flags, &format(image, ty)?, &description, start) };
        Ok(Uploaded { image: created.map_err(failed("clCreateImage"))?, size, _buffer: buffer })
    }

    /// `bytes` is the size of the texels that it was made from.
    pub(super) fn download_image(&self, uploaded: &Uploaded, bytes: usize) -> Fallible<Vec<u8>> {
        let (mut texels, origin) = (vec![0u8; bytes], [0; 3]);
        let (region, start) = (uploaded.size.as_ptr(), texels.as_mut_ptr().cast());
        // SAFETY: the read blocks, and the whole image fills `texels` exactly.
        let read = unsafe {
            self.queue.enqueue_read_image(&uploaded.image, CL_BLOCKING, origin.as_ptr(), region, 0, 0, start, &[])
        };
        read.map_err(failed("clEnqueueReadImage"))?;
        Ok(texels)
    }

    pub(super) fn sampler(&self, sampler: model::Sampler) -> Fallible<Sampler> {
        let addressing = match sampler.addressing {
            Addressing::None => CL_ADDRESS_NONE,
            Addressing::ClampToEdge => CL_ADDRESS_CLAMP_TO_EDGE,
            Addressing::Clamp => CL_ADDRESS_CLAMP,
            Addressing::Repeat => CL_ADDRESS_REPEAT,
            Addressing::MirroredRepeat => CL_ADDRESS_MIRRORED_REPEAT,
        };
        let filter = if sampler.filter == Filter::Linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        let created = Sampler::create(&self.context, sampler.is_normalized.into(), addressing, filter);
        Ok(created.map_err(failed("clCreateSampler"))?)
    }
}
