"""`python -m app.api.openapi > openapi/openapi.json` regenerates the API's description."""

import json

from app.api.application import describe_routes

if __name__ == "__main__":
    print(json.dumps(describe_routes().openapi(), indent=2))
