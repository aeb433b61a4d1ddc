"""A bandit service as the textbook has it: a Flask view with one Redis read and one write for each request."""

import json
import os
import random
import uuid

import redis
from flask import Flask, Response, jsonify, request

WINDOW_S = 5

app = Flask(__name__)
store = redis.Redis.from_url(os.environ["BASELINE_REDIS"])


@app.post("/select")
def select() -> Response:
    search = request.get_json()
    key = f"counts:{search['query']}"
    counts = store.hgetall(key)

    def draw(document: str) -> float:
        clicks = int(counts.get(f"c:{document}".encode(), 0))
        shown = int(counts.get(f"n:{document}".encode(), 0))
        return random.betavariate(1 + clicks, 1 + max(shown - clicks, 0))

    results = sorted(search["candidates"], key=draw, reverse=True)[: search["k"]]
    decision_id = uuid.uuid4().hex
    write = store.pipeline(transaction=False)
    for document in results:
        write.hincrby(key, f"n:{document}")
    write.set(f"decision:{decision_id}", json.dumps([key, results]), ex=WINDOW_S)
    write.execute()
    return jsonify(decision_id=decision_id, results=results, degraded=False)


@app.post("/click")
def click() -> tuple[Response, int]:
    event = request.get_json()
    decision = store.get(f"decision:{event['decision_id']}")
    if decision is None:
        return jsonify(error="no such decision"), 404
    store.hincrby(json.loads(decision)[0], f"c:{event['document']}")
    return jsonify(status="accepted"), 202
