"""The report as a reader uses it, in headless Chromium and Firefox."""

import os
import re
import shutil
from fractions import Fraction

import pytest

import drlexact as dx
from tests.display.models import TRIAL, rover

webdriver = pytest.importorskip("selenium.webdriver")

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
)
HOSTILE = "</script><img src=x onerror=alert(1)>"
TINY = Fraction(1, 10**60)
BETS = range(1, 200)


class Reader:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def open(self, name, width=1400):
        self.browser.browsing_context.set_viewport(
            context=self.browser.current_window_handle, viewport={"width": width, "height": 800}
        )
        self.browser.get((self.folder / f"{name}.html").as_uri())

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def box(self, selector):
        return self.evaluate("arguments[0].getBoundingClientRect().toJSON()", self.one(selector))

    def click_label(self, words):
        """Click in the picture, where it has this text."""
        label = next(text for text in self.all("#picture svg text") if text.text == words)
        self.evaluate("arguments[0].scrollIntoView({block: 'end', inline: 'center'})", label)
        webdriver.ActionChains(self.browser, duration=0).move_to_element(label).click().perform()

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def one(self, selector):
        return self.all(selector)[0]

    def texts(self, selector):
        found = "[...document.querySelectorAll(arguments[0])]"
        return self.evaluate(f"{found}.map(e => e.textContent.trim())", selector)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    lake = dx.load("example:frozen_lake")
    careless = {state: dict.fromkeys(lake.actions, "1/4") for state in lake.states}
    dx.report(lake.with_advisor(careless), folder / "lake.html")
    # The gains of these states differ only in the sixtieth place.
    gains = {f"s{k}": Fraction(1, 3) + TINY * (k * 37 % 120) for k in range(120)}
    doors = {HOSTILE: {f"to {state}": state for state in gains}}
    dx.report(dx.MDP(doors, gains, absorbing=list(gains)), folder / "doors.html", title=HOSTILE)
    page = (folder / "doors.html").read_text(encoding="utf-8")
    plain = re.sub("<script>.*?</script>", "", page, flags=re.DOTALL)
    (folder / "no_script.html").write_text(plain, encoding="utf-8")
    # State k loses 1/(k + 1), and many of these losses have the digits 17.
    bets = {k: {"wait": "win", "bet": {"pit": f"1/{k + 1}", "win": f"{k}/{k + 1}"}} for k in BETS}
    dx.report(dx.MDP(bets, {"win": 1}, absorbing=["win", "pit"]), folder / "bets.html")
    dx.report(rover(folder), folder / "rover.html")
    dx.report(dx.from_samples(TRIAL, reach="well", avoid="gone"), folder / "trial.html")
    return folder


def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (program and (driver := shutil.which("chromedriver"))):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = program, True
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, *(["--no-sandbox"] if is_root else [])):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and (driver := shutil.which("geckodriver"))):
        pytest.skip("needs Firefox and geckodriver")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("-headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    with request.param() as started:
        started.set_page_load_timeout(60)
        yield started


@pytest.fixture
def reader(browser, pages):
    yield Reader(browser, pages)
    if browser.name != "firefox":  # Its driver keeps no log.
        assert browser.get_log("browser") == []


def test_a_click_in_the_picture_shows_the_state_and_marks_its_path(reader):
    reader.open("lake")
    reader.click_label("9/17")
    assert reader.one("#inspector h2").text == "State 6"
    assert reader.texts(".action p")[1] == "down: trap"
    assert reader.texts(".action dd")[3:6] == ["14/51", "13/51", "1/4"]
    moves = reader.texts("#inspector ol li")
    assert "From 0" in reader.texts("#inspector p") and moves[-1].endswith("→ 6")
    assert len(reader.one(".marks polyline").get_attribute("points").split()) == len(moves) + 1


def test_the_riskiest_violation_comes_first_and_leads_to_the_advisors_path(reader):
    reader.open("lake")
    shares = [Fraction(text.split()[0]) for text in reader.texts("#advisor td:nth-child(3)")]
    assert len(shares) == 29 and shares == sorted(shares, reverse=True) and shares[0] > shares[-1]
    reader.one("#advisor td button").click()
    assert reader.one('#inspector [aria-pressed="true"]').text == "by the advisor"


def test_a_table_is_sorted_exactly_and_searched_whole(reader):
    reader.open("doors")
    assert reader.one("#states [role=status]").text == "Rows 1 to 50 of 121"
    reader.one("#states th:nth-child(2) button").click()
    best_first = [HOSTILE, *(f"s{k}" for k in sorted(range(120), key=lambda k: -(k * 37 % 120)))]
    assert reader.texts("#states td:first-child") == best_first[:50]
    reader.all("#states .controls button")[1].click()
    assert reader.texts("#states td:first-child")[0] == best_first[50]
    reader.one("#states input").send_keys("S119")
    assert reader.texts("#states td:first-child") == ["s119"]
    reader.one("#states td button").click()
    reader.one("#inspector summary").click()
    assert Fraction(reader.one("#inspector code").text) == Fraction(1, 3) + TINY * (119 * 37 % 120)


def test_names_stay_text_in_the_script_too(reader):
    reader.open("doors")
    assert reader.one("#inspector h2").text == f"State {HOSTILE}" and not reader.all("img")


def test_the_keyboard_is_enough_at_phone_width(reader):
    reader.open("lake", width=360)
    assert not reader.one("#inspector").is_displayed()
    keys, link = webdriver.Keys, reader.one("#traps td button")
    link.send_keys(keys.ENTER)
    assert reader.browser.switch_to.active_element == reader.one("#inspector")
    assert reader.one("#inspector h2").text == f"State {link.text}"
    assert reader.browser.execute_script("return document.documentElement.scrollWidth") <= 360
    reader.browser.switch_to.active_element.send_keys(keys.ESCAPE)
    assert reader.browser.switch_to.active_element == link
    assert not reader.one("#inspector").is_displayed()


def test_every_row_can_be_read_without_scripts(reader):
    reader.open("no_script")
    rows = reader.all("#states tbody tr")
    assert len(rows) == 121 and rows[-1].value_of_css_property("display") == "table-row"
    assert not reader.all("input, button") and not reader.one("#inspector").is_displayed()


def test_the_largest_loss_comes_first_and_a_search_then_finds_the_state(reader):
    reader.open("bets")
    reader.one("#traps th:nth-child(3) button").click()
    assert reader.texts("#traps .listing:first-of-type td:nth-child(3)")[:2] == ["1/2", "1/3"]
    reader.one("#traps th:nth-child(3) button").click()
    reader.one("#traps input").send_keys("17")
    found = reader.texts("#traps .listing:first-of-type td:first-child")
    assert found == ["17", *(str(k) for k in reversed(BETS) if k != 17 and "17" in str(k))]


def test_printing_shows_every_row_and_then_restores_the_page(reader):
    reader.open("doors")
    count = "document.querySelectorAll('#states tbody tr').length"
    reader.evaluate(f"addEventListener('beforeprint', () => window.printed = {count})")
    reader.browser.print_page()
    assert (reader.evaluate("window.printed"), reader.evaluate(count)) == (121, 50)


def test_long_names_leave_room_for_the_figures_on_a_phone(reader):
    reader.open("rover", width=390)
    assert reader.box("#traps td:nth-child(3)")["right"] <= reader.box("#traps .scroll")["right"]
    reader.one("#traps td button").click()
    assert reader.evaluate("inspector.scrollWidth - inspector.clientWidth") == 0
    assert reader.texts(".moves button")[:2] == ["… position=1", "… wheel_damage_so_far=1"]
    assert "492993/500000 ≈0.986" in reader.texts(".action dd")
    sizes = reader.evaluate(
        "[...document.querySelectorAll('svg text')].map(text => "
        "parseFloat(getComputedStyle(text).fontSize) * text.ownerSVGElement.getScreenCTM().a)"
    )
    assert min(sizes) > 9.9


def test_the_panel_of_a_log_has_its_counts_and_confidence_and_fits_a_phone(reader):
    reader.open("trial", width=390)
    reader.click_label("ill")
    assert reader.texts(".action > p") == ["pill: undecided", "rest: trap", "tea: undecided"]
    first, _, unseen = reader.texts(".moves li")[:3]
    assert re.fullmatch(r"→ well with \[0\.\d+, 0\.\d+\]: 180 of 200 records", first)
    assert unseen.startswith("→ an unseen outcome with [0, ")
    assert "with confidence 99/100" in reader.one("#inspector").text
    assert reader.evaluate("inspector.scrollWidth - inspector.clientWidth") == 0
    reader.click_label("away")
    assert "anything may follow" in reader.one("#inspector").text and not reader.all(".action")


def test_the_panel_keeps_the_readers_place_on_a_phone(reader):
    reader.open("lake", width=390)
    reader.one("#traps td button").click()
    reader.evaluate("inspector.scrollTop = 100")
    reader.click_label("14")
    assert reader.one("#inspector h2").text == "State 14"
    assert reader.evaluate("inspector.scrollTop") == 0
    frame = reader.box(".marks rect")
    assert frame["top"] >= 0 and frame["bottom"] <= reader.box("#inspector")["top"]
    reader.one("#inspector .close").click()
    assert reader.box(".marks rect") == frame
