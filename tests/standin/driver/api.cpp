// Reports of refusals and faults, and the names of result codes.
#include "api.h"

#include <cstdarg>
#include <cstdio>

void fault(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    std::fputs("stand-in: fault: ", stderr);
    std::vfprintf(stderr, format, arguments);
    std::fputc('\n', stderr);
    va_end(arguments);
    std::abort();
}

Result refused(const char* function, const Refusal& refusal) {
    if (refusal.reason) std::fprintf(stderr, "stand-in: %s: %s\n", function, refusal.reason);
    return refusal.result;
}

EXPORT Result cuGetErrorName(int result, const char** name) {
    *name = nullptr;
#define X(symbol, code, text) \
    if (result == code) *name = "CUDA_" #symbol;
    RESULTS(X)
#undef X
    return *name ? SUCCESS : ERROR_INVALID_VALUE;
}

EXPORT Result cuGetErrorString(int result, const char** description) {
    *description = nullptr;
#define X(symbol, code, text) \
    if (result == code) *description = text;
    RESULTS(X)
#undef X
    return *description ? SUCCESS : ERROR_INVALID_VALUE;
}
