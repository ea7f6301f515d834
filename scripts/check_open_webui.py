"""Drives a running Open WebUI in Chromium, and checks how it shows one answer from Sleuth.

    SLEUTH_API_KEY=KEY python scripts/check_open_webui.py "QUESTION" [--screenshot FILE]

It needs Playwright, Chromium, an Open WebUI with no login (scripts/open_webui.sh), and a Sleuth
that nobody else is using. The browser may reach nothing but loopback. See docs/open-webui.md.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from playwright.sync_api import Page, Route, expect, sync_playwright

PATIENCE_MS = 180_000
LOOPBACK = ("127.0.0.1", "localhost")


def total(sleuth: str, *series: str) -> int:
    """The sum of the metrics whose lines start so."""
    headers = {"Authorization": f"Bearer {os.environ.get('SLEUTH_API_KEY', '')}"}
    with build_opener(ProxyHandler({})).open(
        Request(f"{sleuth}/metrics", headers=headers)
    ) as reply:
        lines = reply.read().decode().splitlines()
    return int(sum(float(line.split()[-1]) for line in lines if line.startswith(series)))


def counts(sleuth: str) -> tuple[int, int]:
    runs = total(sleuth, "sleuth_runs_total", "sleuth_active_runs")
    return runs, total(sleuth, 'sleuth_http_requests_total{route="/v1/chat/completions"')


def check(passed: object, claim: str) -> None:
    if not passed:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))


def ask(page: Page, webui: str, question: str, attachment: Path | None = None) -> None:
    page.goto(f"{webui}/?model=sleuth")
    release_notes = page.get_by_role("button", name="Okay, Let's Go!")
    page.add_locator_handler(release_notes, lambda: release_notes.click())
    page.locator("#chat-input").click()
    if attachment:
        with page.expect_response(re.compile("/process/status")) as processed:
            page.locator("input[type=file][multiple]").first.set_input_files(attachment)
        processed.value.finished()
    page.locator("#chat-input").fill(question)
    page.locator("#send-message-button").click()
    expect(page.get_by_text(re.compile(r"^Answered from \d+ source")).first).to_be_visible()
    expect(page.get_by_role("button", name="Regenerate").first).to_be_visible()
    page.remove_locator_handler(release_notes)


def saved_answer(page: Page) -> dict:
    """The answer as Open WebUI stored it."""
    script = """async () => (await fetch('/api/v1/chats/' + location.pathname.split('/').pop(),
        {headers: {Authorization: 'Bearer ' + localStorage.token}})).text()"""
    history = json.loads(page.evaluate(script))["chat"]["history"]
    return history["messages"][history["currentId"]]


def open_first_citation(page: Page) -> str:
    page.get_by_role("button", name=re.compile("^View source")).first.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    return page.get_by_role("dialog").inner_text()


def check_research(page: Page, options: argparse.Namespace) -> None:
    runs, requests = counts(options.sleuth)
    ask(page, options.webui, options.question)
    expect(page).to_have_title(re.compile(re.escape(options.question[:20])))
    page.wait_for_timeout(3000)  # The follow-up and tag tasks come after the answer.
    answer = saved_answer(page)

    page.get_by_text(re.compile(r"^Answered from \d+ source")).first.click()
    for action in ("plan", "tool", "summary"):
        steps = [each for each in answer["statusHistory"] if each["action"] == action]
        check(steps, f"Sleuth sent a {action} step")
        expect(page.get_by_text(steps[0]["description"], exact=True).last).to_be_visible()
    print("ok: the timeline shows them")
    if options.screenshot:
        page.wait_for_timeout(1000)
        page.screenshot(path=options.screenshot)

    source = answer["sources"][0]
    shown = letters(open_first_citation(page))
    check(letters(source["document"][0])[-60:] in shown, "a citation opens its passage")
    links = page.get_by_role("dialog").locator(f'a[href^="{source["source"]["url"]}"]')
    check(links.count(), "and links to its page")

    runs_after, requests_after = counts(options.sleuth)
    check(requests_after - requests > 1, f"Open WebUI made {requests_after - requests} requests")
    check(runs_after - runs == 1, "one message caused exactly one run")


def check_attachment(page: Page, options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        note = Path(folder, "launch.txt")
        note.write_text("The code name of the spring launch is Bluebird.\n")
        ask(page, options.webui, "What is the code name of the spring launch?", note)
    shown = open_first_citation(page)
    # Open WebUI's own entry for the file has number 1, and names no lines.
    check("Bluebird" in shown and "launch.txt, line" in shown, "a file keeps citations in place")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("question", help="One that Sleuth has not answered for this user yet.")
    parser.add_argument("--webui", default="http://127.0.0.1:3000")
    parser.add_argument("--sleuth", default="http://127.0.0.1:8000")
    parser.add_argument("--chromium", default=shutil.which("chromium"))
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    blocked: set[str] = set()

    def only_loopback(route: Route) -> None:
        if (host := urlsplit(route.request.url).hostname) in LOOPBACK:
            route.continue_()
        else:
            blocked.add(str(host))
            route.abort()

    # Routes see only a page's requests. This also stops sockets and the browser's own.
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=options.chromium, args=[no_names, "--no-proxy-server"]
        )
        page = browser.new_page(viewport={"width": 1100, "height": 1020}, service_workers="block")
        page.set_default_timeout(PATIENCE_MS)
        page.context.route("**/*", only_loopback)
        check_research(page, options)
        check_attachment(page, options)
    print(f"Requests blocked to: {', '.join(sorted(blocked)) or 'none'}")


if __name__ == "__main__":
    main()
