"""The console, as a browser and as its page's own requests reach it."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.client import Client, finding, ok

VIEWS = ["feed", "conflicts", "preview", "chain", "tasks", "patterns", "directives", "audit", "keys"]


def link_for(client):
    return ok(client.post("/v1/console/link"))["url"]


def redeem(client, link):
    return Client(client.http, link.partition("#code=")[2]).post("/console/api/sign-in")


class Console:
    """Signed in, without a browser."""

    def __init__(self, client):
        self.client = Client(client.http, ok(redeem(client, link_for(client)))["ticket"])

    def send(self, verb, /, **body):
        return self.client.post(f"/console/api/{verb}", body)

    def __call__(self, verb, /, **body):
        return ok(self.send(verb, **body))


def dispute(one, other, first="The depot opens at 6 am.", second="The depot opens at 9 am.", **payload):
    """The ids of two units, and of the conflict that the second declares."""
    earlier = one.record(first, **payload)
    contradiction = finding(second, relations=[{"type": "contradicts", "target_id": earlier}], **payload)
    answer = ok(other.send("RECORD", contradiction))
    return earlier, answer["memory_unit_id"], answer["conflicts_detected"][0]


def resting_on(*unit_ids, type="depends_on"):
    return [{"type": type, "target_id": each} for each in unit_ids]


class Tab:
    def __init__(self, context):
        self.page, self.faults = context.new_page(), []
        self.main = self.page.get_by_role("main")
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        self.page.on("console", self._logged)
        self.page.on("request", self._requested)

    def _logged(self, message):
        """A breach of the policy is logged as an error. So is a refusal by the Field, which is no fault."""
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _requested(self, request):
        if not request.is_navigation_request() and urlsplit(request.url).netloc != urlsplit(self.page.url).netloc:
            self.faults.append(f"an outside request: {request.url}")

    def sign_in(self, client):
        return self.follow(link_for(client))

    def follow(self, link):
        self.page.goto(link)
        expect(self.heading).to_have_text("Feed")
        return self

    def go(self, place):
        """Returns once the view is drawn, though it may still be loading."""
        before = self.heading.element_handle()
        if not self.page.url.endswith(f"#/{place}"):
            self.page.goto(f"{self.page.url.partition('#')[0]}#/{place}")
            before.wait_for_element_state("hidden")
        return self.main

    @property
    def heading(self):
        return self.page.get_by_role("heading", level=1)

    @property
    def contents(self):
        return self.main.locator(".unit > .content")

    def field(self, name):
        return self.page.locator(f"[name={name}]")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()
