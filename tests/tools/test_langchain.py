import asyncio
import json
import threading
from collections.abc import Callable
from enum import Enum

import jsonschema
import pytest
from langchain_core.tools import BaseTool, StructuredTool, ToolException, tool
from langchain_core.tools import Tool as PlainTool
from pydantic import BaseModel

from sleuth import Agent
from sleuth.errors import UsageError
from sleuth.tools import langchain
from sleuth.tools.base import ToolContext, ToolError
from sleuth.tools.langchain import from_langchain
from tests.support.research import prompt_of, requests_for

pytestmark = pytest.mark.anyio


async def call(own, **args):
    adapted = from_langchain(own)
    jsonschema.validate(args, adapted.parameters)
    return await adapted.run(args, ToolContext("ann", "How warm?"))


def returning(value):
    return StructuredTool.from_function(lambda: value, name="own", description="Gives a value.")


async def test_a_synchronous_tool_runs_off_the_loop_and_is_citable():
    @tool
    def temperature(city: str, unit: str = "C") -> int:
        """The temperature
        in a city."""
        assert threading.current_thread() is not threading.main_thread()
        return 21

    adapted = from_langchain(temperature)
    assert adapted.signature == "temperature(city, unit?)"
    assert adapted.description == "The temperature in a city."
    result = await call(temperature, city="Huế")
    [passage] = result.passages
    assert result.exact
    assert passage.quoted == 'temperature(city="Huế")\n21'
    assert passage.url.startswith("tool:temperature#")
    assert passage.url != (await call(temperature, city="Oslo")).passages[0].url


async def test_every_way_to_define_a_tool_works():
    class Place(BaseModel):
        city: str

    @tool
    async def nested(place: Place) -> str:
        """Async, with a model as its argument."""
        return place.city

    @tool(response_format="content_and_artifact")
    def with_artifact(city: str) -> tuple[str, bytes]:
        """Keeps its artifact to itself."""
        return city, b"raw"

    class Subclassed(BaseTool):
        name: str = "sub classed"
        description: str = "A subclass."

        def _run(self, city: str) -> str:
            return city

    plain = PlainTool("plain", lambda text: text, "Takes one string.")
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    described = StructuredTool(
        name="d", description="d", args_schema=schema, func=lambda city: city
    )
    results = [
        await call(nested, place={"city": "Oslo"}),
        await call(plain, tool_input="Oslo"),
        *[await call(own, city="Oslo") for own in (with_artifact, Subclassed(), described)],
    ]
    assert [result.passages[0].text for result in results] == ["Oslo"] * 5
    assert from_langchain(plain).signature == "plain(tool_input)"


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"city": "Huế"}, '{"city": "Huế"}'),
        (["a", "b"], "b"),
        ([{"type": "text", "text": "Block."}], "Block."),
        ([{"type": "file", "name": "a.txt", "size": 70}], "70"),
        (0, "0"),
        ("bad \ud83d", "bad ?"),
    ],
)
async def test_any_value_becomes_text(value, text):
    assert text in (await call(returning(value))).passages[0].text


@pytest.mark.parametrize("value", [None, "", " \n"])
async def test_no_output_is_no_evidence(value):
    assert (await call(returning(value))).passages == []


async def test_long_output_is_split_and_capped():
    result = await call(returning("A sentence of some length about nothing.\n\n" * 6000))
    assert not result.exact
    assert len(result.passages) > 100
    assert "200,000 characters" in result.warnings[0]


@pytest.mark.parametrize("error", [KeyError("gone"), TimeoutError("gone"), ToolException("gone")])
async def test_a_failure_is_a_tool_error_even_when_the_tool_handles_it(error):
    def fail():
        raise error

    own = StructuredTool.from_function(fail, description="Fails.", handle_tool_error=True)
    with pytest.raises(ToolError, match=r"fail failed: .*gone"):
        await call(own)


async def test_a_tool_that_hangs_is_given_up(monkeypatch):
    @tool
    async def hang() -> str:
        """Never returns."""
        await asyncio.Event().wait()

    monkeypatch.setattr(langchain, "CALL_SECONDS", 0.01)
    with pytest.raises(ToolError, match="no result within"):
        await call(hang)


def test_what_cannot_be_a_tool_is_a_usage_error():
    @tool
    def apply(function: Callable[[], int]) -> int:
        """Takes what a model cannot write."""
        return function()

    with pytest.raises(UsageError, match="JSON types"):
        from_langchain(apply)
    with pytest.raises(UsageError, match="wrap the function"):
        from_langchain(len)


def test_the_planner_is_shown_enums_and_nested_models(scripted):
    class Place(BaseModel):
        postcode: str

    unit_type = Enum("Unit", {"C": "celsius", "F": "fahrenheit"})

    @tool
    def temperature(unit: unit_type, places: list[Place]) -> int:
        """The temperature in some places."""

    model = scripted(plan='{"calls": [], "then": "answer"}')
    with Agent(tools=[temperature]) as agent:
        agent.ask("What is the temperature in Oslo?")
    request = requests_for(model, "plan")[0]
    assert "unit: celsius|fahrenheit" in prompt_of(request)
    assert "postcode" in json.dumps(request["response_format"])


async def test_a_recursive_argument_is_still_checked():
    class Part(BaseModel):
        parts: list["Part"]

    @tool
    def count(whole: Part) -> int:
        """Counts parts."""
        return len(whole.parts)

    assert (await call(count, whole={"parts": [{"parts": []}]})).note == "1"
    with pytest.raises(jsonschema.ValidationError):
        await call(count, whole={"parts": [{}]})
