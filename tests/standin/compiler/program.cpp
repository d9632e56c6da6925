#include "program.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <string_view>

bool run_command(const std::string& command, std::string& output) {
    FILE* pipe = popen((command + " 2>&1").c_str(), "re");
    if (!pipe) fault("cannot run %s: %m", command.c_str());
    for (int character; (character = std::fgetc(pipe)) != EOF;) output += char(character);
    return pclose(pipe) == 0;
}

std::string shell_quoted(const std::string& text) {
    std::string quoted = "'";
    for (char character : text) quoted += character == '\'' ? "'\\''" : std::string(1, character);
    return quoted + "'";
}

static std::string checksum(std::string_view text) {
    return std::to_string(std::hash<std::string_view>()(text));
}

// An image is "stand-in", the checksum of the rest, and each file's name and text, with a form
// feed after each.
constexpr std::string_view image_magic = "stand-in\f";

std::string Program::image() const {
    std::string body;
    for (auto& [name, text] : files) body += name + '\f' + text + '\f';
    return std::string(image_magic) + checksum(body) + '\f' + body;
}

std::optional<Program> Program::from_image(const char* image) {
    if (std::strncmp(image, image_magic.data(), image_magic.size()) != 0) return {};
    std::string_view rest = image + image_magic.size();
    auto field = [&] {
        std::string text(rest.substr(0, rest.find('\f')));
        rest.remove_prefix(std::min(text.size() + 1, rest.size()));
        return text;
    };
    if (std::string expected = field(); expected != checksum(rest)) return {};
    Program program;
    while (!rest.empty()) {
        std::string name = field();
        program.files[name] = field();
    }
    return program;
}

Program::Target Program::target() const {
    const std::string& options = files.at("options");
    for (std::string_view prefix : {"sm_", "compute_"}) {
        if (std::size_t at = options.find(prefix); at != options.npos) {
            return {std::atoi(&options[at + prefix.size()]), prefix == "compute_"};
        }
    }
    return {75, true};
}

std::string Program::save() const {
    std::string folder = BUILT "/programs/" + checksum(image());
    mkdir(folder.c_str(), 0777);
    for (auto& [name, text] : files) {
        // Other threads and processes may be reading it, or writing the same text.
        std::string path = folder + '/' + name, draft = path + '.' + std::to_string(gettid());
        if (access(path.c_str(), F_OK) == 0) continue;
        FILE* file = std::fopen(draft.c_str(), "we");
        bool saved = file && std::fputs(text.c_str(), file) >= 0 && std::fclose(file) == 0 &&
                     std::rename(draft.c_str(), path.c_str()) == 0;
        if (!saved) fault("cannot write %s: %m", path.c_str());
    }
    return folder;
}

std::optional<std::string> Program::build(Effort effort, std::string& log) const {
    std::string folder = save();
    std::string library = folder + (effort == Effort::quick ? "/quick.so" : "/optimised.so");
    if (access(library.c_str(), F_OK) == 0) return library;
    std::string command = shell_quoted(PYTHON) + " -I -S " +
                          shell_quoted(SOURCES "/compiler/translate.py") + ' ' +
                          shell_quoted(library) + ' ' + shell_quoted(BUILT "/driver/libcuda.so.1");
    if (run_command(command, log)) return library;
    return {};
}

const standin::Kernel* Program::kernel(const std::string& name, Effort effort) const {
    std::string log;
    std::optional<std::string> path = build(effort, log);
    if (!path) fault("a program no longer compiles:\n%s", log.c_str());
    void* library = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) fault("%s", dlerror());
    return static_cast<const standin::Kernel*>(dlsym(library, ("standin_kernel_" + name).c_str()));
}
