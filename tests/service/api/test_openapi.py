import schemathesis
from hypothesis import HealthCheck, given, settings


def test_generated_requests_get_only_documented_responses(authenticated_server):
    schema = schemathesis.openapi.from_dict(authenticated_server.get("/openapi.json").json())
    schema.config.update(base_url=authenticated_server.url)
    schemathesis.checks.load_all_checks()
    checks = [
        schemathesis.checks.not_a_server_error,
        schemathesis.checks.status_code_conformance,
        schemathesis.checks.content_type_conformance,
        schemathesis.checks.response_schema_conformance,
    ]
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 10
    for operation in operations:

        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        @given(operation.as_strategy())
        def validate_case(case):
            case.call_and_validate(headers=dict(authenticated_server.client.headers), checks=checks)

        validate_case()
