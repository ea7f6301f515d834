"""The planner is offered only the few tools that fit."""

from pathlib import Path

from langchain_core.tools import StructuredTool

from sleuth import Agent
from sleuth.tools.catalog import Catalog
from sleuth.tools.langchain import from_langchain
from tests.support.research import plan, prompt_of, requests_for

LINES = Path(__file__).with_name("tool_requests.txt").read_text().splitlines()[1:]
ROWS = [[cell.strip() for cell in line.split("|")] for line in LINES]


def look_up(query: str) -> str:
    return "Nothing."


TOOLS = [
    StructuredTool.from_function(look_up, name=name, description=text) for name, text, _ in ROWS
]


def test_the_right_one_of_sixty_tools_is_offered(stores):
    tools = [from_langchain(tool) for tool in TOOLS]
    catalog = Catalog(tools, stores.embeddings)
    offered = [
        name in [tool.name for tool in catalog.best_for(request, tools, {})]
        for name, _, request in ROWS
        if request
    ]
    print(f"offered for {sum(offered)} of {len(offered)} requests")
    assert (len(tools), len(offered) >= 30) == (60, True)
    assert sum(offered) >= 0.9 * len(offered)


def test_the_prompt_hardly_grows_with_the_number_of_tools(web, scripted):
    model, sizes = scripted(plan=plan()), []
    for registered in (6, 60):
        own_tools = TOOLS[: registered - 3]  # Three tools are built in.
        with Agent(tools=own_tools) as agent:
            sizes.append(agent.ask(ROWS[0][2], memory=False).context_tokens[0])
    print(f"planner prompt with 6 and 60 tools: {sizes}")
    assert sizes[1] <= 1.2 * sizes[0]
    assert "get_weather(query)" in prompt_of(requests_for(model, "plan")[-1])
