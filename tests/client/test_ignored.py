"""A project that the configuration says to leave alone, on a real client."""

from rig import Project, Task
from rig.checks import SPEEDS, assert_never_moved, assert_whole, wait_for_unsaved_work


def test_it_is_no_reason_to_restart_but_its_tasks_are_spared(make_host, retime, tmp_path):
    host = make_host(Project("alpha", [Task("a", checkpoint=None)], dcf=6),
                     Project("beta", [Task("b")]))
    host.start()
    seats = host.wait_until_running("a", "b")
    before = host.rpc.state()

    def fix(ignored, *options):
        conf = tmp_path / "conf"
        conf.write_text("".join(f"[project {host.url(name)}]\nignore = true\n" for name in ignored))
        return retime(host, "fix", "--json", "--config", conf, *SPEEDS, *options).json

    assert fix(["alpha", "beta"], "--force")["outcome"] == "unchanged"
    wait_for_unsaved_work(host, "a", 4)
    deferred = fix(["alpha"], "--max-loss", 3, "--wait", 0)
    assert deferred["outcome"] == "deferred" and "work by a," in deferred["error"]["message"]
    assert len(host.runs("a")) == 1

    assert {change["project"] for change in fix(["alpha"])["changes"]} == {host.url("beta")}

    after = host.rpc.state()
    assert (after.bound("a"), after.flops("a")) == (before.bound("a"), before.flops("a"))
    assert after.bound("b") > before.bound("b")
    assert_never_moved(host, seats)
    assert_whole(host)
