//! Runs a compute shader through the Vulkan loader. A launch that fails leaks its few objects.
//!
//! A driver runs whatever the shader says in this process, which no `unsafe` block here can vouch for. That is why
//! the process does nothing else, and why its crash is only an answer.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::{ptr, slice};

use ash::vk::{self, BufferUsageFlags as Usage, DescriptorType as Kind};
use kernelsmith_model::{Binding, Channel, Data, Image, Launch};
use libloading::Library;
use spirv::{Dim, StorageClass};

use super::{Fallible, Runtime, pinned};
use crate::oracle::binary;

const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
/// Push constants come in whole words, and neither they nor a buffer can be empty.
const WORD_BYTES: usize = 4;

pub(super) struct Vulkan {
    name: String,
    device: ash::Device,
    queue_family: u32,
    /// A memory type that the host can read and write directly.
    memory_type: u32,
    /// The device's functions are in this library, or reached through it.
    _loader: Library,
}

/// A buffer behind a descriptor.
struct Resource {
    set: u32,
    binding: u32,
    kind: Kind,
    /// Its place in the launch, unless the shader doesn't use it.
    argument: Option<usize>,
    buffer: vk::Buffer,
    /// What gives a typed buffer its format.
    view: Option<vk::BufferView>,
    memory: vk::DeviceMemory,
    /// Where the host sees the memory. The device writes there too, so this is no reference.
    mapped: *mut u8,
}

fn format(image: &Image) -> vk::Format {
    // Vulkan numbers each width's formats in threes (unsigned, signed, float), by their count of channels.
    // Those of 16 bits come in sevens.
    let (first, step) = match image.channel {
        Channel::F16 => (vk::Format::R16_SFLOAT, 7),
        Channel::F32 => (vk::Format::R32_SFLOAT, 3),
        Channel::I32 => (vk::Format::R32_SINT, 3),
        Channel::U32 => (vk::Format::R32_UINT, 3),
        Channel::I64 => (vk::Format::R64_SINT, 3),
        Channel::U64 => (vk::Format::R64_UINT, 3),
    };
    vk::Format::from_raw(first.as_raw() + step * (i32::from(image.channels) - 1))
}

/// Loads the system's Vulkan loader. The instance must not be used once the library is dropped.
fn create_instance() -> Fallible<(Library, ash::Instance)> {
    // SAFETY: the loader's initializers ask nothing of the process that loads it.
    let loader = unsafe { Library::new("libvulkan.so.1") };
    let loader = loader.map_err(|_| "no Vulkan loader (libvulkan.so.1) is installed")?;
    // SAFETY: the field has the type that the specification gives this function.
    let entry = unsafe {
        let get_instance_proc_addr = *loader.get("vkGetInstanceProcAddr")?;
        ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr })
    };
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the loader is loaded, and `info` asks for no layer or extension.
    let instance = unsafe { entry.create_instance(&info, None) }.or(Err("no Vulkan driver is installed"))?;
    Ok((loader, instance))
}

/// The first wanted device that has Vulkan 1.3, and its name.
fn choose_device(instance: &ash::Instance, is_wanted: impl Fn(&str) -> bool) -> Fallible<(vk::PhysicalDevice, String)> {
    // SAFETY: the instance is never destroyed.
    for physical in unsafe { instance.enumerate_physical_devices() }? {
        // SAFETY: the device is one of this instance's.
        let properties = unsafe { instance.get_physical_device_properties(physical) };
        let name = properties.device_name_as_c_str()?.to_string_lossy();
        if properties.api_version >= vk::API_VERSION_1_3 && is_wanted(&name) {
            return Ok((physical, name.into_owned()));
        }
    }
    Err("no such device has Vulkan 1.3".into())
}

impl Vulkan {
    pub(super) fn open(is_wanted: impl Fn(&str) -> bool) -> Fallible<Self> {
        let (loader, instance) = create_instance()?;
        let (physical, name) = choose_device(&instance, is_wanted)?;

        // SAFETY: the device is one of this instance's.
        let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
        let queue_family = families.iter().position(|family| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let queue_family = queue_family.ok_or("no compute queue")? as u32;

        // SAFETY: the device is one of this instance's.
        let memory = unsafe { instance.get_physical_device_memory_properties(physical) };
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let memory_type = memory.memory_types.iter().position(|kind| kind.property_flags.contains(visible));
        let memory_type = memory_type.ok_or("no memory that the host can reach")? as u32;

        // Everything that the device can do is turned on, such as 16-bit and 64-bit arithmetic.
        let mut of_1_1 = vk::PhysicalDeviceVulkan11Features::default();
        let mut of_1_2 = vk::PhysicalDeviceVulkan12Features::default();
        let mut of_1_3 = vk::PhysicalDeviceVulkan13Features::default();
        let features = vk::PhysicalDeviceFeatures2::default().push_next(&mut of_1_1);
        let mut features = features.push_next(&mut of_1_2).push_next(&mut of_1_3);
        // SAFETY: the device has Vulkan 1.3, so it knows each struct of the chain.
        unsafe { instance.get_physical_device_features2(physical, &mut features) };
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        // SAFETY: the queue family and the features are those that the device reported, and the loader is kept.
        let device = unsafe { instance.create_device(physical, &info, None) }?;
        Ok(Self { name, device, queue_family, memory_type, _loader: loader })
    }

    /// A filled buffer for each descriptor of the module.
    fn resources(&self, words: &[u32], launch: &Launch) -> Fallible<Vec<Resource>> {
        let mut resources: Vec<Resource> = Vec::new();
        for (place, storage, image) in binary::descriptors(words) {
            let Binding::Descriptor { set, binding } = place else {
                continue;
            };
            if resources.iter().any(|earlier| (earlier.set, earlier.binding) == (set, binding)) {
                continue;
            }
            let (kind, usage) = match (storage, image.map(|image| (image.dim, image.is_sampled))) {
                (StorageClass::StorageBuffer, _) => (Kind::STORAGE_BUFFER, Usage::STORAGE_BUFFER),
                (StorageClass::Uniform, _) => (Kind::UNIFORM_BUFFER, Usage::UNIFORM_BUFFER),
                (_, Some((Dim::DimBuffer, true))) => (Kind::UNIFORM_TEXEL_BUFFER, Usage::UNIFORM_TEXEL_BUFFER),
                (_, Some((Dim::DimBuffer, false))) => (Kind::STORAGE_TEXEL_BUFFER, Usage::STORAGE_TEXEL_BUFFER),
                _ => return Err("textures and samplers are not set up".into()),
            };
            let argument = launch.args.iter().position(|argument| argument.binding == Some(place));
            let format = match argument.map(|index| &launch.args[index].data) {
                Some(Data::Image(texels)) => Some(format(texels)),
                _ => image.map(|_| vk::Format::R32_UINT),
            };
            let bytes = argument.map_or(Ok(&[][..]), |index| pinned(&launch.args[index].data))?;
            // SAFETY: the memory is as large as the buffer needs, which is no less than `bytes`. The host can
            // reach it, and the device is not using it yet.
            unsafe {
                let info = vk::BufferCreateInfo::default().size(bytes.len().max(WORD_BYTES) as u64).usage(usage);
                let buffer = self.device.create_buffer(&info, None)?;
                let size = self.device.get_buffer_memory_requirements(buffer).size;
                let info = vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(self.memory_type);
                let memory = self.device.allocate_memory(&info, None)?;
                self.device.bind_buffer_memory(buffer, memory, 0)?;
                let mapped = self.device.map_memory(memory, 0, size, Default::default())?.cast();
                ptr::copy_nonoverlapping(bytes.as_ptr(), mapped, bytes.len());
                let info = vk::BufferViewCreateInfo::default().buffer(buffer).range(vk::WHOLE_SIZE);
                let view =
                    format.map(|format| self.device.create_buffer_view(&info.format(format), None)).transpose()?;
                resources.push(Resource { set, binding, kind, argument, buffer, view, memory, mapped });
            }
        }
        Ok(resources)
    }

    /// A layout for each set, up to the last one in use.
    fn set_layouts(&self, resources: &[Resource]) -> Fallible<Vec<vk::DescriptorSetLayout>> {
        let describe = |resource: &Resource| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(resource.binding);
            binding.descriptor_type(resource.kind).descriptor_count(1).stage_flags(STAGE)
        };
        let layout = |set| {
            let bindings: Vec<_> = resources.iter().filter(|resource| resource.set == set).map(describe).collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: the bindings of a set are distinct, since `resources` has each place once.
            Ok(unsafe { self.device.create_descriptor_set_layout(&info, None) }?)
        };
        let last_set = resources.iter().map(|resource| resource.set).max().unwrap_or(0);
        (0..=last_set).map(layout).collect()
    }

    /// A descriptor set for each layout, which points at the resources, and the pool that holds the sets.
    fn bind(
        &self,
        resources: &[Resource],
        layouts: &[vk::DescriptorSetLayout],
    ) -> Fallible<(vk::DescriptorPool, Vec<vk::DescriptorSet>)> {
        // A pool can't be empty.
        let kinds = resources.iter().map(|resource| resource.kind).chain([Kind::STORAGE_BUFFER]);
        let sizes: Vec<_> = kinds.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 }).collect();
        // SAFETY: the pool has room for the sets, whose layouts describe the resources.
        unsafe {
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
            let pool = self.device.create_descriptor_pool(&info, None)?;
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(layouts);
            let sets = self.device.allocate_descriptor_sets(&info)?;
            for resource in resources {
                let buffers = [vk::DescriptorBufferInfo::default().buffer(resource.buffer).range(vk::WHOLE_SIZE)];
                let write = vk::WriteDescriptorSet::default().dst_set(sets[resource.set as usize]);
                let write = write.dst_binding(resource.binding).descriptor_type(resource.kind);
                let write = match resource.view.as_slice() {
                    [] => write.buffer_info(&buffers),
                    views => write.texel_buffer_view(views),
                };
                self.device.update_descriptor_sets(&[write], &[]);
            }
            Ok((pool, sets))
        }
    }

    /// Records commands, submits them, and waits until the host can read what they wrote.
    fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> Fallible<()> {
        let device = &self.device;
        // SAFETY: only this thread uses the queue and the pool, which is destroyed only when its commands have run.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.queue_family);
            let pool = device.create_command_pool(&info, None)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info)?;
            device.begin_command_buffer(commands[0], &Default::default())?;
            record(commands[0]);
            let barrier = vk::MemoryBarrier::default().src_access_mask(vk::AccessFlags::SHADER_WRITE);
            let barrier = [barrier.dst_access_mask(vk::AccessFlags::HOST_READ)];
            let (from, to) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
            device.cmd_pipeline_barrier(commands[0], from, to, Default::default(), &barrier, &[], &[]);
            device.end_command_buffer(commands[0])?;
            let queue = device.get_device_queue(self.queue_family, 0);
            let submission = vk::SubmitInfo::default().command_buffers(&commands);
            device.queue_submit(queue, &[submission], vk::Fence::null())?;
            device.queue_wait_idle(queue)?;
            device.destroy_command_pool(pool, None);
        }
        Ok(())
    }
}

impl Runtime for Vulkan {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn run(&self, words: &[u32], launch: &Launch) -> Fallible<Vec<Vec<u8>>> {
        let device = &self.device;
        if launch.args.iter().any(|argument| matches!(argument.binding, Some(Binding::Resource(_)))) {
            return Err("arrays of resources, counters and implicit bindings are not set up".into());
        }
        let inputs = launch.args.iter().map(|argument| pinned(&argument.data).map(<[u8]>::to_vec));
        let mut results = inputs.collect::<Result<Vec<_>, _>>()?;
        let push = launch.args.iter().position(|argument| argument.binding == Some(Binding::PushConstants));
        let mut push = push.map(|index| results[index].clone()).unwrap_or_default();
        push.resize(push.len().max(1).next_multiple_of(WORD_BYTES), 0);
        let resources = self.resources(words, launch)?;
        let set_layouts = self.set_layouts(&resources)?;
        let (pool, sets) = self.bind(&resources, &set_layouts)?;
        let entry_point = CString::new(launch.kernel.as_str())?;
        let [x, y, z] = [0, 1, 2].map(|axis| launch.global[axis] / launch.local[axis]);

        // SAFETY: the layout describes the module's descriptors, and each object is destroyed after its last use.
        // A buffer is read when the device is idle, while it is mapped, and only as far as it was filled.
        unsafe {
            let ranges = [vk::PushConstantRange::default().stage_flags(STAGE).size(push.len() as u32)];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
            let layout = device.create_pipeline_layout(&info.push_constant_ranges(&ranges), None)?;
            let shader = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(shader).name(&entry_point);
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let pipelines = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let pipeline = pipelines.map_err(|(_, error)| error)?[0];
            self.submit(|commands| {
                let point = vk::PipelineBindPoint::COMPUTE;
                device.cmd_bind_pipeline(commands, point, pipeline);
                device.cmd_bind_descriptor_sets(commands, point, layout, 0, &sets, &[]);
                device.cmd_push_constants(commands, layout, STAGE, 0, &push);
                device.cmd_dispatch(commands, x, y, z);
            })?;

            device.destroy_pipeline(pipeline, None);
            device.destroy_shader_module(shader, None);
            device.destroy_pipeline_layout(layout, None);
            device.destroy_descriptor_pool(pool, None);
            for layout in set_layouts {
                device.destroy_descriptor_set_layout(layout, None);
            }
            for resource in resources {
                if let Some(index) = resource.argument {
                    results[index] = slice::from_raw_parts(resource.mapped, results[index].len()).to_vec();
                }
                device.destroy_buffer_view(resource.view.unwrap_or_default(), None);
                device.destroy_buffer(resource.buffer, None);
                device.free_memory(resource.memory, None);
            }
        }
        Ok(results)
    }
}
