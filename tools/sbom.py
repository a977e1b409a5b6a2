"""Prints a CycloneDX bill of materials: an environment's packages, and the bundled models.

python -m tools.sbom ENVIRONMENT
"""

import json
import subprocess
import sys
from pathlib import Path

from app import __version__
from app.inference.catalog import discover
from app.inference.manifest import Manifest

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"


def model_component(manifest: Manifest) -> dict[str, object]:
    return {
        "type": "machine-learning-model",
        "bom-ref": f"model:{manifest.name}",
        "name": manifest.name,
        "version": manifest.version,
        "description": manifest.description,
        "hashes": [{"alg": "SHA-256", "content": manifest.sha256}],
    }


def main(environment: str) -> None:
    command = [sys.executable, "-m", "cyclonedx_py", "environment", environment, "-E"]
    options = ["--pyproject", str(PYPROJECT), "--gather-license-texts"]
    bill = json.loads(subprocess.check_output([*command, *options]))
    bill["metadata"]["component"]["version"] = __version__  # pyproject.toml leaves it dynamic
    bill["components"] += [model_component(manifest) for _, manifest in discover(None).values()]
    print(json.dumps(bill, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
