"""The server under test, which `tests/sdks.rs` starts."""

import os

import httpx2

URL, KEY = os.environ["TYPESAFE_BASE_URL"], os.environ["TYPESAFE_API_KEY"]

TEAMS = {
    "shipping": "Parcels, couriers and delivery",
    "billing": "Invoices, charges and refunds",
    "technical": "Crashes, errors and login",
}
CHARGED = "I was charged twice on my invoice. Please refund one charge."
TOO_LONG = "My parcel is late. " * 8_000


def native(method, path, body=None):
    """Calls one of Dyad's own routes, which no SDK knows."""
    headers = {"Authorization": f"Bearer {KEY}"}
    reply = httpx2.request(method, URL + path, json=body, headers=headers, timeout=60)
    assert reply.status_code == 200, reply.text
    return reply.json()


def feedback(request_id, question, correct_action):
    body = {"request_id": request_id, "question": question, "correct_action": correct_action}
    return native("POST", "/v1/feedback", body)
