"""Asks three questions about a ticket, then tells Dyad the right answer to one.

Needs `pip install typesafe-sdk`, TYPESAFE_BASE_URL and TYPESAFE_API_KEY.
"""

import json
import os
from urllib.request import Request, urlopen

from typesafe_sdk import Choice, Noul, Score, TypeSafeClient

url, key = os.environ["TYPESAFE_BASE_URL"].rstrip("/"), os.environ["TYPESAFE_API_KEY"]

with TypeSafeClient(base_url=url, api_key=key) as client:
    response = client.system_one(
        state="I was charged twice this month. Please refund one charge.",
        questions={
            "team": Choice(
                instructions="Which team should handle this?",
                criteria={"billing": "Charges and refunds", "shipping": "Parcels and delivery"},
            ),
            "urgency": Score(instructions="How urgent is it?", criteria=["Low", "Medium", "High"]),
            "refund": Noul(instructions="Does the customer ask for money back?"),
        },
    )

print("team:", response.choices["team"].choice)
print("urgency:", response.scores["urgency"].score)
print("refund:", response.nouls["refund"].noul)

# The SDK has no call for feedback.
feedback = {"request_id": response.request_id, "question": "team", "correct_action": "billing"}
headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
with urlopen(Request(f"{url}/v1/feedback", json.dumps(feedback).encode(), headers)) as reply:
    print("environment:", json.load(reply)["environment"])
