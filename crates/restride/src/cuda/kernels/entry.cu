// The entry point of every kernel.

static_assert(sizeof(Arguments) == 8 * ARGUMENT_WORDS, "the host writes other arguments");

template <bool INDIRECT> struct Passed {
    Arguments arguments;
    DEVICE const Arguments& get() const { return arguments; }
};

// Arguments that are too long for a launch lie in memory.
template <> struct Passed<true> {
    const Arguments* arguments;
    DEVICE const Arguments& get() const { return *arguments; }
};

// Room for two blocks on a multiprocessor caps a thread at 128 registers.
extern "C" __global__ void __launch_bounds__(THREADS, 2)
run(const __grid_constant__ Passed<ARGUMENTS_IN_MEMORY> passed) {
    body(passed.get());
}
