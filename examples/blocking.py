"""The SDK without async, on a Field inside this process. It needs no server."""

import attune

with attune.sync.embedded("./memory") as field:
    tester = field.register(id="tester", role="tester")
    tester.record(type="observation", content="Login fails on Safari.", intent={"purpose": "Report a bug"})

    developer = field.register(id="developer", role="developer", interests=["login bugs"])
    print(developer.attune().render())
