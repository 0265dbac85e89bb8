"""Serves the workbench to a browser on this computer, and to nothing else.

Any web page may send requests to a local port. So a request must name a loopback host, come from
the page's own origin, and bear the token in the address that the command prints.
"""

import logging
import secrets
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from neurotile.errors import NeurotileError
from neurotile.live.saving import ExistsError
from neurotile.live.session import Session, StaleError
from neurotile.plot.viewer.packing import as_json

HOST = "127.0.0.1"
_MAX_REQUEST = 1 << 24  # bytes: room for a pin on every neuron of a large machine
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(session: Session, token: str, worker: Executor) -> Flask:
    """The web application. `worker` has one thread, which alone touches the session."""
    app = Flask(__name__, static_folder=None)
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=_MAX_REQUEST)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its lines would show the token

    def answer(method: Callable[..., object], *given: object) -> Response:
        result = worker.submit(method, *given).result()
        return Response(as_json(result, small=False), mimetype="application/json")

    @app.before_request
    def admit() -> None:
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "requests from another origin are refused; use the workbench's own page")
        offered = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if request.endpoint == "page":
            offered = request.args.get("token", "")
        if not secrets.compare_digest(offered.encode(), token.encode()):
            abort(403, "the token is missing or wrong; open the address that the command printed")

    @app.get("/")
    def page() -> Any:
        return worker.submit(session.page).result()

    @app.get("/state")
    def state() -> Any:
        return answer(session.state)

    @app.get("/settings")
    def settings() -> Any:
        return answer(session.bench.settings, request.args.get("name", ""))

    @app.post("/change")
    def change() -> Any:
        return answer(session.change, request.get_json())

    @app.post("/save")
    def save() -> Any:
        return answer(session.save, request.get_json())

    @app.errorhandler(NeurotileError)
    def refuse(error: NeurotileError) -> Any:
        conflict = {ExistsError: "exists", StaleError: "stale"}.get(type(error))
        return {"error": str(error), "conflict": conflict}, 409 if conflict else 400

    @app.errorhandler(HTTPException)
    def reject(error: HTTPException) -> Any:
        return {"error": error.description}, error.code

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app
