"""Puts the routes together."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import __version__
from app.api import classify, health, models, monitoring, page, predictions, problems
from app.api.access import PUBLIC_FOLDER, Access, is_public
from app.api.door import Door
from app.api.exams import ExamQueue
from app.problem import Problem
from app.service import Service
from app.settings import Settings

ROUTERS = (
    classify.router,
    models.router,
    predictions.router,
    monitoring.router,
    health.router,
    page.router,
)

_DESCRIPTION = """Finds glioma, meningioma and pituitary tumours in brain MRI.
**For research use only: not for diagnosis.**

Until an API key has been made (`brainslice keys add NAME`), the service answers its own machine
only, and needs none. After that, use **Authorize**.
"""


def create_app(settings: Settings, service: Service, access: Access) -> FastAPI:
    app = describe_routes()
    app.state.settings = settings
    app.state.service = service
    app.state.queue = ExamQueue(settings.max_queue, service.workers.threads)
    app.state.probe = None
    app.add_middleware(Door, settings, access, app.state.queue)
    problems.install(app)
    return app


def describe_routes() -> FastAPI:
    """The routes and their OpenAPI document, with nothing behind them yet."""
    app = FastAPIOffline(
        title="brainslice",
        version=__version__,
        description=_DESCRIPTION,
        redoc_url=None,
        redirect_slashes=False,
        static_url=f"{PUBLIC_FOLDER}docs",
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        # Its traces would carry paths and the texts of exceptions, which can name a patient.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    for router in ROUTERS:
        app.include_router(router)
    generate = app.openapi
    app.openapi = cache(lambda: _with_keys_and_problems(generate()))  # type: ignore[method-assign]
    return app


def _with_keys_and_problems(document: dict[str, Any]) -> dict[str, Any]:
    """Adds what the door does, which FastAPI cannot see in the routes."""
    components = document["components"]
    components["schemas"]["Problem"] = Problem.model_json_schema()
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if is_public(path) else [{"key": []}]
    return document
