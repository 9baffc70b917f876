"""What `status` and `doctor` make of the cards that real drivers lead a client to list."""

import pytest

from rig.checks import codes, finding

AMD = ("Radeon RX 580 Series", "OpenCL 2.1 AMD-APP (3180.7)", "2.0")
CLOVER = ("AMD Radeon RX 580 Series (polaris10, LLVM 15.0.6)", "OpenCL 1.1 Mesa 22.3.6", "1.1")
RUSTICL = ("AMD Radeon RX 580 Series (radeonsi, polaris10)", "OpenCL 3.0 ", "3.0")
RX_550 = ("Radeon RX 550 Series", *CLOVER[1:])
RX_6600 = ("AMD Radeon RX 6600", "OpenCL 3.0 ", "3.1")


def opencl(tag, name, platform, version, place=0):
    return (f"<{tag}><name>{name}</name><global_mem_size>8000000000</global_mem_size>"
            f"<opencl_platform_version>{platform}</opencl_platform_version>"
            f"<opencl_device_version>OpenCL {version} x</opencl_device_version>"
            f"<peak_flops>6e12</peak_flops><opencl_device_index>{place}</opencl_device_index>"
            f"</{tag}>\n")


def radeons(*cards):
    return "".join(opencl("ati_opencl", *card) for card in cards)


def geforce(major, minor, multiprocessors, megahertz, cores):
    return (f"<coproc_cuda><name>GeForce</name><major>{major}</major><minor>{minor}</minor>"
            f"<peak_flops>{2e6 * cores * multiprocessors * megahertz}</peak_flops>"
            f"<clockRate>{1000 * megahertz}</clockRate>"
            f"<multiProcessorCount>{multiprocessors}</multiProcessorCount></coproc_cuda>\n")


@pytest.fixture
def list_cards(sample):
    def write(cards, options=""):
        (sample / "coproc_info.xml").write_text(f"<coprocs>\n{cards}</coprocs>\n")
        (sample / "cc_config.xml").write_text(
            f"<cc_config><options>{options}</options></cc_config>\n")

    return write


@pytest.mark.parametrize("cards", [(AMD, CLOVER), (CLOVER, AMD), (AMD, RUSTICL),
                                   (AMD, CLOVER, RUSTICL)])
def test_a_second_number_for_a_card_is_no_idle_card(run, list_cards, cards):
    list_cards(radeons(*cards))

    for command in "doctor", "status":
        assert not codes(run(command, "--json")) & {"card-unused", "card-listed-twice"}


@pytest.mark.parametrize("cards", [(AMD, RX_550), (AMD, CLOVER, (*CLOVER, 1))])
def test_another_card_that_only_mesa_shows_is_one(run, list_cards, cards):
    list_cards(radeons(*cards))

    assert finding(run("doctor", "--json"), "card-unused")["message"].startswith(
        f"amd:{len(cards) - 1}")


def test_the_advice_for_an_idle_card_with_two_numbers_turns_on_only_one(run, list_cards):
    list_cards(radeons(AMD, CLOVER, RX_6600))

    found = finding(run("doctor", "--json"), "card-unused")

    assert found["message"].startswith("amd:0")
    assert "<ignore_ati_dev>1</ignore_ati_dev>" in found["evidence"][-1]


@pytest.mark.parametrize("cards, options", [((AMD, CLOVER), "<use_all_gpus>1</use_all_gpus>"),
                                            ((AMD, AMD), "")])
def test_a_card_in_use_under_two_numbers_is_named_until_one_is_ignored(run, list_cards, cards,
                                                                       options):
    cure = "<ignore_ati_dev>1</ignore_ati_dev>"
    list_cards(radeons(*cards), options)
    found = finding(run("doctor", "--json"), "card-listed-twice")
    assert "the same card as amd:0" in found["message"] and cure in found["remedy"]

    list_cards(radeons(*cards), options + cure)
    assert "card-listed-twice" not in codes(run("doctor", "--json"))


def test_two_cards_of_one_model_are_two_cards(run, list_cards):
    list_cards(radeons(AMD, (*AMD, 1)))

    assert "card-listed-twice" not in codes(run("doctor", "--json"))


def test_another_makers_card_is_named_and_its_tasks_are_left_alone(run, list_cards, sample):
    assert "card-not-compared" not in codes(run("status", "--json"))
    state = sample / "client_state.xml"
    state.write_text(state.read_text().replace("<type>NVIDIA<", "<type>Mali-T628<"))
    list_cards(opencl("other_opencl", "Mali-T628", "OpenCL 1.2 v1.r12p0", "1.2")
               + "<opencl_cpu_prop><opencl_cpu_info><name>Cortex</name></opencl_cpu_info>"
               "</opencl_cpu_prop>")

    text = run("status").stdout

    assert "Mali-T628" in text and "no GPU" not in text and "Cortex" not in text
    assert run("fix", "--json").json["changes"] == []


@pytest.mark.parametrize("design, rated_cores, cores", [
    ((12, 0, 48, 2512), 64, 128), ((8, 6, 68, 1710), 64, 128), ((7, 5, 68, 1545), 128, 64)],
    ids=["RTX 5070", "RTX 3080", "RTX 2080 Ti"])
def test_a_client_that_is_older_than_the_card_counts_its_cores_wrongly(run, list_cards, design,
                                                                       rated_cores, cores):
    gflops = 2e-3 * cores * design[2] * design[3]
    for counted in rated_cores, cores:
        list_cards(geforce(*design, counted))

        outcome = run("doctor", "--json")

        assert outcome.json["devices"][0]["fp32_gflops"] == pytest.approx(gflops)
        assert ("peak-flops-wrong" in codes(outcome)) == (counted != cores)
