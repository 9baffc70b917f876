#include "hosts.hpp"

namespace retime::simulation {

std::vector<HostModel> host_models() {
    using std::chrono::minutes;
    return {
        {"7 to 1, two tasks a card, hard tasks", {{1, 1}, {7, 3.4}}, 2, minutes{20}, 0.05},
        {"50 to 1", {{1, 1}, {50, 25}}, 1, minutes{10}},
        {"Eight cards of four models",
         {{1, 1}, {1, 1}, {2, 1.6}, {2, 1.6}, {2, 1.6}, {5, 3}, {5, 3}, {12, 6}},
         1,
         minutes{40}},
        {"One contended card", {{1, 1}}, 1, minutes{20}, 0, 15},
    };
}

}  // namespace retime::simulation
