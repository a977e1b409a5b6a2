"""The image's health check: exits 0 when the service in this container is ready."""

import os
import sys

import httpx

scheme = "https" if os.environ.get("BRAINSLICE_TLS_CERT") else "http"
port = sys.argv[1] if len(sys.argv) > 1 else 8000
# The certificate names the host as clients see it, not as this loopback address.
httpx.get(f"{scheme}://127.0.0.1:{port}/readyz", verify=False, trust_env=False).raise_for_status()
