"""OpenAI's Python SDK."""

import unittest

from openai import AuthenticationError, BadRequestError, OpenAI

from server import CHARGED, KEY, TEAMS, TOO_LONG, URL, feedback

TEAM = {
    "type": "choice",
    "name": "team",
    "instructions": "Which team should handle this?",
    "choices": [{"value": name, "description": text} for name, text in TEAMS.items()],
}


class Decisions(unittest.TestCase):
    def connect(self, key=KEY):
        # By default the SDK accepts an answer of any shape.
        client = OpenAI(base_url=f"{URL}/v1", api_key=key, _strict_response_validation=True)
        return self.enterContext(client)

    def decide(self, state, questions, key=KEY):
        decisions = self.connect(key).decisions
        return decisions.create(model="gpt-6-luna", input=state, questions=questions)

    def test_three_types_and_feedback_on_each(self):
        labels = ["Low", "Medium", "High"]
        sides = [
            {"value": True, "description": "About charges and refunds"},
            {"value": False, "description": "About parcels and delivery"},
        ]
        questions = [
            {"type": "predicate", "name": "refund", "instructions": "Is a refund asked for?"},
            {"type": "choice", "name": "money", "instructions": "About money?", "choices": sides},
            {
                "type": "score",
                "instructions": "How urgent is it?",
                "levels": [{"label": label} for label in labels],
            },
        ]
        decision = self.decide(CHARGED, questions)
        refund, money, urgency = decision.answers
        self.assertEqual(
            [(answer.type, answer.name) for answer in decision.answers],
            [("predicate", "refund"), ("choice", "money"), ("score", None)],
        )
        self.assertTrue(0 <= refund.probability <= 1)
        self.assertIsInstance(money.choice, bool)
        self.assertEqual([side.value for side in money.probabilities], [True, False])
        levels = urgency.probabilities
        self.assertEqual([(level.value, level.label) for level in levels], list(enumerate(labels)))
        self.assertAlmostEqual(urgency.score, sum(own.value * own.probability for own in levels))
        self.assertGreater(decision.usage.total_tokens, 0)

        given = [("refund", True, "yes"), ("money", True, "true"), ("#2", 1, "Medium")]
        for answer, (name, label, action) in zip(decision.answers, given, strict=True):
            stored = feedback(decision._request_id, name, label)
            self.assertEqual(stored["decision_id"], answer.x_decision_id)
            self.assertEqual(stored["correct_action"], action)

    def test_messages(self):
        messages = [
            {"role": "user", "content": "Hello."},
            {"role": "user", "content": [{"type": "input_text", "text": CHARGED}]},
        ]
        self.assertEqual(self.decide(messages, [TEAM]).answers[0].choice, "billing")

    def test_models(self):
        names = {model.id for model in self.connect().models.list()}
        self.assertLessEqual({"dyad", "gpt-6-luna"}, names)

    def test_a_wrong_key(self):
        with self.assertRaises(AuthenticationError) as caught:
            self.decide(CHARGED, [TEAM], key="wrong")
        self.assertEqual(caught.exception.code, "invalid_api_key")
        self.assertTrue(caught.exception.request_id)

    def test_an_invalid_request(self):
        with self.assertRaisesRegex(BadRequestError, "the same `value`") as caught:
            self.decide(CHARGED, [TEAM | {"choices": [{"value": "billing"}] * 2}])
        self.assertEqual(caught.exception.param, "questions[0]")

    def test_too_many_tokens(self):
        with self.assertRaises(BadRequestError) as caught:
            self.decide(TOO_LONG, [TEAM])
        self.assertEqual(caught.exception.code, "context_length_exceeded")

    def test_an_image_is_refused(self):
        image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
        with self.assertRaisesRegex(BadRequestError, "cannot take images"):
            self.decide([{"role": "user", "content": [image]}], [TEAM])


if __name__ == "__main__":
    unittest.main()
