// Asks a back end what the parent would, and parses the reply with a real JSON parser.
#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "probe_programs/program.hpp"

namespace retime::probe_programs::testing {

using Json = nlohmann::json;

// Also checks what holds for every reply.
inline Json ask(Backend& backend, const std::vector<std::string>& arguments,
                const SamplingPolicy& policy = {}) {
    const Reply reply = answer(backend, arguments, policy);
    Json document = Json::parse(reply.json);
    EXPECT_EQ(reply.json.find('\n'), std::string::npos);
    EXPECT_EQ(document.at("protocol"), 1);
    EXPECT_EQ(reply.exit_code, document.at("error").is_null() ? 0 : 69) << reply.json;
    return document;
}

inline Json just(const std::string& message) {
    return Json::array({message});
}

inline Json none() {
    return Json::array();
}

// For kernels that really run on the CPU, where only the results matter.
inline SamplingPolicy brief_policy() {
    return {.launch = Seconds(0.004),
            .least_warm_up = Seconds(0),
            .most_warm_up = Seconds(0.005),
            .deadline = Seconds(0)};
}

}  // namespace retime::probe_programs::testing
