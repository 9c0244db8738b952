"""The official MCP client, with its default negotiation and with the older handshake."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import jsonschema
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from server import CHARGED, KEY, TEAMS, URL, native

ENVIRONMENT = "mcp-support"
RAIN = "What is the weather forecast for Oslo? Will it rain?"


def tool(name, description, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    schema["additionalProperties"] = False
    return {"name": name, "description": description, "inputSchema": schema}


# Every value is bounded, so that even the tests' small model finishes within its budget.
TOOLS = [
    tool(
        "send_mail",
        "Send an email to a person",
        to={"type": "string", "maxLength": 30},
        urgent={"type": "boolean"},
    ),
    tool(
        "get_weather",
        "Get the weather forecast for a city",
        city={"type": "string", "maxLength": 30},
        days={"type": "integer", "minimum": 1, "maximum": 7},
        unit={"type": "string", "enum": ["celsius", "fahrenheit"]},
    ),
]
WEATHER = TOOLS[1]["inputSchema"]


@asynccontextmanager
async def connected(key, mode, statuses=None):
    async def note(response):
        if statuses is not None:
            statuses.append(response.status_code)

    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, event_hooks={"response": [note]}) as http,
        Client(streamable_http_client(f"{URL}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def answer(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result
    # Some hosts show their model only the text.
    assert json.loads(result.content[0].text) == result.structured_content, result
    return result.structured_content


async def refusal(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error, result
    return result.structured_content or json.loads(result.content[0].text)


async def lists(client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools.keys() == {"list_environments", "decide", "select_tool", "give_feedback"}, tools
    for own in tools.values():
        assert own.description and own.input_schema["type"] == "object", own
        jsonschema.Draft202012Validator.check_schema(own.input_schema)
    assert set(tools["decide"].input_schema["required"]) == {"environment", "state"}
    page = await answer(client, "list_environments")
    assert ENVIRONMENT in [own["name"] for own in page["environments"]], page


async def decides_and_takes_feedback(client):
    request = {"state": CHARGED, "effort": "fast"}
    decision = await answer(client, "decide", environment=ENVIRONMENT, **request)
    assert decision["action"] == "billing" and decision["effort"] == "fast", decision
    assert decision["probabilities"].keys() == TEAMS.keys(), decision
    over_rest = native("POST", f"/v1/environments/{ENVIRONMENT}/decisions", request)
    assert decision.keys() == over_rest.keys(), (decision, over_rest)

    allowed = ["shipping", "technical"]
    narrowed = await answer(client, "decide", environment=ENVIRONMENT, allowed=allowed, **request)
    assert sorted(narrowed["probabilities"]) == allowed, narrowed

    given = {"decision_id": decision["id"], "reward": 0.25, "correct_action": "shipping"}
    feedback = await answer(client, "give_feedback", **given)
    logged = native("GET", f"/v1/decisions/{decision['id']}")
    assert logged["state"] == CHARGED, logged
    assert given.items() <= feedback.items() and given.items() <= logged["feedback"].items(), logged


async def selects_tools(client):
    request = {"state": RAIN, "effort": "fast"}
    for source in [{"tools": TOOLS}, {"environment": "mcp-tools"}]:
        call = await answer(client, "select_tool", **request, **source)
        assert call["action"] == "get_weather" and not call.get("arguments_error"), call
        jsonschema.validate(call["arguments"], WEATHER)
    bare = await answer(client, "select_tool", tools=TOOLS, arguments=False, **request)
    assert bare["action"] == "get_weather" and bare.get("arguments") is None, bare


async def reports_refusals(client):
    problem = await refusal(client, "decide", environment="missing", state=CHARGED)
    assert problem["status"] == 404, problem
    problem = await refusal(
        client, "decide", environment=ENVIRONMENT, state=CHARGED, allowed=["legal"]
    )
    assert (problem["status"], problem["field"]) == (422, "allowed[0]"), problem
    problem = await refusal(client, "select_tool", state=RAIN)
    assert problem["status"] in [400, 422], problem


async def keeps_to_the_scopes(mode):
    key = native("POST", "/v1/keys", {"name": f"mcp {mode}", "scopes": ["decide"]})["api_key"]
    async with connected(key, mode) as client:
        decision = await answer(
            client, "decide", environment=ENVIRONMENT, state=CHARGED, effort="fast"
        )
        problem = await refusal(client, "give_feedback", decision_id=decision["id"], reward=1)
        assert problem["status"] == 403, problem
        assert (await refusal(client, "list_environments"))["status"] == 403
    assert native("GET", f"/v1/decisions/{decision['id']}").get("feedback") is None


async def is_refused(key, mode):
    statuses = []
    try:
        async with connected(key, mode, statuses) as client:
            await client.list_tools()
    except* MCPError:
        pass
    assert set(statuses) == {401}, statuses


async def main():
    teams = [{"name": name, "description": text} for name, text in TEAMS.items()]
    tools = [
        {"name": own["name"], "description": own["description"], "parameters": own["inputSchema"]}
        for own in TOOLS
    ]
    native("PUT", f"/v1/environments/{ENVIRONMENT}", {"actions": teams})
    native("PUT", "/v1/environments/mcp-tools", {"actions": tools})
    for mode in ["auto", "legacy"]:
        async with connected(KEY, mode) as client:
            for check in [lists, decides_and_takes_feedback, selects_tools, reports_refusals]:
                await check(client)
        await keeps_to_the_scopes(mode)
        for key in [None, "wrong"]:
            await is_refused(key, mode)


asyncio.run(main())
