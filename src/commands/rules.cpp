#include "rules.hpp"

#include <fmt/core.h>

#include "outage.hpp"
#include "retime/boinc/rules.hpp"
#include "retime/client/reconfigure.hpp"
#include "retime/model/text.hpp"
#include "retime/os/clock.hpp"

namespace retime::commands {
namespace {

class ConfigFile {
public:
    explicit ConfigFile(Site& site)
        : site_(site),
          path_(site.folder / "cc_config.xml"),
          file_(os::read_file(path_, boinc::largest_other_file)) {}

    std::string_view text() const { return file_ ? std::string_view{file_->text} : ""; }
    const std::string& name() const { return path_.native(); }

    // The client, if it runs, has read the new text when this returns.
    void change_to(const std::string& text, View& view) {
        if (!view.client) return write(text);
        if (view.rpc_failure) throw Error{*view.rpc_failure};
        if (!view.snapshot.would_discard.empty()) {
            throw Error(Failure::unavailable,
                        "the client is not asked to read its files again, as it might discard " +
                            view.snapshot.would_discard.front(),
                        "put back what is missing, then run this again");
        }
        // Under the journal, as rereading puts a stand-in in the file's place for a moment.
        Outage::during(site_, view, {.client = view.client->id()}, [&](Outage&) {
            const os::DeferSignals defer_signals;
            // The client first: the next run goes by the file, and so repeats what we leave half
            // done.
            client::read_config(*view.rpc, *view.client, site_.folder, {{}, text});
            try {
                write(text);
            } catch (const Error&) {
                client::read_config(*view.rpc, *view.client, site_.folder, {});
                throw;
            }
        });
    }

private:
    void write(const std::string& text) {
        const auto note_change = [&] { site_.report.changed = true; };
        if (!file_) {
            if (os::name_exists(path_)) {
                throw Error(Failure::bad_input, name() + " is a link that leads nowhere",
                            "make the file that it names");
            }
            const os::Credentials us = os::acting_credentials();
            return os::Replacement{path_, text, {us.user, us.group, 0644}}.commit(note_change);
        }
        site_.store.back_up("cc_config", file_->text, os::now());
        const os::Path target = os::resolved(path_);
        if (text.empty() && target == path_) {
            os::remove_file(path_);
        } else if (os::may_write(target.parent_path())) {
            os::Replacement{target, text, file_->status}.commit(note_change);
        } else {
            // Debian links to a file of the client's in a folder of root's. We stay its user, since
            // a link in the data folder could lead root anywhere.
            os::overwrite(*file_, text);
        }
        note_change();
    }

    Site& site_;
    os::Path path_;
    std::optional<os::File> file_;
};

void warn_of_reach(Site& site, const Host& host, const ExcludeGpu& rule) {
    Finding finding{
        FindingCode::rule_covers_all_versions, Severity::warning,
        fmt::format("the rule keeps every version of {} off {}, even one that could run there",
                    rule.app, to_string(rule.card)),
        "boinc-retime undo takes it out again"};
    const Project& project = *std::ranges::find(host.projects, rule.project, &Project::url);
    for (const Task& task : project.tasks) {
        if (present_card(project, task) == rule.card &&
            project.versions[task.version].app == rule.app) {
            finding.evidence.push_back(task.name +
                                       " runs there now. It carries on, but a pause would change "
                                       "its card, so fix defers until it ends");
        }
    }
    site.note(std::move(finding));
}

}  // namespace

void add_rules(Site& site, View& view, const std::vector<ExcludeGpu>& rules) {
    if (rules.empty()) return;
    ConfigFile config{site};
    const std::string text = boinc::with_rules(config.text(), config.name(), rules);
    for (const ExcludeGpu& rule : rules) warn_of_reach(site, view.snapshot.host, rule);
    if (!site.options.dry_run) {
        // Recorded first: a rule that is not on record would pass for the user's own.
        std::vector<std::string> added = site.store.added_rules();
        for (const ExcludeGpu& rule : rules) {
            if (std::ranges::count(added, boinc::rule_text(rule)) == 0) {
                added.push_back(boinc::rule_text(rule));
            }
        }
        site.store.replace_added_rules(added);
        config.change_to(text, view);
    }
    for (report::RuleLine& line : site.report.rules) line.action = report::RuleAction::add;
}

void remove_added_rules(Site& site, View& view) {
    const std::vector<std::string> added = site.store.added_rules();
    if (added.empty()) return;
    ConfigFile config{site};
    std::vector<ExcludeGpu> rules = boinc::rules_in(config.text(), config.name());
    std::erase_if(rules, [&](const ExcludeGpu& rule) {
        return std::ranges::count(added, boinc::rule_text(rule)) == 0;
    });
    if (!site.options.dry_run) {
        if (!rules.empty()) {
            config.change_to(boinc::without_rules(config.text(), config.name(), rules), view);
        }
        site.store.replace_added_rules({});
    }
    for (const ExcludeGpu& rule : rules) {
        site.report.rules.push_back({rule, boinc::rule_text(rule), report::RuleAction::remove});
    }
}

}  // namespace retime::commands
