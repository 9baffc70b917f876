#include "site.hpp"

namespace retime::commands {

void doctor(const Options&, report::Report&) {
    throw Error(Failure::unavailable, "doctor is not built yet");
}

}  // namespace retime::commands
