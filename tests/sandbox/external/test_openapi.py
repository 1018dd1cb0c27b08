import pytest

from engine.errors import InputError, ToolError
from engine.sandbox.external.openapi import OpenApiReader
from engine.sandbox.external.settings import OpenApiSettings

TEXT = {"type": "string"}
NOTE = {"$ref": "#/components/schemas/Note"}


def body(schema, kind="application/json"):
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema}}}}


SPEC = {
    "openapi": "3.0.3",
    "servers": [{"url": "https://api.example.com/{version}", "variables": {"version": {"default": "v2"}}}],
    "paths": {
        "/notes/{id}": {
            "parameters": [{"$ref": "#/components/parameters/Id"}],
            "get": {
                "parameters": [
                    {"name": "tags", "in": "query", "schema": {"type": "array"}},
                    {"name": "X-Key", "in": "header", "required": True, "schema": TEXT},
                    {"name": "X-Language", "in": "header", "schema": TEXT},
                ]
            },
            "patch": {"operationId": "edit_notes__id__patch", "summary": "Edit.", **body(NOTE)},
            "put": {"operationId": "replace", **body({"properties": {"id": TEXT}})},
        },
        "/login": {"post": {"operationId": "login", **body(NOTE, "application/x-www-form-urlencoded")}},
        "/files": {"post": {"operationId": "upload", **body({}, "multipart/form-data")}},
    },
    "components": {
        "parameters": {"Id": {"name": "id", "in": "path", "required": True, "description": "Which.", "schema": TEXT}},
        "schemas": {"Note": {"properties": {"text": TEXT, "parent": NOTE}, "required": ["text"]}},
    },
}


LINKS = {str(n): {"$ref": f"#/components/schemas/{n}"} for n in range(20)}


def spec_of(operation, schemas=None):
    paths = {"/{id}": {"post": {"operationId": "act", **operation}}}
    return {"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas}}


def operations(spec=SPEC, exclude=("upload",)):
    settings = OpenApiSettings(command=["app"], exclude=list(exclude), headers={"x-key": "k"})
    return OpenApiReader(spec, settings).operations()


def test_each_operation_is_a_tool_with_one_flat_schema():
    found = operations()
    assert {name: each and each.spec.writes for name, each in found.items()} == {
        "get_notes_id": False,
        "edit": True,
        "replace": True,
        "login": True,
        "upload": None,
    }
    assert found["edit"].spec.parameters == {
        "type": "object",
        "properties": {"id": {"type": "string", "description": "Which."}, "text": TEXT, "parent": {"type": "object"}},
        "required": ["id", "text"],
    }
    assert list(found["get_notes_id"].spec.parameters["properties"]) == ["id", "tags", "X-Language"]


@pytest.mark.parametrize(
    ("name", "arguments", "parts"),
    [
        (
            "get_notes_id",
            {"id": "a?b#", "tags": [1, True]},
            {"url": "/v2/notes/a%3Fb%23", "params": {"tags": ["1", "true"]}},
        ),
        ("get_notes_id", {"id": 7, "tags": None, "X-Language": "en"}, {"params": {}, "headers": {"X-Language": "en"}}),
        ("edit", {"id": 7, "text": None}, {"method": "PATCH", "content": b'{"text":null}'}),
        ("replace", {"id": 7, "body": {"id": 8}}, {"url": "/v2/notes/7", "content": b'{"id":8}'}),
        ("login", {"text": "me"}, {"data": {"text": "me"}}),
    ],
)
def test_each_argument_goes_to_its_place(name, arguments, parts):
    request = operations()[name].request(arguments)
    assert {key: request[key] for key in parts} == parts


@pytest.mark.parametrize(
    ("style", "value", "query"),
    [
        ({"explode": False}, [1, 2], {"q": "1,2"}),
        ({"style": "pipeDelimited"}, [1, 2], {"q": "1|2"}),
        ({}, {"a": 1, "b": None}, {"a": "1"}),
        ({"explode": False}, {"a": 1}, {"q": "a,1"}),
        ({"style": "deepObject", "explode": True}, {"a": 1}, {"q[a]": "1"}),
        ({"content": {"application/json": {}}}, [1, 2], {"q": "[1,2]"}),
    ],
)
def test_a_list_or_an_object_is_written_in_the_style_of_its_parameter(style, value, query):
    act = operations(spec_of({"parameters": [{"name": "id", "in": "path"}, {"name": "q", "in": "query"} | style]}))[
        "act"
    ]
    request = act.request({"id": [7, 8], "q": value})
    assert (request["url"], request["params"]) == ("/7%2C8", query)


def test_a_field_that_is_only_in_responses_is_not_asked_for():
    fields = {"id": TEXT | {"readOnly": True}, "text": {"$ref": "#/components/schemas/Note/properties/text"}}
    spec = spec_of(body({"properties": fields, "required": ["id", "text"]}), SPEC["components"]["schemas"])
    assert operations(spec)["act"].spec.parameters == {
        "type": "object",
        "properties": {"text": TEXT},
        "required": ["text"],
    }


def test_a_form_field_may_have_the_name_of_a_parameter():
    form = body({"properties": {"id": TEXT}}, "application/x-www-form-urlencoded")
    act = operations(spec_of({"parameters": [{"name": "id", "in": "path"}], **form}))["act"]
    request = act.request({"id": 7, "body": {"id": 8}})
    assert (request["url"], request["data"]) == ("/7", {"id": "8"})


@pytest.mark.parametrize(
    "arguments", [{}, {"id": ".."}, {"id": "1/purge"}, {"id": 1, "X-Key": "mine"}, {"id": 1, "X-Language": "a\r\nb: c"}]
)
def test_an_argument_that_would_alter_the_request_is_refused(arguments):
    with pytest.raises(ToolError, match="Invalid arguments"):
        operations()["get_notes_id"].request(arguments)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (SPEC, '"upload".*takes multipart/form-data. Add it to exclude'),
        ({"swagger": "2.0"}, "not an OpenAPI 3 spec"),
        (SPEC | {"components": {}}, '"#/components/parameters/Id", which is not there'),
        (SPEC | {"paths": []}, "can't be read"),
        (spec_of(body({"$ref": "notes.json#/Note"})), "in another file"),
        (spec_of({"parameters": [{"name": "id", "in": place} for place in ("path", "query")]}), "two parameters"),
        (spec_of(body(LINKS["0"]), {name: {"properties": LINKS} for name in LINKS}), "more than 2,000 times"),
    ],
)
def test_a_spec_that_cannot_be_used_is_explained(spec, message):
    with pytest.raises(InputError, match=message):
        operations(spec, exclude=())
