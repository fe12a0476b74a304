"""Reading a report in a browser."""


def drawn_charts(page):
    page.wait_for_function("!document.querySelector('.chart:not(.drawn, details:not([open]) *)')")
    return page.locator("figcaption").all_inner_texts()
