// Devices, each with its primary context. The limits are those of an H100, where not noted.
#pragma once

#include "api.h"

namespace limits {
constexpr unsigned block_threads = 1024, block_depth = 64;
constexpr unsigned grid_width = 0x7fffffff, grid_height = 65535;
constexpr unsigned shared_bytes = 48 << 10, shared_bytes_opted_in = 227 << 10;
/// Far below an H100's, so that small arrays already take a grid-stride loop round again.
constexpr unsigned multiprocessors = 2, multiprocessor_threads = 1024;
/// Larger parameter lists need CUDA 12.1, which not every user has.
constexpr unsigned parameter_bytes = 4096;
}  // namespace limits

struct Device {
    int ordinal;
    /// As in `sm_90`.
    int capability;
    std::size_t total_bytes, used_bytes = 0;
    /// How many times its context is retained.
    int retained = 0;
};

Device& device_at(int ordinal);

/// The device whose context is current on this thread.
Device& current_device();
