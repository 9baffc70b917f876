// The checks that cc_config.xml and app_config.xml share: tags that the client does not know, that
// stand in the wrong place or that hold a bad value. A file that the client cannot read to the end
// is reported as it is read, as config-unreadable.
#pragma once

#include "checks.hpp"
#include "known_tags.hpp"

namespace retime::doctor {

using boinc::Element;

class SettingsFile {
public:
    SettingsFile(const DoctorInput& input, const os::File& file, Findings& findings)
        : input_(input), file_(file), findings_(findings) {}

    // Returns the root, if the client reads the file at all.
    std::optional<Element> check_tags(std::string_view root_name);

    // Whether the project has the app. `taken` are the names that have settings of their own.
    bool check_app_name(const Project& project, const Element& name,
                        const std::set<std::string>& taken);

    // `what` is a clause, and `change` an order.
    void report(const Element& at, const std::string& what, const std::string& change,
                Severity severity = Severity::warning);

private:
    void check_children(const Element& parent);
    void report_unknown(const Element& parent, const Element& child);
    void check_value(const Element& parent, const Element& child, const KnownTag& tag);
    void check_that_it_was_read();

    const DoctorInput& input_;
    const os::File& file_;
    Findings& findings_;
    std::size_t warnings_ = 0;
    std::size_t notes_ = 0;
};

// The name that `wrong` is a slip for, if any.
std::optional<std::string> likely_meant(const std::string& wrong,
                                        const std::set<std::string>& names);

// The last of that name, as the client keeps the last.
const Element* child_of(const Element& parent, std::string_view name);
std::string text_in(const Element& parent, std::string_view name);

// As the client reads it: "+1" and "0x10" are numbers, and "true" and "0,5" are not.
std::optional<double> number_in(const Element& element, TagKind kind);

// "<name>value</name>".
std::string element_text(std::string_view name, std::string_view value);

}  // namespace retime::doctor
