// NVRTC's entry points. They take no lock, so that threads can compile side by side.
#include <algorithm>
#include <cstring>
#include <iterator>

#include "program.h"

enum CompilerResult { compiled = 0, invalid_input = 3, invalid_option = 5, does_not_compile = 6 };

struct Compilation {
    Program program;
    std::string log, image;
};

/// What NVRTC 13.0 can compile for.
constexpr int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

/// No real version has this number, so a cache keyed by it never mixes the two kinds of image.
EXPORT CompilerResult nvrtcVersion(int* major, int* minor) {
    *major = 13, *minor = 99;
    return compiled;
}

EXPORT const char* nvrtcGetErrorString(int result) {
    switch (result) {
        case compiled: return "NVRTC_SUCCESS";
        case invalid_input: return "NVRTC_ERROR_INVALID_INPUT";
        case invalid_option: return "NVRTC_ERROR_INVALID_OPTION";
        case does_not_compile: return "NVRTC_ERROR_COMPILATION";
        default: return "NVRTC_ERROR unknown";
    }
}

EXPORT CompilerResult nvrtcGetNumSupportedArchs(int* count) {
    *count = std::size(architectures);
    return compiled;
}

EXPORT CompilerResult nvrtcGetSupportedArchs(int* list) {
    std::memcpy(list, architectures, sizeof architectures);
    return compiled;
}

/// Lets a test plant a fault in the real kernels.
static std::string mutated(std::string source) {
    const char *right = std::getenv("STANDIN_REPLACE"), *wrong = std::getenv("STANDIN_WITH");
    if (!right || !wrong) return source;
    for (std::size_t at = 0; (at = source.find(right, at)) != source.npos; at += std::strlen(wrong)) {
        source.replace(at, std::strlen(right), wrong);
    }
    return source;
}

EXPORT CompilerResult nvrtcCreateProgram(Compilation** made, const char* source, const char*,
                                         int header_count, const char** headers, const char** names) {
    if (!source || header_count < 0) return invalid_input;
    *made = new Compilation;
    auto& files = (*made)->program.files;
    files["program.cu"] = mutated(source);
    for (int header = 0; header < header_count; ++header) files[names[header]] = headers[header];
    return compiled;
}

EXPORT CompilerResult nvrtcDestroyProgram(Compilation** compilation) {
    delete *compilation;
    *compilation = nullptr;
    return compiled;
}

EXPORT CompilerResult nvrtcCompileProgram(Compilation* compilation, int count, const char** options) {
    auto& [program, log, image] = *compilation;
    std::string& lines = program.files["options"] = "";
    for (int option = 0; option < count; ++option) lines += std::string(options[option]) + '\n';
    if (std::ranges::count(architectures, program.target().capability) == 0) {
        log = "nvrtc: error: invalid value for --gpu-architecture (-arch)";
        return invalid_option;
    }
    if (!program.build(Effort::quick, log)) return does_not_compile;
    image = program.image();
    return compiled;
}

static CompilerResult size_of(const std::string& text, std::size_t* size) {
    *size = text.size() + 1;
    return compiled;
}

static CompilerResult copy_out(const std::string& text, char* to) {
    std::memcpy(to, text.c_str(), text.size() + 1);
    return compiled;
}

EXPORT CompilerResult nvrtcGetProgramLogSize(Compilation* compilation, std::size_t* size) {
    return size_of(compilation->log, size);
}

EXPORT CompilerResult nvrtcGetProgramLog(Compilation* compilation, char* log) {
    return copy_out(compilation->log, log);
}

EXPORT CompilerResult nvrtcGetPTXSize(Compilation* compilation, std::size_t* size) {
    return size_of(compilation->image, size);
}

EXPORT CompilerResult nvrtcGetPTX(Compilation* compilation, char* image) {
    return copy_out(compilation->image, image);
}

/// A virtual architecture has no cubin.
EXPORT CompilerResult nvrtcGetCUBINSize(Compilation* compilation, std::size_t* size) {
    *size = 0;
    return compilation->program.target().is_virtual ? compiled : size_of(compilation->image, size);
}

EXPORT CompilerResult nvrtcGetCUBIN(Compilation* compilation, char* image) {
    return compilation->program.target().is_virtual ? compiled : copy_out(compilation->image, image);
}
