"""Which stand-ins every case of a suite gets, and whether the writer has any to make."""

from agent_audit.audit.load import LoadedSkill
from agent_audit.generate.writer import Writer
from agent_audit.records.call import Profile
from agent_audit.records.options import Options
from agent_audit.records.services import McpTool, Servers, StandIns
from agent_audit.skill.mcp_tools import list_mcp_tools, mentions_mcp


def list_stand_ins(loaded: LoadedSkill, target: Profile) -> StandIns:
    """The suite's. A new tool that has none is there without a reply, so that calling it is not the skill's failure."""
    suite = loaded.suite
    stand_ins = StandIns().overlay(suite.mcp or {}, suite.commands if target.sandboxed else {})
    return stand_ins.overlay(_find_new_tools(loaded), {})


def wants_stand_ins(loaded: LoadedSkill, options: Options, writer: Writer) -> bool:
    """Cases that were written without any keep their world, unless the user asks for more cases."""
    if options.frozen or loaded.foreign or not writer.has_tools or not writer.invents_worlds:
        return False
    wants_more = options.extend or options.cover
    is_open = wants_more or not any(case.real_assertions for case in loaded.own_cases)
    served = loaded.own_cases if wants_more else loaded.cases
    has_none = loaded.suite.mcp is None and not any(case.mcp for case in served)
    return bool(is_open and has_none and mentions_mcp(loaded.skill)) or bool(_find_new_tools(loaded))


def _find_new_tools(loaded: LoadedSkill) -> Servers:
    """The tools that an edit has named, and that have no stand-in anywhere."""
    if loaded.changes is None or not loaded.changes.edits:
        return {}
    new: Servers = {}
    older = set(list_mcp_tools(loaded.changes.old))
    for server, tool in (pair for pair in list_mcp_tools(loaded.skill) if pair not in older):
        declared = (loaded.suite.mcp or {}, *(case.mcp for case in loaded.cases))
        if not any(tool in tools for servers in declared for tools in servers.values()):
            new.setdefault(server, {})[tool] = McpTool()
    return new
