"""A question that never changes gets better from feedback alone. Its options' names say nothing."""

import time

from typesafe_sdk import Choice, TypeSafeClient

from server import KEY, URL, native

DESKS = {
    "north": ["my invoice", "a double charge", "the refund", "my card payment"],
    "south": ["a late parcel", "the courier", "my delivery", "a lost package"],
    "east": ["an app crash", "a software bug", "the error screen", "a frozen login page"],
    "west": ["a job opening", "my interview", "an internship", "my job application"],
}
TAUGHT_FRAMES = ["Help me with", "I am writing about", "Any news on", "A question on"]
UNSEEN_FRAMES = ["Please look into", "Can you tell me about"]
QUESTIONS = {"desk": Choice(instructions="Route a message.", criteria=dict.fromkeys(DESKS))}
PATIENCE_SECONDS = 300


def messages(frames):
    return [
        (f"{frame} {subject}", desk)
        for frame in frames
        for desk, subjects in DESKS.items()
        for subject in subjects
    ]


with TypeSafeClient(base_url=URL, api_key=KEY) as client:

    def ask(state):
        return client.system_one(state, QUESTIONS)

    def adapter():
        return ask("Where is my parcel?").raw_http_response.json()["answers"]["desk"]["x_adapter"]

    def accuracy():
        rows = messages(UNSEEN_FRAMES)
        return sum(ask(state).choices["desk"].choice == desk for state, desk in rows) / len(rows)

    before = accuracy()
    assert adapter() is None
    entries = [
        {"request_id": ask(state).request_id, "question": "desk", "correct_action": desk}
        for state, desk in messages(TAUGHT_FRAMES)
    ]
    stored = native("POST", "/v1/feedback/batch", {"feedback": entries})["feedback"]
    (environment,) = {entry["environment"] for entry in stored}

    deadline = time.monotonic() + PATIENCE_SECONDS
    while adapter() is None:
        assert time.monotonic() < deadline, native("GET", f"/v1/environments/{environment}/jobs")
        time.sleep(1)
    after = accuracy()

print(f"Right on unseen states: {before:.0%} before {len(entries)} labels, and {after:.0%} after.")
assert before <= 0.55 and after >= 0.85
