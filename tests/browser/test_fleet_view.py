import numpy as np
from playwright.sync_api import expect

from fleetlens_datasets.demos import bad_rack


def card_sizes(console):
    return [int(text.split()[0].replace(",", "")) for text in console(".card .size").all_inner_texts()]


def painted(console, plot):
    """How many pixels of a plot's shaded picture hold something."""
    return console.page.evaluate(
        """(name) => {
            const [image] = Bokeh.documents[0].get_model_by_name(name + "-image").data.image
            return image ? image.filter((pixel) => pixel >>> 24).length : 0
        }""",
        plot,
    )


def test_the_demo_opens_on_its_planted_cause(console):
    expect(console(".source")).to_contain_text("synthetic")
    assert sum(card_sizes(console)) == 12_000
    expect(console(".findings li").first).to_contain_text("r17")
    expect(console(".lines .head")).to_contain_text("39 hosts")
    expect(console(".attribute").first).to_contain_text("r17")
    expect(console(".groups .foot")).to_contain_text("could have been missed")
    assert painted(console, "lines") > 1000
    console.page.get_by_label("Group by").select_option(
        "cpu"
    )  # Its groups are broad enough to count pixels by.
    assert painted(console.show_map(), "map") > 50


def test_drilling_down_by_attribute_and_metric_and_back(console):
    before, metric = card_sizes(console), console.page.get_by_label("Group by").input_value()
    databases = (bad_rack().fleet.attributes["role"] == "db").sum()
    console(".attribute").get_by_role("button", name="db").click()
    expect(console("nav")).to_contain_text("role = db")
    assert sum(card_sizes(console.settle())) == databases

    console.page.get_by_label("Group by").select_option("cpu" if metric != "cpu" else "iowait")
    assert 39 in card_sizes(console.settle())
    console(".drill").first.click()
    expect(console("nav li")).to_have_count(3)

    console("nav").get_by_role("button", name="All hosts").click()
    expect(console("nav li")).to_have_count(1)
    assert card_sizes(console.settle()) == before
    expect(console.page.get_by_label("Group by")).to_have_value(metric)


def test_a_lasso_selects_what_it_encloses_and_the_map_zooms(console):
    console.show_map()
    x0, x1, y0, y1 = console.extent("map")
    inset_x, inset_y = 0.02 * (x1 - x0), 0.02 * (y1 - y0)
    left, right, low, high = x0 + inset_x, x1 - inset_x, y0 + inset_y, y1 - inset_y
    corners = [(left, low), (right, low), (right, high), (left, high), (left, low)]
    console.drag(*(console.pixel("map", *corner) for corner in corners))
    expect(console(".lines .head")).to_contain_text("Lasso")
    expect(console(".lines .head")).to_contain_text("12,000 hosts")

    before = painted(console.settle(), "map")
    console.page.mouse.move(*console.pixel("map", (x0 + x1) / 2, (y0 + y1) / 2))
    console.page.mouse.wheel(0, -300)
    assert painted(console.settle(), "map") != before
    assert np.ptp(console.extent("map")[:2]) < x1 - x0


def test_dragging_a_radius_regroups(console):
    console.show_map()
    before = card_sizes(console)
    xs, radii = console.data("radius-handles", "x"), console.data("radius-handles", "y")
    widest = np.argmax(radii)
    console.drag(
        console.pixel("radii", xs[widest], radii[widest]), console.pixel("radii", xs[widest], min(radii))
    )
    expect(console(".radii option:checked")).to_have_text("By hand")
    assert card_sizes(console.settle()) != before
    console(".radii select").select_option("auto")
    assert card_sizes(console.settle()) == before


def test_coarser_and_finer_recut_and_the_selection_keeps_its_name(console):
    console(".card > button").first.click()
    console.settle()
    before, name = len(card_sizes(console)), console(".lines h2").inner_text()
    console.slide("Coarser or finer", 1)
    assert len(card_sizes(console.settle())) > before
    expect(console(".lines h2")).to_have_text(name)
    console.slide("Coarser or finer", 0)
    assert len(card_sizes(console.settle())) < before


def test_members_sort_search_and_turn_pages(console):
    demo = bad_rack()
    names = sorted(demo.fleet.ids[demo.affected])
    hosts = console(".members tbody td:first-child")
    console(".members th").get_by_role("button", name="Host").click()
    expect(hosts).to_have_text(names[:25])
    console.page.get_by_label("Next page").click()
    expect(hosts).to_have_text(names[25:])
    console.page.get_by_label("Search members").press_sequentially(names[3].upper())
    expect(hosts).to_have_text([names[3]])


def test_the_theme_follows_the_system_and_can_be_switched(visit, demo_server):
    page = visit(demo_server, color_scheme="dark").page
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "light")
