#include "retime/boinc/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "retime/model/text.hpp"

namespace retime::boinc {
namespace {

constexpr auto npos = std::string_view::npos;

// The sizes of the client's buffers.
constexpr std::size_t longest_number = 255;
constexpr std::size_t longest_cdata = 262'143;

constexpr int deepest_nesting = 64;

bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

// The character that the entity at the start of `text` stands for. Numbers are bytes.
std::optional<char> entity_at(std::string_view text) {
    constexpr std::pair<std::string_view, char> named[] = {
        {"&lt;", '<'},   {"&gt;", '>'},   {"&amp;", '&'},  {"&quot;", '"'}, {"&apos;", '\''},
        {"&#xD;", '\r'}, {"&#xd;", '\r'}, {"&#xA;", '\n'}, {"&#xa;", '\n'}};
    for (const auto& [entity, character] : named) {
        if (text.starts_with(entity)) return character;
    }
    const std::size_t end = text.substr(0, 8).find(';');
    if (!text.starts_with("&#") || end == npos) return std::nullopt;
    const auto code = parse_number<unsigned char>(text.substr(2, end - 2));
    return code ? std::optional{static_cast<char>(*code)} : std::nullopt;
}

void unescape(std::string_view text, std::string& plain) {
    plain.clear();
    for (std::size_t mark = 0; (mark = text.find('&')) != npos;) {
        plain += text.substr(0, mark);
        text.remove_prefix(mark);
        const auto character = entity_at(text);
        plain += character.value_or('&');
        text.remove_prefix(character ? text.find(';') + 1 : 1);
    }
    plain += text;
}

// As the C library reads it, which allows a plus sign and hexadecimal.
template <class Convert>
auto convert_whole(std::string_view text, Convert convert) {
    const std::string terminated{text};
    char* end = nullptr;
    errno = 0;
    const auto value = convert(terminated.c_str(), &end);
    return errno == 0 && *end == '\0' ? std::optional{value} : std::nullopt;
}

std::optional<long> integer_in(std::string_view text) {
    // To the C library, a zero in front of more digits means octal or hexadecimal.
    const bool is_decimal = text.size() == 1 || (!text.empty() && text[0] >= '1' && text[0] <= '9');
    if (is_decimal) return parse_number<long>(text);
    return convert_whole(text,
                         [](const char* from, char** end) { return std::strtol(from, end, 0); });
}

std::optional<double> real_in(std::string_view text) {
    // Nearly all that the client writes are whole, and those are far quicker to read as integers.
    if (constexpr std::string_view zeros = ".000000"; text.ends_with(zeros)) {
        const auto whole = parse_number<std::uint64_t>(text.substr(0, text.size() - zeros.size()));
        if (whole) return static_cast<double>(*whole);
    }
    const auto value = parse_number<double>(text);
    return value ? value : convert_whole(text, std::strtod);
}

// Passes eight bytes at a time, up to the first that is '>' or at most ' ', or the last few.
std::size_t skip_name_letters(std::string_view text, std::size_t at) {
    constexpr std::uint64_t ones = 0x0101'0101'0101'0101;
    std::uint64_t bytes = 0;
    while (std::endian::native == std::endian::little && at + sizeof bytes <= text.size()) {
        std::memcpy(&bytes, &text[at], sizeof bytes);
        // A byte that is less than what is taken from it gains its top bit.
        const std::uint64_t borrows = (bytes - ones * (' ' + 1)) | ((bytes ^ ones * '>') - ones);
        if (const std::uint64_t stops = borrows & ~bytes & ones * 0x80) {
            return at + std::countr_zero(stops) / 8;
        }
        at += sizeof bytes;
    }
    return at;
}

std::string tag_text(std::string_view name) {
    constexpr std::size_t longest = 40;
    return fmt::format("<{}>", name.substr(0, longest));
}

}  // namespace

// The client takes a NUL for the end of the file.
Scanner::Scanner(std::string_view text, Stray stray)
    : text_(text.substr(0, text.find('\0'))), stray_(stray) {}

bool Scanner::finish() {
    kind_ = Kind::end;
    token_ = {};
    start_ = position_ = text_.size();
    return false;
}

bool Scanner::next() {
    for (;;) {
        std::size_t start = position_;
        while (start < text_.size() && is_space(text_[start])) ++start;
        if (start == text_.size()) return finish();
        start_ = position_ = start;
        const std::string_view rest = text_.substr(start_);
        if (rest.front() != '<') {
            const std::size_t length = rest.find('<');
            if (length == npos) return finish();
            kind_ = Kind::text;
            token_ = trimmed(rest.substr(0, length));
            position_ += length;
            return true;
        }
        if (!rest.starts_with("<!")) return scan_tag();
        if (rest.starts_with("<!--")) {
            const std::size_t end = rest.find("-->", 4);
            if (end == npos) return finish();
            position_ += end + 3;
        } else if (constexpr std::string_view opening = "<![CDATA["; rest.starts_with(opening)) {
            const std::size_t end = rest.substr(0, longest_cdata).find("]]>", opening.size());
            if (end == npos) return finish();
            kind_ = Kind::cdata;
            token_ = trimmed(rest.substr(opening.size(), end - opening.size()));
            position_ += end + 3;
            return true;
        } else {
            return scan_tag();
        }
    }
}

// A tag's name is what comes before any space, plus every slash after it.
bool Scanner::scan_tag() {
    std::size_t end = skip_name_letters(text_, start_);
    while (end < text_.size() && text_[end] != '>' && !is_space(text_[end])) ++end;
    token_ = text_.substr(start_ + 1, end - start_ - 1);
    if (end < text_.size() && text_[end] != '>') end = scan_attributes(end);
    if (end == text_.size()) return finish();
    kind_ = Kind::tag;
    position_ = end + 1;
    return true;
}

// Gives the place of the closing '>', or else the end of the text.
std::size_t Scanner::scan_attributes(std::size_t from) {
    const std::size_t end = std::min(text_.find('>', from), text_.size());
    if (const auto slashes = std::ranges::count(text_.substr(from, end - from), '/')) {
        token_ = *pieced_names_.insert(std::string{token_}.append(slashes, '/')).first;
    }
    return end;
}

bool Scanner::is_empty_element(std::string_view name) const {
    return kind_ == Kind::tag && token_.ends_with('/') && token_.starts_with(name);
}

bool Scanner::closes(std::string_view name) const {
    return kind_ == Kind::tag && token_.starts_with('/') && token_.substr(1) == name;
}

bool Scanner::next_within(const Element& element) {
    if (next()) return !closes(element.name);
    fail(element.start, fmt::format("{} is never closed", tag_text(element.name)));
    return false;
}

// The fast path, for an element that holds no markup: nearly all of a state file.
std::optional<std::string_view> Scanner::plain_content() {
    const std::size_t end = text_.find('<', position_);
    const std::size_t length = token_.size() + 3;
    if (end == npos || text_.size() - end < length || text_[end + 1] != '/' ||
        text_[end + length - 1] != '>' || text_.substr(end + 2, token_.size()) != token_) {
        return std::nullopt;
    }
    const auto inside = text_.substr(position_, end - position_);
    start_ = end;
    position_ = end + length;
    token_ = text_.substr(end + 1, length - 2);
    return inside;
}

// The client reads one token and expects the closing tag. If it meets something else, that token
// is lost, and where it skips unknown elements it goes on to skip this one.
std::optional<Scanner::Content> Scanner::content() {
    if (const auto plain = plain_content()) return Content{trimmed(*plain)};
    const Element element = open();
    if (next() && closes(element.name)) return Content{};
    if (kind_ == Kind::text || kind_ == Kind::cdata) {
        const Content found{token_, kind_ == Kind::cdata};
        if (next() && closes(element.name)) return found;
    }
    if (skips_on_failure_) {
        skip_to_end_of(
            element, fmt::format("{} holds a stray '<' or is not closed", tag_text(element.name)));
    }
    return std::nullopt;
}

void Scanner::skip_to_end_of(const Element& element, std::string_view cause) {
    std::vector<std::string_view> open_tags{element.name};
    while (!open_tags.empty() && open_tags.size() < deepest_nesting && next()) {
        if (closes(open_tags.back())) {
            open_tags.pop_back();
        } else if (kind_ == Kind::tag && !contains(token_, "/")) {
            open_tags.emplace_back(token_);
        }
    }
    if (open_tags.empty()) return;
    fail(element.start, fmt::format("{}, so the client loses all that follows", cause));
    finish();
}

void Scanner::skip() {
    if (kind_ == Kind::end || token_.find('/') != npos) return;
    if (kind_ != Kind::tag) {
        if (stray_ == Stray::is_fatal) skip_to_end_of(open(), "there is stray text");
        return;
    }
    if (plain_content()) return;
    const auto inside = trimmed(text_.substr(position_, longest_number));
    if (!inside.starts_with('<') || inside.starts_with("<![CDATA[")) {
        content();
    } else if (++depth_ > deepest_nesting) {
        fail(start_, "elements are nested too deeply");
        finish();
    } else {
        children([] { return false; });
        --depth_;
    }
}

std::string_view Scanner::read_raw(std::string_view closing) {
    const auto raw = text_.substr(position_, text_.find(closing, position_) - position_);
    position_ = std::min(position_ + raw.size() + closing.size(), text_.size());
    return raw;
}

bool Scanner::read_text(std::string& text) {
    if (token_.ends_with('/')) {
        text.clear();
    } else if (const auto found = content()) {
        if (found->is_literal) {
            text = found->text;
        } else {
            unescape(found->text, text);
        }
    }
    return true;
}

std::optional<std::string_view> Scanner::number_text() {
    const auto found = content();
    return found && found->text.size() <= longest_number ? std::optional{found->text}
                                                         : std::nullopt;
}

bool Scanner::read_flag(bool& flag) {
    if (token_.ends_with('/')) return flag = true;
    const Element element = open();
    const auto text = number_text();
    if (const auto value = text && !text->empty() ? integer_in(*text) : std::nullopt) {
        flag = *value != 0;
    } else {
        fail(element.start, fmt::format("{} must hold 0 or 1", tag_text(element.name)));
    }
    return true;
}

bool Scanner::read_integer(int& number) {
    const Element element = open();
    const auto text = number_text();
    if (const auto value = text ? integer_in(*text) : std::nullopt) {
        number = static_cast<int>(*value);
    } else {
        fail(element.start, fmt::format("{} does not hold a whole number", tag_text(element.name)));
    }
    return true;
}

bool Scanner::read_real(XmlValue<double>& number) {
    const Element element = open();
    const auto text = number_text();
    const auto value = text ? real_in(*text) : std::nullopt;
    if (!value || !std::isfinite(*value)) {
        fail(element.start, fmt::format("{} does not hold a finite number with a decimal point",
                                        tag_text(element.name)));
    } else if (text->empty()) {
        number = {};
    } else {
        number = {*value, {static_cast<std::size_t>(text->data() - text_.data()), text->size()}};
    }
    return true;
}

bool Scanner::read_real(double& number) {
    XmlValue<double> stored{number, {}};
    if (!read_real(stored)) return false;
    number = stored.value;
    return true;
}

bool Scanner::read_real(Seconds& time) {
    double seconds = time.count();
    if (!read_real(seconds)) return false;
    time = Seconds{seconds};
    return true;
}

void Scanner::fail(std::size_t offset, std::string cause) {
    if (!problem_) problem_ = ParseError{line_at(text_, offset), std::move(cause)};
}

std::size_t line_at(std::string_view text, std::size_t offset) {
    return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

std::string escaped(std::string_view text) {
    std::string safe;
    for (const char c : text) {
        const bool special = c == '<' || c == '>' || c == '&' || (c >= 0 && c < ' ');
        safe += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    }
    return safe;
}

}  // namespace retime::boinc
