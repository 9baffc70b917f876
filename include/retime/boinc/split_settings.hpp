// What `split` puts into the files that users write themselves. It goes between two comments, after
// the user's own settings, which it thus overrides. Taking it out gives the first text back, byte
// for byte. An empty text stands for no file.
#pragma once

#include "retime/model/split.hpp"

namespace retime::boinc {

// In cc_config.xml. allow_multiple_clients is always among them.
struct SplitOptions {
    std::set<CardId> ignored;
    std::string device_name;  // empty for none
};

// Each `with_` replaces what an earlier call added. Each throws, naming `origin`, unless the client
// would read the text whole.
std::string with_split_options(std::string_view config, std::string_view origin,
                               const SplitOptions& options);
std::string with_preferences(std::string_view overrides, std::string_view origin,
                             const PreferenceValues& values);
std::string with_gpu_shares(std::string_view app_config, std::string_view origin,
                            const GpuShares& shares);

// BOINC Manager writes a whole file in its own layout, without the comments. These two then find
// our settings by their values.
std::string without_split_options(std::string_view config, const std::set<CardId>& ignored,
                                  bool keeps_multiple_clients);
std::string without_preferences(std::string_view overrides, const PreferenceValues& ours,
                                const PreferenceValues& before);

bool allows_multiple_clients(std::string_view config);

// Those that `split` adjusts, from a client's working preferences.
PreferenceValues cpu_preferences_in(std::string_view preferences);

}  // namespace retime::boinc
