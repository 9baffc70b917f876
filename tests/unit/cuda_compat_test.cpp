// Each rule of whether an app fits a card, beside the nearest case in which it does not apply.
#include "retime/cuda_compat/gpu_code.hpp"

#include <gtest/gtest.h>

namespace retime::testing::cuda_compat_test {

using namespace cuda_compat;

namespace {

using enum Compatibility;
using enum CudaImage::ArchSuffix;
using Kind = GpuCode::Kind;
using Files = std::vector<GpuCode>;

CudaImage machine_code(int capability, CudaImage::ArchSuffix suffix = none) {
    return {CudaImage::Form::machine_code, capability, suffix};
}

CudaImage ptx(int capability, int version = 80, CudaImage::ArchSuffix suffix = none) {
    return {CudaImage::Form::ptx, capability, suffix, version};
}

GpuCode program(const std::string& name, std::set<CudaModule> modules = {}) {
    return {
        .name = name, .kind = Kind::program, .modules = std::move(modules), .library_name = name};
}

GpuCode loading_code(GpuCode file) {
    file.loads_code = true;
    return file;
}

GpuCode linking(GpuCode file, const std::string& library) {
    file.links.push_back(library);
    return file;
}

Compatibility compatibility_of(const CudaModule& images, int card, int driver = 13000) {
    return cuda_compat::check_code({program("app", {images})}, card, driver).answer;
}

const CudaModule for_61{machine_code(61)};
const CudaModule for_60{machine_code(60)};
const CudaModule for_75{machine_code(75)};
const GpuCode app = program("app", {for_61});

// The verdicts for a card that `app` suits, and for one that it does not.
std::pair<Compatibility, Compatibility> on_61_and_60(const Files& files) {
    return {cuda_compat::check_code(files, 61, 12020).answer,
            cuda_compat::check_code(files, 60, 12020).answer};
}

std::string evidence(const Files& files, int card, int driver = 12020) {
    return cuda_compat::check_code(files, card, driver).evidence;
}

TEST(Compatibility, MachineCodeServesLaterCardsOfItsGenerationOnly) {
    EXPECT_EQ(compatibility_of({machine_code(86)}, 86), runs);
    EXPECT_EQ(compatibility_of({machine_code(86)}, 89), runs);
    EXPECT_EQ(compatibility_of({machine_code(86)}, 80), cannot_run);
    EXPECT_EQ(compatibility_of({machine_code(86)}, 90), cannot_run);
    EXPECT_EQ(compatibility_of({machine_code(100)}, 120), cannot_run);
}

TEST(Compatibility, PtxServesEveryLaterCard) {
    EXPECT_EQ(compatibility_of({ptx(61)}, 61), runs);
    EXPECT_EQ(compatibility_of({ptx(61)}, 120), runs);
    EXPECT_EQ(compatibility_of({ptx(61)}, 60), cannot_run);
}

TEST(Compatibility, FlagsNarrowTheReach) {
    for (const CudaImage& image : {machine_code(100, exact_card), ptx(100, 88, exact_card)}) {
        EXPECT_EQ(compatibility_of({image}, 100), runs);
        EXPECT_EQ(compatibility_of({image}, 103), cannot_run);
    }
    for (const CudaImage& image : {machine_code(100, family), ptx(100, 88, family)}) {
        EXPECT_EQ(compatibility_of({image}, 103), runs);
        EXPECT_EQ(compatibility_of({image}, 120), cannot_run);
    }
}

TEST(Compatibility, TegraIsPromisedOnlyItsOwnMachineCode) {
    EXPECT_EQ(compatibility_of({machine_code(87)}, 87), runs);
    EXPECT_EQ(compatibility_of({machine_code(86)}, 87), unknown);
    EXPECT_EQ(compatibility_of({machine_code(87)}, 89), unknown);
    EXPECT_EQ(compatibility_of({machine_code(75)}, 87), cannot_run);
    EXPECT_EQ(compatibility_of({machine_code(86), ptx(86)}, 87), runs);
    EXPECT_EQ(compatibility_of({machine_code(101)}, 110), unknown);
    EXPECT_EQ(compatibility_of({machine_code(110)}, 101), unknown);
}

TEST(Compatibility, PtxNeedsTheDriverOfItsRelease) {
    const std::pair<int, int> releases[] = {{50, 8000},  {61, 9010},  {63, 10000}, {65, 10020},
                                            {70, 11000}, {78, 11080}, {80, 12000}, {85, 12050},
                                            {87, 12080}, {88, 12090}, {90, 13000}};
    for (const auto& [version, driver] : releases) {
        EXPECT_EQ(compatibility_of({ptx(50, version)}, 61, driver), runs) << version;
        EXPECT_EQ(compatibility_of({ptx(50, version)}, 61, driver - 10), cannot_run) << version;
    }
    EXPECT_EQ(compatibility_of({ptx(50)}, 61, 0), unknown);
    EXPECT_EQ(compatibility_of({ptx(75)}, 61, 0), cannot_run);
}

TEST(Compatibility, MachineCodeNeedsOnlyTheDriverOfItsMajorRelease) {
    const CudaModule from_12_9{machine_code(61), ptx(61, 88)};
    EXPECT_EQ(compatibility_of(from_12_9, 61, 12000), runs);
    EXPECT_EQ(compatibility_of(from_12_9, 61, 0), runs);
    EXPECT_EQ(compatibility_of(from_12_9, 61, 11080), unknown);
}

TEST(Compatibility, AFormThatWeDoNotKnowMightServe) {
    const CudaImage other{CudaImage::Form::other, 75};
    EXPECT_EQ(compatibility_of({other}, 86), unknown);
    EXPECT_EQ(compatibility_of({other}, 61), cannot_run);
    EXPECT_EQ(compatibility_of({other, machine_code(86)}, 86), runs);
}

TEST(Compatibility, EveryModuleMustAgree) {
    const Files files{program("app", {for_61, {machine_code(61), machine_code(75)}})};
    EXPECT_EQ(cuda_compat::check_code(files, 61, 12020).answer, runs);
    EXPECT_EQ(cuda_compat::check_code(files, 75, 12020).answer, unknown);
    EXPECT_EQ(cuda_compat::check_code(files, 86, 12020).answer, cannot_run);
}

TEST(Compatibility, TheOrdinaryAppGetsAnAnswer) {
    const GpuCode runtime = loading_code(program("libcudart.so.12"));  // it exports the calls
    EXPECT_EQ(
        on_61_and_60(
            {linking(app, "libcudart.so.12"), runtime, {"table", Kind::data}, program("helper")}),
        std::pair(runs, cannot_run));
}

TEST(Compatibility, WhatCannotBeSeenPreventsAnyAnswer) {
    for (const Files& files : {Files{},
                               {loading_code(app)},
                               {app, loading_code(program("libnvrtc.so.12"))},
                               {app, {"k.ptx", Kind::loose_code}},
                               {app, {"lib.so", Kind::unread, "is missing"}},
                               {{"app", Kind::unread, "is missing"}},
                               {{"run.sh", Kind::data}, app},
                               {program("wrapper"), app},
                               {program("wrapper"), {"app.zip", Kind::packed}}}) {
        EXPECT_EQ(on_61_and_60(files), std::pair(unknown, unknown)) << evidence(files, 61);
    }
    EXPECT_EQ(compatibility_of(for_61, 0), unknown);
}

TEST(Compatibility, AnArchiveWithholdsOnlyTheAccusation) {
    EXPECT_EQ(on_61_and_60({app, {"more.tar.gz", Kind::packed}}), std::pair(runs, unknown));
}

TEST(Compatibility, ALinkedLibraryIsPartOfTheProgram) {
    const GpuCode library = program("libk.so", {for_61});
    EXPECT_EQ(on_61_and_60({linking(program("app"), "libk.so"), library}),
              std::pair(runs, cannot_run));
    EXPECT_EQ(on_61_and_60({program("app"), library}), std::pair(unknown, unknown));
}

TEST(Compatibility, OtherFilesMustAgree) {
    EXPECT_EQ(on_61_and_60({app, program("plugin", {for_61})}), std::pair(runs, cannot_run));
    EXPECT_EQ(on_61_and_60({app, program("plugin", {for_60})}), std::pair(runs, unknown));
    EXPECT_EQ(on_61_and_60({app, program("plugin", {for_75})}), std::pair(unknown, cannot_run));
}

TEST(Compatibility, AToolkitLibraryDoesNotStandInForTheAppsOwnKernels) {
    const std::string fft = "libcufft.so.11";
    const GpuCode wide = program(fft, {for_60, for_75});
    EXPECT_EQ(on_61_and_60({linking(app, fft), wide}), std::pair(runs, cannot_run));
    EXPECT_EQ(on_61_and_60({linking(app, fft), program(fft, {for_75})}),
              std::pair(unknown, cannot_run));
    EXPECT_EQ(on_61_and_60({linking(program("app"), fft), wide}), std::pair(unknown, unknown));
}

TEST(Compatibility, TheEvidenceSaysWhatWasSeenAndWhatWasNot) {
    EXPECT_EQ(
        evidence({program("app", {{machine_code(61), machine_code(75), machine_code(86)}})}, 60),
        "it holds machine code for 6.1, 7.5 and 8.6, and no PTX");
    EXPECT_EQ(evidence({program("app", {{ptx(90, 80, exact_card), ptx(100, 88, family)}})}, 60),
              "it holds no machine code, and PTX for 9.0a and 10.0f");
    EXPECT_EQ(evidence({program("app", {{ptx(50, 88)}, {ptx(50, 87)}})}, 60),
              "it holds no machine code, and PTX for 5.0, which needs a driver for CUDA 12.9, "
              "where this one is for CUDA 12.2");
    EXPECT_EQ(
        evidence({app, {"a.zip", Kind::packed}}, 60),
        "it holds machine code for 6.1, and no PTX, but there may be more code packed in a.zip");
    EXPECT_EQ(evidence({app, {"lib.so", Kind::unread, "is missing"}}, 60), "lib.so is missing");
    EXPECT_EQ(evidence({program("wrapper"), app}, 60), "no CUDA code can be seen in wrapper");
}

}  // namespace
}  // namespace retime::testing::cuda_compat_test
