from playwright.sync_api import expect


def test_a_groups_regimes_draw_after_a_hosts(console):
    console.open_host("db-0164")
    console("nav").get_by_role("button", name="All hosts").click()
    console(".lines").get_by_role("button", name="Regimes").click()
    expect(console(".rollout li")).to_have_count(39)
    assert console.settle().data("ribbon", "left") == []
    assert console.faults == []
