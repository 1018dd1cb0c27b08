from engine.records.transcript import ToolSpec
from engine.sandbox.guidance import interface_of


def spec(words="Open a ticket.", kind="string", writes=True):
    parameters = {"type": "object", "properties": {"description": {"type": kind, "description": words}}}
    return ToolSpec("open_ticket", words, parameters, writes)


def test_a_servers_tool_keeps_its_interface_when_only_its_words_change():
    assert interface_of(spec(words="File a ticket.")) == interface_of(spec())
    assert interface_of(spec(kind="integer")) != interface_of(spec())
    assert interface_of(spec(writes=False)) != interface_of(spec())
