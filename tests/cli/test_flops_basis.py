"""`status` says what it takes the server's flops to describe, in its text and in its JSON."""

import pytest

PRIMES = "https://primes.example/"
FLOPS = 1.5e11
ESTIMATE = 1140


def log_jobs(sample, count, seconds):
    (sample / "job_log_primes.example.txt").write_text("".join(
        f"{1700000000 + n} ue {ESTIMATE} ct 1 fe {ESTIMATE * FLOPS:.0f} nm t{n} et {seconds} es 0\n"
        for n in range(count)))


@pytest.mark.parametrize("jobs, seconds, cpu_speed, basis, words", [
    (10, ESTIMATE, 4e9, "best-card", "calls best"),
    (11, ESTIMATE, 4e9, "host-average", "average"),
    (11, 3 * ESTIMATE, 4e9, "not-learnt", "job log"),
    (0, 0, FLOPS / 10.05, "no-card", "first guess")])
def test_status_names_the_reading_that_it_took(run, sample, jobs, seconds, cpu_speed, basis, words):
    log_jobs(sample, jobs, seconds)
    state = sample / "client_state.xml"
    state.write_text(state.read_text().replace("<p_fpops>4000000000.000000<",
                                               f"<p_fpops>{cpu_speed}<"))

    apps = run("status", "--json").json["apps"]
    text = " ".join(run("status").stdout.split())

    assert [app["flops_basis"] for app in apps if app["project"] == PRIMES] == [basis]
    assert words in text
    assert ("calls best" in text) == any(app["flops_basis"] == "best-card" for app in apps)
