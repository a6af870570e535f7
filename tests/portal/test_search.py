import pytest


def kinds(api, query):
    return [hit["kind"] for hit in api("search", q=query)["results"]]


def test_a_search_says_when_it_stops(fake, api, viewer):
    for number in range(25):
        fake.add_slot(f"slot1@node{number}.example")
    fake.poll()
    assert kinds(api, "node") == ["host"] * 25

    fake.add_slot("slot1@node25.example")
    fake.poll()
    assert kinds(api, "node") == ["host"] * 25 + ["more"]
    assert "Only the first 25 hosts are shown" in viewer.get("/search/?q=node").text
    assert "26 machines" in viewer.get(api("search", q="node")["results"][-1]["url"]).text


@pytest.mark.parametrize("typed", ["Node.Example.", "node.example:9618", "slot1@NODE.example.:22"])
def test_a_host_is_found_as_people_paste_it(fake, api, typed):
    fake.add_slot("slot1@node.example")
    fake.add_slot("slot1@other.example")
    fake.poll()
    assert [hit["name"] for hit in api("search", q=typed)["results"]] == ["node.example"]
    assert [slot["name"] for slot in api("slots", machine=typed)["results"]] == [
        "slot1@node.example"
    ]
