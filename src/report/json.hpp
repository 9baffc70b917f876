// The parts of the JSON document that its files share.
#pragma once

#include <nlohmann/json.hpp>

#include "retime/report/report.hpp"

namespace retime::report {

using Json = nlohmann::ordered_json;

Json document_of(const Report& report);
Json setting_json(const ShownSetting& setting);
std::string json_text(const Json& document);

}  // namespace retime::report
