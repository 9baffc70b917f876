// CBOR, which unlike JSON carries names that are not UTF-8. The keys are a stored form.
#include "retime/store/split_record.hpp"

#include <nlohmann/json.hpp>

#include "retime/model/error.hpp"
#include "retime/os/identity.hpp"

namespace retime::store {
namespace {

using nlohmann::json;

constexpr int split_format = 1;

json encode_extra(const ExtraClient& extra) {
    return {{"name", extra.name},
            {"vendor", to_string(extra.kind.vendor)},
            {"card", extra.kind.name},
            {"port", extra.port},
            {"tasks_per_card", extra.tasks_per_card},
            {"verified", extra.is_verified},
            {"online", extra.is_online},
            {"projects", extra.projects},
            {"no_new_tasks", extra.no_new_tasks}};
}

ExtraClient decode_extra(const json& fields) {
    ExtraClient extra{
        fields.at("name"),
        {parse_vendor(fields.at("vendor").get<std::string>()).value(), fields.at("card")},
        fields.at("port"),
        fields.at("tasks_per_card"),
        fields.at("verified"),
        fields.at("online"),
        fields.at("projects"),
        fields.at("no_new_tasks")};
    // `join` removes the folder of this name.
    if (extra.name.empty() || extra.name.find_first_of("/.") != std::string::npos) {
        throw std::invalid_argument("not a folder's name");
    }
    return extra;
}

json encode_edits(const MainClientEdits& edits) {
    json ignored = json::array();
    for (const CardId card : edits.ignored) ignored.push_back(to_string(card));
    json shares = json::array();
    for (const auto& [project, versions] : edits.shares_before) {
        for (const auto& [version, share] : versions) {
            shares.push_back({project, version.app, version.plan_class, share});
        }
    }
    return {{"ignored", ignored},
            {"allowed_multiple_clients_before", edits.allowed_multiple_clients_before},
            {"preferences_before", edits.preferences_before},
            {"preferences", edits.preferences},
            {"shares_before", shares},
            {"no_new_tasks", edits.no_new_tasks},
            {"drain", edits.drain}};
}

MainClientEdits decode_edits(const json& fields) {
    MainClientEdits edits{
        .allowed_multiple_clients_before = fields.at("allowed_multiple_clients_before"),
        .preferences_before = fields.at("preferences_before"),
        .preferences = fields.at("preferences"),
        .no_new_tasks = fields.at("no_new_tasks"),
        .drain = fields.at("drain")};
    for (const json& card : fields.at("ignored")) {
        edits.ignored.insert(parse_card_id(card.get<std::string>()).value());
    }
    for (const json& row : fields.at("shares_before")) {
        edits.shares_before[row.at(0)][{row.at(1), row.at(2)}] = row.at(3);
    }
    return edits;
}

}  // namespace

std::optional<SplitRecord> read_split_record(const os::Path& file) {
    const auto stored = os::read_file(file, os::mebibyte);
    if (!stored) return std::nullopt;
    try {
        const json fields = json::from_cbor(stored->text);
        if (fields.at("format") == split_format) {
            SplitRecord record{.is_joining = fields.at("joining"),
                               .cards_were_chosen = fields.at("cards_were_chosen"),
                               .preferences_are_due = fields.at("preferences_are_due"),
                               .port = fields.at("port"),
                               .tasks_per_card = fields.at("tasks_per_card"),
                               .edits = decode_edits(fields.at("main"))};
            for (const json& extra : fields.at("extras")) {
                record.extras.push_back(decode_extra(extra));
            }
            return record;
        }
    } catch (const std::exception&) {
        throw Error(Failure::bad_input, file.native() + " is damaged",
                    "every client and task is as it was. Remove that file, and then "
                    "`sudo boinc-retime join --yes` takes the host back to one client");
    }
    throw Error(Failure::bad_input, file.native() + " is from a later release of boinc-retime",
                "install that release again");
}

void write_split_record(const os::Path& file, const SplitRecord& record) {
    json extras = json::array();
    for (const ExtraClient& extra : record.extras) extras.push_back(encode_extra(extra));
    std::string bytes;
    json::to_cbor({{"format", split_format},
                   {"joining", record.is_joining},
                   {"cards_were_chosen", record.cards_were_chosen},
                   {"preferences_are_due", record.preferences_are_due},
                   {"port", record.port},
                   {"tasks_per_card", record.tasks_per_card},
                   {"extras", extras},
                   {"main", encode_edits(record.edits)}},
                  bytes);
    const os::Credentials us = os::acting_credentials();
    os::Replacement{file, bytes, {us.user, us.group, 0644}}.commit();
}

}  // namespace retime::store
