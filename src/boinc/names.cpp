#include "retime/boinc/names.hpp"

#include <algorithm>
#include <cctype>

#include "retime/model/text.hpp"

namespace retime::boinc {
namespace {

std::string_view without_scheme(std::string_view url) {
    const std::size_t mark = url.find("://");
    return mark == std::string_view::npos ? url : url.substr(mark + 3);
}

}  // namespace

std::string_view coproc_type(Vendor vendor) {
    constexpr std::array types{"NVIDIA", "ATI", "intel_gpu"};
    return types.at(static_cast<std::size_t>(vendor));
}

std::optional<Vendor> vendor_of_type(std::string_view type) {
    if (type == "CUDA") return Vendor::nvidia;
    for (const Vendor vendor : all_vendors) {
        if (coproc_type(vendor) == type) return vendor;
    }
    return std::nullopt;
}

std::string comparable_url(std::string_view url) {
    std::string_view path = without_scheme(url);
    std::string comparable = lower_case(take_until(path, '/')) + '/';
    while (!path.empty()) {
        if (const auto part = take_until(path, '/'); !part.empty()) (comparable += part) += '/';
    }
    return comparable;
}

std::string file_stem(std::string_view url) {
    std::string stem{without_scheme(url)};
    std::ranges::replace_if(
        stem, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
    if (stem.ends_with('_')) stem.pop_back();
    return stem;
}

bool is_flag(std::string_view argument, std::string_view name) {
    if (!argument.starts_with('-')) return false;
    return argument.substr(argument.starts_with("--") ? 2 : 1) == name;
}

bool has_flag(const std::vector<std::string>& arguments, std::string_view name) {
    return std::ranges::any_of(
        arguments, [&](const std::string& argument) { return is_flag(argument, name); });
}

}  // namespace retime::boinc
