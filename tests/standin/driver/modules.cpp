// Entry points for modules and launches.
#include <chrono>
#include <cstring>
#include <numeric>

#include "../compiler/program.h"
#include "../gpu/block.h"
#include "queue.h"

using Clock = std::chrono::steady_clock;

struct Module {
    Device& device;
    Program program;
    bool loaded = true;
};

struct Function {
    std::shared_ptr<Module> module;
    std::string name;
    const standin::Kernel* kernel;
    unsigned most_dynamic_bytes = limits::shared_bytes;
    Effort effort = Effort::quick;
    Clock::duration time_spent = {};
};

static auto& modules = *new Handles<Module>{"module"};
static auto& functions = *new Handles<Function>{"function"};

EXPORT Result cuModuleLoadData(void** handle, const char* image) {
    return call([&] {
        Device& device = current_device();
        std::optional<Program> program = Program::from_image(image);
        require(program.has_value(), ERROR_INVALID_IMAGE, "the stand-in's NVRTC did not make this");
        auto [capability, is_virtual] = program->target();
        bool runs = capability <= device.capability &&
                    (is_virtual || capability / 10 == device.capability / 10);
        require(runs, ERROR_NO_BINARY_FOR_GPU, "it was compiled for another architecture");
        *handle = modules.add(std::make_shared<Module>(Module{device, *program}));
    });
}

EXPORT Result cuModuleUnload(void* handle) {
    return call([&] {
        modules.at(handle)->loaded = false;
        modules.remove(handle);
    });
}

EXPORT Result cuModuleGetFunction(void** handle, void* module, const char* name) {
    return call([&] {
        const standin::Kernel* kernel = modules.at(module)->program.kernel(name, Effort::quick);
        require(kernel, ERROR_NOT_FOUND, "the module has no such kernel");
        *handle = functions.add(std::make_shared<Function>(Function{modules.at(module), name, kernel}));
    });
}

EXPORT Result cuFuncSetAttribute(void* handle, int attribute, int value) {
    return call([&] {
        if (attribute != 8) fault("function attribute %d is not modelled", attribute);
        require(unsigned(value) <= limits::shared_bytes_opted_in, ERROR_INVALID_VALUE,
                "more shared memory than the device has");
        functions.at(handle)->most_dynamic_bytes = value;
    });
}

/// As if registers and shared memory set no limit.
EXPORT Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, void* handle, int threads,
                                                          std::size_t) {
    return call([&] {
        current_device();
        require(threads > 0, ERROR_INVALID_VALUE, "the block is empty");
        bool fits = unsigned(threads) <= functions.at(handle)->kernel->most_threads;
        *blocks = fits ? limits::multiprocessor_threads / threads : 0;
    });
}

/// Copies of a launch's arguments, since the caller's may be gone when it runs.
struct Arguments {
    alignas(64) char bytes[limits::parameter_bytes];
    std::vector<void*> pointers;

    Arguments(const standin::Kernel& kernel, void** given) {
        std::size_t end = 0;
        for (const standin::Parameter* parameter = kernel.parameters; parameter->size; ++parameter) {
            std::size_t start = (end + parameter->alignment - 1) & -parameter->alignment;
            end = start + parameter->size;
            require(end <= sizeof bytes, ERROR_INVALID_VALUE, "the parameters exceed 4 KiB");
            require(given, ERROR_INVALID_VALUE, "the kernel takes parameters");
            pointers.push_back(std::memcpy(bytes + start, *given++, parameter->size));
        }
    }
};

/// Most kernels run for less time than the optimiser would. The others are compiled again.
static void account(Function& function, Clock::duration time) {
    function.time_spent += time;
    if (function.effort == Effort::quick && function.time_spent > std::chrono::seconds(1)) {
        function.effort = Effort::optimised;
        function.kernel = function.module->program.kernel(function.name, function.effort);
    }
}

static void run_grid(Function& function, Launch launch) {
    if (!function.module->loaded) fault("%s ran after its module was unloaded", function.name.c_str());
    auto [width, height, depth] = launch.grid;
    // Backwards, and in long steps: blocks may run in any order.
    std::uint64_t count = std::uint64_t(width) * height * depth, step = count * 3 / 8 + 1;
    while (std::gcd(step, count) != 1) ++step;
    for (std::uint64_t done = 0, next = count - 1; done < count; ++done, next = (next + step) % count) {
        Clock::time_point start = Clock::now();
        run_block(*function.kernel, launch, standin::coordinates(next, launch.grid));
        account(function, Clock::now() - start);
    }
}

static void check_limits(const Function& function, const Launch& launch) {
    auto within = [](uint3 size, uint3 most) {
        return size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z;
    };
    using namespace limits;
    require(within(launch.grid, {grid_width, grid_height, grid_height}), ERROR_INVALID_VALUE,
            "the grid is empty or too large");
    require(within(launch.block, {block_threads, block_threads, block_depth}) &&
                launch.threads() <= std::min(block_threads, function.kernel->most_threads),
            ERROR_INVALID_VALUE, "the block is empty or too large");
    require(launch.dynamic_bytes <= function.most_dynamic_bytes, ERROR_INVALID_VALUE,
            "more dynamic shared memory than the function has opted in to");
}

EXPORT Result cuLaunchKernel(void* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned dynamic_bytes, void* stream, void** given, void** extra) {
    return call([&] {
        std::shared_ptr<Function> function = functions.at(handle);
        if (extra) fault("arguments in `extra` are not modelled");
        require(&function->module->device == &current_device(), ERROR_INVALID_HANDLE,
                "the function belongs to another context");
        auto arguments = std::make_shared<Arguments>(*function->kernel, given);
        Launch launch{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_bytes,
                      function->most_dynamic_bytes, arguments->pointers.data()};
        check_limits(*function, launch);
        stream_at(stream).enqueue("kernel " + function->name,
                                  [function, launch, arguments] { run_grid(*function, launch); });
    });
}
