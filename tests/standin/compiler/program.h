// A program as given to NVRTC, and its build for the host.
#pragma once

#include <optional>
#include <vector>

#include "../driver/api.h"
#include "../prelude/runtime.h"

enum class Effort { quick, optimised };

struct Program {
    /// `program.cu`, the headers, and `options` with one on each line.
    std::map<std::string, std::string> files;

    /// What passes for a cubin or PTX: the files themselves, as text with a checksum.
    std::string image() const;
    static std::optional<Program> from_image(const char* image);

    struct Target {
        int capability;
        bool is_virtual;
    };
    Target target() const;

    /// Writes the files into a folder that is named for them, and returns it.
    std::string save() const;

    /// Builds a shared library, unless an earlier run has. On failure, `log` says why.
    std::optional<std::string> build(Effort effort, std::string& log) const;

    /// Null if there is no kernel of this name.
    const standin::Kernel* kernel(const std::string& name, Effort effort) const;
};

/// Runs a shell command, and adds all that it prints to `output`. True if it succeeds.
bool run_command(const std::string& command, std::string& output);

std::string shell_quoted(const std::string& text);
