//! Runs a compute shader through the Vulkan loader. A launch that fails leaks its few objects.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::slice;

use ash::vk;
use kernelsmith_model::{Binding, Launch};
use libloading::Library;

use super::{Fallible, Runtime, pinned};
use crate::binary;

const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub(super) struct Vulkan {
    name: String,
    device: ash::Device,
    queue_family: u32,
    /// A memory type that the host can read and write directly.
    memory_type: u32,
    _loader: Library,
}

/// A buffer behind a descriptor.
struct Resource {
    set: u32,
    binding: u32,
    kind: vk::DescriptorType,
    /// Its place in the launch, unless the shader doesn't use it.
    argument: Option<usize>,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    mapped: &'static mut [u8],
}

impl Vulkan {
    pub(super) fn open(is_wanted: impl Fn(&str) -> bool) -> Fallible<Self> {
        // SAFETY: the objects are used as the Vulkan specification says, and outlived by the loader.
        unsafe {
            let loader = Library::new("libvulkan.so.1");
            let loader = loader.map_err(|_| "no Vulkan loader (libvulkan.so.1) is installed")?;
            let get_instance_proc_addr = *loader.get("vkGetInstanceProcAddr")?;
            let entry = ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr });
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = entry.create_instance(&info, None).or(Err("no Vulkan driver is installed"))?;

            let named = |physical| {
                let properties = instance.get_physical_device_properties(physical);
                let name = properties.device_name_as_c_str().ok()?.to_string_lossy().into_owned();
                (properties.api_version >= vk::API_VERSION_1_3 && is_wanted(&name)).then_some((physical, name))
            };
            let found = instance.enumerate_physical_devices()?.into_iter().find_map(named);
            let (physical, name) = found.ok_or("no such device has Vulkan 1.3")?;

            let families = instance.get_physical_device_queue_family_properties(physical);
            let computes = |it: &vk::QueueFamilyProperties| it.queue_flags.contains(vk::QueueFlags::COMPUTE);
            let queue_family = families.iter().position(computes).ok_or("no compute queue")? as u32;
            let memory = instance.get_physical_device_memory_properties(physical);
            let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
            let memory_type = memory.memory_types.iter().position(|it| it.property_flags.contains(visible));

            // Everything that the device can do, such as 16-bit and 64-bit arithmetic.
            let mut of_1_1 = vk::PhysicalDeviceVulkan11Features::default();
            let mut of_1_2 = vk::PhysicalDeviceVulkan12Features::default();
            let mut of_1_3 = vk::PhysicalDeviceVulkan13Features::default();
            let features = vk::PhysicalDeviceFeatures2::default().push_next(&mut of_1_1);
            let mut features = features.push_next(&mut of_1_2).push_next(&mut of_1_3);
            instance.get_physical_device_features2(physical, &mut features);
            let queues =
                [vk::DeviceQueueCreateInfo::default().queue_family_index(queue_family).queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
            Ok(Self {
                name,
                device: instance.create_device(physical, &info, None)?,
                queue_family,
                memory_type: memory_type.ok_or("no memory that the host can reach")? as u32,
                _loader: loader,
            })
        }
    }

    /// A filled buffer for each descriptor of the module.
    fn resources(&self, words: &[u32], launch: &Launch) -> Fallible<Vec<Resource>> {
        let mut resources: Vec<Resource> = Vec::new();
        for (place, storage) in binary::descriptors(words) {
            let Binding::Descriptor { set, binding } = place else {
                continue;
            };
            if resources.iter().any(|it| (it.set, it.binding) == (set, binding)) {
                continue;
            }
            let (kind, usage) = match storage {
                binary::STORAGE_BUFFER => (vk::DescriptorType::STORAGE_BUFFER, vk::BufferUsageFlags::STORAGE_BUFFER),
                binary::STORAGE_UNIFORM => (vk::DescriptorType::UNIFORM_BUFFER, vk::BufferUsageFlags::UNIFORM_BUFFER),
                _ => return Err("the shader needs an image or a sampler".into()),
            };
            let argument = launch.args.iter().position(|it| it.binding == Some(place));
            let bytes = argument.map_or(Ok(&[][..]), |index| pinned(&launch.args[index].data))?;
            // SAFETY: the memory is large enough, and stays mapped until the resource is freed.
            unsafe {
                let info = vk::BufferCreateInfo::default().size(bytes.len().max(4) as u64).usage(usage);
                let buffer = self.device.create_buffer(&info, None)?;
                let size = self.device.get_buffer_memory_requirements(buffer).size;
                let info = vk::MemoryAllocateInfo::default().allocation_size(size).memory_type_index(self.memory_type);
                let memory = self.device.allocate_memory(&info, None)?;
                self.device.bind_buffer_memory(buffer, memory, 0)?;
                let start = self.device.map_memory(memory, 0, size, Default::default())?;
                let mapped = slice::from_raw_parts_mut(start.cast(), bytes.len());
                mapped.copy_from_slice(bytes);
                resources.push(Resource { set, binding, kind, argument, buffer, memory, mapped });
            }
        }
        Ok(resources)
    }

    /// A layout for each set, up to the last one in use.
    fn set_layouts(&self, resources: &[Resource]) -> Fallible<Vec<vk::DescriptorSetLayout>> {
        let describe = |it: &Resource| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(it.binding);
            binding.descriptor_type(it.kind).descriptor_count(1).stage_flags(STAGE)
        };
        let layout = |set| {
            let bindings: Vec<_> = resources.iter().filter(|it| it.set == set).map(describe).collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            // SAFETY: the bindings are distinct.
            Ok(unsafe { self.device.create_descriptor_set_layout(&info, None) }?)
        };
        (0..=resources.iter().map(|it| it.set).max().unwrap_or(0)).map(layout).collect()
    }

    fn bind(
        &self,
        resources: &[Resource],
        layouts: &[vk::DescriptorSetLayout],
    ) -> Fallible<(vk::DescriptorPool, Vec<vk::DescriptorSet>)> {
        let sizes = [vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::UNIFORM_BUFFER]
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: resources.len() as u32 + 1 });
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
                self.device.update_descriptor_sets(&[write.buffer_info(&buffers)], &[]);
            }
            Ok((pool, sets))
        }
    }

    /// Records commands, submits them, and waits until the host can read what they wrote.
    fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> Fallible<()> {
        let device = &self.device;
        // SAFETY: the pool is destroyed only when its commands have run.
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
        let inputs = launch.args.iter().map(|it| pinned(&it.data).map(<[u8]>::to_vec));
        let mut results = inputs.collect::<Result<Vec<_>, _>>()?;
        let push = launch.args.iter().position(|it| it.binding == Some(Binding::PushConstants));
        let mut push = push.map(|index| results[index].clone()).unwrap_or_default();
        push.resize(push.len().max(1).next_multiple_of(4), 0);
        let resources = self.resources(words, launch)?;
        let set_layouts = self.set_layouts(&resources)?;
        let (pool, sets) = self.bind(&resources, &set_layouts)?;
        let entry_point = CString::new(launch.kernel.as_str())?;
        let [x, y, z] = [0, 1, 2].map(|axis| launch.global[axis] / launch.local[axis]);

        // SAFETY: the module is valid, and each object is destroyed after its last use. What the
        // shader itself does can only harm this process, which is why it is apart.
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
                    results[index] = resource.mapped.to_vec();
                }
                device.destroy_buffer(resource.buffer, None);
                device.free_memory(resource.memory, None);
            }
        }
        Ok(results)
    }
}
