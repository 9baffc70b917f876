// What the probe programs are given and how their replies are read, with scripts in their place.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "retime/model/text.hpp"
#include "retime/probe/programs.hpp"
#include "scratch.hpp"

namespace retime::testing::probe_programs_test {
namespace {

using probe::Backend;

class ProbePrograms : public ::testing::Test {
protected:
    ProbePrograms() { std::filesystem::permissions(folder.path(), std::filesystem::perms::all); }
    ~ProbePrograms() override { ::unsetenv("CUDA_VISIBLE_DEVICES"); }

    // The shell runs `before`, and expands `fields`, in which ' stands for ".
    void install(std::string fields, std::string_view before = "") {
        std::ranges::replace(fields, '\'', '"');
        const char* const name = "boinc-retime-probe-opencl";
        folder.write(name,
                     fmt::format("#!/bin/sh\ncd {}\n{}\ncat <<END\n{{\"protocol\":1,{}}}\nEND\n",
                                 shell_word(folder.path().native()), before, fields));
        std::filesystem::permissions(folder.path() / name, std::filesystem::perms{0755});
    }

    probe::Device listed(std::string_view names, const probe::ClientEnvironment& client = {}) {
        install(fmt::format("'devices':[{{'index':0,'vendor':'amd','kind':'gpu',{}}}]", names));
        return programs.list(client).devices.at(0);
    }

    // What `words` expand to in the probe.
    std::string expanded(std::string_view words, const probe::ClientEnvironment& client) {
        return listed(fmt::format("'name':'{}'", words), client).name;
    }

    Scratch folder;
    probe::Programs programs{folder.path(), Seconds{100}};
};

TEST_F(ProbePrograms, ACardHasTheNameThatBoincRecords) {
    EXPECT_EQ(listed("'name':'gfx1030','board_name':'AMD Radeon RX 6800 XT'").name,
              "AMD Radeon RX 6800 XT");
    EXPECT_EQ(listed("'name':'gfx1030','board_name':''").name, "gfx1030");
    EXPECT_EQ(listed("'name':' Iris ','board_name':null").name, "Iris");
}

TEST_F(ProbePrograms, AnAddressIsWholeUnlessTheProbeSaysOtherwise) {
    EXPECT_TRUE(listed("'name':'R','pci':'0000:03:00'").pci_has_domain);
    EXPECT_FALSE(listed("'name':'R','pci':'0000:03:00','pci_has_domain':false").pci_has_domain);
}

TEST_F(ProbePrograms, NotesAreReadAndCastNoDoubt) {
    install(
        "'device':{'index':0,'vendor':'amd','kind':'gpu','name':'gfx1030','board_name':'R'},"
        "'fp32':{'rate':1e12},'doubts':[],'notes':['one','two']");
    const Speed speed = programs.measure({{Backend::opencl, 0, "R"}}, {}).at(0).speed.value();
    EXPECT_EQ(speed.probe_notes, (std::vector<std::string>{"one", "two"}));
    EXPECT_FALSE(speed.doubtful);
}

TEST_F(ProbePrograms, TheClientChoosesTheVisibleDevices) {
    for (const std::string ours : {"1", "MIG-ours"}) {
        ::setenv("CUDA_VISIBLE_DEVICES", ours.c_str(), 1);
        const auto seen = [&](const probe::ClientEnvironment& client) {
            return expanded("${CUDA_VISIBLE_DEVICES-all}", client);
        };
        EXPECT_EQ(seen({{"CUDA_VISIBLE_DEVICES=MIG-theirs"}}), "MIG-theirs");
        EXPECT_EQ(seen({{"CUDA_VISIBLE_DEVICES=2,0"}}), "2,0");
        EXPECT_EQ(seen({{"LANG=C"}}), "all");
        EXPECT_EQ(seen({}), ours == "1" ? "all" : ours) << "with no client";
    }
}

TEST_F(ProbePrograms, MpsIsReachedThroughTheClientsOwnTmp) {
    const Scratch root;
    const auto pipes = [&](const os::Path& clients_root, std::vector<std::string> variables = {}) {
        return expanded("$CUDA_MPS_PIPE_DIRECTORY", {std::move(variables), {}, clients_root});
    };
    EXPECT_EQ(pipes(root.path()), "") << "without MPS";

    root.write("tmp/nvidia-mps/control", "");
    EXPECT_EQ(pipes(root.path()), root.path() / "tmp/nvidia-mps");

    root.write("var/tmp/mps/control", "");
    EXPECT_EQ(pipes(root.path(), {"CUDA_MPS_PIPE_DIRECTORY=/var/tmp/mps"}),
              root.path() / "var/tmp/mps");
    EXPECT_EQ(pipes("/proc/self/root", {"CUDA_MPS_PIPE_DIRECTORY=" + root.path().native()}),
              root.path())
        << "a folder that we share needs no other way";
}

TEST_F(ProbePrograms, RootGivesTheProbeTheClientsGroups) {
    if (::geteuid() != 0) GTEST_SKIP() << "only root can give groups";
    const os::ActingAs owner{{65534, 65534, {44}}};
    EXPECT_EQ(expanded("$(id -u): $(id -G)", {.groups = {105}}), "65534: 65534 44 105");
    EXPECT_EQ(expanded("$(id -G)", {}), "65534 44");
    EXPECT_EQ(os::acting_credentials().groups, std::vector<gid_t>{44});
}

TEST_F(ProbePrograms, DevicesThatMayBeOneCardTakeTurns) {
    install("'error':'$met'", "mkdir busy && met=alone; sleep 0.1; [ -z $met ] || rmdir busy");
    const auto on = [](int platform, const char* pci) {
        return probe::Device{Backend::opencl, platform, "R", Vendor::amd, false, platform, pci};
    };
    for (const auto& result :
         programs.measure({on(0, "0000:03:00"), on(1, ""), on(2, "0000:03:00")}, {})) {
        EXPECT_EQ(result.failure, "alone");
    }
}

}  // namespace
}  // namespace retime::testing::probe_programs_test
