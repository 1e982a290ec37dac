"""Print the OpenAPI description as YAML."""

import json

import yaml

from attune_field.api.app import openapi


def as_yaml() -> str:
    # Through JSON, so that a part used twice is written out twice and not as a YAML alias.
    return yaml.safe_dump(json.loads(json.dumps(openapi())), sort_keys=False, width=120)


if __name__ == "__main__":
    print(as_yaml(), end="")
