"""Open a report in a real browser."""

from contextlib import contextmanager


@contextmanager
def opened(browser, folder, width=1280, **options):
    """The report, which must make no request and log nothing while it is used."""
    page, complaints = browser.new_page(viewport={"width": width, "height": 900}, **options), []
    address = (folder / "report.html").as_uri()
    page.on(
        "request",
        lambda r: (
            r.url == address
            or r.url.startswith(("data:", "blob:", address))
            or complaints.append(r.url)
        ),
    )
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.goto(address)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()
    assert complaints == []


def field(page, name):
    return page.locator(f"#counts [data-field={name}]").all_inner_texts()
