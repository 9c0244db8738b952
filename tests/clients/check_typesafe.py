"""TypeSafe's Python SDK, which validates every answer strictly."""

import base64
import json
import unittest

import httpx2
from backports import zstd
from typesafe_sdk import (
    Box,
    Choice,
    Image,
    Noul,
    Score,
    TypeSafeAuthenticationError,
    TypeSafeBadRequestError,
    TypeSafeClient,
    TypeSafeUnprocessableEntityError,
)

from server import CHARGED, KEY, TEAMS, TOO_LONG, URL, feedback, native

TEAM = {"team": Choice(instructions="Which team should handle this?", criteria=TEAMS)}
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


class TypeSafe(unittest.TestCase):
    def connect(self, api_key=KEY, **options):
        return self.enterContext(TypeSafeClient(base_url=URL, api_key=api_key, **options))

    def test_three_types_and_feedback_on_each(self):
        levels = ["Low", {"level": "Medium"}, "High"]
        questions = TEAM | {
            "urgency": Score(instructions="How urgent is it?", criteria=levels),
            "refund": Noul(instructions="Does the customer ask for money back?"),
        }
        response = self.connect().system_one({"ticket": CHARGED}, questions)
        self.assertEqual(response.model, "dyad")
        self.assertGreater(response.usage.input_tokens, 0)

        team, urgency = response.choices["team"], response.scores["urgency"]
        self.assertEqual((team.choice, list(team.probabilities)), ("billing", list(TEAMS)))
        self.assertAlmostEqual(team.confidence, (3 * team.probabilities["billing"] - 1) / 2)
        self.assertEqual(urgency.legend, dict(enumerate(levels)))
        self.assertAlmostEqual(urgency.score, sum(n * p for n, p in urgency.probabilities.items()))
        for answer in team, urgency:
            self.assertAlmostEqual(sum(answer.probabilities.values()), 1)
        self.assertTrue(0 <= response.nouls["refund"].noul <= 1)

        raw = response.raw_http_response.json()["answers"]
        for name, label in {"team": "billing", "urgency": 1, "refund": True}.items():
            stored = feedback(response.request_id, name, label)
            self.assertEqual(stored["decision_id"], raw[name]["x_decision_id"])

    def test_extra_fields(self):
        for effort in "fast", "standard":
            response = self.connect().system_one(CHARGED, TEAM, extra_body={"x_effort": effort})
            raw = response.raw_http_response.json()["answers"]["team"]
            self.assertEqual(raw["x_effort"], effort)

    def test_models(self):
        names = {model.name for model in self.connect().models.list().models}
        self.assertLessEqual({"dyad", "jev-latest", "jev-preview"}, names)

    def test_a_large_body_goes_out_as_zstd(self):
        sent, state = [], " ".join([CHARGED] * 20)
        client = self.connect(http_client=httpx2.Client(event_hooks={"request": [sent.append]}))
        response = client.system_one(state, TEAM, extra_body={"x_effort": "fast"})
        self.assertEqual(sent[-1].headers["content-encoding"], "zstd")
        body = zstd.decompress(sent[-1].content)
        self.assertGreater(len(body), 1024)
        self.assertEqual(json.loads(body)["state"], state)
        decision = response.raw_http_response.json()["answers"]["team"]["x_decision_id"]
        self.assertEqual(native("GET", f"/v1/decisions/{decision}")["state"], state)

    def test_a_wrong_key(self):
        with self.assertRaises(TypeSafeAuthenticationError) as caught:
            self.connect(api_key="wrong").system_one(CHARGED, TEAM)
        self.assertEqual(caught.exception.body["detail"]["error_type"], "authentication_error")
        self.assertTrue(caught.exception.request_id)

    def test_an_invalid_request(self):
        with self.assertRaisesRegex(TypeSafeUnprocessableEntityError, "unknown variant `utmost`"):
            self.connect().system_one(CHARGED, TEAM, extra_body={"x_effort": "utmost"})

    def test_too_many_tokens(self):
        with self.assertRaises(TypeSafeBadRequestError) as caught:
            self.connect().system_one(TOO_LONG, TEAM)
        self.assertEqual(caught.exception.body["detail"]["error_type"], "max_tokens_exceeded")

    def test_an_image_is_refused(self):
        with self.assertRaisesRegex(TypeSafeBadRequestError, "cannot take images"):
            self.connect().system_one({"photo": Image(PIXEL)}, TEAM)

    def test_a_box_is_refused(self):
        with self.assertRaisesRegex(TypeSafeBadRequestError, "cannot take `box` questions"):
            self.connect().system_one(CHARGED, {"where": Box(instructions="The invoice")})


if __name__ == "__main__":
    unittest.main()
