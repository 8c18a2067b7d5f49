"""An agent's call that a release's MCP server took is still taken."""

from mcp import Client, StdioServerParameters

from tests.release.programs import TODAY, scratch_home


async def schemas(program):
    python, *arguments = program.command
    with scratch_home() as home:
        server = StdioServerParameters(command=python, args=[*arguments, "mcp"], env=program.environment, cwd=home.path)
        async with Client(server) as client:
            listed = await client.list_tools()
    return {tool.name: tool.input_schema for tool in listed.tools}


def assert_accepts_as_much(old, new, where):
    assert new["type"] == old["type"], where
    assert set(new.get("required", [])) <= set(old.get("required", [])), where
    if "enum" in new:
        assert "enum" in old, where
        assert set(old["enum"]) <= set(new["enum"]), where
    if "items" in old:
        assert_accepts_as_much(old["items"], new["items"], f"{where}[]")
    for name, argument in old.get("properties", {}).items():
        assert name in new["properties"], where
        assert_accepts_as_much(argument, new["properties"][name], f"{where}.{name}")


async def test_every_tool_takes_the_arguments_that_it_took(release):
    old = await schemas(release)
    new = await schemas(TODAY)
    assert "search" in old
    assert old.keys() <= new.keys()
    for name, schema in old.items():
        assert_accepts_as_much(schema, new[name], name)
