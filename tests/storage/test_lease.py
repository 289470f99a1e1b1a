import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from memetrics.storage.lease import lease, shared_lease, sole_lease
from tests.support.servers import wait_for


def test_holders_take_turns(workspace):
    workspace.write("counter", b"0")

    def increment(_):
        with lease(workspace, "turns"):
            value = int(workspace.read("counter"))
            time.sleep(0.02)
            workspace.write("counter", b"%d" % (value + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(12)))
    assert workspace.read("counter") == b"12"


def test_a_living_holder_keeps_the_lease_past_its_term(workspace, monkeypatch):
    monkeypatch.setenv("MEMETRICS_LEASE_SECONDS", "1")
    entered = threading.Event()

    def contend():
        with lease(workspace, "long"):
            entered.set()

    with ThreadPoolExecutor(1) as pool:
        with lease(workspace, "long"):
            contending = pool.submit(contend)
            assert not entered.wait(2.5)
        assert entered.wait(30)
        contending.result()


def test_a_dead_holders_lease_expires(workspace, caplog):
    workspace.write("leases/dead/000000000007.json", json.dumps({"holder": "a ghost", "seconds": 0.5}).encode())
    with caplog.at_level("INFO"), lease(workspace, "dead"):
        assert workspace.keys("leases/dead") == ["leases/dead/000000000008.json"]
    assert "Waiting for a ghost" in caplog.text


def test_a_lease_that_was_given_back_is_free_at_once(workspace, caplog):
    with caplog.at_level("INFO"):
        for _ in range(2):
            with lease(workspace, "brief"):
                pass
    assert caplog.messages == []


def test_a_claim_that_was_overtaken_while_it_was_made_does_not_count(workspace, monkeypatch):
    def create_after_others(key, data):
        monkeypatch.undo()
        workspace.write("leases/slow/000000000005.json", json.dumps({"holder": "a rival", "seconds": 0.1}).encode())
        return workspace.create(key, data)

    monkeypatch.setattr(workspace, "create", create_after_others)
    with lease(workspace, "slow"):
        assert workspace.keys("leases/slow") == ["leases/slow/000000000006.json"]


def test_a_damaged_lease_counts_as_free(workspace):
    workspace.write("leases/turn/000000000000.json", b'{"holder": "proc')
    with lease(workspace, "turn"):
        assert workspace.keys("leases") == ["leases/turn/000000000001.json"]


def test_sharers_overlap_and_a_sole_holder_comes_between_none(workspace, caplog):
    events = []

    def hold(kind, name):
        with kind(workspace, "all"):
            events.append(name)

    with caplog.at_level("INFO"), ThreadPoolExecutor(2) as pool:
        with shared_lease(workspace, "all"):
            sole = pool.submit(hold, sole_lease, "sole")
            wait_for(lambda: "Waiting for" in caplog.text)
            pool.submit(hold, shared_lease, "second sharer").result()
            events.append("first sharer")
        sole.result()
        with sole_lease(workspace, "all"):
            caplog.clear()
            late = pool.submit(hold, shared_lease, "late sharer")
            wait_for(lambda: "Waiting for" in caplog.text)
            events.append("sole again")
        late.result()
    assert events == ["second sharer", "first sharer", "sole", "sole again", "late sharer"]
    assert workspace.keys("leases/all-shared") == []
