import re
from html import unescape

TO_COME = re.compile(r'<div class="[^"]*to-come"[^>]* hx-get="([^"]+)".*?</div>')


def with_parts(client, *request):
    """The HTML of a page, once a browser has fetched the parts that come later."""

    def part(placeholder):
        response = client.get(unescape(placeholder[1]))
        assert response.status_code == 200
        return response.text

    return TO_COME.sub(part, client.get(*request).text)
