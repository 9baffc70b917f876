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

// Without its scheme, and with one slash after each part.
std::string canonical_url(std::string_view url) {
    std::string_view rest = without_scheme(url);
    std::string canonical = std::string{take_until(rest, '/')} + '/';
    while (!rest.empty()) {
        if (const auto part = take_until(rest, '/'); !part.empty()) (canonical += part) += '/';
    }
    return canonical;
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
    const std::string canonical = canonical_url(url);
    const std::size_t path = canonical.find('/');
    return lower_case(canonical.substr(0, path)) + canonical.substr(path);
}

bool rule_names_project(std::string_view rule_url, std::string_view project_url,
                        const ClientVersion& client) {
    constexpr ClientVersion first_to_lower_hosts{7, 22, 0};
    const auto form_of = client >= first_to_lower_hosts ? comparable_url : canonical_url;
    return form_of(rule_url) == form_of(project_url);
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
