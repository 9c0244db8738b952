#!/bin/sh
# Asks three questions about a ticket, then tells Dyad the right answer to one.
# Needs curl, TYPESAFE_BASE_URL and TYPESAFE_API_KEY.
set -eu
url=${TYPESAFE_BASE_URL%/}
headers=$(mktemp)
trap 'rm "$headers"' EXIT

curl -sS --fail-with-body "$url/v1/systemone" -D "$headers" \
  -H "Authorization: Bearer $TYPESAFE_API_KEY" -H "Content-Type: application/json" -d '{
  "model": "jev-latest",
  "state": "I was charged twice this month. Please refund one charge.",
  "questions": {
    "team": {"type": "choice", "instructions": "Which team should handle this?",
      "criteria": {"billing": "Charges and refunds", "shipping": "Parcels and delivery"}},
    "urgency": {"type": "score", "instructions": "How urgent is it?",
      "criteria": ["Low", "Medium", "High"]},
    "refund": {"type": "noul", "instructions": "Does the customer ask for money back?"}
  }}'
echo

id=$(grep -i '^x-typesafe-request-id:' "$headers" | cut -d' ' -f2 | tr -d '\r')
curl -sS --fail-with-body "$url/v1/feedback" \
  -H "Authorization: Bearer $TYPESAFE_API_KEY" -H "Content-Type: application/json" \
  -d '{"request_id": "'"$id"'", "question": "team", "correct_action": "billing"}'
echo
