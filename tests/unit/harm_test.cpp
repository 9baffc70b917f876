// What shows, before a stop, that it would do harm or no good.
#include <gtest/gtest.h>

#include "fake/machine.hpp"
#include "retime/boinc/cards.hpp"
#include "retime/boinc/data_dir_files.hpp"
#include "retime/boinc/wrappers.hpp"
#include "retime/model/text.hpp"
#include "scratch.hpp"

namespace retime::testing::harm_test {
namespace {

using boinc::OnQuit;
using Texts = std::vector<std::string>;

Card nvidia(int number, const std::string& pci) {
    return {.id = {Vendor::nvidia, number},
            .name = "N",
            .has_opencl = true,
            .pci = pci,
            .capability = 61};
}

TEST(MissingCards, AreKnownByTheirAddressesThoughTheNextTakesTheNumber) {
    const std::vector before{nvidia(0, "0000:01:00"), nvidia(1, "0000:02:00")};
    EXPECT_EQ(boinc::cards_missing_from(before, before), Texts{});
    EXPECT_EQ(boinc::cards_missing_from({nvidia(0, "0000:02:00")}, before), Texts{"nvidia:0 (N)"});
    EXPECT_EQ(boinc::cards_missing_from({nvidia(0, "")}, before), Texts{"nvidia:1 (N)"});
}

TEST(MissingCards, IncludeOneThatHasLostADriver) {
    const Card whole = nvidia(0, "0000:01:00");
    Card cuda_only = whole;
    cuda_only.has_opencl = false;
    Card opencl_only = nvidia(0, "");
    opencl_only.capability = 0;
    EXPECT_EQ(boinc::cards_missing_from({cuda_only}, {whole}), Texts{"OpenCL on nvidia:0 (N)"});
    EXPECT_EQ(boinc::cards_missing_from({opencl_only}, {whole}), Texts{"CUDA on nvidia:0 (N)"});
    EXPECT_EQ(boinc::cards_missing_from({whole}, {cuda_only}), Texts{});
}

TEST(MissingCards, ExcludeThoseThatAreNotInUse) {
    Card spare = nvidia(0, "0000:01:00");
    spare.use = CardUse::lesser;
    EXPECT_EQ(boinc::cards_missing_from({}, {spare}), Texts{});
}

std::string config_with(const std::string& option) {
    return "<cc_config>\n<options>\n" + option + "\n<use_all_gpus/></options>\n</cc_config>\n";
}

TEST(ConfigCrash, IsAnyDeviceNumberOutsideTheClientsArray) {
    for (const std::string option :
         {"<exclude_gpu><url>a</url><device_num>64</device_num></exclude_gpu>",
          "<exclude_gpu><type>Mali</type><device_num>0x63</device_num><url>a</url></exclude_gpu>",
          "<coproc><type>NVIDIA</type><count>2</count><device_nums>0  99</device_nums></coproc>",
          "<coproc><type>NVIDIA</type><count>1</count><device_nums>-1</device_nums></coproc>"}) {
        const auto crash = boinc::parse_client_config(config_with(option)).crash;
        EXPECT_TRUE(crash && crash->line == 3) << option;
        const auto rest =
            boinc::parse_client_config(boinc::without_crashes(config_with(option + option)));
        EXPECT_TRUE(!rest.crash && !rest.problem && rest.use_all_gpus) << option;
    }
}

TEST(ConfigCrash, IsNoNumberThatTheClientDoesNotUseAsAnIndex) {
    for (const std::string option :
         {"<exclude_gpu><url>a</url><device_num>63</device_num></exclude_gpu>",
          "<exclude_gpu><url>a</url><device_num>-1</device_num></exclude_gpu>",
          "<exclude_gpu><url>a</url><device_num>99</device_num><app>b</app></exclude_gpu>",
          "<!-- <exclude_gpu><url>a</url><device_num>99</device_num></exclude_gpu> -->",
          "<coproc><type>NVIDIA</type><count>1</count><device_nums>0 99</device_nums></coproc>",
          "<ignore_nvidia_dev>99</ignore_nvidia_dev>"}) {
        EXPECT_FALSE(boinc::first_crash_in(config_with(option))) << option;
        EXPECT_EQ(boinc::without_crashes(config_with(option)), config_with(option));
    }
}

TEST(OnQuit, OfAMachineFollowsItsJobFileWhetherLinkedOrCopied) {
    const std::pair<std::string, OnQuit> cases[] = {
        {"", OnQuit::returns_to_checkpoint},
        {"<disable_automatic_checkpoints>0</disable_automatic_checkpoints>",
         OnQuit::returns_to_checkpoint},
        {"<!-- <enable_vm_savestate_usage/> -->", OnQuit::returns_to_checkpoint},
        {"<disable_automatic_checkpoints />", OnQuit::starts_afresh},
        {"<enable_vm_savestate_usage>1</enable_vm_savestate_usage>", OnQuit::saves_its_machine},
        {"<enable_vm_savestate_usage/><disable_automatic_checkpoints/>",
         OnQuit::saves_its_machine}};
    for (const auto& [elements, expected] : cases) {
        const Scratch data_dir;
        const std::string job = "<vbox_job>\r\n" + elements + "\r\n</vbox_job>\r\n";
        data_dir.write("slots/0/vbox_job.xml", job);
        data_dir.write("projects/p/job_7.xml", job);
        data_dir.write("slots/1/vbox_job.xml",
                       "<soft_link>../../projects/p/job_7.xml</soft_link>\n");
        EXPECT_EQ(boinc::on_quit(data_dir.path(), 0), expected) << elements;
        EXPECT_EQ(boinc::on_quit(data_dir.path(), 1), expected) << elements;
    }
}

TEST(OnQuit, IsTheWorstWhereAWrapperCannotBeMadeOut) {
    const Scratch data_dir;
    data_dir.write("slots/0/vbox_job.xml", "<soft_link>gone</soft_link>\n");
    data_dir.write("slots/1/vbox_job.xml/folder", "");
    data_dir.write("slots/2/stderr.txt", "docker_wrapper config:\n");
    EXPECT_EQ(boinc::on_quit(data_dir.path(), 0), OnQuit::starts_afresh);
    EXPECT_EQ(boinc::on_quit(data_dir.path(), 1), OnQuit::starts_afresh);
    EXPECT_EQ(boinc::on_quit(data_dir.path(), 2, {.plan_class = "docker"}), OnQuit::starts_afresh);
    EXPECT_EQ(boinc::on_quit(data_dir.path(), 2, {.files = {"docker_wrapper_9"}}),
              OnQuit::starts_afresh);
}

TEST(OnQuit, OfOtherAppsGoesByTheirFirstWords) {
    const Scratch data_dir;
    data_dir.write("slots/0/stderr.txt", "docker_wrapper 22 starting\n");
    data_dir.write("slots/1/stderr.txt", "10:00:00 (7): wrapper (8.1.26018): starting\n");
    EXPECT_EQ(boinc::on_quit(data_dir.path(), 0, {.plan_class = "docker"}),
              OnQuit::pauses_its_container);
    EXPECT_EQ(boinc::on_quit(data_dir.path(), 1), OnQuit::returns_to_checkpoint);
    EXPECT_EQ(boinc::on_quit(data_dir.path(), 2), OnQuit::returns_to_checkpoint);
}

std::string advice_on(const std::optional<std::string>& state, const std::string& previous,
                      bool is_running = false) {
    const Scratch data_dir;
    if (state) data_dir.write("client_state.xml", *state);
    data_dir.write("client_state_prev.xml", previous);
    const auto failure =
        retime::failure_of([&] { boinc::read_data_dir(data_dir.path(), is_running); });
    return failure ? failure->remedy() : "";
}

TEST(PreviousStateFile, IsAdvisedOnlyIfItIsSoundAndTheOtherIsPastMending) {
    const std::string sound = "<client_state>\n</client_state>\n";
    const std::string zeros(99, '\0');
    for (const auto& lost : std::initializer_list<std::optional<std::string>>{
             zeros, "", "<client_state>\n<proj", "<client_state>\n" + zeros, std::nullopt}) {
        EXPECT_PRED2(contains, advice_on(lost, sound), "client_state_prev.xml");
    }
    EXPECT_PRED2(contains, advice_on(zeros, sound, true), "Leave it running");
    EXPECT_PRED2(contains, advice_on(zeros, zeros), "do not start");
    EXPECT_PRED2(contains, advice_on(zeros, "\xef\xbb\xbf" + sound), "do not start");
    EXPECT_PRED2(contains, advice_on("<?xml?>\n" + sound, sound), "mend that line");
    EXPECT_EQ(advice_on(sound, zeros), "");
}

using Mishap = void (*)(fake::FakeBoinc&);

// Each befalls a host with a task at risk, at the first call of this name to its client.
TEST(ClientLeftDown, IsExit80AndTheNextRunBringsItBack) {
    const std::pair<std::string_view, Mishap> cases[] = {
        {"start", [](auto& boinc) { boinc.settings.exits_at_start = true; }},
        {"lock_files", [](auto& boinc) { boinc.settings.state_file_is_damaged = true; }},
        {"lock_files", [](auto& boinc) { boinc.settings.damaged_accounts = {fake::project_url}; }},
        {"stop", [](auto& boinc) { boinc.settings.answers_rpc = false; }}};  // hangs on its way out
    for (const auto& mishap : cases) {
        SCOPED_TRACE(mishap.first);
        fake::Machine machine;
        for (const char* name : {"a", "b"})
            machine.add(fake::task_of(name, Seconds{1000}, Seconds{1300}));
        machine.boinc.start();
        machine.clock.advance(Seconds{10});
        const fake::Settings healthy = machine.boinc.settings;
        machine.on_call = [&](std::string_view call, fake::Moment) {
            if (call == mishap.first) mishap.second(machine.boinc);
        };

        const auto error = machine.run(commands::fix).error;
        EXPECT_TRUE(error && error->failure() == Failure::left_stopped);
        EXPECT_FALSE(machine.boinc.answers());

        machine.on_call = nullptr;
        machine.boinc.settings = healthy;
        machine.boinc.crash();
        EXPECT_FALSE(machine.run(commands::fix).error);
        machine.clock.advance(Seconds{8000});
        EXPECT_EQ(machine.boinc.tally().finished, 2);
    }
}

}  // namespace
}  // namespace retime::testing::harm_test
