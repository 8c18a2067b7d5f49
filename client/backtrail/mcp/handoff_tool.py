"""The tool that sums a session up for the agent that takes over."""

from backtrail.async_client import AsyncClient
from backtrail.mcp.replies import Reply, json_line
from backtrail.mcp.tool import Tool


class Handoff(Tool):
    """To take over a session's work: its goal, to-dos, edits, failures and last answer."""

    name = "handoff"
    session: str

    async def call(self, client: AsyncClient) -> Reply:
        found = client.handoff(self.session, fresh=True)
        handoff = await found.finish()
        return Reply(lines=[json_line({"digest": handoff.text})], coverage=found.coverage)
