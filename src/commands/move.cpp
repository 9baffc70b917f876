#include "site.hpp"

namespace retime::commands {

void move(const Options&, report::Report&) {
    throw Error(Failure::unavailable, "move is not built yet");
}

}  // namespace retime::commands
