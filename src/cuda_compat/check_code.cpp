#include "retime/cuda_compat/gpu_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "retime/model/text.hpp"

namespace retime::cuda_compat {
namespace {

using namespace std::string_view_literals;
using Form = CudaImage::Form;
using Kind = GpuCode::Kind;
using ArchSuffix = CudaImage::ArchSuffix;
using Modules = std::set<CudaModule>;

struct Target {
    int capability;
    int driver;
};

// The first CUDA release whose driver knows this version of PTX.
int cuda_version_of(int ptx_version) {
    const int major = ptx_version / 10;
    const int minor = ptx_version % 10;
    if (major <= 5) return 1000 * (major + 3);
    if (major == 6) return minor < 3 ? 9000 + 10 * minor : 10000 + 10 * (minor - 3);
    const bool after_12_6 = major == 8 && minor > 5;  // which brought no new PTX
    return 1000 * (major + 4) + 10 * (after_12_6 ? minor + 1 : minor);
}

bool is_tegra(int capability) {
    constexpr std::array tegra{32, 53, 62, 72, 87, 101, 110};
    return std::ranges::find(tegra, capability) != tegra.end();
}

Compatibility without_driver(const CudaImage& image, int card) {
    if (image.capability == card) return Compatibility::runs;
    // One chip, which CUDA 13 numbers anew.
    if (std::minmax({image.capability, card}) == std::pair{101, 110}) return Compatibility::unknown;
    if (image.capability > card || image.suffix == ArchSuffix::exact_card)
        return Compatibility::cannot_run;
    if (image.form != Form::machine_code && image.suffix == ArchSuffix::none)
        return Compatibility::runs;
    if (image.capability / 10 != card / 10) return Compatibility::cannot_run;
    return is_tegra(image.capability) || is_tegra(card) ? Compatibility::unknown
                                                        : Compatibility::runs;
}

Compatibility compatibility_of(const CudaImage& image, Target target) {
    const Compatibility answer = without_driver(image, target.capability);
    if (answer == Compatibility::cannot_run || image.form == Form::machine_code) return answer;
    if (image.form == Form::other || target.driver == 0) return Compatibility::unknown;
    return cuda_version_of(image.ptx_version) <= target.driver ? answer : Compatibility::cannot_run;
}

Compatibility compatibility_of(const CudaModule& images, Target target) {
    Compatibility best = Compatibility::cannot_run;
    for (const CudaImage& image : images) {
        const Compatibility answer = compatibility_of(image, target);
        if (answer == Compatibility::runs) return answer;
        if (answer == Compatibility::unknown) best = answer;
    }
    return best;
}

std::set<Compatibility> answers_for(const Modules& modules, Target target) {
    std::set<Compatibility> answers;
    for (const CudaModule& images : modules) answers.insert(compatibility_of(images, target));
    return answers;
}

std::string cuda_text(int version) {
    return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}

// "machine code for 6.1, 7.5 and 9.0a", "no PTX".
std::string targets_text(const CudaModule& images, Form form, std::string_view noun) {
    std::vector<std::string> targets;
    for (const CudaImage& image : images) {
        if (image.form != form) continue;
        const char* suffix = image.suffix == ArchSuffix::none     ? ""
                             : image.suffix == ArchSuffix::family ? "f"
                                                                  : "a";
        auto target = capability_text(image.capability) + suffix;
        if (targets.empty() || targets.back() != target) targets.push_back(std::move(target));
    }
    if (targets.empty()) return fmt::format("no {}", noun);
    return fmt::format("{} for {}", noun, listed(targets));
}

std::string holdings_text(const CudaModule& images) {
    return fmt::format("it holds {}, and {}",
                       targets_text(images, Form::machine_code, "machine code"),
                       targets_text(images, Form::ptx, "PTX"));
}

// The driver that would let PTX serve every module; empty if none would.
std::string needed_driver_text(const Modules& modules, Target target) {
    int needed = 0;
    for (const CudaModule& images : modules) {
        std::set<int> would_do;
        for (const CudaImage& image : images) {
            if (image.form == Form::ptx &&
                without_driver(image, target.capability) == Compatibility::runs) {
                would_do.insert(cuda_version_of(image.ptx_version));
            }
        }
        if (would_do.empty()) return "";
        needed = std::max(needed, *would_do.begin());
    }
    return fmt::format(", which needs a driver for {}, where this one is for {}", cuda_text(needed),
                       cuda_text(target.driver));
}

// The toolkit's libraries serve the app's own kernels, and cannot stand in for them.
bool is_from_toolkit(const GpuCode& file) {
    constexpr std::array names{"libcudart."sv,  "libcufft"sv,    "libcublas"sv, "libcurand."sv,
                               "libcusolver"sv, "libcusparse"sv, "libcudnn"sv,  "libnpp"sv};
    return std::ranges::any_of(names,
                               [&](auto name) { return file.library_name.starts_with(name); });
}

// The code that is sure to be loaded: the main program's, and that of the libraries it links.
Modules own_modules(const std::vector<GpuCode>& files) {
    const GpuCode& program = files.front();
    Modules modules = program.modules;
    for (const GpuCode& file : files) {
        if (std::ranges::count(program.links, file.library_name) > 0 && !is_from_toolkit(file)) {
            modules.insert(file.modules.begin(), file.modules.end());
        }
    }
    return modules;
}

// Why the files cannot tell the whole story, whichever the card.
std::optional<std::string> why_unknown(const std::vector<GpuCode>& files) {
    for (const GpuCode& file : files) {
        if (file.kind == Kind::unread) return fmt::format("{} {}", file.name, file.problem);
        if (file.kind == Kind::loose_code) {
            return fmt::format("it can load the kernels in {} as it runs", file.name);
        }
        if (file.loads_code && !is_from_toolkit(file)) {
            return fmt::format("{} can compile or load kernels as it runs", file.name);
        }
    }
    return std::nullopt;
}

// Why the app's own code may not have the last word.
std::optional<std::string> why_not_conclusive(const std::vector<GpuCode>& files, Compatibility own,
                                              Target target) {
    for (const GpuCode& file : files) {
        if (file.kind == Kind::packed && own == Compatibility::cannot_run) {
            return fmt::format("there may be more code packed in {}", file.name);
        }
        const std::set<Compatibility> answers = answers_for(file.modules, target);
        if (answers.empty() || answers == std::set{own}) continue;
        // Toolkit libraries have modules for particular cards, and choose among them.
        if (is_from_toolkit(file) &&
            (own == Compatibility::cannot_run || answers.contains(Compatibility::runs)))
            continue;
        return fmt::format("the code in {} is for other cards", file.name);
    }
    return std::nullopt;
}

// A program from a later major release of CUDA than the driver's may not start at all.
std::optional<std::string> old_driver(const CudaModule& images, int driver) {
    for (const CudaImage& image : images) {
        const int toolkit = cuda_version_of(image.ptx_version);
        if (image.form == Form::ptx && driver != 0 && toolkit / 1000 > driver / 1000) {
            return fmt::format("it was built with {}, and the driver is for {}", cuda_text(toolkit),
                               cuda_text(driver));
        }
    }
    return std::nullopt;
}

}  // namespace

CompatResult check_code(const std::vector<GpuCode>& files, int capability,
                        int driver_cuda_version) {
    if (files.empty()) return {Compatibility::unknown, "it lists no files"};
    if (const auto reason = why_unknown(files)) return {Compatibility::unknown, *reason};
    const Modules modules = own_modules(files);
    if (modules.empty()) {
        return {Compatibility::unknown,
                fmt::format("no CUDA code can be seen in {}", files.front().name)};
    }

    CudaModule images;
    for (const CudaModule& more : modules) images.insert(more.begin(), more.end());
    const std::string holdings = holdings_text(images);
    const auto unknown = [&](std::string_view reason) {
        return CompatResult{Compatibility::unknown, fmt::format("{}, but {}", holdings, reason)};
    };
    if (capability <= 0) return unknown("the card's capability is not known");

    const Target target{capability, std::max(driver_cuda_version, 0)};
    const std::set<Compatibility> answers = answers_for(modules, target);
    if (answers.size() > 1) return unknown("only some of its kernels may fit this card");
    const Compatibility answer = *answers.begin();
    if (answer == Compatibility::unknown) {
        return unknown(target.driver == 0 ? "the driver's version is not known"
                                          : "only the driver can tell whether that fits this card");
    }
    if (const auto reason = why_not_conclusive(files, answer, target)) return unknown(*reason);
    if (answer == Compatibility::cannot_run)
        return {answer, holdings + needed_driver_text(modules, target)};
    if (const auto reason = old_driver(images, target.driver)) return unknown(*reason);
    return {answer, holdings};
}

}  // namespace retime::cuda_compat
