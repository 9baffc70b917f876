// Reads BOINC's not-quite-XML by the client's own rules, and keeps offsets so that edits can be
// splices. Wherever the client would lose its place, or silently use a default, it notes a problem.
#pragma once

#include <cstring>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "retime/model/host.hpp"

namespace retime::boinc {

struct ParseError {
    std::size_t line = 0;
    std::string cause;  // may name a tag, but never quotes text, which could be a password
};

class Scanner {
public:
    enum class Stray { is_fatal, is_ignored };  // what the client does with text between elements

    explicit Scanner(std::string_view text, Stray stray = Stray::is_fatal);

    // Moves to the next tag or text; false at the end.
    bool next();

    // Closing tags are "/name", and empty elements "name/".
    bool at(std::string_view tag) const {
        // Spelt out, so that it is inlined as one comparison: most tags fail on their length.
        return token_.size() == tag.size() && kind_ == Kind::tag &&
               std::memcmp(token_.data(), tag.data(), tag.size()) == 0;
    }
    bool at_text() const { return kind_ == Kind::text; }
    std::size_t token_start() const { return start_; }
    std::size_t token_end() const { return position_; }

    // At an opening tag, offers each child to `read_child`, and skips those that it declines.
    // Stops at the closing tag.
    template <class Reader>
    void children(Reader read_child) {
        const Element element = open();
        while (next_within(element)) {
            skips_on_failure_ = true;
            if (!read_child()) skip();
        }
    }

    // Likewise, but offers every tag at any depth, as the client does in parts of its files.
    template <class Reader>
    void descendants(Reader read_tag) {
        const Element element = open();
        while (next_within(element)) {
            skips_on_failure_ = false;
            read_tag();
        }
    }

    // Each reads the current element if it is called `name`, and says whether it was.
    bool read(std::string_view name, std::string& text) {
        return is_element(name) && read_text(text);
    }
    bool read(std::string_view name, bool& flag) { return is_element(name) && read_flag(flag); }
    bool read(std::string_view name, int& number) { return at(name) && read_integer(number); }
    bool read(std::string_view name, XmlValue<double>& number) {
        return at(name) && read_real(number);
    }
    bool read(std::string_view name, double& number) { return at(name) && read_real(number); }
    bool read(std::string_view name, Seconds& time) { return at(name) && read_real(time); }
    bool skip_text(std::string_view name) { return at(name) && (content(), true); }

    // Skips the current element.
    void skip();

    // Moves past the next `closing`, and gives whatever came before it.
    std::string_view read_raw(std::string_view closing);

    void fail(std::size_t offset, std::string cause);
    const std::optional<ParseError>& problem() const { return problem_; }

private:
    enum class Kind { end, tag, text, cdata };
    struct Element {
        std::string_view name;
        std::size_t start = 0;
    };
    struct Content {
        std::string_view text;
        bool is_literal = false;
    };

    bool is_element(std::string_view name) const {
        return at(name) || (token_.size() == name.size() + 1 && is_empty_element(name));
    }
    bool is_empty_element(std::string_view name) const;
    bool closes(std::string_view name) const;
    bool finish();
    bool scan_tag();
    std::size_t scan_attributes(std::size_t from);
    Element open() const { return {token_, start_}; }
    bool next_within(const Element& element);
    std::optional<std::string_view> plain_content();
    std::optional<Content> content();
    void skip_to_end_of(const Element& element, std::string_view cause);
    std::optional<std::string_view> number_text();
    bool read_text(std::string& text);
    bool read_flag(bool& flag);
    bool read_integer(int& number);
    bool read_real(XmlValue<double>& number);
    bool read_real(double& number);
    bool read_real(Seconds& time);

    std::string_view text_;
    Stray stray_;
    std::size_t position_ = 0;
    std::size_t start_ = 0;
    Kind kind_ = Kind::end;
    std::string_view token_;
    std::set<std::string> pieced_names_;  // of tags whose name is not one run of the text
    int depth_ = 0;
    bool skips_on_failure_ = false;
    std::optional<ParseError> problem_;
};

std::size_t line_at(std::string_view text, std::size_t offset);

// Makes text safe to put inside an element.
std::string escaped(std::string_view text);

}  // namespace retime::boinc
