from jsonschema import Draft202012Validator

from briefgate.web.api.app import API
from tests.features.director.examples import DOCUMENTS
from tests.support.team import http
from tests.web.api.workflow_client import Client

WORKFLOW = "/projects/{project}/workflows/{workflow}"


def served_document(server):
    return http.get(f"{server.url}/briefgate/api/openapi.json").json()


def test_every_route_is_described_and_nothing_else(gate):
    table = [(route, method) for route in API.routes for method in route.methods - {"HEAD"}]
    described = {
        (path, method.upper()): operation
        for path, methods in served_document(gate())["paths"].items()
        for method, operation in methods.items()
    }
    assert set(described) == {(route.path_format, method) for route, method in table}
    assert [name for name, operation in described.items() if not operation["summary"]] == []
    assert len({operation["operationId"] for operation in described.values()}) == len(table)


def test_a_query_is_refused_just_where_its_schema_says(gate):
    server = gate()
    checked = set()
    for path, methods in served_document(server)["paths"].items():
        url = f"{server.url}/briefgate/api" + path.replace(
            WORKFLOW, "/projects/default/workflows/default"
        )
        for parameter in methods.get("get", {}).get("parameters", ()):
            name, schema = parameter["name"], Draft202012Validator(parameter["schema"])
            if parameter["in"] != "query" or schema.is_valid("x") or schema.is_valid(["x"]):
                continue
            refused = http.get(url, params={name: "x"})
            assert refused.status_code == 422 and f"`{name}` is wrong" in refused.text, path
            assert http.get(url, params={name: ""}).status_code == http.get(url).status_code
            checked.add(name)
    assert checked >= {"limit", "before", "state", "kind", "archived", "version", "from", "step"}


def test_real_requests_and_replies_fit_their_schemas(gate):
    server = gate()
    api, document = Client(server), served_document(server)

    def fits(value, described):
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator.check_schema(schema)
        return Draft202012Validator(schema | {"components": document["components"]}).is_valid(value)

    for kind, data in DOCUMENTS.items():
        get, put = (document["paths"][f"{WORKFLOW}/{kind}"][method] for method in ("get", "put"))
        assert fits(api.get(kind).json(), get["responses"]["200"])
        assert fits({"data": data, "reason": "Why"}, put["requestBody"])
        assert fits(api.put(kind, data).json(), put["responses"]["200"])
        assert not fits({"data": "text"}, put["requestBody"])
        assert fits(api.put(kind, "text").json(), put["responses"]["default"])
