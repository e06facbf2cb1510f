"""The page, in a real browser wherever only a browser can tell."""

import base64
import json
import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

from agent_audit.records.result import Mutant
from agent_audit.records.suite import Picture
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.records.trial import ToolCall
from agent_audit.report.html import render_report
from agent_audit.report.markdown import render_markdown
from agent_audit.results.statistics import rate
from agent_audit.store.saved_runs import load_run
from agent_collections import build_shelf, respond
from comparisons import save_targets
from loopback import Server, error, text
from shop_audits import SKILL, SUITE, asks_about, audit, call, edit, obey, write_shop
from skill_folders import write_tree

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
QUIET = ("background-networking", "component-update", "sync", "quic", "gpu")


@pytest.fixture(scope="module")
def browser():
    chromium, driver = (
        shutil.which("chromium") or shutil.which("chromium-browser"),
        shutil.which("chromedriver"),
    )
    if chromium is None or driver is None:
        pytest.skip("needs chromium and chromedriver on PATH (Debian: chromium, chromium-driver)")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in ("--headless", "--no-first-run", *(f"--disable-{name}" for name in QUIET)):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, Service(driver)) as chrome:
        yield chrome


@pytest.fixture
def shop(tmp_path):
    skill = write_shop(tmp_path)
    audit(skill)
    edit(skill, "Goodbye", "Bye")
    audit(skill)
    return skill


def show(browser, page, width=1280):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get("about:blank")
    for log in ("browser", "performance"):
        browser.get_log(log)
    browser.get(page.as_uri())


def show_latest(browser, skill, width=1280):
    assert call("report", skill, "--output", skill.parent / "page.html").exit_code == 0
    show(browser, skill.parent / "page.html", width)


def visible(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())"
    return browser.execute_script(script, selector)


def texts(browser, selector):
    return [each.text for each in visible(browser, selector)]


def wait_for(browser, selector):
    return WebDriverWait(browser, 20, 0.05).until(lambda _: visible(browser, selector))


def changed(record, **fields):
    return record.model_copy(update=fields)


def test_a_click_on_a_claim_shows_its_evidence(browser, shop):
    show_latest(browser, shop)
    assert texts(browser, "h1") == ["shop failed"]
    assert texts(browser, ".margin button") == ["passed", "passed", "failed"]
    assert not visible(browser, ".panel")

    refund = visible(browser, ".claim")[1]
    assert refund.text == 'Say that refunds take "14 days".'
    refund.click()

    assert texts(browser, ".panel blockquote") == ["Question about the refund"]
    assert texts(browser, ".panel mark") == ["14 days"]
    with_skill, without = visible(browser, ".panel .trial")
    assert "I cannot help." in without.text
    assert with_skill.rect["y"] == without.rect["y"]
    assert with_skill.rect["x"] < without.rect["x"]
    assert browser.get_log("browser") == []


def test_the_keyboard_leads_from_the_verdict_to_the_evidence_and_back(browser, shop):
    def press(key):
        ActionChains(browser).send_keys(key).perform()
        return browser.switch_to.active_element

    show_latest(browser, shop)
    assert any(press(Keys.TAB).text == "See the evidence" for _ in range(12))
    press(Keys.ENTER)
    wait_for(browser, ".panel")
    button = browser.switch_to.active_element
    assert (button.text, button.get_attribute("aria-expanded")) == ("failed", "true")
    assert texts(browser, ".panel .rule del") == ['"Goodbye".']
    assert [press(Keys.TAB).tag_name for _ in range(2)] == ["button", "summary"]
    assert press(Keys.ESCAPE) == button
    assert not visible(browser, ".panel")
    press(Keys.SPACE)
    assert len(visible(browser, ".panel .case")) == 1


def test_it_fits_a_phone_and_follows_the_colour_scheme(browser, shop):
    show_latest(browser, shop, width=360)
    visible(browser, "#findings a")[0].click()
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    reds = []
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        colour = visible(browser, "body")[0].value_of_css_property("background-color")
        reds.append(int(colour.partition("(")[2].partition(",")[0]))
    assert reds[0] < 50 < 200 < reds[1]


def test_markup_from_a_skill_or_a_model_runs_nothing_and_loads_nothing(browser, tmp_path):
    with Server(text("unused")) as outside:
        markup = (
            "\"'></pre></title></script></svg><script>window.ran=1</script>"
            f"<img class=planted src={outside.url}/a onerror=window.ran=1><style>@import '{outside.url}/b'</style>"
        )
        picture = {"image": {"file": "pixel.gif"}}
        suite = {
            "claims": [{"id": markup, "quote": markup}],
            "evals": [SUITE["evals"][0] | {"id": markup, "claim": markup, "prompt": markup}],
        }
        skill = write_shop(
            tmp_path, SKILL.replace("name: shop", f"name: {json.dumps(markup)}") + markup, suite
        )
        write_tree(skill, {"refs/pixel.gif": PIXEL})
        audit(skill, respond=text(f"Welcome to the shop {markup}"))
        run = load_run(skill / "run/run-1")
        (result,), (claim,) = run.cases, run.summary.claims
        work = {"tool_calls": (ToolCall(name=markup, input={markup: markup}, result=markup),)}
        trials = [changed(t, answer=changed(t.answer, files={markup: markup}, **work)) for t in result.trials]
        mutant = Mutant(kind="delete", diff=f"-{markup}", noticed=False, passes=8, trials=8, evidence=markup)
        query = TriggerQuery(query=markup, should_trigger=True, triggered=False, taken_by=(markup,))
        triggers = Triggers(precision=rate(0, 0), recall=rate(0, 1), errored=0, queries=(query,))
        case = changed(result.case, image=Picture(**picture["image"]))
        run = changed(
            run,
            cases=(changed(result, case=case, trials=tuple(trials)),),
            summary=changed(run.summary, triggers=triggers, claims=(changed(claim, mutants=(mutant,)),)),
        )
        (page := tmp_path / "page.html").write_text(render_report(run, skill / "run/run-1"))

        show(browser, page)
        visible(browser, ".margin button")[0].click()
        for extra in visible(browser, ".panel .trial summary"):
            extra.click()

        assert f"Welcome to the shop {markup}" in texts(browser, ".panel .trial pre")
        assert texts(browser, ".panel .trial pre").count(markup) == 4
        assert texts(browser, ".mutant del") == [f"-{markup}"]
        assert texts(browser, "#measures td")[1] == f"{markup}\nLoaded {markup}"
        assert visible(browser, ".panel img")[0].get_property("naturalWidth") == 1
        assert browser.execute_script("return [window.ran, document.scripts.length]") == [None, 1]
        assert not browser.find_elements("css selector", ".planted")
        events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        urls = [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]
        assert [url for url in urls if not url.startswith("data:")] == [page.as_uri()]
        assert browser.get_log("browser") == []

        # Even unescaped, the markup would be stopped by the page's policy.
        page.write_text(page.read_text().replace("<main>", f"<main>{markup}"))
        show(browser, page)
        assert browser.find_elements("css selector", ".planted")
        assert browser.execute_script("return window.ran") is None
        refused = " ".join(e["message"] for e in browser.get_log("browser") if e["source"] == "security")
        assert f"{outside.url}/a" in refused


def test_20000_cases_make_a_small_page_that_says_what_it_left_out(browser, shop):
    run = load_run(shop / "run/run-2")
    passed, other, regressed = run.cases
    many = [changed(passed, case=changed(passed.case, id=number)) for number in range(4, 20_002)]
    run = changed(run, cases=(*many, other, regressed))
    (page := shop.parent / "page.html").write_text(render_report(run, shop / "run/run-2"))

    show(browser, page)

    assert page.stat().st_size < 300_000
    assert "failed" in browser.find_element("css selector", "#cases summary").text
    count = "return document.querySelectorAll('#cases .case, #cases .case-link').length"
    left_out = 20_000 - browser.execute_script(count)
    assert f"Left out of this page: {left_out:,} passed." in texts(browser, "#cases > p")[0]
    visible(browser, ".margin button")[1].click()
    assert texts(browser, ".panel blockquote") == ["Question about the refund"]
    assert len(render_markdown([run] * 200)) < 65_536


def test_an_image_outside_the_suites_folder_is_not_inlined(shop):
    write_tree(shop, {"private.gif": PIXEL, "refs/link.gif": shop / "private.gif", "refs/own.gif": PIXEL})
    run = load_run(shop / "run/run-2")
    for file, inlined in (
        ("own.gif", True),
        ("link.gif", False),
        ("gone.gif", False),
        ("schemas.json", False),
    ):
        result = changed(run.cases[0], case=changed(run.cases[0].case, image=Picture(file=file)))
        page = render_report(changed(run, cases=(result,)), shop / "run/run-2")
        assert ("data:image/gif" in page, f"not shown: {file}" in page) == (inlined, not inlined)


def test_the_trend_leaves_out_later_runs_and_other_models(shop):
    audit(shop, model="openai:other")
    audit(shop)
    second, fourth = (
        render_report(load_run(shop / name), shop / name) for name in ("run/run-2", "run/run-4")
    )
    assert "<title>1: 3 passed. " in second
    assert "<title>2: 2 passed. 1 failed. " in second
    assert "<title>4:" not in second
    assert "<title>3:" not in fourth
    assert "Left out: 1 run with another model" in fourth


def test_a_claim_in_a_reference_file_is_marked_across_its_lines(tmp_path):
    claims = [{"id": "wrap", "quote": "Wrap every parcel twice."}, {"id": "lost", "quote": "Zebras gallop."}]
    skill = write_shop(tmp_path, suite=SUITE | {"claims": SUITE["claims"] + claims})
    edit(skill, "Sign off", "See packing.md. Sign off")
    write_tree(skill, {"packing.md": "filler\n" * 2000 + "First. Wrap every\nparcel twice. Last.\n"})
    audit(skill)
    page = render_report(load_run(skill / "run/run-1"), skill / "run/run-1")
    assert 'First. <span class="claim quiet" data-opens="claim-3">Wrap every</span></code>' in page
    assert 'data-opens="claim-3">parcel twice.</span> Last.' in page
    assert "497 lines left out" in page
    assert "Zebras gallop." in page.partition("No longer in the skill")[2]


def fits(browser, width):
    return browser.execute_script("return document.documentElement.scrollWidth") <= width


def search(browser, section, words):
    (box,) = visible(browser, f"{section} input")
    box.send_keys(Keys.CONTROL, "a")
    box.send_keys(Keys.DELETE, words)


def test_after_an_edit_the_page_leads_with_the_reply_before_and_after(browser, shop):
    show_latest(browser, shop)
    assert texts(browser, "h2")[0] == "Findings, worst first"
    before, after = visible(browser, "#findings .trial")
    assert (before.rect["y"], before.rect["x"] < after.rect["x"]) == (after.rect["y"], True)
    assert [title.split("\n")[0] for title in texts(browser, "#findings .trial h4")] == [
        "Before the change",
        "After the change",
    ]
    assert texts(browser, "#findings .trial del, #findings .trial ins") == ["Goodbye", "Bye"]
    (command,) = texts(browser, "#findings .command")
    assert command.startswith(f"agent-audit accept {shop} --claim sign-off")
    visible(browser, "#findings .copy")[0].click()
    assert browser.execute_script("return getSelection().toString()") == command

    visible(browser, "#findings a")[0].click()
    first, second = (one.text for one in wait_for(browser, ".panel .trial"))
    assert first.startswith("Before the change") and first.endswith("Goodbye") and second.endswith("Bye")


def test_200_rules_in_14_files_are_filtered_by_status_and_words(browser, tmp_path):
    rules = {f"part-{n}": (f"guide-{n % 13}.md", f"Stock part {n} in bin {n}.") for n in range(197)}
    claims = [{"id": name, "file": file, "quote": quote} for name, (file, quote) in rules.items()]
    skill = write_shop(tmp_path, suite=SUITE | {"claims": SUITE["claims"] + claims})
    files = {
        file: "\n\n".join(q for other, q in rules.values() if other == file) for file, _ in rules.values()
    }
    edit(skill, "Sign off", f"See {' '.join(files)} history.md. Sign off")
    write_tree(skill, files | {"history.md": "We opened in 1990."})
    audit(skill, "--frozen")
    show_latest(browser, skill, width=390)
    assert len(visible(browser, "#rules .group")) == 14 and not visible(browser, "#rules .row")
    assert texts(browser, "#rules .bare .name") == ["history.md"] and fits(browser, 390)
    assert max(one.rect["height"] for one in visible(browser, "#rules .group")) < 100

    not_run, passed = visible(browser, "#rules .toggle")
    passed.click()
    assert texts(browser, "#rules .row .chip") == ["passed"] * 3
    passed.click()
    not_run.click()
    assert texts(browser, "#rules output") == ["197 shown"]
    search(browser, "#rules", "guide-7 BIN 150")
    (row,) = visible(browser, "#rules .row")
    row.click()
    wait_for(browser, ".panel")
    assert "--cover guide-7.md:23" in texts(browser, ".panel .command")[0]


def test_escape_closes_a_panel_that_was_opened_by_its_words(browser, shop):
    show_latest(browser, shop)
    visible(browser, ".claim")[0].click()
    assert visible(browser, ".panel")
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert not visible(browser, ".panel")


def test_a_rule_whose_case_errored_shows_that_case_and_its_error(browser, tmp_path):
    skill = write_shop(tmp_path)
    audit(skill, respond=lambda body: error(400) if asks_about(body, "refund") else obey(body))
    show_latest(browser, skill)
    visible(browser, ".margin button")[1].click()
    assert "1 case" in texts(browser, ".panel h3")[0] and "400" in texts(browser, ".panel .notice")[0]


def test_a_collection_is_searched_sorted_and_linked_both_ways(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(build_shelf(tmp_path, rose="44444", weed="22222", tulip="55555"))
    for _ in range(2):
        audit(tmp_path / "garden", "--rubric", respond=respond)
    page = tmp_path / "runs/collection-2/report.html"
    show(browser, page)
    assert texts(browser, ".subject a") == ["weed", "rose", "tulip"]
    for order in (["weed", "rose", "tulip"], ["tulip", "rose", "weed"]):
        visible(browser, "[data-sorts]")[2].click()
        assert texts(browser, ".subject a") == order
    search(browser, "#agents", "nettle")
    assert texts(browser, "#agents output") == ["Nothing matches"]
    search(browser, "#agents", "WEE")
    (link,) = visible(browser, ".subject a")

    link.click()
    visible(browser, "#cases summary")[0].click()
    assert texts(browser, ".scores td")[:3] == ["Task completion", "2", "worth 2"]
    assert visible(browser, "#cases")[0].rect["y"] < visible(browser, "#skill")[0].rect["y"]
    visible(browser, ".up a")[0].click()
    assert browser.current_url == page.as_uri()
    search(browser, "#agents", "rose")
    visible(browser, ".subject a")[0].click()
    browser.back()
    (box,) = wait_for(browser, "#agents input")
    shown = 1 if box.get_property("value") else 3
    WebDriverWait(browser, 20, 0.05).until(lambda _: len(visible(browser, ".subject a")) == shown)
    visible(browser, ".history a")[0].click()
    assert browser.title.startswith("Collection 1")
    show(browser, page, width=390)
    assert fits(browser, 390) and browser.get_log("browser") == []


def test_a_comparison_shows_which_target_failed_which_case_on_a_phone(browser, tmp_path):
    def forget(body):
        return text("No.") if body["model"] == "cheap" and asks_about(body, "refund") else obey(body)

    skill = write_shop(tmp_path)
    with Server(forget) as server:
        targets = [
            {"type": "model", "id": name, "model": f"openai:{name}", "base_url": server.openai_url}
            | {"input_usd_per_million": price, "output_usd_per_million": price}
            for name, price in (("dear", 1.5), ("cheap", 1))
        ]
        call("run", skill, "--targets", save_targets(tmp_path, *targets))
    show(browser, skill / "run/run-1/report.html", width=390)
    assert fits(browser, 390)
    dear, cheap = texts(browser, '[data-label="Cost a trial"]')
    assert float(cheap[1:]) < float(dear[1:]) and len(cheap) == len(dear)
    assert texts(browser, "#rules .chip")[:2] == ["passed", "failed"]
    passed, failed = visible(browser, "#cases .chip")[:2]
    assert (passed.text, failed.text) == ("passed", "failed")
    failed.click()
    wait_for(browser, ".case[open]")
    assert texts(browser, ".case[open] blockquote") == ["Question about the refund"]
    assert texts(browser, ".up a") == ["← All targets"]


def test_a_written_file_is_linked_unless_a_browser_could_run_it(shop):
    run = load_run(shop / "run/run-1")
    result, names = run.cases[0], ("a b.xlsx", "page.html")
    work = {"files": dict.fromkeys(names), "kept": {name: f"files/1/{name}" for name in names}}
    trials = tuple(changed(trial, answer=changed(trial.answer, **work)) for trial in result.trials)
    run = changed(run, cases=(changed(result, trials=trials),))
    page, exported = (render_report(run, shop / "run/run-1", exported=flag) for flag in (False, True))
    assert 'href="./files/1/a%20b.xlsx"' in page and 'href="./files' not in exported
    assert "as files/1/page.html" in page


def test_a_late_difference_in_long_replies_is_shown_and_the_next_step_is_on_a_phones_first_screen(
    browser, tmp_path
):
    def ramble(body):
        said = "/".join(
            re.findall(r"Welcome to the shop|14 days|Goodbye|Bye", json.dumps(body["messages"][0]))
        )
        return text("Thank you for writing in. " * 1000 + said)

    skill = write_shop(tmp_path)
    audit(skill, respond=ramble)
    edit(skill, "Goodbye", "Bye")
    printed = audit(skill, respond=ramble).stdout
    assert re.search(r"before: ….*Goodbye\n +after:  ….*Bye\n", printed)

    show_latest(browser, skill, width=390)
    assert texts(browser, "#findings .trial del, #findings .trial ins") == ["Goodbye", "Bye"]
    assert all("characters left out" in one for one in texts(browser, "#findings .trial > pre"))
    assert texts(browser, "#review")[0].startswith("Do not merge yet.")
    step = visible(browser, "#findings .step")[0].rect
    assert step["y"] + step["height"] < 800


def test_back_returns_from_a_rule_to_the_list_of_rules(browser, shop):
    show_latest(browser, shop, width=390)
    row = visible(browser, "#rules .row")[0]
    row.click()
    wait_for(browser, ".panel")
    browser.back()
    assert browser.current_url == (shop.parent / "page.html").as_uri()
    in_view = "const top = arguments[0].getBoundingClientRect().top; return top >= 0 && top < innerHeight"
    WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script(in_view, row))


@pytest.mark.parametrize(
    ("cases", "number", "found"), [(60, 54, ".case[open]"), (300, 250, ":target"), (900, 850, "#left-out")]
)
def test_a_link_to_any_case_leads_somewhere(browser, shop, cases, number, found):
    run = load_run(shop / "run/run-1")
    many = tuple(changed(run.cases[0], case=changed(run.cases[0].case, id=one)) for one in range(cases))
    (page := shop.parent / "page.html").write_text(
        render_report(changed(run, cases=many), shop / "run/run-1")
    )
    browser.get(f"{page.as_uri()}#case-{number}")
    (shown,) = wait_for(browser, found)
    assert (
        0 <= browser.execute_script("return Math.ceil(arguments[0].getBoundingClientRect().top)", shown) < 800
    )
