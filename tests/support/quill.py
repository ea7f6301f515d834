"""Pages about an invented database, so that no model could know the answers."""

LATENCY = "What is the median commit latency of Quill?"
PARAMETERS = "How many bound parameters does Quill allow in one statement?"

PAGES = {
    "/latency": (
        "Quill commit latency",
        "<p>The median commit latency of Quill is 12 ms.</p>"
        "<p>Commits are flushed by a component called Inkwell.</p>",
    ),
    "/limits": (
        "Quill limits",
        "<p>Quill allows 32,766 bound parameters in one statement.</p>"
        "<p>Quill allows 2,000 columns in one table.</p>",
    ),
    "/inkwell": (
        "Inkwell",
        "<p>Inkwell was written by the Harbour team.</p><p>Inkwell batches 64 records at once.</p>",
    ),
    "/tea": ("Brewing tea", "<p>Green tea should steep for 2 minutes.</p>"),
}


def add_quill_pages(web):
    for path, (title, body) in PAGES.items():
        web.add(path, title, body)
